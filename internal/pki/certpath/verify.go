package certpath

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// VerifyOptions are those of crypto/x509, with the same defaults, and CRLs.
type VerifyOptions struct {
	// Roots are the trusted roots, or nil for the system's. Those of an
	// algorithm that crypto/x509 lacks must have been added by this package.
	//
	// The callback of a root that was added with AddCertWithConstraint is given
	// copies of the certificates that involve such an algorithm. Their PublicKey,
	// Signature, the algorithms of those two, and RawTBSCertificate may be
	// stand-ins. All else is true, and [ParseCertificate] restores them from Raw.
	Roots *x509.CertPool

	Intermediates       []*x509.Certificate // untrusted, in any order
	DNSName             string              // a host name or an IP address; not checked if empty
	CurrentTime         time.Time           // now if zero
	KeyUsages           []x509.ExtKeyUsage  // server authentication if empty
	CertificatePolicies []x509.OID          // any if empty

	// CRLs are revocation lists, which apply as RFC 5280, Section 6.3.3, says.
	// If there are any, one must cover some certificate of the chain, and a CA of
	// the chain that has lists must have a current one. A list of such a CA that
	// has a bad signature, or is a delta list, is an error. Lists of other CAs
	// are ignored. A list that a CA signed with another of its keys needs that
	// key's certificate, in the chain or among the Intermediates.
	//
	// A list is verified and indexed once, so pass the same values each time,
	// and do not edit their entries in place.
	CRLs []*x509.RevocationList

	// RequireCRLs makes every certificate below the root need a current list
	// that covers it, so a chain fails if there are no lists at all.
	RequireCRLs bool

	// PartialCRLs lets a certificate pass that no list covers.
	PartialCRLs bool

	// WideHosts reads a CA's permitted email and URI hosts as crypto/x509 does, with their subdomains.
	WideHosts bool

	// Since, if set, is when a connection that is still open was admitted. A
	// certificate or a list that has expired after that time counts as current.
	Since time.Time
}

// Verify returns the chains from leaf to a root, for any mix of the set's
// algorithms. It enforces all that x509.Certificate.Verify does, by calling it,
// and reads a CA's permitted email and URI hosts as narrowly as RFC 5280 does.
// The certificates may come from x509.ParseCertificate, and are not modified.
//
// An invalid chain gives an error that is, or wraps, crypto/x509's. Only an RSA
// key above 8,192 bits and the CRLs give others; see [RevokedError].
func (s *Set) Verify(leaf *x509.Certificate, opts VerifyOptions) ([][]*x509.Certificate, error) {
	if leaf == nil || slices.Contains(opts.Intermediates, nil) {
		return nil, errors.New("pki: cannot verify a nil certificate")
	}
	if err := checkKeySize(leaf.PublicKey); err != nil {
		return nil, err
	}
	v := verification{set: s, twin: twinFor(opts.Roots, leaf, opts.Intermediates)}
	roots := opts.Roots
	if v.twin != nil {
		roots = v.twin.pool
	}
	intermediates, err := v.pool(opts.Intermediates)
	if err != nil {
		return nil, err
	}
	candidates, err := v.disguise(leaf, false).Verify(x509.VerifyOptions{
		Roots:               roots,
		Intermediates:       intermediates,
		DNSName:             opts.DNSName,
		CurrentTime:         opts.CurrentTime,
		KeyUsages:           opts.KeyUsages,
		CertificatePolicies: opts.CertificatePolicies,
	})
	if err != nil {
		err = v.explain(err, opts.Roots)
		invalid, isInvalid := err.(x509.CertificateInvalidError)
		if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); unknown || isInvalid && invalid.Reason == x509.IncompatibleUsage {
			if cause := restrictionsOf(opts.Roots).explain(append([]*x509.Certificate{leaf}, opts.Intermediates...)); cause != nil {
				err = fmt.Errorf("%w: %s", err, unprefixed(cause))
			}
		}
		return nil, err
	}
	chains := candidates[:0]
	for _, chain := range candidates {
		if fault := v.confirm(chain); fault == nil {
			chains = append(chains, chain)
		} else if err == nil {
			err = fault
		}
	}
	if len(chains) == 0 {
		return nil, err
	}
	return s.Recheck(chains, opts)
}

