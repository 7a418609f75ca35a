package ca

import (
	"cmp"
	"crypto"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/hybridtls/hybridtls/internal/pki/certpath"
	"github.com/hybridtls/hybridtls/internal/pki/format"
	"github.com/hybridtls/hybridtls/sig"
)

// SignOptions are the CA's decisions about a request.
type SignOptions struct {
	Names     []string           // replace the request's subject and alternative names, if not empty; see [ParseNames]
	KeyUsages []x509.ExtKeyUsage // of a leaf; server authentication if empty
	Validity  time.Duration      // 365 days for a leaf and 3,650 for a CA if zero; never past the end of the issuer
	CRLURLs   []string           // where the issuer publishes its revocation list

	CA         bool     // whether to issue an intermediate CA, which gets no alternative names
	Permit     []string // what that CA may certify; see [Permit]. If empty, it has the issuer's constraints.
	PathLength int      // how many more CAs may follow it in a chain
}

// SignRequest checks the request's signature and issues a certificate for its key,
// subject and alternative names. A request without any of those names gets its
// common name as one. [LeftOut] tells what else it asked for in vain. The result is
// the chain to serve: the certificate, then the issuer's chain without the root.
// A certificate that we or OpenSSL would not accept under the issuer is an error.
func (s *Set) SignRequest(request *x509.CertificateRequest, issuer *tls.Certificate, opts SignOptions) ([]*x509.Certificate, error) {
	request, err := s.ParseRequest(request.Raw)
	if err != nil {
		return nil, err
	}
	ca, err := s.issuingAuthority(issuer, opts.Validity)
	if err != nil {
		return nil, err
	}
	newTemplate := opts.leaf
	if opts.CA {
		newTemplate = opts.intermediate
	}
	template, err := newTemplate(request, ca.Chain[0])
	if err != nil {
		return nil, err
	}
	if err := setCRLURLs(template, opts.CRLURLs); err != nil {
		return nil, err
	}
	if err := checkNames(template); err != nil {
		return nil, err
	}
	return s.certifyValid(template, request.PublicKey, ca)
}

func (s *Set) issuingAuthority(issuer *tls.Certificate, validity time.Duration) (format.Holder, error) {
	ca, err := s.ParsePair(issuer)
	switch {
	case err != nil:
		return ca, err
	case validity < 0:
		return ca, errors.New("pki: the validity is negative")
	}
	ca.Chain = format.WithoutStrangers(ca.Chain)
	if own := ca.Chain[0]; format.SelfIssued(own) && LeftAfter(ca.Key, own.Signature) != nil && s.CheckSignature(own, own) == nil {
		err = CheckState(ca.Key, LeftAfter(ca.Key, own.Signature))
	}
	return ca, cmp.Or(CheckIsCA(ca.Chain[0]), err)
}

// CheckIsCA also takes a root of version 1, which has no way to say that it is a CA.
func CheckIsCA(cert *x509.Certificate) error {
	if !cert.IsCA && (cert.Version != 1 || !format.SelfIssued(cert)) {
		return fmt.Errorf("pki: the issuer %q is not a CA", format.SubjectOf(cert))
	}
	return nil
}

func (opts SignOptions) leaf(request *x509.CertificateRequest, ca *x509.Certificate) (*x509.Certificate, error) {
	if len(opts.Permit) > 0 || opts.PathLength != 0 {
		return nil, errors.New("pki: only a CA can have name constraints or a path length")
	}
	names := request
	if len(opts.Names) > 0 {
		var err error
		if names, err = ParseNames(opts.Names...); err != nil {
			return nil, err
		}
		if len(ca.PermittedDNSDomains) > 0 {
			dropFalseHost(names)
		}
	} else if len(request.DNSNames)+len(request.IPAddresses)+len(request.EmailAddresses)+len(request.URIs) == 0 {
		if common, err := ParseNames(request.Subject.CommonName); err == nil {
			names = common
			names.Subject, names.RawSubject = request.Subject, request.RawSubject
		}
	}
	if len(opts.KeyUsages) == 0 {
		opts.KeyUsages = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	}
	hosts := len(names.DNSNames) + len(names.IPAddresses) + len(names.URIs)
	if hosts == 0 && slices.Contains(opts.KeyUsages, x509.ExtKeyUsageServerAuth) {
		return nil, errors.New("pki: the request has no alternative names, so no client would accept the server; name its hosts")
	}
	if hosts+len(names.EmailAddresses)+len(request.Subject.Names) == 0 {
		return nil, errors.New("pki: the request has neither a subject nor alternative names; name its owner")
	}
	return LeafTemplate(names, ca, opts.Validity, opts.KeyUsages...), nil
}

