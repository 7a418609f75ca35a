package classical

import (
	"crypto/ecdh"
	"crypto/rand"

	"github.com/hybridtls/hybridtls/kex/internal/x25519"
	"github.com/hybridtls/hybridtls/kex/internal/x448"
)

// An x25519Scalar puts off finding its point, which costs less together with a secret.
type x25519Scalar struct {
	private, public [32]byte
	hasPublic       bool
}

func generateX25519() (scalar, error) {
	s := new(x25519Scalar)
	rand.Read(s.private[:])
	return s, nil
}

func (s *x25519Scalar) point() []byte {
	if !s.hasPublic {
		x25519.Base(&s.public, &s.private)
		s.hasPublic = true
	}
	return s.public[:]
}

func (s *x25519Scalar) times(point []byte) ([]byte, bool) {
	var secret [32]byte
	if s.hasPublic {
		return secret[:], x25519.Multiply(&secret, &s.private, (*[32]byte)(point))
	}
	s.hasPublic = x25519.Exchange(&s.public, &secret, &s.private, (*[32]byte)(point))
	return secret[:], s.hasPublic
}

type x448Scalar struct{ private, public [x448.Size]byte }

func generateX448() (scalar, error) {
	s := new(x448Scalar)
	rand.Read(s.private[:])
	x448.Base(&s.public, &s.private)
	return s, nil
}

func (s *x448Scalar) point() []byte { return s.public[:] }

func (s *x448Scalar) times(point []byte) ([]byte, bool) {
	var secret [x448.Size]byte
	return secret[:], x448.Multiply(&secret, &s.private, (*[x448.Size]byte)(point))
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
