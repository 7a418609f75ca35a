// Package ca issues, renews and revokes certificates.
package ca

import (
	"cmp"
	"crypto"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/hybridtls/hybridtls/internal/pki/certpath"
	"github.com/hybridtls/hybridtls/internal/pki/format"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/falcon"
	"github.com/hybridtls/hybridtls/sig/mldsa"
)

// A Set issues certificates of the schemes that it can verify.
type Set struct{ *certpath.Set }

// Builtin returns the set of the built-in schemes.
func Builtin() *Set { return &Set{certpath.Builtin()} }

// With returns the set of [format.With].
func With(schemes ...sig.Scheme) *Set { return &Set{certpath.With(schemes...)} }

const (
	defaultValidity   = 365 * 24 * time.Hour
	defaultCAValidity = 10 * defaultValidity
	clockSkew         = time.Hour // certificates begin this long ago, for peers whose clocks are behind
)

// DefaultLifetime is that of a certificate for which none is asked.
func DefaultLifetime(isCA bool) time.Duration {
	if isCA {
		return defaultCAValidity
	}
	return defaultValidity
}

// HierarchyOptions describe a [Hierarchy]. The zero value gives Falcon-512 certificates for localhost.
type HierarchyOptions struct {
	Scheme       sig.Scheme    // of the CAs' keys; Falcon-512 if nil
	LeafScheme   sig.Scheme    // of the server's and client's keys; if nil, Scheme, or ML-DSA-65 if that is for CAs only
	Hosts        []string      // the server's DNS names and IP addresses; localhost, 127.0.0.1 and ::1 if empty
	ClientName   string        // a DNS name, IP address, email address or URI; "client" if empty
	Name         string        // begins the CAs' names; "hybridtls" and a random tag if empty
	Intermediate bool          // whether an intermediate CA stands between the root and the leaves
	Validity     time.Duration // of the leaves; 365 days if zero. No leaf outlasts its CA.
	CAValidity   time.Duration // of the CAs; 3,650 days if zero
	CRLURLs      []string      // where the CA that issues the leaves publishes its revocation list

	// Permit is what the CAs may certify; see [Permit]. If it has a domain, the first
	// one is the default of Hosts, and "client." followed by it is that of ClientName.
	Permit []string
}

// A Hierarchy is a private CA with a server and a client certificate. Each
// chain has its Leaf set, and the root is in no chain but its own.
type Hierarchy struct {
	Root           tls.Certificate
	Intermediate   *tls.Certificate // nil unless asked for
	Server, Client tls.Certificate
	Roots          *x509.CertPool // holds Root; for RootCAs and ClientCAs
}

// Issuer returns the CA that signed the leaves, for use with [Set.Issue].
func (h *Hierarchy) Issuer() *tls.Certificate { return cmp.Or(h.Intermediate, &h.Root) }

// NewHierarchy generates keys and certificates in memory. The schemes need not be built in.
func NewHierarchy(opts HierarchyOptions) (*Hierarchy, error) {
	if opts.Validity < 0 || opts.CAValidity < 0 {
		return nil, errors.New("pki: the validity is negative")
	}
	if opts.Scheme == nil {
		opts.Scheme = falcon.Falcon512()
	}
	if opts.LeafScheme == nil && sig.CAOnly(opts.Scheme) {
		opts.LeafScheme = mldsa.MLDSA65()
	} else if opts.LeafScheme == nil {
		opts.LeafScheme = opts.Scheme
	}
	// Two CAs of one name would confuse a peer that chooses a chain by the CA's name.
	name := cmp.Or(opts.Name, "hybridtls "+rand.Text()[:8])
	caValidity := cmp.Or(opts.CAValidity, defaultCAValidity)
	root := CATemplate(name+" root", caValidity)
	if longest := map[bool]string{false: " root", true: " intermediate"}[opts.Intermediate]; utf8.RuneCountInString(name+longest) > maxCommonName {
		return nil, fmt.Errorf("pki: the name %q is over the limit of %d characters", name+longest, maxCommonName)
	}
	if err := Permit(root, opts.Permit...); err != nil {
		return nil, err
	}
	if domains := root.PermittedDNSDomains; len(domains) > 0 && domains[0] != noDomain {
		opts.ClientName = cmp.Or(opts.ClientName, "client."+domains[0])
		if len(opts.Hosts) == 0 {
			opts.Hosts = domains[:1]
		}
	}
	if len(opts.Hosts) == 0 {
		opts.Hosts = []string{"localhost", "127.0.0.1", "::1"}
	}
	server, err := ParseNames(opts.Hosts...)
	if err != nil {
		return nil, err
	}
	client, err := ParseNames(cmp.Or(opts.ClientName, "client"))
	if err != nil {
		return nil, err
	}

	s := With(opts.Scheme, opts.LeafScheme)
	h := &Hierarchy{Roots: x509.NewCertPool()}
	if h.Root, err = s.Issue(root, opts.Scheme, nil); err != nil {
		return nil, err
	}
	certpath.AddCert(h.Roots, h.Root.Leaf)
	if opts.Intermediate {
		template := CATemplate(name+" intermediate", caValidity)
		template.MaxPathLenZero, template.NotAfter = true, h.Root.Leaf.NotAfter
		if err := inherit(template, h.Root.Leaf); err != nil {
			return nil, err
		}
		intermediate, err := s.Issue(template, opts.Scheme, &h.Root)
		if err != nil {
			return nil, err
		}
		h.Intermediate = &intermediate
	}
	if h.Server, err = s.issueLeaf(server, x509.ExtKeyUsageServerAuth, h.Issuer(), opts); err != nil {
		return nil, err
	}
	if h.Client, err = s.issueLeaf(client, x509.ExtKeyUsageClientAuth, h.Issuer(), opts); err != nil {
		return nil, err
	}
	return h, nil
}