func (opts SignOptions) intermediate(request *x509.CertificateRequest, ca *x509.Certificate) (*x509.Certificate, error) {
	switch {
	case len(opts.Names) > 0 || len(opts.KeyUsages) > 0:
		return nil, errors.New("pki: a CA gets neither alternative names nor extended key usages")
	case len(request.Subject.Names) == 0:
		return nil, errors.New("pki: the request has no subject, and a CA needs one")
	case opts.PathLength < 0:
		return nil, errors.New("pki: the path length is negative")
	}
	template := CATemplate("", cmp.Or(opts.Validity, defaultCAValidity))
	template.Subject, template.RawSubject = request.Subject, request.RawSubject
	template.MaxPathLen, template.MaxPathLenZero = opts.PathLength, true
	template.NotAfter = soonest(template.NotAfter, ca.NotAfter)
	if err := Permit(template, opts.Permit...); err != nil {
		return nil, err
	}
	return template, inherit(template, ca)
}

func soonest(a, b time.Time) time.Time {
	return slices.MinFunc([]time.Time{a, b}, time.Time.Compare)
}

func setCRLURLs(template *x509.Certificate, addresses []string) error {
	for _, address := range addresses {
		u, err := url.Parse(address)
		if err != nil || u.Scheme == "" || u.Host == "" || !madeOf(address, uriCharacters) {
			return fmt.Errorf("pki: %q is not the URL of a revocation list, such as http://ca.example.com/root.crl", address)
		}
	}
	template.CRLDistributionPoints = addresses
	return nil
}

const minRSABits = 2048

// setKeyID gives a leaf a subject key identifier too (RFC 5280, Section 4.2.1.2).
func (s *Set) setKeyID(template *x509.Certificate, key crypto.PublicKey) error {
	info, err := s.MarshalPKIXPublicKey(key)
	if err == nil {
		template.SubjectKeyId = format.KeyID(info)
	}
	return err
}

// certifyValid is certify that fails unless the result is of use to its owner.
func (s *Set) certifyValid(template *x509.Certificate, key crypto.PublicKey, ca format.Holder) ([]*x509.Certificate, error) {
	if k, ok := key.(*rsa.PublicKey); ok && k.N.BitLen() < minRSABits {
		return nil, fmt.Errorf("pki: the RSA key has %d bits, and the least that is certified is %d; make a new key", k.N.BitLen(), minRSABits)
	}
	if err := s.setKeyID(template, key); err != nil {
		return nil, err
	}
	chain, err := s.certify(template, key, ca)
	if err == nil {
		err = s.checkIssued(chain[0], ca.Chain)
	}
	if err != nil {
		return nil, err
	}
	return chain, nil
}

func (s *Set) checkIssued(cert *x509.Certificate, cas []*x509.Certificate) error {
	if scheme := s.SchemeOf(cert.PublicKey); sig.CAOnly(scheme) && !cert.IsCA {
		return fmt.Errorf("pki: %s is for CAs only, and cannot be the key of a server or a client", scheme.Name())
	}
	roots := x509.NewCertPool()
	certpath.AddCert(roots, cas[len(cas)-1])
	var err error
	for depth, ca := range cas {
		switch {
		case format.SameName(cert.Subject, ca.Subject):
			err = errors.New("its subject is the name of a CA above it, so it would be taken for self-signed")
		case cert.IsCA && ca.BasicConstraintsValid && ca.MaxPathLen >= 0 && ca.MaxPathLen <= depth+max(cert.MaxPathLen, 0):
			err = fmt.Errorf("%q has a path length of %d, which leaves no room for this CA", format.SubjectOf(ca), ca.MaxPathLen)
		}
	}
	usages := cert.ExtKeyUsage
	if len(usages) == 0 {
		usages = []x509.ExtKeyUsage{x509.ExtKeyUsageAny}
	}
	for i := range usages { // each of them, where Verify is content with one
		if err == nil {
			_, err = s.Verify(cert, certpath.VerifyOptions{Roots: roots, Intermediates: cas, KeyUsages: usages[i : i+1]})
		}
	}
	for _, ca := range cas {
		err = cmp.Or(err, checkAsOpenSSL(cert, ca))
	}
	if err != nil {
		return format.Within(fmt.Sprintf("the certificate would not be valid under %q", format.SubjectOf(cas[0])), err)
	}
	return nil
}
