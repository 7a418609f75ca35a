// Package fips204 is pure ML-DSA, with hedged signatures. The numbers of algorithms
// and sections are those of FIPS 204. On a machine without our kernels, circl does the work.
//
// A key keeps its matrix and its transforms. That is 20, 36 or 64 KiB to verify with ML-DSA-44, -65
// or -87, and 32, 53 or 87 KiB to sign. An attempt to sign stops at the first polynomial that fails
// a check, which says nothing about the key.
package fips204

import (
	"errors"
	"fmt"
	"math/bits"

	"github.com/cloudflare/circl/sign"
	"github.com/cloudflare/circl/sign/mldsa/mldsa44"
	"github.com/cloudflare/circl/sign/mldsa/mldsa65"
	"github.com/cloudflare/circl/sign/mldsa/mldsa87"
)

// SeedSize is the size of the seed of a private key.
const SeedSize = 32

const (
	dropped    = 13 // d, the bits of t that a public key leaves out
	t0Top      = 1 << (dropped - 1)
	t1Bits     = 23 - dropped
	maxK, maxL = 8, 7
	maxContext = 255
)

// A Set is a column of Table 1.
type Set struct {
	// Circl is circl's scheme with the same parameters.
	Circl     sign.Scheme
	circlSign circlSign

	k, l, eta, tau, beta, omega int
	zBits                       int // 1 + log₂ γ₁
	commitmentSize              int // λ/4
	rounding
}

// The three parameter sets.
var (
	MLDSA44 = &Set{Circl: mldsa44.Scheme(), circlSign: hedged(mldsa44.SignTo),
		k: 4, l: 4, eta: 2, tau: 39, beta: 78, omega: 80, zBits: 18, commitmentSize: 32, rounding: newRounding(44)}
	MLDSA65 = &Set{Circl: mldsa65.Scheme(), circlSign: hedged(mldsa65.SignTo),
		k: 6, l: 5, eta: 4, tau: 49, beta: 196, omega: 55, zBits: 20, commitmentSize: 48, rounding: newRounding(16)}
	MLDSA87 = &Set{Circl: mldsa87.Scheme(), circlSign: hedged(mldsa87.SignTo),
		k: 8, l: 7, eta: 2, tau: 60, beta: 120, omega: 75, zBits: 20, commitmentSize: 64, rounding: newRounding(16)}
)

func (s *Set) gamma1() int  { return 1 << (s.zBits - 1) }
func (s *Set) etaBits() int { return bits.Len(uint(2 * s.eta)) }

// PublicKeySize is the size of an encoded public key.
func (s *Set) PublicKeySize() int { return SeedSize + s.k*packedSize(t1Bits) }

// PrivateKeySize is the size of an expanded private key.
func (s *Set) PrivateKeySize() int {
	return 128 + (s.l+s.k)*packedSize(s.etaBits()) + s.k*packedSize(dropped)
}

// SignatureSize is the size of every signature.
func (s *Set) SignatureSize() int { return s.commitmentSize + s.l*packedSize(s.zBits) + s.omega + s.k }

// A PublicKey is safe for concurrent use.
type PublicKey interface {
	// Bytes returns the key's encoding, which the caller must not change.
	Bytes() []byte
	Verify(message, context, signature []byte) bool
}

// A PrivateKey is safe for concurrent use. Keep it where fmt cannot print it.
type PrivateKey interface {
	Public() PublicKey

	// Expanded returns the encoding of Algorithm 24, which the caller must not change.
	Expanded() []byte
	Sign(message, context []byte) ([]byte, error)
}

// DeriveKey returns the key that a seed stands for.
func (s *Set) DeriveKey(seed *[SeedSize]byte) PrivateKey {
	if Accelerated {
		return s.deriveKey(seed[:])
	}
	return s.deriveCirclKey(seed[:])
}

// ParsePrivateKey decodes an expanded key. Our code checks it on every machine,
// because circl takes a damaged key and then signs wrongly or panics.
func (s *Set) ParsePrivateKey(expanded []byte) (PrivateKey, error) {
	if len(expanded) != s.PrivateKeySize() {
		return nil, fmt.Errorf("the size is %d bytes, want %d", len(expanded), s.PrivateKeySize())
	}
	k := s.decodeKey(expanded)
	switch {
	case k == nil:
		return nil, errors.New("the parts do not belong together")
	case Accelerated:
		return k, nil
	}
	return s.parseCirclKey(expanded)
}

// ParsePublicKey decodes a key. Only a wrong size can fail.
func (s *Set) ParsePublicKey(encoded []byte) (PublicKey, error) {
	switch {
	case len(encoded) != s.PublicKeySize():
		return nil, fmt.Errorf("the size is %d bytes, want %d", len(encoded), s.PublicKeySize())
	case Accelerated:
		return s.newPublicKey(encoded), nil
	}
	return s.parseCirclPublicKey(encoded)
}
