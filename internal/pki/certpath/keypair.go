package certpath

import (
	"crypto/tls"
	"crypto/x509"

	"github.com/hybridtls/hybridtls/internal/pki/anchor"
	"github.com/hybridtls/hybridtls/internal/pki/crl"
	"github.com/hybridtls/hybridtls/internal/pki/format"
)

// LoadKeyPair reads a chain and its private key, which the password may protect.
// A revocation list in either file applies to this chain, and not to peers.
func (s *Set) LoadKeyPair(certFile, keyFile string, password []byte) (tls.Certificate, error) {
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

func (s *Set) pair(certs, keys *format.File, password []byte) (tls.Certificate, error) {
	pair, err := s.Pair(certs, keys, password, checkNotListed)
	if err != nil {
		return pair, err
	}
	properties, err := certs.Properties()
	if properties != nil {
		anchor.Attach(&pair, properties)
	}
	return pair, err
}

// KeyPair is [Set.LoadKeyPair] for content in memory.
func (s *Set) KeyPair(certPEM, keyPEM, password []byte) (tls.Certificate, error) {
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

// checkNotListed looks for a chain of our own in the file's revocation lists.
// It takes them on trust like the key beside them, since their CAs may be absent.
func checkNotListed(f *format.File, chain []*x509.Certificate) error {
	crls, err := f.AnyCRLs()
	for _, list := range crls {
		for _, cert := range chain {
			if entry := crl.Find(list, cert.SerialNumber); entry != nil && format.SameName(list.Issuer, cert.Issuer) {
				return format.Within(f.Name, crl.RevokedError{Cert: cert, Time: entry.RevocationTime})
			}
		}
	}
	return err
}
