package format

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
	"github.com/hybridtls/hybridtls/internal/pki/asn"
)

const (
	oidFriendlyName = "1.2.840.113549.1.9.20"
	oidLocalKeyID   = "1.2.840.113549.1.9.21"

	bmpString = asn1.Tag(30)
)

// EncodePKCS12 returns a chain and its key as a PKCS #12 file, which is encrypted
// as [Table.EncodePrivateKey] encrypts and has an HMAC-SHA-256. The alias is the
// entry's name in a key store. An ML-DSA key is written without its seed, since
// Java reads only that form.
func (s *Table) EncodePKCS12(pair tls.Certificate, alias string, password []byte) ([]byte, error) {
	if len(password) == 0 || !utf8.Valid(password) {
		return nil, errors.New("pki: a PKCS #12 file needs a password, in UTF-8")
	}
	owner, err := s.ParsePair(&pair)
	if err != nil {
		return nil, err
	}
	if err := s.checkSigner(owner.Key, owner.Chain[0]); err != nil {
		return nil, err
	}
	key, err := s.marshalWithoutSeed(owner.Key)
	if err == nil {
		key, err = encryptKey(key, password)
	}
	if err != nil {
		return nil, err
	}
	attributes := bagAttributes(alias, owner.Chain[0])
	var bags []asn.Element
	for i, cert := range owner.Chain {
		var own asn.Element
		if i == 0 {
			own = attributes
		}
		bags = append(bags, typed(oidCertBag, typed(oidX509InBag, asn.Encode(asn1.OCTET_STRING, cert.Raw)), own))
	}
	certs, err := encryptedData(asn.Encode(asn1.SEQUENCE, bags...), password)
	if err != nil {
		return nil, err
	}
	safe := asn.Encode(asn1.SEQUENCE, certs, plainData(asn.Encode(asn1.SEQUENCE, typed(oidShroudedKeyBag, key, attributes))))
	mac, err := newMAC(safe, password)
	if err != nil {
		return nil, err
	}
	return asn.Encode(asn1.SEQUENCE, asn.Encode(asn1.INTEGER, asn.Element{3}), plainData(safe), mac), nil
}

var mldsaByOID = map[string]func() sign.Scheme{
	"2.16.840.1.101.3.4.3.17": mldsa44.Scheme,
	"2.16.840.1.101.3.4.3.18": mldsa65.Scheme,
	"2.16.840.1.101.3.4.3.19": mldsa87.Scheme,
}

// marshalWithoutSeed writes an ML-DSA key as expandedKey (RFC 9881, Section 6), and any other as ever.
func (s *Table) marshalWithoutSeed(key crypto.Signer) ([]byte, error) {
	der, err := s.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	f := asn.Fields(der)
	scheme, seed := mldsaByOID[asn.OIDString(asn.Fields(f[1])[0])], asn.Element(f[2].Content())
	if scheme == nil || len(seed.Content()) != scheme().SeedSize() {
		return der, nil
	}
	defer avx.Clear()
	_, private := scheme().DeriveKey(seed.Content())
	expanded, err := private.MarshalBinary()
	return asn.Encode(asn1.SEQUENCE, f[0], f[1], asn.Encode(asn1.OCTET_STRING, asn.Encode(asn1.OCTET_STRING, expanded))), err
}

// typed is the inverse of typedValue.
func typed(oid string, value asn.Element, more ...asn.Element) asn.Element {
	return asn.Encode(asn1.SEQUENCE, append([]asn.Element{asn.EncodeOID(oid), asn.Encode(asn.Field0, value)}, more...)...)
}

func plainData(content asn.Element) asn.Element {
	return typed(oidData, asn.Encode(asn1.OCTET_STRING, content))
}

func encryptedData(content asn.Element, password []byte) (asn.Element, error) {
	encrypted, err := encryptKey(content, password)
	if err != nil {
		return nil, err
	}
	f := asn.Fields(encrypted)
	info := asn.Encode(asn1.SEQUENCE, asn.EncodeOID(oidData), f[0], asn.Encode(asn1.Tag(0).ContextSpecific(), f[1].Content()))
	return typed(oidEncryptedData, asn.Encode(asn1.SEQUENCE, asn.Encode(asn1.INTEGER, asn.Element{0}), info)), nil
}

// bagAttributes tie a key to its certificate, and name the two.
func bagAttributes(alias string, leaf *x509.Certificate) asn.Element {
	attribute := func(oid string, value asn.Element) asn.Element {
		return asn.Encode(asn1.SEQUENCE, asn.EncodeOID(oid), asn.Encode(asn1.SET, value))
	}
	id := attribute(oidLocalKeyID, asn.Encode(asn1.OCTET_STRING, KeyID(leaf.RawSubjectPublicKeyInfo)))
	if alias == "" {
		return asn.Encode(asn1.SET, id)
	}
	bmp := bmpSpellings([]byte(alias))[0]
	name := attribute(oidFriendlyName, asn.Encode(bmpString, bmp[:len(bmp)-2]))
	if string(id) < string(name) { // DER sorts a set
		return asn.Encode(asn1.SET, id, name)
	}
	return asn.Encode(asn1.SET, name, id)
}

func newMAC(content, password []byte) ([]byte, error) {
	m := macData{Salt: make([]byte, 16), Iterations: writeIterations}
	rand.Read(m.Salt)
	key := pkcs12Key(sha256.New, forMAC, bmpSpellings(password)[0], m.Salt, m.Iterations, sha256.Size)
	m.MAC.Algorithm = pkix.AlgorithmIdentifier{Algorithm: oidSHA256, Parameters: stdasn1.NullRawValue}
	m.MAC.Digest = computeMAC(sha256.New, key, content)
	return stdasn1.Marshal(m)
}
