package format

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
)

// Pair finds a key and its chain, which must pass check together with each of the files.
func (s *Table) Pair(certFile, keyFile *File, password []byte, check func(*File, []*x509.Certificate) error) (tls.Certificate, error) {
	oneFile, store := certFile == keyFile, certFile.IsStore()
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
			certFile.Name, keyFile.Name)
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
					keyFile.Name, SubjectOf(certs[0]), certFile.Name, SubjectOf(leaf))
			}
			chain := chainFrom(leaf, certs)
			if store { // whose other entries are no part of this one
				if other := s.otherOwner(certs, keys, key); other != nil {
					return tls.Certificate{}, fmt.Errorf("pki: %s has keys for both %q and %q; say which to use, by giving its chain "+
						"from keytool -list -rfc -alias NAME as the certificate and the store as the key", certFile.Name, SubjectOf(leaf), SubjectOf(other))
				}
				chain = WithoutStrangers(chain)
			}
			if err := cmp.Or(check(certFile, chain), check(keyFile, chain)); err != nil {
				return tls.Certificate{}, err
			}
			return NewPair(chain, key), nil
		}
	}
	return tls.Certificate{}, fmt.Errorf("pki: the %s key in %s does not match the %s certificate %q in %s",
		s.describeKey(keys[0].Public()), keyFile.Name, s.describeKey(certs[0].PublicKey), SubjectOf(certs[0]), certFile.Name)
}

// otherOwner returns a certificate of one of the keys other than chosen, or nil.
func (s *Table) otherOwner(certs []*x509.Certificate, keys []crypto.Signer, chosen crypto.Signer) *x509.Certificate {
	others := make(map[string]bool)
	for _, key := range keys {
		if info, err := s.MarshalPKIXPublicKey(key.Public()); err == nil && !s.sameKey(key.Public(), chosen.Public()) {
			others[string(info)] = true
		}
	}
	for _, cert := range certs {
		if info, err := s.MarshalPKIXPublicKey(cert.PublicKey); err == nil && others[string(info)] {
			return cert
		}
	}
	return nil
}

// WithoutStrangers keeps the first certificate and those above it. It may come
// from a bundle or a key store that has others too.
func WithoutStrangers(certs []*x509.Certificate) []*x509.Certificate {
	chain := certs[:1:1]
	for _, ca := range certs[1:] {
		if slices.ContainsFunc(chain, func(c *x509.Certificate) bool { return NamesIssuer(c.RawIssuer, c.AuthorityKeyId, ca) }) {
			chain = append(chain, ca)
		}
	}
	return chain
}

// NewPair returns a chain and its key as crypto/tls takes them.
func NewPair(chain []*x509.Certificate, key crypto.Signer) tls.Certificate {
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
			return NamesIssuer(last.RawIssuer, last.AuthorityKeyId, c) && !used[string(c.Raw)]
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
// [Table.CheckSignature] tells whether it also signed itself.
func SelfIssued(cert *x509.Certificate) bool {
	return NamesIssuer(cert.RawIssuer, cert.AuthorityKeyId, cert)
}

// NamesIssuer reports whether an issuer name and a key identifier, which may be absent, point to ca.
func NamesIssuer(name, keyID []byte, ca *x509.Certificate) bool {
	return bytes.Equal(name, ca.RawSubject) && MayBeSameKey(keyID, ca.SubjectKeyId)
}

// MayBeSameKey compares two key identifiers, either of which may be absent.
func MayBeSameKey(a, b []byte) bool { return len(a) == 0 || len(b) == 0 || bytes.Equal(a, b) }

// An Holder is an issuer's chain, which is never empty, and its key.
type Holder struct {
	Chain []*x509.Certificate
	Key   crypto.Signer
}

// ParsePair is the reverse of [NewPair].
func (s *Table) ParsePair(issuer *tls.Certificate) (ca Holder, err error) {
	var ok bool
	if ca.Key, ok = issuer.PrivateKey.(crypto.Signer); !ok || len(issuer.Certificate) == 0 {
		return ca, errors.New("pki: the issuer needs a certificate and a private key that can sign")
	}
	ca.Chain = make([]*x509.Certificate, len(issuer.Certificate))
	for i, der := range issuer.Certificate {
		if ca.Chain[i], err = s.ParseCertificate(der); err != nil {
			return ca, err
		}
	}
	return ca, nil
}
