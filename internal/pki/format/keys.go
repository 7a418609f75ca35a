package format

import (
	"bytes"
	"crypto"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"math/big"

	"golang.org/x/crypto/cryptobyte/asn1"

	"github.com/hybridtls/hybridtls/internal/pki/asn"
	"github.com/hybridtls/hybridtls/sig"
)

// maxRSABits bounds the time that one signature check can take.
const maxRSABits = 8192

// CheckKeySize refuses an RSA key that is too large.
func CheckKeySize(key crypto.PublicKey) error {
	if k, ok := key.(*rsa.PublicKey); ok && k.N != nil && k.N.BitLen() > maxRSABits {
		return fmt.Errorf("pki: RSA key has %d bits, and the limit is %d", k.N.BitLen(), maxRSABits)
	}
	return nil
}

// standardKeyOIDs are the key algorithms that crypto/x509 has on every release.
var standardKeyOIDs = map[string]bool{
	oidRSA:        true,
	oidECKey:      true,
	"1.3.101.112": true, // Ed25519
}

const oidRSA = "1.2.840.113549.1.1.1"

// standardOID returns the OID that a lookup failed on, if crypto/x509 has it.
func standardOID(err error) (oid string, ok bool) {
	if unknown, ok := errors.AsType[unknownOIDError](err); ok {
		oid = asn.OIDString(unknown.oid)
	}
	return oid, standardKeyOIDs[oid]
}

// ParsePKIXPublicKey decodes a SubjectPublicKeyInfo in DER.
func (s *Table) ParsePKIXPublicKey(der []byte) (crypto.PublicKey, error) {
	f := asn.Fields(der)
	if len(f) != 2 {
		return nil, errors.New("pki: malformed public key")
	}
	scheme, err := s.Lookup(f[0])
	if _, ok := standardOID(err); ok {
		named, err := withCurveName(der)
		if err != nil {
			return nil, err
		}
		key, err := x509.ParsePKIXPublicKey(named)
		if err != nil {
			return nil, err
		}
		if err := CheckKeySize(key); err != nil {
			return nil, err
		}
		return key, nil
	}
	if err != nil {
		return nil, err
	}
	b, ok := f[1].WholeBytes()
	if !ok {
		return nil, fmt.Errorf("pki: %s public key is not a string of whole bytes", scheme.Name())
	}
	return scheme.ParsePublicKey(b)
}

// MarshalPKIXPublicKey encodes key as a SubjectPublicKeyInfo in DER.
func (s *Table) MarshalPKIXPublicKey(key crypto.PublicKey) ([]byte, error) {
	scheme := s.encoderOf(key)
	if scheme == nil {
		return x509.MarshalPKIXPublicKey(key)
	}
	algorithm, err := identifier(scheme)
	if err != nil {
		return nil, err
	}
	b, err := scheme.MarshalPublicKey(key)
	if err != nil {
		return nil, err
	}
	return asn.Encode(asn1.SEQUENCE, algorithm, asn.BitString(b)), nil
}

// ParsePKCS8PrivateKey decodes an unencrypted PKCS #8 key in DER.
func (s *Table) ParsePKCS8PrivateKey(der []byte) (crypto.Signer, error) {
	f := asn.Fields(der)
	if !asn.Begins(f, asn1.INTEGER, asn1.SEQUENCE, asn1.OCTET_STRING) {
		return nil, errors.New("pki: malformed PKCS #8 private key")
	}
	if version := f[0].Content(); len(version) != 1 || version[0] > 1 {
		return nil, errors.New("pki: unknown PKCS #8 version")
	}
	scheme, err := s.Lookup(f[1])
	switch oid, standard := standardOID(err); {
	case err == nil:
		return scheme.ParsePrivateKey(f[2].Content())
	case oid == oidRSA:
		return parseRSAPrivateKey(f[2].Content())
	case explicitCurve(f[1]) != nil:
		return parseECPrivateKey(f[2].Content(), explicitCurve(f[1]))
	case standard:
		return asSigner(x509.ParsePKCS8PrivateKey(der))
	}
	return nil, err
}

