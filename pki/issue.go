package pki

import (
	"crypto"
	"crypto/tls"
	"crypto/x509"

	"github.com/hybridtls/hybridtls/internal/pki/ca"
	"github.com/hybridtls/hybridtls/internal/pki/crl"
	"github.com/hybridtls/hybridtls/sig"
)

type (
	// A Hierarchy is a private CA. Root, Intermediate, Server and Client are its chains with
	// their keys, Roots is a pool of the root, and Issuer returns the CA of the leaves.
	Hierarchy = ca.Hierarchy

	// HierarchyOptions choose the CAs' Scheme, Name and CAValidity, whether there is an Intermediate,
	// and which domains and ranges to Permit. The leaves take LeafScheme, Hosts, ClientName, Validity
	// and CRLURLs. The zero value gives Falcon-512 certificates for localhost.
	HierarchyOptions = ca.HierarchyOptions

	// SignOptions are the CA's decisions about a request: its Validity and CRLURLs, a leaf's
	// Names and KeyUsages, or else that it is for a CA, with what to Permit and a PathLength.
	SignOptions = ca.SignOptions

	// RenewOptions set a new Validity or CRLURLs. From is the old issuer if that is another CA,
	// and CRLs are its lists, without which a revoked certificate is renewed too.
	RenewOptions = ca.RenewOptions

	// A CRLUpdate has the certificates to Revoke, more by their Serials, the Reason, and the list's Validity.
	CRLUpdate = ca.CRLUpdate

	// A Reason is why a certificate was revoked (RFC 5280, Section 5.3.1).
	Reason = crl.Reason
)

// The reasons for revoking a certificate for good.
const (
	Unspecified          = crl.Unspecified
	KeyCompromise        = crl.KeyCompromise
	CACompromise         = crl.CACompromise
	AffiliationChanged   = crl.AffiliationChanged
	Superseded           = crl.Superseded
	CessationOfOperation = crl.CessationOfOperation
	PrivilegeWithdrawn   = crl.PrivilegeWithdrawn
)

// NewHierarchy generates keys and certificates in memory. The schemes need not be built in.
func NewHierarchy(opts HierarchyOptions) (*Hierarchy, error) { return ca.NewHierarchy(opts) }

func (s *Set) ca() *ca.Set { return &ca.Set{Set: s.inner} }

// Issue generates a key of the scheme and certifies it exactly as the template says, under
// issuer, or self-signed if issuer is nil. The chain goes on with the issuer's, without the root.
func (s *Set) Issue(template *x509.Certificate, scheme sig.Scheme, issuer *tls.Certificate) (tls.Certificate, error) {
	return s.ca().Issue(template, scheme, issuer)
}

// SignRequest checks a request and certifies its key, subject and alternative names. It returns
// the chain to serve. A certificate that we or OpenSSL would not accept under the issuer is an error.
func (s *Set) SignRequest(request *x509.CertificateRequest, issuer *tls.Certificate, opts SignOptions) ([]*x509.Certificate, error) {
	return s.ca().SignRequest(request, issuer, opts)
}

// LeftOut describes what a request has asked for that cert lacks, such as "DNS name example.com".
func LeftOut(request *x509.CertificateRequest, cert *x509.Certificate) []string {
	return ca.LeftOut(request, cert)
}

// Renew issues a certificate with the key, the subject and the extensions of old, which
// may have expired. It returns the chain to serve. A root can renew itself.
func (s *Set) Renew(old *x509.Certificate, issuer *tls.Certificate, opts RenewOptions) ([]*x509.Certificate, error) {
	return s.ca().Renew(old, issuer, opts)
}

// UpdateCRL returns the list that follows last, which is nil for a CA's first.
// It has the next number, all the entries of last, and those of the update.
func (s *Set) UpdateCRL(last *x509.RevocationList, issuer *tls.Certificate, update CRLUpdate) (*x509.RevocationList, error) {
	return s.ca().UpdateCRL(last, issuer, update)
}

// CreateCertificate is x509.CreateCertificate for keys of any scheme in the set.
// It certifies key, in parent's name, with parent's private key signer.
func (s *Set) CreateCertificate(template, parent *x509.Certificate, key crypto.PublicKey, signer crypto.Signer) (*x509.Certificate, error) {
	return s.inner.CreateCertificate(template, parent, key, signer)
}

// CreateRequest is x509.CreateCertificateRequest for a key of any scheme in the set.
func (s *Set) CreateRequest(template *x509.CertificateRequest, key crypto.Signer) (*x509.CertificateRequest, error) {
	return s.inner.CreateRequest(template, key)
}

// CreateCRL is x509.CreateRevocationList for an issuer of any scheme in the set.
func (s *Set) CreateCRL(template *x509.RevocationList, issuer *x509.Certificate, signer crypto.Signer) (*x509.RevocationList, error) {
	return s.inner.CreateCRL(template, issuer, signer)
}
