//go:build !amd64 || purego

package p256

import "crypto/ecdsa"

// Verify is [ecdsa.VerifyASN1].
func Verify(key *ecdsa.PublicKey, digest, signature []byte) bool {
	return ecdsa.VerifyASN1(key, digest, signature)
}