// parseRSAPrivateKey applies the size limit first, since parsing validates the key.
func parseRSAPrivateKey(der []byte) (crypto.Signer, error) {
	if f := asn.Fields(der); asn.Begins(f, asn1.INTEGER, asn1.INTEGER) {
		if err := CheckKeySize(&rsa.PublicKey{N: new(big.Int).SetBytes(f[1].Content())}); err != nil {
			return nil, err
		}
	}
	return asSigner(x509.ParsePKCS1PrivateKey(der))
}

func asSigner(key any, err error) (crypto.Signer, error) {
	if err != nil {
		return nil, err
	}
	signer, ok := key.(crypto.Signer)
	if !ok {
		return nil, fmt.Errorf("pki: a %T cannot sign", key)
	}
	return signer, nil
}

// MarshalPKCS8PrivateKey encodes key as unencrypted PKCS #8 in DER. It refuses a
// [sig.StatefulKey], for which there is [Table.EncodeStatefulKey].
func (s *Table) MarshalPKCS8PrivateKey(key crypto.Signer) ([]byte, error) {
	if _, ok := key.(sig.StatefulKey); ok {
		return nil, fmt.Errorf("pki: a key of %s cannot be exported or copied, because it signs only with its one state file", s.describeKey(key.Public()))
	}
	return s.marshalPKCS8(key)
}

func (s *Table) marshalPKCS8(key crypto.Signer) ([]byte, error) {
	scheme := s.encoderOf(key.Public())
	if scheme == nil {
		return x509.MarshalPKCS8PrivateKey(key)
	}
	algorithm, err := identifier(scheme)
	if err != nil {
		return nil, err
	}
	b, err := scheme.MarshalPrivateKey(key)
	if err != nil {
		return nil, err
	}
	return asn.Encode(asn1.SEQUENCE, asn.Encode(asn1.INTEGER, asn.Element{0}), algorithm, asn.Encode(asn1.OCTET_STRING, b)), nil
}

// EncodePrivateKey returns key as PKCS #8 in PEM. Unless the password is empty
// it is encrypted, with PBKDF2-HMAC-SHA-256 and AES-256-CBC.
func (s *Table) EncodePrivateKey(key crypto.Signer, password []byte) ([]byte, error) {
	der, err := s.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	return encodeKeyBlock(der, password)
}

func encodeKeyBlock(der, password []byte) ([]byte, error) {
	if len(password) == 0 {
		return pem.EncodeToMemory(&pem.Block{Type: labelKey, Bytes: der}), nil
	}
	der, err := encryptKey(der, password)
	if err != nil {
		return nil, err
	}
	return pem.EncodeToMemory(&pem.Block{Type: labelEncryptedKey, Bytes: der}), nil
}

// parseKeyBlock goes by the structure of the key, since labels are often wrong.
func (s *Table) parseKeyBlock(b block, password []byte) (crypto.Signer, error) {
	if b.legacyEncrypted {
		return nil, errors.New("pki: the key has OpenSSL's old PEM encryption; convert it with " + keyAdvice)
	}
	switch sniff(b.der) {
	case labelRSAKey:
		return parseRSAPrivateKey(b.der)
	case labelECKey:
		return parseECPrivateKey(b.der, nil)
	case labelEncryptedKey:
		der, err := decryptKey(b.der, password)
		if err != nil {
			return nil, err
		}
		return s.ParsePKCS8PrivateKey(der)
	}
	return s.ParsePKCS8PrivateKey(b.der)
}

// sameKey compares encodings, because a plug-in's keys need not have an Equal method.
func (s *Table) sameKey(a, b crypto.PublicKey) bool {
	first, errA := s.MarshalPKIXPublicKey(a)
	second, errB := s.MarshalPKIXPublicKey(b)
	return errA == nil && errB == nil && bytes.Equal(first, second)
}

// describeKey names the algorithm of key for an error.
func (s *Table) describeKey(key crypto.PublicKey) string {
	if _, ok := key.(*rsa.PublicKey); ok {
		return "RSA"
	}
	if scheme := s.SchemeOf(key); scheme != nil {
		return scheme.Name()
	}
	return fmt.Sprintf("%T", key)
}
