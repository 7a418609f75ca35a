// Package mceliece has Classic McEliece, in the sets mceliece348864 and mceliece348864f, and a
// TLS group that adds it to X25519MLKEM768. It is for research. Classic McEliece has been
// weakened, so the group counts as post-quantum only for its ML-KEM.
//
// A public key of 261,120 bytes fits no key share, so clients must have the server's beforehand:
//
//	tlsext.WithGroups(mceliece.ServerGroup(key))
//	tlsext.WithGroups(mceliece.ClientGroup(key.Public()))
//
// The group is ours alone. Its static half gives no forward secrecy, and
// its fingerprint tells an observer which server a client wants.
//
// Comments cite the draft of 19 April 2023 that the authors of Classic McEliece gave to ISO.
package mceliece

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha3"
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

// These are the parameters of Section 6.
const (
	m, n, t = 12, 3488, 64
	q       = 1 << m
	mu, nu  = 32, 64

	rows          = m * t
	words         = (n + 63) / 64
	syndromeWords = rows / 64
	rowSize       = (n - rows) / 8

	seedSize       = 32
	secretSize     = 32
	publicKeySize  = rows * rowSize
	ciphertextSize = rows / 8
)

// A Scheme is a way to generate keys. The keys of both are used alike.
type Scheme struct {
	name           string
	semiSystematic bool
}

// McEliece348864 returns mceliece348864, which tries three or four seeds for a key on average.
func McEliece348864() Scheme { return Scheme{"mceliece348864", false} }

// McEliece348864f returns mceliece348864f, for which nearly every seed gives a key.
func McEliece348864f() Scheme { return Scheme{"mceliece348864f", true} }

// String returns the name of the parameter set.
func (s Scheme) String() string { return s.name }

// A PublicKey is the matrix T.
type PublicKey struct {
	matrix      [rows][words - syndromeWords]uint64
	fingerprint [sha256.Size]byte
}

// NewPublicKey parses the encoding of Section 9.2.7, in which every string of 261,120 bytes is a key.
func NewPublicKey(encoded []byte) (*PublicKey, error) {
	if len(encoded) != publicKeySize {
		return nil, fmt.Errorf("mceliece: public key is %d bytes, want %d", len(encoded), publicKeySize)
	}
	key := &PublicKey{fingerprint: sha256.Sum256(encoded)}
	for i := range key.matrix {
		readWords(key.matrix[i][:], encoded[i*rowSize:][:rowSize])
	}
	return key, nil
}

// Bytes returns the encoding that [NewPublicKey] takes.
func (k *PublicKey) Bytes() []byte {
	encoded := make([]byte, 0, publicKeySize+8)
	for i := range k.matrix {
		encoded = appendWords(encoded, k.matrix[i][:], rowSize)
	}
	return encoded
}

// Fingerprint returns the SHA-256 digest of the key's encoding.
func (k *PublicKey) Fingerprint() [32]byte { return k.fingerprint }

// readWords fills out from b, which may end inside the last word.
func readWords(out []uint64, b []byte) {
	for i := range out {
		var word [8]byte
		copy(word[:], b[8*i:])
		out[i] = binary.LittleEndian.Uint64(word[:])
	}
}

// appendWords adds the first size bytes of the words to b.
func appendWords(b []byte, in []uint64, size int) []byte {
	end := len(b) + size
	for _, word := range in {
		b = binary.LittleEndian.AppendUint64(b, word)
	}
	return b[:end]
}

// A PrivateKey is a server's long-term key. It is safe for concurrent use.
type PrivateKey struct {
	public *PublicKey
	// fmt prints a function as an address, even where it cannot call Format.
	secrets func() *secrets
}

type secrets struct {
	code
	seed      [seedSize]byte
	rejection [n / 8]byte
}

func randomBytes(size int) []byte {
	b := make([]byte, size)
	rand.Read(b)
	return b
}

// GenerateKey is KeyGen (Section 8.3).
func (s Scheme) GenerateKey() *PrivateKey { return s.search(randomBytes(seedSize)).key() }

// search is SeededKeyGen.
func (s Scheme) search(seed []byte) *attempt {
	a := &attempt{next: [seedSize]byte(seed)}
	for !a.run(a.next, s.semiSystematic) {
	}
	return a
}

