//go:build !go1.27

package mldsa

import "crypto"

// Before Go 1.27 the standard library has no ML-DSA keys or options to recognize.

func standardSeed(crypto.Signer) []byte { return nil }
func hasContext(crypto.SignerOpts) bool { return false }

func (s *scheme) Verify(key crypto.PublicKey, message, signature []byte) error {
	return s.verifyCircl(key, message, signature)
}
