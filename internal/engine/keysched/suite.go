// Package keysched has the cipher suites of TLS 1.3 and the key schedule of
// RFC 8446, Section 7. Secrets are values, and deriving one allocates nothing.
package keysched

import (
	"crypto/cipher"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/tls"
	"hash"
	"math"
	"runtime"

	"golang.org/x/sys/cpu"

	"github.com/hybridtls/hybridtls/internal/asm/chachapoly"
	"github.com/hybridtls/hybridtls/internal/asm/gcm"
)

// A Suite is an AEAD and a hash.
type Suite struct {
	ID       uint16
	KeySize  int
	HashSize int // 32 for SHA-256, 48 for SHA-384
	NewAEAD  func(key []byte) (cipher.AEAD, error)

	// RecordLimit is how many records one key may protect. For AES-GCM it is
	// below the 2^24.5 of RFC 8446, Section 5.5.
	RecordLimit uint64
}

var (
	aes128 = &Suite{tls.TLS_AES_128_GCM_SHA256, 16, sha256.Size, gcm.New, 1 << 24}
	aes256 = &Suite{tls.TLS_AES_256_GCM_SHA384, 32, sha512.Size384, gcm.New, 1 << 24}
	chacha = &Suite{tls.TLS_CHACHA20_POLY1305_SHA256, 32, sha256.Size, chachapoly.New, math.MaxUint64}

	aesFirst    = []*Suite{aes128, aes256, chacha}
	chachaFirst = []*Suite{chacha, aes128, aes256}
)

// Without these instructions AES-GCM is slow, and its timing depends on the key.
var hardwareAES = cpu.X86.HasAES && cpu.X86.HasPCLMULQDQ && runtime.GOARCH == "amd64" ||
	cpu.ARM64.HasAES && cpu.ARM64.HasPMULL ||
	cpu.S390X.HasAES && cpu.S390X.HasGHASH ||
	runtime.GOARCH == "ppc64" || runtime.GOARCH == "ppc64le"

// Suites returns the suites in this machine's order of preference. A peer that
// puts ChaCha20 first is taken to lack AES hardware, and is spared AES too.
func Suites(peerPrefersChaCha bool) []*Suite {
	if hardwareAES && !peerPrefersChaCha {
		return aesFirst
	}
	return chachaFirst
}

// SuiteByID returns the suite with the given code point, or nil.
func SuiteByID(id uint16) *Suite {
	for _, s := range aesFirst {
		if s.ID == id {
			return s
		}
	}
	return nil
}

// NewHash returns a running hash, for a transcript.
func (s *Suite) NewHash() hash.Hash {
	if s.HashSize == sha256.Size {
		return sha256.New()
	}
	return sha512.New384()
}

// Hash returns the digest of data.
func (s *Suite) Hash(data []byte) Value {
	if s.HashSize == sha256.Size {
		sum := sha256.Sum256(data)
		return NewValue(sum[:])
	}
	sum := sha512.Sum384(data)
	return NewValue(sum[:])
}
