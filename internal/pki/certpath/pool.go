package certpath

import (
	"crypto/x509"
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
func AddCert(pool *x509.CertPool, root *x509.Certificate) { addCert(pool, root, nil) }

func addCert(pool *x509.CertPool, root *x509.Certificate, constraint func([]*x509.Certificate) error) {
	if foreignKey(root) {
		root = withStandInKey(root)
	}
	twins.Of(pool).add(pool, root)
	pool.AddCertWithConstraint(root, constraint)
}

// Trusts reports whether root itself is in pool and is valid at the given time.
// A nil pool is the system's roots, and the zero time is now. For a root that is
// in the pool it checks no signature, and costs one hash of the certificate.
func (s *Set) Trusts(pool *x509.CertPool, root *x509.Certificate, at time.Time) bool {
	chains, _ := root.Verify(x509.VerifyOptions{Roots: pool, CurrentTime: at, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny}})
	return slices.ContainsFunc(chains, func(chain []*x509.Certificate) bool { return len(chain) == 1 })
}
