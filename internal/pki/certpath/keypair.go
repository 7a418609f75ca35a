package certpath

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"slices"
)

// LoadKeyPair reads a chain and its private key, which may be in the same
// file. The certificate that matches the key becomes Leaf and goes first, and
// its issuers follow in order.
//
// A revocation list in either file applies to this chain, and not to peers. If
// it names a certificate of the chain, the error is a [RevokedError].
func (s *Set) LoadKeyPair(certFile, keyFile string) (tls.Certificate, error) {
	return s.LoadKeyPairWithPassword(certFile, keyFile, nil)
}

// LoadKeyPairWithPassword is [Set.LoadKeyPair] for a key that may be encrypted.
func (s *Set) LoadKeyPairWithPassword(certFile, keyFile string, password []byte) (tls.Certificate, error) {
	certs, err := s.ReadFile(certFile)
	keys := certs
	if err == nil && keyFile != certFile { // a pipe can be read only once
		keys, err = s.ReadFile(keyFile)
	}
	if err != nil {
		return tls.Certificate{}, err
	}
	return s.pair(certs, keys, password)
}

// KeyPair is [Set.LoadKeyPair] for content in memory.
func (s *Set) KeyPair(certPEM, keyPEM []byte) (tls.Certificate, error) {
	return s.KeyPairWithPassword(certPEM, keyPEM, nil)
}

// KeyPairWithPassword is [Set.KeyPair] for a key that may be encrypted.
func (s *Set) KeyPairWithPassword(certPEM, keyPEM, password []byte) (tls.Certificate, error) {
	certs, err := s.ParseFile("certificate input", certPEM)
	if err != nil {
		return tls.Certificate{}, err
	}
	keys, err := s.ParseFile("key input", keyPEM)
	if err != nil {
		return tls.Certificate{}, err
	}
	return s.pair(certs, keys, password)
}

func (s *Set) pair(certFile, keyFile *File, password []byte) (tls.Certificate, error) {
	oneFile := certFile == keyFile
	certFile, err := certFile.Unlock(password)
	if oneFile {
		keyFile = certFile
	} else if err == nil {
		keyFile, err = keyFile.Unlock(password)
	}
	if err != nil {
		return tls.Certificate{}, err
	}
	if !certFile.has(labelCertificate) && certFile.has(labelKey) && keyFile.has(labelCertificate) {
		return tls.Certificate{}, fmt.Errorf("pki: %s holds a private key and %s a certificate: the two look swapped",
			certFile.name, keyFile.name)
	}
	// The keys of the issuers are the peer's business, so they may be unknown here.
	certs, err := decodeAll(certFile, labelCertificate, func(b block) (*x509.Certificate, error) { return s.ParseCertificate(b.der) })
	if err != nil {
		return tls.Certificate{}, err
	}
	certs = SortChain(certs)
	if certs[0].PublicKey == nil {
		if _, err := certFile.Certificates(); err != nil {
			return tls.Certificate{}, err
		}
	}
	// Of several keys, one that has a certificate is the one that was meant.
	keys, err := decodeAll(keyFile, labelKey, func(b block) (crypto.Signer, error) { return keyFile.privateKey(b, password) })
	if err != nil {
		return tls.Certificate{}, err
	}
	for _, leaf := range certs {
		for _, key := range keys {
			if !s.sameKey(key.Public(), leaf.PublicKey) {
				continue
			}
			// A CA's key beside a server's chain is a mix-up, not a request
			// to serve the CA's certificate.
			if leaf.IsCA && !certs[0].IsCA {
				return tls.Certificate{}, fmt.Errorf("pki: the key in %s does not match the certificate %q in %s, but its CA %q",
					keyFile.name, subjectOf(certs[0]), certFile.name, subjectOf(leaf))
			}
			chain := chainFrom(leaf, certs)
			if err := cmp.Or(certFile.checkNotListed(chain), keyFile.checkNotListed(chain)); err != nil {
				return tls.Certificate{}, err
			}
			return newPair(chain, key), nil
		}
	}
	return tls.Certificate{}, fmt.Errorf("pki: the %s key in %s does not match the %s certificate %q in %s",
		s.describeKey(keys[0].Public()), keyFile.name, s.describeKey(certs[0].PublicKey), subjectOf(certs[0]), certFile.name)
}

