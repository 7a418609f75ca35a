// Package ciphers is the plug-in point for the cipher suites of TLS 1.3, and has
// the three that are built in. The packages below it hold suites for research.
// A suite of your own is a value:
//
//	suite := ciphers.Suite{
//		ID:          0xFF80, // private use
//		Name:        "TLS_MYCIPHER_SHA256",
//		Hash:        crypto.SHA256,
//		KeySize:     16,
//		RecordLimit: 1 << 24,
//		NewAEAD:     newMyCipher,
//	}
//
// It runs where both peers name it in tlsext.WithSuites. That is on TCP only,
// because quic-go protects packets by itself and has just the built-in suites.
package ciphers

import (
	"crypto"
	"crypto/cipher"
	"crypto/tls"
	"math"

	"github.com/hybridtls/hybridtls/internal/asm/chachapoly"
	"github.com/hybridtls/hybridtls/internal/asm/gcm"
)

// A Suite is an AEAD for records and a hash for the key schedule, as TLS names them.
type Suite struct {
	ID      uint16      // the code point; 0xFF00 to 0xFFFF are for private use
	Name    string      // the name in reports and on the command line
	Hash    crypto.Hash // crypto.SHA256 or crypto.SHA384
	KeySize int         // in bytes, from 16 to the size of the hash

	// RecordLimit is how many records one key may protect, and is at least 2¹⁸.
	// A connection updates its key before it has sent so many.
	RecordLimit uint64

	// NewAEAD returns an AEAD with nonces of 12 bytes and tags of 16, which can
	// seal and open in place. It must be safe for concurrent use.
	NewAEAD func(key []byte) (cipher.AEAD, error)
}

// String returns the suite's name.
func (s Suite) String() string { return s.Name }

func builtin(id uint16, hash crypto.Hash, keySize int, limit uint64, aead func([]byte) (cipher.AEAD, error)) Suite {
	return Suite{id, tls.CipherSuiteName(id), hash, keySize, limit, aead}
}

// AES128GCM returns TLS_AES_128_GCM_SHA256.
func AES128GCM() Suite {
	return builtin(tls.TLS_AES_128_GCM_SHA256, crypto.SHA256, 16, gcm.RecordLimit, gcm.New)
}

// AES256GCM returns TLS_AES_256_GCM_SHA384.
func AES256GCM() Suite {
	return builtin(tls.TLS_AES_256_GCM_SHA384, crypto.SHA384, 32, gcm.RecordLimit, gcm.New)
}

// ChaCha20Poly1305 returns TLS_CHACHA20_POLY1305_SHA256.
func ChaCha20Poly1305() Suite {
	return builtin(tls.TLS_CHACHA20_POLY1305_SHA256, crypto.SHA256, 32, math.MaxUint64, chachapoly.New)
}

// Default returns the built-in suites, which are in use unless others are named.
func Default() []Suite { return []Suite{AES128GCM(), AES256GCM(), ChaCha20Poly1305()} }
