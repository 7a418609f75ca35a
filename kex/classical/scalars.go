package classical

import (
	"crypto/ecdh"
	"crypto/rand"

	"filippo.io/edwards25519"
	"github.com/cloudflare/circl/dh/x25519"
	"github.com/cloudflare/circl/dh/x448"
)

type x25519Scalar struct{ private, public x25519.Key }

// generateX25519 multiplies the base point on the equivalent Edwards curve,
// where a fixed-base table makes that faster than a ladder.
func generateX25519() (scalar, error) {
	s := new(x25519Scalar)
	rand.Read(s.private[:])
	n, err := edwards25519.NewScalar().SetBytesWithClamping(s.private[:])
	if err != nil {
		return nil, err
	}
	copy(s.public[:], new(edwards25519.Point).ScalarBaseMult(n).BytesMontgomery())
	return s, nil
}

func (s *x25519Scalar) point() []byte { return s.public[:] }

func (s *x25519Scalar) times(point []byte) ([]byte, bool) {
	var secret x25519.Key
	return secret[:], x25519.Shared(&secret, &s.private, (*x25519.Key)(point))
}

type x448Scalar struct{ private, public x448.Key }

func generateX448() (scalar, error) {
	s := new(x448Scalar)
	rand.Read(s.private[:])
	x448.KeyGen(&s.public, &s.private)
	return s, nil
}

func (s *x448Scalar) point() []byte { return s.public[:] }

func (s *x448Scalar) times(point []byte) ([]byte, bool) {
	var secret x448.Key
	return secret[:], x448.Shared(&secret, &s.private, (*x448.Key)(point))
}

type nistScalar struct{ key *ecdh.PrivateKey }

func generateNIST(curve func() ecdh.Curve) func() (scalar, error) {
	return func() (scalar, error) {
		key, err := curve().GenerateKey(rand.Reader)
		return nistScalar{key}, err
	}
}

func (s nistScalar) point() []byte { return s.key.PublicKey().Bytes() }

func (s nistScalar) times(point []byte) ([]byte, bool) {
	public, err := s.key.Curve().NewPublicKey(point)
	if err != nil {
		return nil, false
	}
	secret, err := s.key.ECDH(public)
	return secret, err == nil
}
