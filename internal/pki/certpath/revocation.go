package certpath

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"fmt"
	"slices"

	"github.com/hybridtls/hybridtls/internal/pki/crl"
	"github.com/hybridtls/hybridtls/internal/pki/format"
)

// A revocationCheck applies RFC 5280, Section 6.3.3, to the paths of one peer.
type revocationCheck struct {
	set     *Set
	opts    VerifyOptions
	when    crl.Period
	signers map[pathEnd]bool // whether each of the other keys that were tried is in good standing
	steps   int              // from an anchor to its issuer in the pool
}

// A pathEnd is a certificate, and the root to which it must lead.
type pathEnd struct {
	cert *x509.Certificate
	root string
}

// maxOtherKeys bounds the paths that are built for the other keys of CAs, of which a peer can claim any number.
const maxOtherKeys = 4

// maxSteps bounds the search among roots that certify each other, whose paths grow as a factorial.
const maxSteps = 32

// chain checks a path to an anchor. An anchor whose issuer is in the pool too is not
// the root: the path goes on, as it would have if the pool held that issuer alone.
func (r *revocationCheck) chain(path []*x509.Certificate) (err error) {
	anchor := path[len(path)-1]
	for _, issuer := range r.issuersInPool(anchor) {
		if slices.ContainsFunc(path, func(c *x509.Certificate) bool { return format.SameCA(c, issuer) }) {
			continue
		}
		if r.steps++; r.steps > maxSteps {
			return cmp.Or(err, fmt.Errorf("pki: the search for the issuers of %q among the roots is over the limit of %d steps", format.SubjectOf(path[0]), maxSteps))
		}
		fault := r.chain(append(slices.Clip(path), issuer))
		if fault == nil {
			return nil
		}
		err = cmp.Or(err, fault)
	}
	if err != nil {
		return err
	}
	// The last certificate needs no list, but one that names it is believed. The exception
	// is the root of a longer path, whose serial number many tools give to a leaf as well.
	_, err = crl.LookUp(anchor, r.opts.CRLs, r.when, func(*crl.Index) error { return crl.ErrUnknownKey })
	if err != nil && (len(path) == 1 || r.set.CheckSignature(anchor, anchor) != nil) {
		return err
	}
	return r.below(path, r.opts.PartialCRLs)
}

// issuersInPool returns the roots that have signed anchor. crypto/x509 is shown nothing but
// the signature, so that it does not know the anchor, and no constraint hides an issuer.
func (r *revocationCheck) issuersInPool(anchor *x509.Certificate) (issuers []*x509.Certificate) {
	if format.SelfIssued(anchor) {
		return nil
	}
	for _, path := range r.pathsAbove(anchor, nil, x509.Certificate{
		RawIssuer: anchor.RawIssuer, AuthorityKeyId: anchor.AuthorityKeyId, NotAfter: crl.EndOfTime,
		RawTBSCertificate: anchor.RawTBSCertificate, SignatureAlgorithm: anchor.SignatureAlgorithm, Signature: anchor.Signature,
	}) {
		issuers = append(issuers, path[1:]...)
	}
	return issuers
}

// pathsAbove builds paths from cert, shown as front, even if it is in the pool itself.
// crypto/x509 knows its roots by the hash of Raw, so other bytes make it look further.
func (r *revocationCheck) pathsAbove(cert *x509.Certificate, cas []*x509.Certificate, front x509.Certificate) [][]*x509.Certificate {
	if front.Raw = cert.Raw; holds(r.opts.Roots, cert) || front.RawSubject == nil {
		front.Raw = append(slices.Clip(cert.Raw), 0)
	}
	paths, _ := r.set.build(cert, &front, &VerifyOptions{
		Roots: r.opts.Roots, Intermediates: cas, KeyUsages: anyUsage, CurrentTime: r.when.Now, Since: r.when.Since,
	})
	return paths
}

