// Package newhope has NewHope 1.1, a key encapsulation mechanism on ring-LWE, and
// the TLS groups that pair it with X25519. It is for research: NewHope is unbroken,
// but it is no standard. The groups have code points for private use, and run only
// where both peers name them:
//
//	tlsext.WithGroups(newhope.X25519NewHope1024())
//
// Comments cite "NewHope: Algorithm Specifications and Supporting Documentation".
package newhope

import (
	"crypto/rand"
	"crypto/sha3"
	"crypto/subtle"
	"fmt"
	"slices"
	"sync"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/kex/classical"
	"github.com/hybridtls/hybridtls/kex/internal/lattice"
)

// A scheme is a parameter set of NewHope-CCA-KEM (Section 1.4.1).
type scheme struct {
	name string
	n    int
	ring func() *ring
}

func newScheme(n int, gamma uint32) *scheme {
	return &scheme{fmt.Sprint("NewHope", n), n, sync.OnceValue(func() *ring { return newRing(n, gamma) })}
}

var (
	newHope512  = newScheme(512, 10968)
	newHope1024 = newScheme(1024, 7)

	group512  = lattice.Hybrid(0xFED0, "x25519_newhope512", classical.X25519().KEM, newHope512)
	group1024 = lattice.Hybrid(0xFED1, "x25519_newhope1024", classical.X25519().KEM, newHope1024)
)

// NewHope512 returns NewHope512-CCA-KEM alone, for use with [hybrid.Combine].
func NewHope512() hybrid.KEM { return newHope512 }

// NewHope1024 returns NewHope1024-CCA-KEM alone, for use with [hybrid.Combine].
func NewHope1024() hybrid.KEM { return newHope1024 }

// X25519NewHope512 returns the group x25519_newhope512.
func X25519NewHope512() hybrid.Group { return group512 }

// X25519NewHope1024 returns the group x25519_newhope1024.
func X25519NewHope1024() hybrid.Group { return group1024 }

// All returns every group of this package.
func All() []hybrid.Group { return []hybrid.Group{group512, group1024} }

// seedSize is the length of every seed, message, hash and shared secret.
const seedSize = 32

// These bytes set apart the uses of SHAKE256, which is what version 1.1 added.
const (
	domainKey     = 0x01
	domainMessage = 0x04
	domainCoins   = 0x08
)

func (s *scheme) polySize() int       { return s.n * coefficientBits / 8 }
func (s *scheme) PublicKeySize() int  { return s.polySize() + seedSize }
func (s *scheme) CiphertextSize() int { return s.polySize() + s.n*compressedBits/8 + seedSize }

// shake fills out with SHAKE256 of the parts.
func shake(out []byte, parts ...[]byte) {
	h := sha3.NewSHAKE256()
	for _, part := range parts {
		h.Write(part)
	}
	h.Read(out)
}

type privateKey struct {
	publicKey
	secret    poly // ŝ
	rejection [seedSize]byte
}

func (s *scheme) GenerateKey() (hybrid.PrivateKey, error) {
	var seeds [2 * seedSize]byte
	rand.Read(seeds[:])
	return s.deriveKey(seeds[:seedSize], seeds[seedSize:]), nil
}

// deriveKey is NewHope-CCA-KEM.Gen (Algorithm 19).
func (s *scheme) deriveKey(seed, rejection []byte) *privateKey {
	key := &privateKey{publicKey: publicKey{scheme: s}, rejection: [seedSize]byte(rejection)}
	key.generate(seed)
	shake(key.hash[:], key.encoded)
	return key
}

func (s *scheme) Encapsulate(publicKey []byte) (sharedKey, ciphertext []byte, err error) {
	var coin [seedSize]byte
	rand.Read(coin[:])
	return s.encapsulate(publicKey, coin[:])
}

// encapsulate is NewHope-CCA-KEM.Encaps (Algorithm 20).
func (s *scheme) encapsulate(encoded, coin []byte) (sharedKey, ciphertext []byte, err error) {
	if len(encoded) != s.PublicKeySize() {
		return nil, nil, fmt.Errorf("newhope: %s public key is %d bytes, want %d", s.name, len(encoded), s.PublicKeySize())
	}
	key := publicKey{scheme: s, encoded: encoded}
	if !key.decode() {
		return nil, nil, fmt.Errorf("newhope: %s public key has a coefficient that is not below %d", s.name, q)
	}
	shake(key.hash[:], encoded)
	var message [seedSize]byte
	shake(message[:], []byte{domainMessage}, coin)
	preKey, ciphertext := key.seal(&message)
	return sharedSecret(preKey, ciphertext), ciphertext, nil
}

// seal is the part of encapsulation that decapsulation repeats.
func (k *publicKey) seal(message *[seedSize]byte) (preKey, ciphertext []byte) {
	derived := make([]byte, 3*seedSize)
	shake(derived, []byte{domainCoins}, message[:], k.hash[:])
	preKey, coin, confirmation := derived[:seedSize], derived[seedSize:2*seedSize], derived[2*seedSize:]
	return preKey, append(k.encrypt(message, coin), confirmation...)
}

func sharedSecret(preKey, ciphertext []byte) []byte {
	secret := make([]byte, seedSize)
	shake(secret, ciphertext)
	shake(secret, slices.Concat(preKey, secret))
	return secret
}

func (k *privateKey) PublicKey() []byte { return k.encoded }

// Format keeps the private key out of logs.
func (k *privateKey) Format(f fmt.State, _ rune) { fmt.Fprintf(f, "%s private key", k.name) }

// Decapsulate is NewHope-CCA-KEM.Decaps (Algorithm 21). A well-formed ciphertext that
// was not made for this key gives a secret that its sender cannot know, and no error.
func (k *privateKey) Decapsulate(ciphertext []byte) ([]byte, error) {
	if len(ciphertext) != k.CiphertextSize() {
		return nil, fmt.Errorf("newhope: %s ciphertext is %d bytes, want %d", k.name, len(ciphertext), k.CiphertextSize())
	}
	message, ok := k.decrypt(ciphertext)
	if !ok {
		return nil, fmt.Errorf("newhope: %s ciphertext has a coefficient that is not below %d", k.name, q)
	}
	preKey, again := k.seal(&message)
	subtle.ConstantTimeCopy(1-subtle.ConstantTimeCompare(ciphertext, again), preKey, k.rejection[:])
	return sharedSecret(preKey, ciphertext), nil
}
