package certpath

import (
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hybridtls/hybridtls/internal/pki/crl"
	"github.com/hybridtls/hybridtls/internal/pki/format"
)

// VerifyOptions are those of package pki, which describes them, and two more.
type VerifyOptions struct {
	Roots                    *x509.CertPool
	Intermediates            []*x509.Certificate
	DNSName                  string
	CurrentTime              time.Time
	KeyUsages                []x509.ExtKeyUsage
	CertificatePolicies      []x509.OID
	CRLs                     []*x509.RevocationList
	RequireCRLs, PartialCRLs bool

	// WideHosts reads a CA's permitted email and URI hosts as crypto/x509 does, with their subdomains.
	WideHosts bool

	// Since, if set, is when a connection that is still open was admitted. A
	// certificate or a list that has expired after that time counts as current.
	Since time.Time
}

func (o *VerifyOptions) period() crl.Period {
	now := o.CurrentTime
	if now.IsZero() {
		now = time.Now()
	}
	if o.Since.IsZero() || o.Since.After(now) {
		return crl.Period{Since: now, Now: now}
	}
	return crl.Period{Since: o.Since, Now: now}
}

// Verify returns the paths from leaf to a root that pass. The certificates may come
// from x509.ParseCertificate, and are not modified.
func (s *Set) Verify(leaf *x509.Certificate, opts VerifyOptions) ([][]*x509.Certificate, error) {
	if leaf == nil || slices.Contains(opts.Intermediates, nil) {
		return nil, errors.New("pki: cannot verify a nil certificate")
	}
	paths, err := s.build(leaf, leaf, &opts)
	if err != nil {
		invalid, isInvalid := err.(x509.CertificateInvalidError)
		if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); unknown || isInvalid && invalid.Reason == x509.IncompatibleUsage {
			if cause := ledgerOf(opts.Roots).restrictions.explain(append([]*x509.Certificate{leaf}, opts.Intermediates...)); cause != nil {
				err = fmt.Errorf("%w: %s", err, format.Unprefixed(cause))
			}
		}
		return nil, err
	}
	return s.Recheck(paths, opts)
}

// Recheck takes paths that crypto/x509 has just built, and returns those that
// [Set.Verify] would have. It does not change the list, and none is an error.
func (s *Set) Recheck(paths [][]*x509.Certificate, opts VerifyOptions) ([][]*x509.Certificate, error) {
	var revocation *revocationCheck
	switch {
	case opts.RequireCRLs && opts.PartialCRLs:
		return nil, errors.New("pki: revocation lists cannot be both required and partial")
	case len(paths) == 0:
		return nil, errors.New("pki: there is no path to check")
	case len(opts.CRLs) > 0:
		revocation = &revocationCheck{set: s, opts: opts, when: opts.period()}
	case opts.RequireCRLs:
		return nil, fmt.Errorf("pki: a revocation list from %q is required, and none was given", format.IssuerOf(paths[0][0]))
	}
	var first error
	passed := paths
	for i, path := range paths {
		err := checkTrustSettings(opts.Roots, path, opts.KeyUsages...)
		if err == nil && !opts.WideHosts {
			err = checkPermittedHosts(path)
		}
		if err == nil && revocation != nil {
			err = revocation.chain(path)
		}
		if err != nil && first == nil {
			first, passed = err, paths[:i:i]
		} else if err == nil && first != nil {
			passed = append(passed, path)
		}
	}
	if len(passed) == 0 {
		return nil, first
	}
	return passed, nil
}

// RecheckSession is [Set.Recheck] for the paths of a session that crypto/tls has resumed. It has built none,
// and so has not met the trust settings in a clone of a pool. Its config may have another name or other roots than opts.
func (s *Set) RecheckSession(paths [][]*x509.Certificate, opts VerifyOptions) ([][]*x509.Certificate, error) {
	endsInRoots := func(path []*x509.Certificate) bool { return holds(opts.Roots, path[len(path)-1]) }
	if !anyWithheld.Load() || opts.Roots == nil || !slices.ContainsFunc(paths, endsInRoots) {
		return s.Recheck(paths, opts)
	}
	opts.DNSName = ""
	return s.Reverify(paths, opts)
}

// Reverify is [Set.Verify] for a leaf whose paths were verified at another time, or
// under other roots. Where they plainly still hold, it checks no signature again.
func (s *Set) Reverify(paths [][]*x509.Certificate, opts VerifyOptions) ([][]*x509.Certificate, error) {
	if len(paths) == 0 {
		return s.Recheck(nil, opts)
	}
	when := opts.period()
	if !slices.ContainsFunc(paths, func(path []*x509.Certificate) bool { return !stillHolds(path, &opts, when) }) {
		if passed, err := s.Recheck(paths, opts); err == nil {
			return passed, nil
		}
	}
	// An anchor of these paths is left out, since the peer may never have presented it.
	opts.Intermediates = slices.Clip(opts.Intermediates)
	for _, path := range paths {
		for i := 1; i < len(path)-1; i++ {
			if !slices.ContainsFunc(opts.Intermediates, path[i].Equal) {
				opts.Intermediates = append(opts.Intermediates, path[i])
			}
		}
	}
	return s.Verify(paths[0][0], opts)
}

// stillHolds reports whether crypto/x509 would certainly build path again. The trust
// settings in a clone of a pool cannot be seen, and only building a path meets them.
func stillHolds(path []*x509.Certificate, opts *VerifyOptions, when crl.Period) bool {
	if anyWithheld.Load() || len(opts.CertificatePolicies) > 0 || opts.DNSName != "" && path[0].VerifyHostname(opts.DNSName) != nil {
		return false
	}
	usage := x509.ExtKeyUsageServerAuth
	if len(opts.KeyUsages) > 0 {
		usage = opts.KeyUsages[0]
	}
	for _, cert := range path {
		fit := usage == x509.ExtKeyUsageAny || len(cert.ExtKeyUsage)+len(cert.UnknownExtKeyUsage) == 0 || slices.Contains(cert.ExtKeyUsage, usage)
		if !fit || !when.Includes(cert.NotBefore, cert.NotAfter) {
			return false
		}
	}
	return holds(opts.Roots, path[len(path)-1])
}
