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

	"github.com/hybridtls/hybridtls/internal/pki/asn"
	"github.com/hybridtls/hybridtls/internal/pki/crl"
	"github.com/hybridtls/hybridtls/internal/pki/format"
	"github.com/hybridtls/hybridtls/sig"
)

// build returns the paths from leaf to a root, whose signatures, dates and constraints
// hold. crypto/x509 is shown front in the leaf's place, which is the leaf or a copy.
func (s *Set) build(leaf, front *x509.Certificate, opts *VerifyOptions) (paths [][]*x509.Certificate, err error) {
	if err := format.CheckKeySize(leaf.PublicKey); err != nil {
		return nil, err
	}
	v := verification{set: s, twin: twinFor(opts.Roots, leaf, opts.Intermediates), when: opts.period()}
	search := x509.VerifyOptions{Roots: opts.Roots, DNSName: opts.DNSName, KeyUsages: opts.KeyUsages, CertificatePolicies: opts.CertificatePolicies}
	if v.twin != nil {
		search.Roots = v.twin.twin
	}
	if search.Intermediates, err = v.pool(opts.Intermediates); err != nil {
		return nil, err
	}
	front = v.disguise(leaf, front, false)

	// crypto/x509 knows only one moment, and the dates of a pool's roots cannot be
	// disguised. So a longer period is searched at both ends, and at the last moment
	// of a root that has come and gone between them.
	moments := append(make([]time.Time, 0, 3), v.when.Now)
	if v.when.Since != v.when.Now {
		moments = append(moments, v.when.Since)
	}
	for i := 0; i < len(moments); i++ {
		search.CurrentTime = moments[i]
		candidates, fault := front.Verify(search)
		if e, ok := fault.(x509.CertificateInvalidError); ok && len(moments) == 2 && e.Reason == x509.Expired && v.when.Includes(e.Cert.NotBefore, e.Cert.NotAfter) {
			moments = append(moments, e.Cert.NotAfter)
		}
		err = cmp.Or(err, fault)
		if paths == nil {
			paths = candidates[:0]
		}
		earlier := paths
		for _, path := range candidates {
			if fault := v.confirm(path); fault != nil {
				err = cmp.Or(err, fault)
			} else if !slices.ContainsFunc(earlier, func(p []*x509.Certificate) bool { return slices.EqualFunc(p, path, (*x509.Certificate).Equal) }) {
				paths = append(paths, path)
			}
		}
	}
	if len(paths) == 0 {
		return nil, v.explain(err, opts.Roots)
	}
	return paths, nil
}

// A verification is the state of one call of build. Its work is bounded
// because crypto/x509 tries at most 100 links, and each is checked once.
type verification struct {
	set       *Set
	when      crl.Period
	twin      *ledger                                 // if its twin takes the place of the roots
	originals map[*x509.Certificate]*x509.Certificate // by their copies
	verdicts  map[[2]*x509.Certificate]verdict        // by child and issuer, as crypto/x509 sees them

	// slow has the certificates with hash-based signatures. Those take milliseconds,
	// so one is checked only when its issuer is known to be trusted.
	slow      []*x509.Certificate
	forgeries int // how many of them were false
}

// maxForgeries is how many false slow signatures are checked for one peer.
const maxForgeries = 4

type verdict struct {
	link format.Link
	err  error
}

// ownKey reports whether the signatures of cert's key are left to us.
func (v *verification) ownKey(cert *x509.Certificate) bool {
	return format.ForeignKey(cert) || v.twin != nil && isMLDSA(cert.PublicKeyAlgorithm)
}

// ownSignature reports whether the signature on cert is left to us.
func (v *verification) ownSignature(cert *x509.Certificate) bool {
	return format.ForeignSignature(cert) || v.twin != nil && isMLDSA(cert.SignatureAlgorithm)
}

