package format

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"errors"
	"fmt"
	"sync"

	"github.com/hybridtls/hybridtls/internal/pki/asn"
)

// ParseCertificate is x509.ParseCertificate that also fills in PublicKey for
// every scheme of the table. PublicKey is nil if the key's OID is unknown. An
// invalid key of a known scheme, or an RSA key above 8,192 bits, is an error.
func (s *Table) ParseCertificate(der []byte) (*x509.Certificate, error) {
	cert, err := x509.ParseCertificate(der)
	if err != nil {
		if info, _ := keyInfo(der); len(asn.Fields(info)) == 2 && explicitCurve(asn.Fields(info)[0]) != nil {
			return nil, errExplicitCertificate
		}
		return nil, err
	}
	if err := CheckKeySize(cert.PublicKey); err != nil {
		return nil, err
	}
	if ForeignKey(cert) {
		if cert.PublicKey, err = s.PublicKey(cert.RawSubjectPublicKeyInfo); err != nil && !isUnknownOID(err) {
			return nil, err
		}
	}
	return cert, nil
}

// ParseRequest decodes a PKCS #10 request and checks its signature. If it bends the
// rules of DER, only the Raw field has it as it came, and the others are mended.
func (s *Table) ParseRequest(ber []byte) (*x509.CertificateRequest, error) {
	der, signed, err := mendRequest(ber)
	if err != nil {
		return nil, err
	}
	request, err := x509.ParseCertificateRequest(der)
	if err != nil {
		return nil, Within("the request's subject, key or extensions cannot be read", err)
	}
	if request.PublicKey, err = s.ParsePKIXPublicKey(request.RawSubjectPublicKeyInfo); err != nil {
		return nil, err
	}
	envelope, _ := asn.SplitSigned(der)
	request.Raw, envelope.Message = ber, signed
	if err := s.checkSigned(envelope, request.SignatureAlgorithm, request.PublicKey); err != nil {
		return nil, Within("the request's signature", err)
	}
	return request, nil
}

// CheckSignature returns nil if issuer's key made cert's signature. It checks
// nothing else; to decide whether to trust a certificate, use package certpath.
func (s *Table) CheckSignature(cert, issuer *x509.Certificate) error {
	_, err := s.CheckLink(cert, issuer)
	return err
}

// A Link is a verified signature, as the exact bytes on which the verdict depends.
type Link struct {
	child, issuerInfo []byte // a whole certificate, and a SubjectPublicKeyInfo
	IssuerKey         crypto.PublicKey
}

// CheckLink takes what it verifies from the two Raw fields, which no copy changes.
func (s *Table) CheckLink(child, issuer *x509.Certificate) (Link, error) {
	info, err := keyInfo(issuer.Raw)
	if err != nil {
		return Link{}, err
	}
	key, err := s.PublicKey(info)
	if err != nil {
		return Link{}, err
	}
	l := Link{child.Raw, info, key}
	if s.cache.has(l) {
		return l, nil
	}
	if _, err := keyInfo(child.Raw); err != nil {
		return Link{}, err
	}
	return l, s.CheckEnvelope(child.Raw, child.SignatureAlgorithm, key)
}

// keyInfo checks the outline of a certificate and returns its SubjectPublicKeyInfo.
func keyInfo(der []byte) (asn.Element, error) {
	envelope, err := asn.SplitSigned(der)
	if err != nil {
		return nil, err
	}
	_, f := asn.CertFields(envelope.Message)
	if len(f) <= asn.CertKeyField {
		return nil, errors.New("pki: malformed certificate")
	}
	if !bytes.Equal(f[asn.CertAlgorithmField], envelope.Algorithm) {
		return nil, errors.New("pki: the certificate names two different signature algorithms")
	}
	return f[asn.CertKeyField], nil
}

// CheckEnvelope verifies the signature of a certificate, a request or a CRL,
// whose algorithm crypto/x509 took to be parsedAs.
func (s *Table) CheckEnvelope(der []byte, parsedAs x509.SignatureAlgorithm, key crypto.PublicKey) error {
	envelope, err := asn.SplitSigned(der)
	if err != nil {
		return err
	}
	return s.checkSigned(envelope, parsedAs, key)
}

func (s *Table) checkSigned(envelope asn.Signed, parsedAs x509.SignatureAlgorithm, key crypto.PublicKey) error {
	scheme, err := s.Lookup(envelope.Algorithm)
	switch {
	case err == nil && scheme.Accepts(key):
		return scheme.Verify(key, envelope.Message, envelope.Signature)
	case err == nil:
		return fmt.Errorf("pki: the signature is %s, but the signer's key is %s", scheme.Name(), s.describeKey(key))
	case parsedAs == x509.UnknownSignatureAlgorithm:
		return err
	case s.encoderOf(key) != nil:
		return fmt.Errorf("pki: the signature is %v, but the signer's key is %s", parsedAs, s.describeKey(key))
	}
	return (&x509.Certificate{PublicKey: key}).CheckSignature(parsedAs, envelope.Message, envelope.Signature)
}

// PublicKey is [Table.ParsePKIXPublicKey], and is quick for the key of a CA that has been trusted.
func (s *Table) PublicKey(info []byte) (crypto.PublicKey, error) {
	if key := s.cache.key(info); key != nil {
		return key, nil
	}
	return s.ParsePKIXPublicKey(info)
}

// A cache holds the parsed keys of CAs and the signatures between them. Only
// chains that reached a trusted root add to it, so a stranger cannot flush it.
type cache struct {
	mu    sync.RWMutex
	keys  map[string]crypto.PublicKey // by SubjectPublicKeyInfo
	links map[[2]string]bool
}

const (
	maxCacheEntries  = 128
	maxCacheLinkSize = 32 << 10
)

func (c *cache) key(info []byte) crypto.PublicKey {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.keys[string(info)]
}

func (c *cache) has(l Link) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.links[[2]string{string(l.child), string(l.issuerInfo)}]
}

// Remember keeps the issuer's key of a trusted chain's link, and the signature too if it is on a CA.
func (s *Table) Remember(l Link, betweenCAs bool) {
	c := &s.cache
	if len(l.child)+len(l.issuerInfo) > maxCacheLinkSize || (c.key(l.issuerInfo) != nil && (!betweenCAs || c.has(l))) {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.keys == nil || max(len(c.keys), len(c.links)) >= maxCacheEntries {
		c.keys, c.links = make(map[string]crypto.PublicKey), make(map[[2]string]bool)
	}
	c.keys[string(l.issuerInfo)] = l.IssuerKey
	if betweenCAs {
		c.links[[2]string{string(l.child), string(l.issuerInfo)}] = true
	}
}

// ForeignKey reports whether crypto/x509 cannot use cert's key.
func ForeignKey(cert *x509.Certificate) bool {
	return cert.PublicKeyAlgorithm == x509.UnknownPublicKeyAlgorithm
}

// ForeignSignature reports whether crypto/x509 cannot check cert's signature.
func ForeignSignature(cert *x509.Certificate) bool {
	return cert.SignatureAlgorithm == x509.UnknownSignatureAlgorithm
}
