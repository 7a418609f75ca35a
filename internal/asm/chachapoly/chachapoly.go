// Package chachapoly is ChaCha20-Poly1305 (RFC 8439) for records. On 32-bit ARM with
// NEON it has kernels of its own, because there it is the cipher of choice and Go has
// no assembly for it. Elsewhere it is that of x/crypto, which is also the oracle of its tests.
package chachapoly

import "crypto/cipher"

// New returns the cipher with nonces of 12 bytes and tags of 16. An output must
// start where its input does, or not overlap it.
func New(key []byte) (cipher.AEAD, error) { return newAEAD(key) }
