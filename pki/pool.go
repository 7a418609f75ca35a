package pki

import (
	"crypto/x509"
	"errors"
	"slices"
	"time"
)

// foreignKey reports whether crypto/x509 cannot use cert's key.
func foreignKey(cert *x509.Certificate) bool {
	return cert.PublicKeyAlgorithm == x509.UnknownPublicKeyAlgorithm
}

// foreignSignature reports whether crypto/x509 cannot check cert's signature.
func foreignSignature(cert *x509.Certificate) bool {
	return cert.SignatureAlgorithm == x509.UnknownSignatureAlgorithm
}

// AddCert adds a root of any algorithm to pool, for use as RootCAs or ClientCAs.
//
// The pool's Subjects, Clone and Equal work as ever. crypto/x509 and crypto/tls
// accept nothing under a root whose algorithm they lack; [Set.Verify] does. A
// pool ignores a certificate that it already has, so such a root must not have
// been added with the pool's own methods before.
func AddCert(pool *x509.CertPool, root *x509.Certificate) {
	if foreignKey(root) {
		root = withStandInKey(root)
	}
	twins.Of(pool).add(pool, root)
	pool.AddCert(root)
}

// AppendCertsFromPEM adds every certificate in pem, which may also be DER, to
// pool as [AddCert] does. If there is none, or one that cannot be used, it adds
// nothing and says why. So it does if there is a revocation list, as [Set.LoadPool] does.
func (s *Set) AppendCertsFromPEM(pool *x509.CertPool, pem []byte) error {
	if pool == nil {
		return errors.New("pki: cannot add roots to a nil pool; use x509.NewCertPool")
	}
	file, err := s.ParseFile("roots", pem)
	if err != nil {
		return err
	}
	return file.addTo(pool)
}

// LoadPool returns a new pool of the roots in the files. A pool cannot hold a
// revocation list, so a file that has one is an error: use [Set.LoadTrust].
func (s *Set) LoadPool(files ...string) (*x509.CertPool, error) {
	pool := x509.NewCertPool()
	for _, name := range files {
		file, err := s.ReadFile(name)
		if err == nil {
			err = file.addTo(pool)
		}
		if err != nil {
			return nil, err
		}
	}
	return pool, nil
}

// LoadTrust is [Set.LoadPool] for files that may hold revocation lists too. It
// returns those for [VerifyOptions] or tlsext.WithCRLs.
func (s *Set) LoadTrust(files ...string) (*x509.CertPool, []*x509.RevocationList, error) {
	pool := x509.NewCertPool()
	var crls []*x509.RevocationList
	for _, name := range files {
		file, err := s.ReadFile(name)
		if err != nil {
			return nil, nil, err
		}
		if err := file.addRoots(pool); err != nil {
			return nil, nil, err
		}
		lists, err := file.anyCRLs()
		if err != nil {
			return nil, nil, err
		}
		crls = append(crls, lists...)
	}
	return pool, crls, nil
}

func (f *File) addTo(pool *x509.CertPool) error {
	if f.has(labelCRL) && f.has(labelCertificate) {
		return within(f.name, errors.New("it holds a revocation list, which a pool of roots would ignore; "+
			"read it with pki.LoadTrust, or move the list to a file of its own"))
	}
	return f.addRoots(pool)
}

func (f *File) addRoots(pool *x509.CertPool) error {
	roots, err := f.Certificates()
	for _, root := range roots {
		AddCert(pool, root)
	}
	return err
}

// Trusts reports whether root itself is in pool and is valid at the given time.
// A nil pool is the system's roots, and the zero time is now. For a root that is
// in the pool it checks no signature, and costs one hash of the certificate.
func (s *Set) Trusts(pool *x509.CertPool, root *x509.Certificate, at time.Time) bool {
	chains, _ := root.Verify(x509.VerifyOptions{Roots: pool, CurrentTime: at, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny}})
	return slices.ContainsFunc(chains, func(chain []*x509.Certificate) bool { return len(chain) == 1 })
}
