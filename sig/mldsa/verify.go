package mldsa

import (
	"bytes"
	"crypto"
	"fmt"
	"sync/atomic"

	"github.com/hybridtls/hybridtls/sig/internal/fips204"
)

// A verifier keeps the matrix and the transforms of another package's public key, while that lives.
type verifier struct {
	key atomic.Pointer[fips204.PublicKey]
}

// verify compares the encodings each time, because a key's owner can overwrite it.
func (s *scheme) verify(v *verifier, encoded, message, signature []byte) error {
	key := v.key.Load()
	if key == nil || !bytes.Equal((*key).Bytes(), encoded) {
		parsed, err := s.set.ParsePublicKey(encoded)
		if err != nil {
			return fmt.Errorf("mldsa: %s public key: %w", s.Name(), err)
		}
		key = &parsed
		v.key.Store(key)
	}
	if !(*key).Verify(message, nil, signature) {
		return s.invalid()
	}
	return nil
}

func (s *scheme) invalid() error { return fmt.Errorf("sig: invalid %s signature", s.Name()) }

// verifyCircl verifies with one of circl's keys, and words the error for a key of another kind.
func (s *scheme) verifyCircl(key crypto.PublicKey, message, signature []byte) error {
	if fips204.Accelerated {
		if v := s.besideCircl(key); v != nil {
			encoded, err := s.X509Scheme.MarshalPublicKey(key)
			if err != nil {
				return err
			}
			return s.verify(v, encoded, message, signature)
		}
	}
	return s.X509Scheme.Verify(key, message, signature)
}
