package composite

import (
	"bytes"
	"crypto"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/hybridtls/hybridtls/sig/internal/fips204"
)

const seedSize = fips204.SeedSize

// Keys and signatures alike are the ML-DSA half, whose size is fixed, and then
// the traditional half. The keys do not give out their halves, because the
// specification forbids any other use of them.
type publicKey struct {
	scheme      *scheme
	encoded     []byte
	mldsa       fips204.PublicKey
	traditional crypto.PublicKey
}

// Equal reports whether other is the same key of the same scheme.
func (k *publicKey) Equal(other crypto.PublicKey) bool {
	o, ok := other.(*publicKey)
	return ok && k.scheme == o.scheme && bytes.Equal(k.encoded, o.encoded)
}

type privateKey struct {
	public *publicKey
	halves func() (seed []byte, mldsa fips204.PrivateKey, traditional crypto.Signer) // a function, because fmt cannot look inside one
}

func (k *privateKey) Public() crypto.PublicKey { return k.public }

// Sign signs the whole message. It draws its own randomness.
func (k *privateKey) Sign(_ io.Reader, message []byte, opts crypto.SignerOpts) ([]byte, error) {
	if opts != nil && opts.HashFunc() != 0 {
		return nil, errors.New("composite: cannot sign a digest; pass the whole message and crypto.Hash(0)")
	}
	s := k.public.scheme
	_, mldsa, traditional := k.halves()
	message = s.representative(message)
	first, err := mldsa.Sign(message, s.label())
	if err != nil {
		return nil, err
	}
	second, err := s.traditional.Sign(traditional, message)
	if err != nil {
		return nil, err
	}
	return append(first, second...), nil
}

func (s *scheme) newPrivateKey(seed []byte, traditional crypto.Signer) (crypto.Signer, error) {
	mldsa := s.mldsa.DeriveKey((*[seedSize]byte)(seed))
	public := mldsa.Public()
	second, err := s.traditional.MarshalPublicKey(traditional.Public())
	if err != nil {
		return nil, err
	}
	return &privateKey{
		public: &publicKey{s, slices.Concat(public.Bytes(), second), public, traditional.Public()},
		halves: func() ([]byte, fips204.PrivateKey, crypto.Signer) { return seed, mldsa, traditional },
	}, nil
}

func (s *scheme) GenerateKey() (crypto.Signer, error) {
	traditional, err := s.traditional.GenerateKey()
	if err != nil {
		return nil, err
	}
	seed := make([]byte, seedSize)
	rand.Read(seed)
	return s.newPrivateKey(seed, traditional)
}

func (s *scheme) Accepts(key crypto.PublicKey) bool {
	k, ok := key.(*publicKey)
	return ok && k.scheme == s
}

func (s *scheme) wrongKey(key any) error {
	return fmt.Errorf("composite: this %T is not a key for %s", key, s.name)
}

func (s *scheme) split(what string, b []byte, size int) (mldsa, traditional []byte, err error) {
	if len(b) <= size {
		return nil, nil, fmt.Errorf("composite: %s %s is %d bytes, and its ML-DSA half alone takes %d", s.name, what, len(b), size)
	}
	return b[:size], b[size:], nil
}

func (s *scheme) Sign(key crypto.Signer, message []byte) ([]byte, error) {
	if !s.Accepts(key.Public()) {
		return nil, s.wrongKey(key)
	}
	return crypto.SignMessage(key, rand.Reader, message, crypto.Hash(0))
}

func (s *scheme) Verify(key crypto.PublicKey, message, signature []byte) error {
	if !s.Accepts(key) {
		return s.wrongKey(key)
	}
	first, second, err := s.split("signature", signature, s.mldsa.SignatureSize())
	if err != nil {
		return err
	}
	k, message := key.(*publicKey), s.representative(message)
	if !k.mldsa.Verify(message, s.label(), first) || s.traditional.Verify(k.traditional, message, second) != nil {
		return fmt.Errorf("composite: invalid %s signature", s.name)
	}
	return nil
}

func (s *scheme) MarshalPublicKey(key crypto.PublicKey) ([]byte, error) {
	if !s.Accepts(key) {
		return nil, s.wrongKey(key)
	}
	return bytes.Clone(key.(*publicKey).encoded), nil
}

func (s *scheme) ParsePublicKey(b []byte) (crypto.PublicKey, error) {
	key := &publicKey{scheme: s, encoded: bytes.Clone(b)}
	first, second, err := s.split("public key", key.encoded, s.mldsa.PublicKeySize())
	if err != nil {
		return nil, err
	}
	if key.traditional, err = s.traditional.ParsePublicKey(second); err != nil {
		return nil, fmt.Errorf("composite: traditional half of the %s public key: %w", s.name, err)
	}
	if key.mldsa, err = s.mldsa.ParsePublicKey(first); err != nil {
		return nil, fmt.Errorf("composite: ML-DSA half of the %s public key: %w", s.name, err)
	}
	return key, nil
}

func (s *scheme) MarshalPrivateKey(key crypto.Signer) ([]byte, error) {
	k, ok := key.(*privateKey)
	if !ok || k.public.scheme != s {
		return nil, s.wrongKey(key)
	}
	seed, _, traditional := k.halves()
	second, err := s.traditional.MarshalPrivateKey(traditional)
	if err != nil {
		return nil, err
	}
	return slices.Concat(seed, second), nil
}

func (s *scheme) ParsePrivateKey(b []byte) (crypto.Signer, error) {
	seed, second, err := s.split("private key", b, seedSize)
	if err != nil {
		return nil, err
	}
	traditional, err := s.traditional.ParsePrivateKey(second)
	if err != nil {
		return nil, fmt.Errorf("composite: traditional half of the %s private key: %w", s.name, err)
	}
	return s.newPrivateKey(bytes.Clone(seed), traditional)
}