// disguise returns c, which is cert or a copy of it, with stand-ins for what crypto/x509 lacks.
func (v *verification) disguise(cert, c *x509.Certificate, asIssuer bool) *x509.Certificate {
	standIn := sound
	if v.twin != nil {
		standIn = token
	}
	if v.ownSignature(cert) {
		scheme := v.set.SignatureScheme(cert.Raw)
		if scheme != nil {
			c = standIn.asSignature(c)
		}
		if sig.CAOnly(scheme) {
			v.slow = append(v.slow, cert)
		}
	}
	if asIssuer && v.ownKey(cert) {
		c = standIn.asKey(c)
	}
	if v.when.Since != v.when.Now && v.when.Includes(c.NotBefore, c.NotAfter) {
		c = new(*c)
		c.NotBefore, c.NotAfter = time.Time{}, crl.EndOfTime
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
		if err := format.CheckKeySize(cert.PublicKey); err != nil {
			return nil, err
		}
		issuer := v.disguise(cert, cert, true)
		if !v.ownKey(cert) {
			pool.AddCert(issuer)
			continue
		}
		// The stand-in fits every child. Checking the real signature during the
		// search keeps false links from using up crypto/x509's budget.
		pool.AddCertWithConstraint(issuer, func(below []*x509.Certificate) error {
			if child := below[len(below)-1]; !slices.Contains(v.slow, v.original(child)) {
				return v.check(child, issuer).err
			}
			return nil
		})
	}
	return pool, nil
}

func (v *verification) check(child, issuer *x509.Certificate) verdict {
	pair := [2]*x509.Certificate{child, issuer}
	result, ok := v.verdicts[pair]
	if !ok {
		if child = v.original(child); v.forgeries == maxForgeries && slices.Contains(v.slow, child) {
			return verdict{err: errors.New("too many of the signatures are false")}
		}
		if result.link, result.err = v.set.CheckLink(child, issuer); result.err != nil && slices.Contains(v.slow, child) {
			v.forgeries++
		}
		if v.verdicts == nil {
			v.verdicts = make(map[[2]*x509.Certificate]verdict)
		}
		v.verdicts[pair] = result
	}
	return result
}

// confirm checks every link of chain in which a stand-in took part, from the
// trusted end, and puts the real certificates in the place of the copies.
func (v *verification) confirm(chain []*x509.Certificate) error {
	links := append(make([]format.Link, 0, 4), make([]format.Link, len(chain)-1)...) // links[i] is for chain[i], and zero if crypto/x509 checked it
	for i, issuer := range slices.Backward(chain[1:]) {
		var result verdict
		child := v.original(chain[i])
		if v.ownSignature(child) || hasStandInKey(issuer) {
			if result = v.check(chain[i], issuer); result.err != nil {
				return fmt.Errorf("%w: %q was not signed by the trusted %q: %s",
					x509.UnknownAuthorityError{Cert: child}, format.SubjectOf(child), format.SubjectOf(issuer), format.Unprefixed(result.err))
			}
		}
		links[i] = result.link
	}
	chain[0] = v.original(chain[0])
	for i, l := range links {
		issuer := v.original(chain[i+1])
		if l.IssuerKey != nil {
			v.set.Remember(l, i > 0 || chain[0].IsCA)
			if hasStandInKey(issuer) { // a root, whose original the pool does not have
				root := *issuer
				root.PublicKeyAlgorithm, root.PublicKey = x509.UnknownPublicKeyAlgorithm, l.IssuerKey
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
		if e.Cert == nil || !format.ForeignSignature(e.Cert) {
			return e
		}
		if envelope, err := asn.SplitSigned(e.Cert.Raw); err == nil {
			if _, err := v.set.Lookup(envelope.Algorithm); err != nil {
				return fmt.Errorf("%w: the signature on %q: %s", e, format.SubjectOf(e.Cert), format.Unprefixed(err))
			}
		}
		if addedPlainly(e, roots) {
			return fmt.Errorf("%w: the pool has %q in a form that cannot verify this signature; "+
				"add that root with pki.AppendCertsFromPEM or pki.AddCert, and not with the pool's own methods", e, format.IssuerOf(e.Cert))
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
