package falcon

import (
	"bytes"
	"crypto"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"
)

// MarshalPublicKey returns the content of a SubjectPublicKeyInfo's BIT STRING,
// which is [PublicKey.Bytes].
func (s *Scheme) MarshalPublicKey(key crypto.PublicKey) ([]byte, error) {
	k, err := s.ownKey(key)
	if err != nil {
		return nil, err
	}
	return k.Bytes(), nil
}

// ParsePublicKey is [Scheme.NewPublicKey] with the result type of sig.X509Scheme.
func (s *Scheme) ParsePublicKey(b []byte) (crypto.PublicKey, error) {
	k, err := s.NewPublicKey(b)
	if err != nil {
		return nil, err
	}
	return k, nil
}

// MarshalPrivateKey returns the content of PKCS #8's privateKey field in the
// only form that OpenSSL's OQS provider reads: an OCTET STRING that holds the
// private key and then the public key.
func (s *Scheme) MarshalPrivateKey(key crypto.Signer) ([]byte, error) {
	k, ok := key.(*PrivateKey)
	if !ok {
		return nil, fmt.Errorf("falcon: key is a %T, want a %s private key", key, s.name)
	}
	if _, err := s.ownKey(k.Public()); err != nil {
		return nil, err
	}
	var b cryptobyte.Builder
	b.AddASN1OctetString(slices.Concat(k.secret.encoded, k.public.encoded))
	return b.Bytes()
}

// ParsePrivateKey returns the [*PrivateKey] in PKCS #8's privateKey field. It
// reads the private key with or without the public key after it, bare or in an
// OCTET STRING, and Bouncy Castle's SEQUENCE. A public key that is present must
// belong to the private key.
func (s *Scheme) ParsePrivateKey(b []byte) (crypto.Signer, error) {
	// A bare key's first byte is neither of these tags.
	if inner, ok := soleElement(b, asn1.OCTET_STRING); ok {
		b = inner
	} else if fields, ok := soleElement(b, asn1.SEQUENCE); ok {
		if b, ok = s.joinBouncyCastle(fields); !ok {
			return nil, fmt.Errorf("falcon: private key is a SEQUENCE, but not Bouncy Castle's for %s", s.name)
		}
	}

	size := s.privateKeySize()
	if both := size + s.publicKeySize(); len(b) != size && len(b) != both {
		return nil, fmt.Errorf("falcon: private key is %d bytes, want %d, or %d with its public key", len(b), size, both)
	}
	k, err := s.NewPrivateKey(b[:size])
	if err != nil {
		return nil, err
	}
	if public := b[size:]; len(public) > 0 && !bytes.Equal(public, k.public.encoded) {
		return nil, errors.New("falcon: private key does not match the public key stored with it")
	}
	return k, nil
}

// soleElement returns the content of b, if b is one DER element with that tag.
func soleElement(b cryptobyte.String, tag asn1.Tag) (content cryptobyte.String, ok bool) {
	ok = b.ReadASN1(&content, tag) && b.Empty()
	return content, ok
}

// joinBouncyCastle turns the fields (0, f, g, F, SEQUENCE(h)), of which the last
// is optional, into the private key followed by the public key.
func (s *Scheme) joinBouncyCastle(fields cryptobyte.String) ([]byte, bool) {
	var version int
	if !fields.ReadASN1Integer(&version) || version != 0 {
		return nil, false
	}
	joined := []byte{byte(privateKeyHeader + s.logn)}
	for _, width := range []int{s.fgBits, s.fgBits, bigFBits} {
		var poly []byte
		if !fields.ReadASN1Bytes(&poly, asn1.OCTET_STRING) || len(poly) != s.n()*width/8 {
			return nil, false
		}
		joined = append(joined, poly...)
	}
	if fields.Empty() {
		return joined, true
	}
	public, ok := soleElement(fields, asn1.SEQUENCE)
	if !ok {
		return nil, false
	}
	h, ok := soleElement(public, asn1.OCTET_STRING)
	return slices.Concat(joined, []byte{byte(publicKeyHeader + s.logn)}, h), ok
}
