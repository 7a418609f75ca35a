package format

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/des"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"hash"
	"slices"

	"golang.org/x/crypto/scrypt"

	"github.com/hybridtls/hybridtls/internal/pki/asn"
)

// Errors about encrypted keys, on which a program may ask for the password.
var (
	ErrPasswordNeeded = errors.New("pki: the key is encrypted and no password was given")
	ErrWrongPassword  = errors.New("pki: wrong password, or the encrypted key is damaged")
)

const (
	writeIterations = 600_000

	maxScryptBlocks = 1 << 10 // r·p, which takes memory of its own
)

// A key file sets the cost of opening it. These bound it to some seconds and 256 MiB. Fuzzing lowers them.
var (
	maxIterations = 10_000_000
	maxScryptCost = 1 << 21 // N·r·p
)

var (
	oidPBES2        = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 5, 13}
	oidSHA1With3DES = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 12, 1, 3}
	oidPBKDF2       = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 5, 12}
	oidScrypt       = asn1.ObjectIdentifier{1, 3, 6, 1, 4, 1, 11591, 4, 11}
	oidHMACSHA256   = asn1.ObjectIdentifier{1, 2, 840, 113549, 2, 9}
	oidAES256CBC    = asn1.ObjectIdentifier{2, 16, 840, 1, 101, 3, 4, 1, 42}

	errMalformedPBES2 = errors.New("pki: malformed encrypted key")
)

var pbkdf2Hashes = map[string]func() hash.Hash{
	"":                    sha1.New, // the default
	"1.2.840.113549.2.7":  sha1.New,
	"1.2.840.113549.2.8":  sha256.New224,
	"1.2.840.113549.2.9":  sha256.New,
	"1.2.840.113549.2.10": sha512.New384,
	"1.2.840.113549.2.11": sha512.New,
}

var cbcCiphers = map[string]struct {
	keySize, blockSize int
	new                func(key []byte) (cipher.Block, error)
}{
	"2.16.840.1.101.3.4.1.2":  {16, aes.BlockSize, aes.NewCipher},
	"2.16.840.1.101.3.4.1.22": {24, aes.BlockSize, aes.NewCipher},
	"2.16.840.1.101.3.4.1.42": {32, aes.BlockSize, aes.NewCipher},
	"1.2.840.113549.3.7":      {24, des.BlockSize, des.NewTripleDESCipher}, // what openssl req long wrote
}

// The structures of RFC 5958, Section 3; RFC 8018, Appendix A; and RFC 7914, Section 7.
type (
	encryptedKey struct {
		Algorithm  pkix.AlgorithmIdentifier
		Ciphertext []byte
	}
	pbes2Params struct {
		KDF, Cipher pkix.AlgorithmIdentifier
	}
	pbkdf2Params struct {
		Salt       []byte
		Iterations int
		KeySize    int                      `asn1:"optional"`
		PRF        pkix.AlgorithmIdentifier `asn1:"optional"`
	}
	scryptParams struct {
		Salt    []byte
		N, R, P int
		KeySize int `asn1:"optional"`
	}
)

const keyAdvice = "openssl pkcs8 -topk8 -provider legacy -provider default -in FILE"

type unsupportedEncryptionError struct {
	oid    asn1.ObjectIdentifier
	advice string
}

func (e unsupportedEncryptionError) Error() string {
	return fmt.Sprintf("pki: it is protected with the unsupported algorithm %.100s; convert it with %s", e.oid, e.advice)
}

func unsupportedEncryption(oid asn1.ObjectIdentifier) error {
	return unsupportedEncryptionError{oid, keyAdvice}
}

// decryptKey turns an EncryptedPrivateKeyInfo into plain PKCS #8.
func decryptKey(der, password []byte) ([]byte, error) {
	return decrypt(der, password, func(plain []byte) bool { return sniff(plain) == labelKey })
}

// decrypt opens anything in the shape of an EncryptedPrivateKeyInfo. There is no
// MAC, so a wrong password shows only as a result that is not plausible.
func decrypt(der, password []byte, plausible func([]byte) bool) ([]byte, error) {
	var info encryptedKey
	if !asn.Unmarshal(der, &info) {
		return nil, errMalformedPBES2
	}
	var modes []cipher.BlockMode
	var err error
	switch params := info.Algorithm.Parameters.FullBytes; {
	case info.Algorithm.Algorithm.Equal(oidPBES2):
		modes, err = pbes2Decrypter(params, password)
	case info.Algorithm.Algorithm.Equal(oidSHA1With3DES):
		modes, err = pkcs12Decrypters(params, password)
	default:
		err = unsupportedEncryption(info.Algorithm.Algorithm)
	}
	if err != nil {
		return nil, err
	}
	size := len(info.Ciphertext)
	for _, mode := range modes {
		if size == 0 || size%mode.BlockSize() != 0 {
			return nil, errMalformedPBES2
		}
		plain := make([]byte, size)
		mode.CryptBlocks(plain, info.Ciphertext)
		// The padding gives away the length of the key, which is public.
		if pad := int(plain[size-1]); pad > 0 && pad <= mode.BlockSize() && bytes.HasSuffix(plain, padding(pad)) && plausible(plain[:size-pad]) {
			return plain[:size-pad], nil
		}
	}
	if len(password) == 0 {
		return nil, ErrPasswordNeeded
	}
	return nil, ErrWrongPassword
}

