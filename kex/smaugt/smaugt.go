// Package smaugt has SMAUG-T 1.2.0, a key encapsulation mechanism on module lattices
// that won Korea's KpqC competition, and the TLS groups that pair it with X25519. It
// is for research: SMAUG-T is unbroken, but it is no NIST standard. The groups have
// code points for private use, and run only where both peers name them:
//
//	tlsext.WithGroups(smaugt.X25519SMAUGT1())
//
// The scheme is that of the team's paper of 2026-02-04, without its set TiMER. Where
// their release departs from the paper, we give the release's known answers:
//
//   - SHA3-512 expands the seed of a key, and each entry of the matrix has its own stream.
//   - It is encryption that transposes the matrix.
//   - The shared secret is the second half of G.
//   - A set bit makes a coefficient of the ephemeral secret negative.
//   - Each polynomial of the secret has an equal part of its weight.
//
// Keys from release 1.1.1, whose sampler of noise is faulty, differ.
//
// Every public key and ciphertext of the right length is well formed. No branch or
// index depends on a secret, except that making a key discards a few random words.
// Multiplication has kernels in AVX2 and NEON.
package smaugt

import (
	"crypto/rand"
	"crypto/sha3"
	"crypto/subtle"
	"fmt"
	"slices"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/kex/classical"
	"github.com/hybridtls/hybridtls/kex/internal/lattice"
)

// A scheme is a parameter set.
type scheme struct {
	name             string
	k                int  // the rank
	logQ, logP, logV uint // the bits of a coefficient of the public key, of u and of v
	weight           int  // of each polynomial of the secret
	beta             uint // the random bits for a coefficient of the ephemeral secret
}

var (
	mode1 = &scheme{"SMAUG-T1", 2, 10, 8, 5, 70, 3}
	mode3 = &scheme{"SMAUG-T3", 3, 11, 9, 4, 88, 2}
	mode5 = &scheme{"SMAUG-T5", 4, 11, 9, 7, 87, 4}

	group1 = lattice.Hybrid(0xFED6, "x25519_smaugt1", classical.X25519().KEM, mode1)
	group3 = lattice.Hybrid(0xFED7, "x25519_smaugt3", classical.X25519().KEM, mode3)
	group5 = lattice.Hybrid(0xFED8, "x25519_smaugt5", classical.X25519().KEM, mode5)
)

// SMAUGT1 returns the set of category 1 alone, for use with [hybrid.Combine].
func SMAUGT1() hybrid.KEM { return mode1 }

// SMAUGT3 returns the set of category 3 alone, for use with [hybrid.Combine].
func SMAUGT3() hybrid.KEM { return mode3 }

// SMAUGT5 returns the set of category 5 alone, for use with [hybrid.Combine].
func SMAUGT5() hybrid.KEM { return mode5 }

// X25519SMAUGT1 returns the group x25519_smaugt1.
func X25519SMAUGT1() hybrid.Group { return group1 }

// X25519SMAUGT3 returns the group x25519_smaugt3.
func X25519SMAUGT3() hybrid.Group { return group3 }

// X25519SMAUGT5 returns the group x25519_smaugt5.
func X25519SMAUGT5() hybrid.Group { return group5 }

// All returns every group of this package.
func All() []hybrid.Group { return []hybrid.Group{group1, group3, group5} }

// seedSize is the length of every seed, message, hash and shared secret.
const seedSize = 32

func (s *scheme) PublicKeySize() int  { return seedSize + s.k*packedSize(s.logQ) }
func (s *scheme) CiphertextSize() int { return s.k*packedSize(s.logP) + packedSize(s.logV) }

type privateKey struct {
	publicKey
	s         []ternary
	rejection [seedSize]byte // d
}

func (s *scheme) GenerateKey() (hybrid.PrivateKey, error) {
	var seeds [2 * seedSize]byte
	rand.Read(seeds[:])
	return s.deriveKey(seeds[:seedSize], seeds[seedSize:]), nil
}

func (s *scheme) deriveKey(rejection, seed []byte) *privateKey {
	key := new(privateKey)
	key.scheme, key.rejection = s, [seedSize]byte(rejection)
	key.generate(seed)
	return key
}

func (s *scheme) Encapsulate(publicKey []byte) (sharedKey, ciphertext []byte, err error) {
	var message [seedSize]byte
	rand.Read(message[:])
	return s.encapsulate(publicKey, &message)
}

func (s *scheme) encapsulate(encoded []byte, message *[seedSize]byte) (sharedKey, ciphertext []byte, err error) {
	if len(encoded) != s.PublicKeySize() {
		return nil, nil, fmt.Errorf("smaugt: %s public key is %d bytes, want %d", s.name, len(encoded), s.PublicKeySize())
	}
	key := publicKey{scheme: s}
	key.decode(encoded)
	sharedKey, ciphertext = key.seal(message)
	return sharedKey, ciphertext, nil
}

// g is the function G, given the hash of its second argument.
func g(secret *[seedSize]byte, hash [seedSize]byte) (tau, sharedKey []byte) {
	out := sha3.SumSHAKE256(slices.Concat(secret[:], hash[:]), 2*seedSize)
	return out[:seedSize], out[seedSize:]
}

// seal is the part of encapsulation that decapsulation repeats.
func (k *publicKey) seal(message *[seedSize]byte) (sharedKey, ciphertext []byte) {
	tau, sharedKey := g(message, k.hash)
	return sharedKey, k.encrypt(message, tau)
}

func (k *privateKey) PublicKey() []byte { return k.encoded }

// Format keeps the private key out of logs.
func (k *privateKey) Format(f fmt.State, _ rune) { fmt.Fprintf(f, "%s private key", k.name) }

// Decapsulate gives a ciphertext that was not made for this key a secret that its sender cannot know, and no error.
func (k *privateKey) Decapsulate(ciphertext []byte) ([]byte, error) {
	if len(ciphertext) != k.CiphertextSize() {
		return nil, fmt.Errorf("smaugt: %s ciphertext is %d bytes, want %d", k.name, len(ciphertext), k.CiphertextSize())
	}
	message := k.decrypt(ciphertext)
	sharedKey, again := k.seal(&message)
	_, rejected := g(&k.rejection, sha3.Sum256(ciphertext))
	subtle.ConstantTimeCopy(1-subtle.ConstantTimeCompare(ciphertext, again), sharedKey, rejected)
	return sharedKey, nil
}
