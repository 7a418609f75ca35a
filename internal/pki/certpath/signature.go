package certpath

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"errors"
	"fmt"
	"sync"
)

// ParseCertificate is x509.ParseCertificate that also fills in PublicKey for
// every scheme of the set. PublicKey is nil if the key's OID is unknown. An
// invalid key of a known scheme, or an RSA key above 8,192 bits, is an error.
func (s *Set) ParseCertificate(der []byte) (*x509.Certificate, error) {
	cert, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	if err := checkKeySize(cert.PublicKey); err != nil {
		return nil, err
	}
	if foreignKey(cert) {
		if cert.PublicKey, err = s.publicKey(cert.RawSubjectPublicKeyInfo); err != nil && !isUnknownOID(err) {
			return nil, err
		}
	}
	return cert, nil
}

// ParseRequest decodes a PKCS #10 request in DER and checks its signature.
func (s *Set) ParseRequest(der []byte) (*x509.CertificateRequest, error) {
	request, err := x509.ParseCertificateRequest(der)
	if err != nil {
		return nil, err
	}
	if request.PublicKey, err = s.ParsePKIXPublicKey(request.RawSubjectPublicKeyInfo); err != nil {
		return nil, err
	}
	if err := s.checkEnvelope(der, request.SignatureAlgorithm, request.PublicKey); err != nil {
		return nil, within("the request's signature", err)
	}
	return request, nil
}

// CheckSignature returns nil if issuer's key made cert's signature. It checks
// nothing else; to decide whether to trust a certificate, use [Set.Verify].
func (s *Set) CheckSignature(cert, issuer *x509.Certificate) error {
	_, err := s.checkLink(cert, issuer)
	return err
}

// A link is a verified signature, as the exact bytes on which the verdict depends.
type link struct {
	child, issuerInfo []byte // a whole certificate, and a SubjectPublicKeyInfo
	issuerKey         crypto.PublicKey
}

// checkLink takes what it verifies from the two Raw fields, which no copy changes.
func (s *Set) checkLink(child, issuer *x509.Certificate) (link, error) {
	info, err := keyInfo(issuer.Raw)
	if err != nil {
		return link{}, err
	}
	key, err := s.publicKey(info)
	if err != nil {
		return link{}, err
	}
	l := link{child.Raw, info, key}
	if s.cache.has(l) {
		return l, nil
	}
	if _, err := keyInfo(child.Raw); err != nil {
		return link{}, err
	}
	return l, s.checkEnvelope(child.Raw, child.SignatureAlgorithm, key)
}

// keyInfo checks the outline of a certificate and returns its SubjectPublicKeyInfo.
func keyInfo(der []byte) (element, error) {
	envelope, err := splitSigned(der)
	if err != nil {
		return nil, err
	}
	_, f := certFields(envelope.message)
	if len(f) <= certKeyField {
		return nil, errors.New("pki: malformed certificate")
	}
	if !bytes.Equal(f[certAlgorithmField], envelope.algorithm) {
		return nil, errors.New("pki: the certificate names two different signature algorithms")
	}
	return f[certKeyField], nil
}

// checkEnvelope verifies the signature of a certificate, a request or a CRL,
// whose algorithm crypto/x509 took to be parsedAs.
func (s *Set) checkEnvelope(der []byte, parsedAs x509.SignatureAlgorithm, key crypto.PublicKey) error {
	envelope, err := splitSigned(der)
	if err != nil {
		return err
	}
	scheme, err := s.lookup(envelope.algorithm)
	switch {
	case err == nil && scheme.Accepts(key):
		return scheme.Verify(key, envelope.message, envelope.signature)
	case err == nil:
		return fmt.Errorf("pki: the signature is %s, but the signer's key is %s", scheme.Name(), s.describeKey(key))
	case parsedAs == x509.UnknownSignatureAlgorithm:
		return err
	case s.encoderOf(key) != nil:
		return fmt.Errorf("pki: the signature is %v, but the signer's key is %s", parsedAs, s.describeKey(key))
	}
	return (&x509.Certificate{PublicKey: key}).CheckSignature(parsedAs, envelope.message, envelope.signature)
}

func (s *Set) publicKey(info []byte) (crypto.PublicKey, error) {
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

func (c *cache) has(l link) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.links[[2]string{string(l.child), string(l.issuerInfo)}]
}

// add remembers the issuer's key, and the signature too if it is on a CA.
func (c *cache) add(l link, betweenCAs bool) {
	if len(l.child)+len(l.issuerInfo) > maxCacheLinkSize || (c.key(l.issuerInfo) != nil && (!betweenCAs || c.has(l))) {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.keys == nil || max(len(c.keys), len(c.links)) >= maxCacheEntries {
		c.keys, c.links = make(map[string]crypto.PublicKey), make(map[[2]string]bool)
	}
	c.keys[string(l.issuerInfo)] = l.issuerKey
	if betweenCAs {
		c.links[[2]string{string(l.child), string(l.issuerInfo)}] = true
	}
}
