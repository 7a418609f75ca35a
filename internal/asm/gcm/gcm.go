// Package gcm is AES-GCM (NIST SP 800-38D) for records. On amd64 with VAES and
// VPCLMULQDQ it handles two or four blocks to an instruction. Elsewhere it is the
// standard library's, which is also the oracle of its tests. GHASH is here for other ciphers too.
package gcm

import (
	"crypto/aes"
	"crypto/cipher"
)

// RecordLimit is how many records one key may protect under GCM, with any cipher
// on blocks of 128 bits. It is below the 2^24.5 of RFC 8446, Section 5.5.
const RecordLimit = 1 << 24

// A SuffixSealer can seal a plaintext and one more byte without first joining them.
type SuffixSealer interface {
	SealWithSuffix(dst, nonce, plaintext []byte, suffix byte, additionalData []byte) []byte
}

func newStandard(key []byte) (cipher.AEAD, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCM(block)
}