// below checks each certificate but the last. A revocation is reported before a missing list.
func (r *revocationCheck) below(path []*x509.Certificate, partial bool) (missing error) {
	for i, cert := range path[:len(path)-1] {
		covered, err := crl.LookUp(cert, r.opts.CRLs, r.when, func(list *crl.Index) error { return r.authenticate(list, path[i+1:]) })
		if err != nil {
			return err
		}
		if covered != crl.Full && !partial && missing == nil {
			missing = r.uncovered(cert, covered)
		}
	}
	return missing
}

func (r *revocationCheck) uncovered(cert *x509.Certificate, covered crl.Coverage) error {
	text := fmt.Sprintf("a revocation list from %q is required, and none given covers %q", format.IssuerOf(cert), format.SubjectOf(cert))
	if covered != 0 {
		text = fmt.Sprintf("the revocation lists from %q cover %q for only some of the reasons for revocation", format.IssuerOf(cert), format.SubjectOf(cert))
	}
	return fmt.Errorf("pki: %s; supply that list, or accept such certificates with --crl-partial, tlsext.WithPartialCRLs or VerifyOptions.PartialCRLs", text)
}

// authenticate returns nil if the first of cas signed the list, with the key in
// that certificate or with another of its keys (Section 6.3.3, steps f and g).
func (r *revocationCheck) authenticate(list *crl.Index, cas []*x509.Certificate) error {
	issuer := cas[0]
	fault := list.SignedBy(r.set.Table, issuer)
	if fault == nil {
		return nil
	}
	for _, ca := range cas[1:] {
		if bytes.Equal(ca.RawSubject, issuer.RawSubject) && list.SignedBy(r.set.Table, ca) == nil {
			return nil
		}
	}
	// The path comes before the signature, so that a stranger cannot have a large list hashed.
	for i, others := range [][]*x509.Certificate{ledgerOf(r.opts.Roots).byName[string(issuer.RawSubject)], r.opts.Intermediates} {
		for _, other := range others {
			if other.KeyUsage&x509.KeyUsageCRLSign != 0 && list.Names(other) && !other.Equal(issuer) &&
				r.inGoodStanding(other, cas, i == 0) && list.CheckSignature(r.set.Table, other) == nil {
				return nil
			}
		}
	}
	return fault
}

// inGoodStanding reports whether one of cas has certified cert, on a path to their root that is
// valid and not revoked. One from the pool needs no list, since its own may be the only one.
func (r *revocationCheck) inGoodStanding(cert *x509.Certificate, cas []*x509.Certificate, fromPool bool) bool {
	root := cas[len(cas)-1]
	end := pathEnd{cert, string(root.Raw)}
	if good, tried := r.signers[end]; tried || !fromPool && len(r.signers) >= maxOtherKeys {
		return good
	}
	if r.signers == nil {
		r.signers = make(map[pathEnd]bool)
	}
	r.signers[end] = false // until it is decided, so that no key vouches for itself
	good := slices.ContainsFunc(r.pathsAbove(cert, cas[:len(cas)-1], *cert), func(path []*x509.Certificate) bool {
		return format.SameCA(path[len(path)-1], root) && r.below(path, fromPool || r.opts.PartialCRLs) == nil
	})
	r.signers[end] = good
	return good
}

// CheckCRLSignature returns nil if the key in ca has signed list, and may sign revocation lists.
func (s *Set) CheckCRLSignature(list *x509.RevocationList, ca *x509.Certificate) error {
	index := crl.IndexOf(list)
	if err := index.CheckSignature(s.Table, ca); err != nil {
		return format.Within(fmt.Sprintf("revocation list of %q: bad signature", format.Name(list.RawIssuer)), err)
	}
	if err := index.SignedBy(s.Table, ca); err != nil {
		return format.Within(fmt.Sprintf("revocation list of %q", format.Name(list.RawIssuer)), err)
	}
	return nil
}
