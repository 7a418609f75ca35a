package format

import (
	"crypto"
	"testing"
)

func (s *Table) MarshalAnyKey(key crypto.Signer) ([]byte, error) { return s.marshalPKCS8(key) }

func (s *Table) Cached() (keys, links int) { return len(s.cache.keys), len(s.cache.links) }

func (f *File) Objects() (list [][]byte) {
	for _, b := range f.blocks() {
		list = append(list, b.der)
	}
	return list
}

// LimitCost keeps a fuzzer from spending its time on deriving keys.
func LimitCost(f *testing.F) {
	iterations, cost := maxIterations, maxScryptCost
	f.Cleanup(func() { maxIterations, maxScryptCost = iterations, cost })
	maxIterations, maxScryptCost = 16, 64
}

const (
	LabelPKCS12       = labelPKCS12
	LabelPKCS7        = labelPKCS7
	MaxCacheEntries   = maxCacheEntries
	MaxEncryptedParts = maxEncryptedParts
	OIDData           = oidData
	OIDSignedData     = oidSignedData
	PKCS12Advice      = pkcs12Advice
)

type (
	PBKDF2Params = pbkdf2Params
	ScryptParams = scryptParams
	StateFile    = stateFile
)

var (
	DecryptKey = decryptKey
	DeriveKey  = deriveKey
	OIDPBKDF2  = oidPBKDF2
	OIDScrypt  = oidScrypt
	OpenPKCS12 = openPKCS12
	PlainData  = plainData
	Typed      = typed
	TypedValue = typedValue
)
