// Package keysched is the key schedule of RFC 8446, Section 7. Secrets are values,
// and deriving one allocates nothing.
package keysched

import (
	"crypto/sha256"
	"crypto/sha512"
	"hash"
	"runtime"

	"golang.org/x/sys/cpu"

	"github.com/hybridtls/hybridtls/ciphers"
)

// A Suite is a cipher suite with the steps of the key schedule as its methods.
type Suite struct {
	ciphers.Suite
	HashSize int
}

// NewSuite takes a suite whose hash is SHA-256 or SHA-384.
func NewSuite(s ciphers.Suite) *Suite { return &Suite{s, s.Hash.Size()} }

var (
	aes128 = NewSuite(ciphers.AES128GCM())
	aes256 = NewSuite(ciphers.AES256GCM())
	chacha = NewSuite(ciphers.ChaCha20Poly1305())

	aesFirst    = []*Suite{aes128, aes256, chacha}
	chachaFirst = []*Suite{chacha, aes128, aes256}
)

// Without these instructions AES-GCM is slow, and its timing depends on the key.
var hardwareAES = cpu.X86.HasAES && cpu.X86.HasPCLMULQDQ && runtime.GOARCH == "amd64" ||
	cpu.ARM64.HasAES && cpu.ARM64.HasPMULL ||
	cpu.S390X.HasAES && cpu.S390X.HasGHASH ||
	runtime.GOARCH == "ppc64" || runtime.GOARCH == "ppc64le"

// Suites returns the built-in suites in this machine's order of preference. A peer that
// puts ChaCha20 first is taken to lack AES hardware, and is spared AES too.
func Suites(peerPrefersChaCha bool) []*Suite {
	if hardwareAES && !peerPrefersChaCha {
		return aesFirst
	}
	return chachaFirst
}

// SuiteByID returns the built-in suite with the given code point, or nil.
func SuiteByID(id uint16) *Suite { return Find(aesFirst, id) }

// Find returns the first of suites with the given code point, or nil.
func Find(suites []*Suite, id uint16) *Suite {
	for _, s := range suites {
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

// Digest returns the hash of data.
func (s *Suite) Digest(data []byte) Value {
	if s.HashSize == sha256.Size {
		sum := sha256.Sum256(data)
		return NewValue(sum[:])
	}
	sum := sha512.Sum384(data)
	return NewValue(sum[:])
}
