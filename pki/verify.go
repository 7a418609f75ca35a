package pki

import (
	"crypto/x509"
	"time"

	"github.com/hybridtls/hybridtls/internal/pki/certpath"
	"github.com/hybridtls/hybridtls/internal/pki/crl"
)

// LoadPool returns a new pool of the roots in the files, read as [Set.ReadTrust] reads them.
// A pool cannot hold a revocation list, so a file that has one is an error: use [Set.LoadTrust].
func (s *Set) LoadPool(files ...string) (*x509.CertPool, error) { return s.inner.LoadPool(files...) }

// LoadTrust is [Set.LoadPool] for files that may hold revocation lists too. It
// returns those for [VerifyOptions] or tlsext.WithCRLs.
func (s *Set) LoadTrust(files ...string) (*x509.CertPool, []*x509.RevocationList, error) {
	if len(files) == 0 {
		return x509.NewCertPool(), nil, nil
	}
	trust, err := s.ReadTrust(TrustFiles{Roots: files})
	return trust.Pool, trust.CRLs, err
}

// AppendCertsFromPEM adds the roots in pem to pool as [Set.LoadPool] would, or else none of them.
// Trust settings that withhold a purpose are an error if the pool already has roots.
func (s *Set) AppendCertsFromPEM(pool *x509.CertPool, pem []byte) error {
	return s.inner.AppendCertsFromPEM(pool, pem)
}

// AddCert adds a root of any algorithm to pool, for use as RootCAs or ClientCAs. A pool ignores
// a certificate that it already has, so the root must not have been added with the pool's own methods.
func AddCert(pool *x509.CertPool, root *x509.Certificate) { certpath.AddCert(pool, root) }

type (
	// TrustFiles name the files of Roots and of CRLs, and give the Password of any PKCS #12. Warn is
	// told of each root that is skipped. Purpose is the x509.ExtKeyUsage of a pool that judges only
	// servers or only clients.
	TrustFiles = certpath.TrustFiles

	// Trust has the Pool, which is nil if no file of roots was named, the CRLs, and the Roots of each file.
	Trust = certpath.Trust

	// A RevokedError says that a list has revoked a Cert of the chain, and at what Time.
	RevokedError = crl.RevokedError
)

// ReadTrust reads roots and revocation lists. It honours the settings of TRUSTED CERTIFICATE
// blocks, and skips with a warning a root that cannot be used, as for its algorithm.
func (s *Set) ReadTrust(files TrustFiles) (Trust, error) { return s.inner.ReadTrust(files) }

// VerifyOptions are those of crypto/x509, with the same defaults, and CRLs.
type VerifyOptions struct {
	// Roots are the trusted roots, or nil for the system's. Those of an
	// algorithm that crypto/x509 lacks must have been added by this package.
	//
	// The callback of a root that was added with AddCertWithConstraint is given
	// copies of the certificates that involve such an algorithm. Their PublicKey,
	// Signature, the algorithms of those two, and RawTBSCertificate may be
	// stand-ins. [ParseCertificate] restores them from Raw.
	Roots *x509.CertPool

	Intermediates       []*x509.Certificate // untrusted, in any order
	DNSName             string              // a host name or an IP address; not checked if empty
	CurrentTime         time.Time           // now if zero
	KeyUsages           []x509.ExtKeyUsage  // server authentication if empty
	CertificatePolicies []x509.OID          // any if empty

	// CRLs are revocation lists, which apply as RFC 5280, Section 6.3.3, says.
	// If there are any, every certificate below the root needs a current one that
	// covers it. That includes a CA that stands in Roots beside its issuer.
	//
	// A list is verified and indexed once, so pass the same values each time,
	// and do not edit their entries in place.
	CRLs []*x509.RevocationList

	RequireCRLs bool // makes it an error to have no lists at all
	PartialCRLs bool // lets a certificate pass that no list covers; an error with RequireCRLs
}

// Verify returns the chains from leaf to a root, for any mix of the set's
// algorithms. It enforces all that x509.Certificate.Verify does, by calling it,
// and reads a CA's permitted email and URI hosts as narrowly as RFC 5280 does.
//
// An invalid chain gives an error that is, or wraps, crypto/x509's. Only an RSA
// key above 8,192 bits and the CRLs give others; see [RevokedError].
func (s *Set) Verify(leaf *x509.Certificate, opts VerifyOptions) ([][]*x509.Certificate, error) {
	return s.inner.Verify(leaf, certpath.VerifyOptions{
		Roots: opts.Roots, Intermediates: opts.Intermediates, DNSName: opts.DNSName, CurrentTime: opts.CurrentTime,
		KeyUsages: opts.KeyUsages, CertificatePolicies: opts.CertificatePolicies,
		CRLs: opts.CRLs, RequireCRLs: opts.RequireCRLs, PartialCRLs: opts.PartialCRLs,
	})
}

// CheckCRLs returns an error if [Set.Verify] would refuse all that some CA has issued, because
// none of its lists is current or one cannot be honoured. It checks no signatures. The zero time is now.
func CheckCRLs(crls []*x509.RevocationList, now time.Time) error { return crl.Check(crls, now) }

// PostQuantumPath reports whether a verified chain is post-quantum: the leaf's key is,
// and so is every signature on which trust in that key rests.
func (s *Set) PostQuantumPath(verified []*x509.Certificate) bool {
	return s.inner.PostQuantumPath(verified)
}

// PostQuantumChain is [Set.PostQuantumPath] for a chain as it is presented. It verifies nothing.
func (s *Set) PostQuantumChain(chain []*x509.Certificate) bool {
	return s.inner.PostQuantumChain(chain)
}