// Recheck takes paths that crypto/x509 has just built, and returns those that
// [Set.Verify] would have. It does not change the list, and none is an error.
func (s *Set) Recheck(paths [][]*x509.Certificate, opts VerifyOptions) (passed [][]*x509.Certificate, err error) {
	opts.CurrentTime = cmp.Or(opts.CurrentTime, time.Now())
	revocation := revocationCheck{set: s, opts: opts}
	for _, path := range paths {
		var fault error
		if !opts.WideHosts {
			fault = checkPermittedHosts(path)
		}
		if fault = cmp.Or(fault, CheckTrustSettings(opts.Roots, path, opts.KeyUsages...), revocation.chain(path)); fault == nil {
			passed = append(passed, path)
		}
		err = cmp.Or(err, fault)
	}
	if len(passed) == 0 {
		return nil, cmp.Or(err, errors.New("pki: there is no path to check"))
	}
	return passed, nil
}

// Reverify is [Set.Recheck] for paths that were verified at another time, or under
// other roots. It takes their signatures as checked.
func (s *Set) Reverify(paths [][]*x509.Certificate, opts VerifyOptions) ([][]*x509.Certificate, error) {
	leaf, now := paths[0][0], cmp.Or(opts.CurrentTime, time.Now())
	if opts.DNSName != "" {
		if err := leaf.VerifyHostname(opts.DNSName); err != nil {
			return nil, err
		}
	}
	outOfDate := func(cert *x509.Certificate) bool { return now.Before(cert.NotBefore) || now.After(cert.NotAfter) }
	paths = slices.DeleteFunc(slices.Clone(paths), func(path []*x509.Certificate) bool {
		return slices.ContainsFunc(path, outOfDate) || !s.Trusts(opts.Roots, path[len(path)-1], now)
	})
	if len(paths) == 0 {
		return nil, x509.UnknownAuthorityError{Cert: leaf}
	}
	return s.Recheck(paths, opts)
}

// A verification is the state of one call of Verify. Its work is bounded
// because crypto/x509 tries at most 100 links, and each is checked once.
type verification struct {
	set       *Set
	twin      *twin                                   // if it takes the place of the roots
	originals map[*x509.Certificate]*x509.Certificate // by their copies
	verdicts  map[[2]*x509.Certificate]verdict        // by child and issuer, as crypto/x509 sees them
}

type verdict struct {
	link link
	err  error
}

// ownKey reports whether the signatures of cert's key are left to us.
func (v *verification) ownKey(cert *x509.Certificate) bool {
	return foreignKey(cert) || v.twin != nil && isMLDSA(cert.PublicKeyAlgorithm)
}

// ownSignature reports whether the signature on cert is left to us.
func (v *verification) ownSignature(cert *x509.Certificate) bool {
	return foreignSignature(cert) || v.twin != nil && isMLDSA(cert.SignatureAlgorithm)
}

// disguise returns cert, or a copy with stand-ins for what crypto/x509 lacks.
func (v *verification) disguise(cert *x509.Certificate, asIssuer bool) *x509.Certificate {
	c := cert
	if v.ownSignature(cert) && v.set.signatureScheme(cert.Raw) != nil {
		c = withStandInSignature(c)
	}
	if asIssuer && v.ownKey(cert) {
		c = withStandInKey(c)
	}
	if c != cert {
		if v.originals == nil {
			v.originals = make(map[*x509.Certificate]*x509.Certificate)
		}
		v.originals[c] = cert
	}
	return c
}

func (v *verification) original(cert *x509.Certificate) *x509.Certificate {
	if v.twin != nil {
		cert = cmp.Or(v.twin.originals[cert], cert)
	}
	return cmp.Or(v.originals[cert], cert)
}