func (s *Set) issueLeaf(names *x509.CertificateRequest, usage x509.ExtKeyUsage, ca *tls.Certificate, opts HierarchyOptions) (tls.Certificate, error) {
	if len(opts.Permit) > 0 {
		dropFalseHost(names)
	}
	template := LeafTemplate(names, ca.Leaf, opts.Validity, usage)
	key, err := opts.LeafScheme.GenerateKey()
	if err == nil {
		err = cmp.Or(setCRLURLs(template, opts.CRLURLs), s.setKeyID(template, key.Public()))
	}
	if err != nil {
		return tls.Certificate{}, err
	}
	pair, err := s.issueFor(key, template, ca)
	if err == nil && (len(opts.Permit) > 0 || sig.CAOnly(opts.LeafScheme)) {
		err = s.checkIssued(pair.Leaf, []*x509.Certificate{ca.Leaf})
	}
	return pair, err
}

// CATemplate is for a CA that may sign certificates and lists.
func CATemplate(name string, validity time.Duration) *x509.Certificate {
	now := time.Now()
	return &x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		NotBefore:             now.Add(-clockSkew),
		NotAfter:              now.Add(validity),
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
		BasicConstraintsValid: true,
		IsCA:                  true,
	}
}

// LeafTemplate takes the subject and the alternative names from request, and nothing else.
func LeafTemplate(request *x509.CertificateRequest, ca *x509.Certificate, validity time.Duration, usages ...x509.ExtKeyUsage) *x509.Certificate {
	now := time.Now()
	return &x509.Certificate{
		Subject:               request.Subject,
		RawSubject:            request.RawSubject,
		DNSNames:              request.DNSNames,
		IPAddresses:           request.IPAddresses,
		EmailAddresses:        request.EmailAddresses,
		URIs:                  request.URIs,
		NotBefore:             now.Add(-clockSkew),
		NotAfter:              soonest(now.Add(cmp.Or(validity, defaultValidity)), ca.NotAfter),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           usages,
		BasicConstraintsValid: true,
	}
}

// Issue generates a key of the scheme and certifies it exactly as the template
// says, under issuer, or self-signed if issuer is nil. The chain of the result
// goes on with the issuer's, without the root.
func (s *Set) Issue(template *x509.Certificate, scheme sig.Scheme, issuer *tls.Certificate) (tls.Certificate, error) {
	key, err := scheme.GenerateKey()
	if err != nil {
		return tls.Certificate{}, err
	}
	return s.issueFor(key, template, issuer)
}

func (s *Set) issueFor(key crypto.Signer, template *x509.Certificate, issuer *tls.Certificate) (_ tls.Certificate, err error) {
	var chain []*x509.Certificate
	if issuer == nil {
		chain = make([]*x509.Certificate, 1)
		chain[0], err = s.CreateCertificate(template, template, key.Public(), key)
	} else {
		var ca format.Holder
		if ca, err = s.ParsePair(issuer); err == nil {
			chain, err = s.certify(template, key.Public(), ca)
		}
	}
	if err != nil {
		return tls.Certificate{}, err
	}
	return format.NewPair(chain, key), nil
}

func (s *Set) certify(template *x509.Certificate, key crypto.PublicKey, ca format.Holder) ([]*x509.Certificate, error) {
	cert, err := s.CreateCertificate(template, ca.Chain[0], key, ca.Key)
	if err != nil {
		return nil, err
	}
	chain := []*x509.Certificate{cert}
	for _, issuer := range ca.Chain {
		if !format.SelfIssued(issuer) {
			chain = append(chain, issuer)
		}
	}
	return chain, nil
}
