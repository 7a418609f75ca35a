package certpath

import (
	"crypto"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	stdasn1 "encoding/asn1"
	"errors"
	"unicode/utf8"

	"github.com/cloudflare/circl/sign"
	"github.com/cloudflare/circl/sign/mldsa/mldsa44"
	"github.com/cloudflare/circl/sign/mldsa/mldsa65"
	"github.com/cloudflare/circl/sign/mldsa/mldsa87"
	"golang.org/x/crypto/cryptobyte/asn1"

	"github.com/hybridtls/hybridtls/internal/asm/avx"
)

const (
	oidFriendlyName = "1.2.840.113549.1.9.20"
	oidLocalKeyID   = "1.2.840.113549.1.9.21"

	bmpString = asn1.Tag(30)
)

// EncodePKCS12 returns a chain and its key as a PKCS #12 file, which is encrypted
// as [Set.EncodePrivateKey] encrypts and has an HMAC-SHA-256. The alias is the
// entry's name in a key store. An ML-DSA key is written without its seed, since
// Java reads only that form.
func (s *Set) EncodePKCS12(pair tls.Certificate, alias string, password []byte) ([]byte, error) {
	if len(password) == 0 || !utf8.Valid(password) {
		return nil, errors.New("pki: a PKCS #12 file needs a password, in UTF-8")
	}
	owner, err := s.authority(&pair)
	if err != nil {
		return nil, err
	}
	if err := s.checkSigner(owner.key, owner.chain[0]); err != nil {
		return nil, err
	}
	key, err := s.marshalWithoutSeed(owner.key)
	if err == nil {
		key, err = encryptKey(key, password)
	}
	if err != nil {
		return nil, err
	}
	attributes := bagAttributes(alias, owner.chain[0])
	var bags []element
	for i, cert := range owner.chain {
		var own element
		if i == 0 {
			own = attributes
		}
		bags = append(bags, typed(oidCertBag, typed(oidX509InBag, encode(asn1.OCTET_STRING, cert.Raw)), own))
	}
	certs, err := encryptedData(encode(asn1.SEQUENCE, bags...), password)
	if err != nil {
		return nil, err
	}
	safe := encode(asn1.SEQUENCE, certs, plainData(encode(asn1.SEQUENCE, typed(oidShroudedKeyBag, key, attributes))))
	mac, err := newMAC(safe, password)
	if err != nil {
		return nil, err
	}
	return encode(asn1.SEQUENCE, encode(asn1.INTEGER, element{3}), plainData(safe), mac), nil
}

var mldsaByOID = map[string]func() sign.Scheme{
	"2.16.840.1.101.3.4.3.17": mldsa44.Scheme,
	"2.16.840.1.101.3.4.3.18": mldsa65.Scheme,
	"2.16.840.1.101.3.4.3.19": mldsa87.Scheme,
}

// marshalWithoutSeed writes an ML-DSA key as expandedKey (RFC 9881, Section 6), and any other as ever.
func (s *Set) marshalWithoutSeed(key crypto.Signer) ([]byte, error) {
	der, err := s.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	f := fields(der)
	scheme, seed := mldsaByOID[oidString(fields(f[1])[0])], element(f[2].content())
	if scheme == nil || len(seed.content()) != scheme().SeedSize() {
		return der, nil
	}
	defer avx.Clear()
	_, private := scheme().DeriveKey(seed.content())
	expanded, err := private.MarshalBinary()
	return encode(asn1.SEQUENCE, f[0], f[1], encode(asn1.OCTET_STRING, encode(asn1.OCTET_STRING, expanded))), err
}

// encodeOID is for the constants of this package, which are valid.
func encodeOID(text string) element {
	oid, _ := x509.ParseOID(text)
	content, _ := oid.MarshalBinary()
	return encode(asn1.OBJECT_IDENTIFIER, content)
}

// typed is the inverse of typedValue.
func typed(oid string, value element, more ...element) element {
	return encode(asn1.SEQUENCE, append([]element{encodeOID(oid), encode(field0, value)}, more...)...)
}

func plainData(content element) element { return typed(oidData, encode(asn1.OCTET_STRING, content)) }

func encryptedData(content element, password []byte) (element, error) {
	encrypted, err := encryptKey(content, password)
	if err != nil {
		return nil, err
	}
	f := fields(encrypted)
	info := encode(asn1.SEQUENCE, encodeOID(oidData), f[0], encode(asn1.Tag(0).ContextSpecific(), f[1].content()))
	return typed(oidEncryptedData, encode(asn1.SEQUENCE, encode(asn1.INTEGER, element{0}), info)), nil
}

// bagAttributes tie a key to its certificate, and name the two.
func bagAttributes(alias string, leaf *x509.Certificate) element {
	attribute := func(oid string, value element) element {
		return encode(asn1.SEQUENCE, encodeOID(oid), encode(asn1.SET, value))
	}
	id := attribute(oidLocalKeyID, encode(asn1.OCTET_STRING, keyID(leaf.RawSubjectPublicKeyInfo)))
	if alias == "" {
		return encode(asn1.SET, id)
	}
	bmp := bmpSpellings([]byte(alias))[0]
	name := attribute(oidFriendlyName, encode(bmpString, bmp[:len(bmp)-2]))
	if string(id) < string(name) { // DER sorts a set
		return encode(asn1.SET, id, name)
	}
	return encode(asn1.SET, name, id)
}

func newMAC(content, password []byte) ([]byte, error) {
	m := macData{Salt: make([]byte, 16), Iterations: writeIterations}
	rand.Read(m.Salt)
	key := pkcs12Key(sha256.New, forMAC, bmpSpellings(password)[0], m.Salt, m.Iterations, sha256.Size)
	m.MAC.Algorithm = pkix.AlgorithmIdentifier{Algorithm: oidSHA256, Parameters: stdasn1.NullRawValue}
	m.MAC.Digest = computeMAC(sha256.New, key, content)
	return stdasn1.Marshal(m)
}
