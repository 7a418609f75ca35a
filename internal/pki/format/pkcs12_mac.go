package format

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"hash"
	"slices"
	"unicode/utf16"

	"github.com/hybridtls/hybridtls/internal/pki/asn"
)

var (
	oidSHA256 = asn1.ObjectIdentifier{2, 16, 840, 1, 101, 3, 4, 2, 1}
	oidPBMAC1 = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 5, 14}
)

var macHashes = map[string]func() hash.Hash{
	"1.3.14.3.2.26":          sha1.New,
	"2.16.840.1.101.3.4.2.1": sha256.New,
	"2.16.840.1.101.3.4.2.2": sha512.New384,
	"2.16.840.1.101.3.4.2.3": sha512.New,
	"2.16.840.1.101.3.4.2.4": sha256.New224,
}

// macData is that of RFC 7292, Section 4.
type macData struct {
	MAC struct {
		Algorithm pkix.AlgorithmIdentifier
		Digest    []byte
	}
	Salt       []byte
	Iterations int `asn1:"optional,default:1"`
}

// checkMAC reports whether the password made the MAC of content.
func checkMAC(der, content, password []byte) (bool, error) {
	var m macData
	if !asn.Unmarshal(der, &m) {
		return false, errMalformedPKCS12
	}
	matches := func(newHash func() hash.Hash, key []byte) bool {
		return hmac.Equal(computeMAC(newHash, key, content), m.MAC.Digest)
	}
	if m.MAC.Algorithm.Algorithm.Equal(oidPBMAC1) {
		newHash, key, err := pbmac1Key(m.MAC.Algorithm.Parameters.FullBytes, password)
		return err == nil && matches(newHash, key), err
	}
	newHash := macHashes[m.MAC.Algorithm.Algorithm.String()]
	if newHash == nil {
		return false, unsupportedEncryptionError{m.MAC.Algorithm.Algorithm, pkcs12Advice}
	}
	if err := checkCost(m.Salt, m.Iterations); err != nil {
		return false, err
	}
	for _, spelling := range bmpSpellings(password) {
		if matches(newHash, pkcs12Key(newHash, forMAC, spelling, m.Salt, m.Iterations, newHash().Size())) {
			return true, nil
		}
	}
	return false, nil
}

func computeMAC(newHash func() hash.Hash, key, content []byte) []byte {
	mac := hmac.New(newHash, key)
	mac.Write(content)
	return mac.Sum(nil)
}

// pbmac1Key follows RFC 9579, which advises against a key of under 20 bytes.
func pbmac1Key(der, password []byte) (func() hash.Hash, []byte, error) {
	var params struct{ KDF, MAC pkix.AlgorithmIdentifier }
	var kdf pbkdf2Params
	if !asn.Unmarshal(der, &params) || !asn.Unmarshal(params.KDF.Parameters.FullBytes, &kdf) || kdf.KeySize < 20 || kdf.KeySize > 64 {
		return nil, nil, errMalformedPKCS12
	}
	newHash := pbkdf2Hashes[params.MAC.Algorithm.String()]
	if newHash == nil {
		return nil, nil, unsupportedEncryptionError{params.MAC.Algorithm, pkcs12Advice}
	}
	key, err := deriveKey(params.KDF, password, kdf.KeySize)
	return newHash, key, err
}

func checkCost(salt []byte, iterations int) error {
	const maxSalt = 1024
	if iterations < 1 || iterations > maxIterations || len(salt) > maxSalt {
		return fmt.Errorf("pki: the file asks for %d iterations and a salt of %d bytes, and the limits are %d and %d",
			iterations, len(salt), maxIterations, maxSalt)
	}
	return nil
}

// bmpSpellings returns the password in UTF-16 with a final zero (Appendix B.1).
// Some programs leave that zero out of an empty password.
func bmpSpellings(password []byte) [][]byte {
	var bmp []byte
	for _, unit := range append(utf16.Encode(bytes.Runes(password)), 0) {
		bmp = append(bmp, byte(unit>>8), byte(unit))
	}
	if len(password) == 0 {
		return [][]byte{bmp, nil}
	}
	return [][]byte{bmp}
}

// The values of ID in Appendix B.3.
const (
	forKey = 1 + iota
	forIV
	forMAC
)

// pkcs12Key is the derivation of Appendix B.2, with its names.
func pkcs12Key(newHash func() hash.Hash, id byte, password, salt []byte, r, n int) (key []byte) {
	h := newHash()
	v := h.BlockSize()
	fill := func(b []byte) []byte { return bytes.Repeat(b, v)[:(len(b)+v-1)/v*v] }
	D, I := fill([]byte{id}), slices.Concat(fill(salt), fill(password))
	for len(key) < n {
		A := slices.Concat(D, I)
		for range r {
			h.Reset()
			h.Write(A)
			A = h.Sum(A[:0])
		}
		key = append(key, A...)
		B := fill(A)
		for block := range slices.Chunk(I, v) { // becomes block + B + 1
			for i, sum := v-1, 1; i >= 0; i, sum = i-1, sum>>8 {
				sum += int(block[i]) + int(B[i])
				block[i] = byte(sum)
			}
		}
	}
	return key[:n]
}