// checkNotListed looks for a chain of our own in the file's revocation lists.
// It takes them on trust like the key beside them, since their CAs may be absent.
func (f *File) checkNotListed(chain []*x509.Certificate) error {
	crls, err := f.anyCRLs()
	for _, crl := range crls {
		for _, cert := range chain {
			if entry := indexOf(crl).revoked[serialKey(cert.SerialNumber)]; entry != nil && sameName(crl.Issuer, cert.Issuer) {
				return within(f.name, RevokedError{cert, entry.RevocationTime})
			}
		}
	}
	return err
}

func newPair(chain []*x509.Certificate, key crypto.Signer) tls.Certificate {
	pair := tls.Certificate{PrivateKey: key, Leaf: chain[0]}
	for _, cert := range chain {
		pair.Certificate = append(pair.Certificate, cert.Raw)
	}
	return pair
}

// SortChain returns certs without repeats and in the order in which TLS sends
// them: the leaf, then each certificate's issuer, then any others. The leaf is
// the first certificate that is not a CA, or else the first that issued none of
// the others. It goes by names and key identifiers, and verifies nothing.
func SortChain(certs []*x509.Certificate) []*x509.Certificate {
	if len(certs) == 0 {
		return nil
	}
	issuers := make(map[string]bool)
	for _, cert := range certs {
		if !SelfIssued(cert) {
			issuers[string(cert.RawIssuer)] = true
		}
	}
	// A version 1 root has no way to say that it is a CA.
	leaf := slices.IndexFunc(certs, func(c *x509.Certificate) bool {
		return !c.IsCA && c.KeyUsage != x509.KeyUsageCRLSign && !(SelfIssued(c) && issuers[string(c.RawSubject)])
	})
	if leaf < 0 {
		leaf = slices.IndexFunc(certs, func(c *x509.Certificate) bool { return !issuers[string(c.RawSubject)] })
	}
	return chainFrom(certs[max(leaf, 0)], certs)
}

// maxSorted keeps the sorting of a huge bundle linear. TLS carries far fewer.
const maxSorted = 64

func chainFrom(leaf *x509.Certificate, certs []*x509.Certificate) []*x509.Certificate {
	var chain []*x509.Certificate
	used := make(map[string]bool)
	add := func(cert *x509.Certificate) {
		if !used[string(cert.Raw)] {
			used[string(cert.Raw)] = true
			chain = append(chain, cert)
		}
	}
	add(leaf)
	for len(chain) < maxSorted {
		last := chain[len(chain)-1]
		next := slices.IndexFunc(certs, func(c *x509.Certificate) bool {
			return namesIssuer(last.RawIssuer, last.AuthorityKeyId, c) && !used[string(c.Raw)]
		})
		if next < 0 {
			break
		}
		add(certs[next])
	}
	for _, cert := range certs {
		add(cert)
	}
	return chain
}

// SelfIssued reports whether cert names itself as its issuer, as a root does.
// [Set.CheckSignature] tells whether it also signed itself.
func SelfIssued(cert *x509.Certificate) bool {
	return namesIssuer(cert.RawIssuer, cert.AuthorityKeyId, cert)
}

// namesIssuer reports whether an issuer name and a key identifier, which may be absent, point to ca.
func namesIssuer(name, keyID []byte, ca *x509.Certificate) bool {
	return bytes.Equal(name, ca.RawSubject) && mayBeSameKey(keyID, ca.SubjectKeyId)
}

// mayBeSameKey compares two key identifiers, either of which may be absent.
func mayBeSameKey(a, b []byte) bool { return len(a) == 0 || len(b) == 0 || bytes.Equal(a, b) }