// NewPrivateKey computes a key of either set from its seed δ. That is
// also the first 32 bytes of a private key in the form of Section 9.2.12.
func NewPrivateKey(seed []byte) (*PrivateKey, error) {
	if len(seed) != seedSize {
		return nil, fmt.Errorf("mceliece: seed is %d bytes, want %d", len(seed), seedSize)
	}
	a := new(attempt)
	// A systematic form is also a semi-systematic form, and the key is then the same.
	if !a.run([seedSize]byte(seed), true) {
		return nil, errors.New("mceliece: the seed gives no key")
	}
	return a.key(), nil
}

func (a *attempt) key() *PrivateKey {
	public, kept := new(PublicKey), &secrets{a.code, a.seed, a.rejection}
	for i := range a.matrix {
		a.matrix[i][words-1] &= lastWordMask
		copy(public.matrix[i][:], a.matrix[i][syndromeWords:])
	}
	public.fingerprint = sha256.Sum256(public.Bytes())
	return &PrivateKey{public, func() *secrets { return kept }}
}

// Seed returns the 32 secret bytes that [NewPrivateKey] takes.
func (k *PrivateKey) Seed() []byte { return slices.Clone(k.secrets().seed[:]) }

// Public returns the key that clients need.
func (k *PrivateKey) Public() *PublicKey { return k.public }

// Encapsulate returns a fresh secret, and the 96 bytes that carry it to the key's owner (Section 8.5).
func (k *PublicKey) Encapsulate() (sharedKey, ciphertext []byte) { return k.encapsulate(randomBytes) }

func (k *PublicKey) encapsulate(random func(int) []byte) (sharedKey, ciphertext []byte) {
	e := fixedWeight(random)
	ciphertext = k.encode(&e)
	return hash(1, appendWords(nil, e[:], n/8), ciphertext), ciphertext
}

// fixedWeight is FixedWeight (Section 8.4). Its time tells which candidates
// were thrown away, and that is independent of the positions that it keeps.
func fixedWeight(random func(int) []byte) bitVector {
	const tau = 2 * t
	for {
		var e bitVector
		candidates := random(2 * tau)
		for i, kept := 0, 0; i < tau && kept < t; i++ {
			position := uint64(binary.LittleEndian.Uint16(candidates[2*i:])) % q
			if position >= n {
				continue
			}
			kept++
			bit, word := uint64(1)<<(position%64), uint64(1)<<(position/64)
			for j := range e {
				e[j] |= bit & -(word & 1)
				word >>= 1
			}
		}
		if e.weight() == t { // there were enough candidates, and they were distinct
			return e
		}
	}
}

// encode is Encode (Section 7.3).
func (k *PublicKey) encode(e *bitVector) []byte {
	syndrome, right := [syndromeWords]uint64(e[:]), (*[words - syndromeWords]uint64)(e[syndromeWords:])
	for i := 0; i < rows; i += 4 {
		var s0, s1, s2, s3 uint64
		four := k.matrix[i : i+4]
		for j, word := range right {
			s0, s1, s2, s3 = s0^four[0][j]&word, s1^four[1][j]&word, s2^four[2][j]&word, s3^four[3][j]&word
		}
		syndrome[i/64] ^= (parity(s0) | parity(s1)<<1 | parity(s2)<<2 | parity(s3)<<3) << (i % 64)
	}
	return appendWords(nil, syndrome[:], ciphertextSize)
}

func hash(decoded byte, e, ciphertext []byte) []byte {
	return sha3.SumSHAKE256(slices.Concat([]byte{decoded}, e, ciphertext), secretSize)
}

// Decapsulate returns the secret that ciphertext carries (Section 8.6). A ciphertext that
// was not made for this key gives a secret that its sender cannot know, and no error.
func (k *PrivateKey) Decapsulate(ciphertext []byte) (sharedKey []byte, err error) {
	if len(ciphertext) != ciphertextSize {
		return nil, fmt.Errorf("mceliece: ciphertext is %d bytes, want %d", len(ciphertext), ciphertextSize)
	}
	var syndrome [syndromeWords]uint64
	readWords(syndrome[:], ciphertext)
	e := k.secrets().locate(&syndrome)
	decoded := subtle.ConstantTimeEq(int32(e.weight()), t) & subtle.ConstantTimeCompare(k.public.encode(&e), ciphertext)
	preimage := appendWords(nil, e[:], n/8)
	subtle.ConstantTimeCopy(1-decoded, preimage, k.secrets().rejection[:])
	return hash(byte(decoded), preimage, ciphertext), nil
}
