//go:build !amd64 || purego

package gcm

import "crypto/cipher"

// New returns AES-GCM with nonces of 12 bytes and tags of 16.
func New(key []byte) (cipher.AEAD, error) { return newStandard(key) }
