//go:build !amd64 || purego || boringcrypto || goexperiment.systemcrypto

package p256

import (
	"crypto/ecdsa"
	"crypto/rand"
)

// Sign is [ecdsa.SignASN1].
func Sign(key *ecdsa.PrivateKey, digest []byte) ([]byte, error) {
	return ecdsa.SignASN1(rand.Reader, key, digest)
}