func (v *verification) pool(intermediates []*x509.Certificate) (*x509.CertPool, error) {
	if len(intermediates) == 0 {
		return nil, nil
	}
	pool := x509.NewCertPool()
	for _, cert := range intermediates {
		if err := checkKeySize(cert.PublicKey); err != nil {
			return nil, err
		}
		issuer := v.disguise(cert, true)
		if !v.ownKey(cert) {
			pool.AddCert(issuer)
			continue
		}
		// The stand-in fits every child. Checking the real signature during the
		// search keeps false links from using up crypto/x509's budget.
		pool.AddCertWithConstraint(issuer, func(below []*x509.Certificate) error {
			return v.check(below[len(below)-1], issuer).err
		})
	}
	return pool, nil
}

func (v *verification) check(child, issuer *x509.Certificate) verdict {
	pair := [2]*x509.Certificate{child, issuer}
	result, ok := v.verdicts[pair]
	if !ok {
		result.link, result.err = v.set.checkLink(v.original(child), issuer)
		if v.verdicts == nil {
			v.verdicts = make(map[[2]*x509.Certificate]verdict)
		}
		v.verdicts[pair] = result
	}
	return result
}

// confirm checks every link of chain in which a stand-in took part, and puts
// the real certificates in the place of the copies.
func (v *verification) confirm(chain []*x509.Certificate) error {
	links := make([]link, 0, 4) // links[i] is for chain[i], and zero if crypto/x509 checked it
	for i, issuer := range chain[1:] {
		var result verdict
		child := v.original(chain[i])
		if v.ownSignature(child) || hasStandInKey(issuer) {
			if result = v.check(chain[i], issuer); result.err != nil {
				return fmt.Errorf("%w: %q was not signed by the trusted %q: %s",
					x509.UnknownAuthorityError{Cert: child}, subjectOf(child), subjectOf(issuer), unprefixed(result.err))
			}
		}
		links = append(links, result.link)
	}
	chain[0] = v.original(chain[0])
	for i, l := range links {
		issuer := v.original(chain[i+1])
		if l.issuerKey != nil {
			v.set.cache.add(l, i > 0)
			if hasStandInKey(issuer) { // a root, whose original the pool does not have
				root := *issuer
				root.PublicKeyAlgorithm, root.PublicKey = x509.UnknownPublicKeyAlgorithm, l.issuerKey
				issuer = &root
			}
		}
		chain[i+1] = issuer
	}
	return nil
}

// explain takes the copies out of an error from crypto/x509, and adds the cause
// where crypto/x509 could not know it.
func (v *verification) explain(err error, roots *x509.CertPool) error {
	switch e := err.(type) {
	case x509.CertificateInvalidError:
		e.Cert = v.original(e.Cert)
		return e
	case x509.HostnameError:
		e.Certificate = v.original(e.Certificate)
		return e
	case x509.UnknownAuthorityError:
		e.Cert = v.original(e.Cert)
		if e.Cert == nil || !foreignSignature(e.Cert) {
			return e
		}
		if envelope, err := splitSigned(e.Cert.Raw); err == nil {
			if _, err := v.set.lookup(envelope.algorithm); err != nil {
				return fmt.Errorf("%w: the signature on %q: %s", e, subjectOf(e.Cert), unprefixed(err))
			}
		}
		if addedPlainly(e, roots) {
			return fmt.Errorf("%w: the pool has %q in a form that cannot verify this signature; "+
				"add that root with pki.AppendCertsFromPEM or pki.AddCert, and not with the pool's own methods", e, issuerOf(e.Cert))
		}
		return e
	}
	return err
}

// addedPlainly reports whether roots has the missing issuer, but without the
// stand-in. crypto/x509 then gives no reason for passing it over, or says that
// the algorithms are unsupported.
func addedPlainly(e x509.UnknownAuthorityError, roots *x509.CertPool) bool {
	silent := e.Error() == x509.UnknownAuthorityError{}.Error()
	if roots == nil || !silent && !strings.Contains(e.Error(), x509.ErrUnsupportedAlgorithm.Error()) {
		return false
	}
	//lint:ignore SA1019 Subjects omits only the system's roots, which are not the ones in question.
	return slices.ContainsFunc(roots.Subjects(), func(name []byte) bool { return bytes.Equal(name, e.Cert.RawIssuer) })
}
