//go:build go1.27

package mldsa

import (
	"crypto"
	"crypto/fips140"
	"crypto/mldsa"

	"github.com/hybridtls/hybridtls/internal/sidecar"
)

// standardKey returns key if it is crypto/mldsa's, with this scheme's parameters.
func (s *scheme) standardKey(key crypto.PublicKey) (*mldsa.PublicKey, bool) {
	k, ok := key.(*mldsa.PublicKey)
	return k, ok && k != nil && k.Parameters() == s.parameters()
}

func (s *scheme) parameters() mldsa.Parameters {
	switch s.set.PublicKeySize() {
	case mldsa.MLDSA44PublicKeySize:
		return mldsa.MLDSA44()
	case mldsa.MLDSA65PublicKeySize:
		return mldsa.MLDSA65()
	}
	return mldsa.MLDSA87()
}

func (s *scheme) Accepts(key crypto.PublicKey) bool {
	_, ok := s.standardKey(key)
	return ok || s.X509Scheme.Accepts(key)
}

func (s *scheme) Verify(key crypto.PublicKey, message, signature []byte) error {
	k, ok := s.standardKey(key)
	if !ok {
		return s.verifyCircl(key, message, signature)
	}
	if !fips140.Enabled() {
		return s.verify(besideStandard.Of(k), k.Bytes(), message, signature)
	}
	if mldsa.Verify(k, message, signature, nil) != nil {
		return s.invalid()
	}
	return nil
}

// besideStandard exists because crypto/mldsa has no vector code, and samples
// the key's matrix again for each signature.
var besideStandard sidecar.Map[mldsa.PublicKey, verifier]

func (s *scheme) MarshalPublicKey(key crypto.PublicKey) ([]byte, error) {
	if k, ok := s.standardKey(key); ok {
		return k.Bytes(), nil
	}
	return s.X509Scheme.MarshalPublicKey(key)
}

func (s *scheme) ParsePublicKey(b []byte) (crypto.PublicKey, error) {
	if key, err := mldsa.NewPublicKey(s.parameters(), b); err == nil {
		return key, nil
	}
	// The adapter words the error, or parses the key if the program was built
	// with a FIPS 140 module that has no ML-DSA.
	return s.X509Scheme.ParsePublicKey(b)
}

// standardSeed returns the seed of one of crypto/mldsa's keys, or nil.
func standardSeed(key crypto.Signer) []byte {
	if k, ok := key.(*mldsa.PrivateKey); ok {
		return k.Bytes()
	}
	return nil
}

func hasContext(opts crypto.SignerOpts) bool {
	o, ok := opts.(*mldsa.Options)
	return ok && o != nil && o.Context != ""
}