func pbes2Decrypter(der, password []byte) ([]cipher.BlockMode, error) {
	var params pbes2Params
	if !asn.Unmarshal(der, &params) {
		return nil, errMalformedPBES2
	}
	cbc, ok := cbcCiphers[params.Cipher.Algorithm.String()]
	if !ok {
		return nil, unsupportedEncryption(params.Cipher.Algorithm)
	}
	var iv []byte
	if !asn.Unmarshal(params.Cipher.Parameters.FullBytes, &iv) || len(iv) != cbc.blockSize {
		return nil, errMalformedPBES2
	}
	key, err := deriveKey(params.KDF, password, cbc.keySize)
	if err != nil {
		return nil, err
	}
	block, err := cbc.new(key)
	if err != nil {
		return nil, err
	}
	return []cipher.BlockMode{cipher.NewCBCDecrypter(block, iv)}, nil
}

// pkcs12Decrypters follows RFC 7292, Appendix C, which Windows still does. There
// is one for each spelling of the password.
func pkcs12Decrypters(der, password []byte) (modes []cipher.BlockMode, err error) {
	var p struct {
		Salt       []byte
		Iterations int
	}
	if !asn.Unmarshal(der, &p) {
		return nil, errMalformedPBES2
	}
	if err := checkCost(p.Salt, p.Iterations); err != nil {
		return nil, err
	}
	for _, spelling := range bmpSpellings(password) {
		block, err := des.NewTripleDESCipher(pkcs12Key(sha1.New, forKey, spelling, p.Salt, p.Iterations, 24))
		if err != nil {
			return nil, err
		}
		modes = append(modes, cipher.NewCBCDecrypter(block, pkcs12Key(sha1.New, forIV, spelling, p.Salt, p.Iterations, des.BlockSize)))
	}
	return modes, nil
}

func padding(n int) []byte { return bytes.Repeat([]byte{byte(n)}, n) }

func deriveKey(kdf pkix.AlgorithmIdentifier, password []byte, size int) ([]byte, error) {
	switch {
	case kdf.Algorithm.Equal(oidPBKDF2):
		var p pbkdf2Params
		if !asn.Unmarshal(kdf.Parameters.FullBytes, &p) || p.Iterations < 1 || (p.KeySize != 0 && p.KeySize != size) {
			return nil, errMalformedPBES2
		}
		if p.Iterations > maxIterations {
			return nil, fmt.Errorf("pki: the key asks for %d PBKDF2 iterations, and the limit is %d", p.Iterations, maxIterations)
		}
		newHash := pbkdf2Hashes[p.PRF.Algorithm.String()]
		if newHash == nil {
			return nil, unsupportedEncryption(p.PRF.Algorithm)
		}
		return pbkdf2.Key(newHash, string(password), p.Salt, p.Iterations, size)

	case kdf.Algorithm.Equal(oidScrypt):
		var p scryptParams
		if !asn.Unmarshal(kdf.Parameters.FullBytes, &p) || min(p.N, p.R, p.P) < 1 || (p.KeySize != 0 && p.KeySize != size) {
			return nil, errMalformedPBES2
		}
		if p.N > maxScryptCost/p.R/p.P {
			return nil, fmt.Errorf("pki: the key asks for scrypt with N=%d, r=%d, p=%d, and the limit on their product is %d",
				p.N, p.R, p.P, maxScryptCost)
		}
		if p.R*p.P > maxScryptBlocks {
			return nil, fmt.Errorf("pki: the key asks for scrypt with r=%d, p=%d, and the limit on their product is %d", p.R, p.P, maxScryptBlocks)
		}
		return scrypt.Key(password, p.Salt, p.N, p.R, p.P, size)
	}
	return nil, unsupportedEncryption(kdf.Algorithm)
}

// encryptKey turns plain PKCS #8 into an EncryptedPrivateKeyInfo.
func encryptKey(der, password []byte) ([]byte, error) {
	salt, iv := make([]byte, 16), make([]byte, aes.BlockSize)
	rand.Read(salt)
	rand.Read(iv)
	key, err := pbkdf2.Key(sha256.New, string(password), salt, writeIterations, 32)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	text := slices.Concat(der, padding(aes.BlockSize-len(der)%aes.BlockSize))
	cipher.NewCBCEncrypter(block, iv).CryptBlocks(text, text)

	algorithm := func(oid asn1.ObjectIdentifier, params any) pkix.AlgorithmIdentifier {
		encoded, marshalErr := asn1.Marshal(params)
		err = errors.Join(err, marshalErr)
		return pkix.AlgorithmIdentifier{Algorithm: oid, Parameters: asn1.RawValue{FullBytes: encoded}}
	}
	prf := algorithm(oidHMACSHA256, asn1.NullRawValue)
	pbes2 := algorithm(oidPBES2, pbes2Params{
		KDF:    algorithm(oidPBKDF2, pbkdf2Params{Salt: salt, Iterations: writeIterations, PRF: prf}),
		Cipher: algorithm(oidAES256CBC, iv),
	})
	if err != nil {
		return nil, err
	}
	return asn1.Marshal(encryptedKey{pbes2, text})
}
