package certpath

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// A RevokedError says that a certificate of the chain is on its issuer's CRL.
type RevokedError struct {
	Cert *x509.Certificate
	Time time.Time // of the revocation
}

func (e RevokedError) Error() string {
	return fmt.Sprintf("pki: the certificate %q with serial number %X was revoked on %s",
		subjectOf(e.Cert), e.Cert.SerialNumber, e.Time.UTC().Format(time.RFC3339))
}

// CheckCRLs returns an error if [Set.Verify] would refuse all that some CA has
// issued. That is so if the CA has lists among crls and none of them is current, or
// if one of them is a delta list or has an extension that cannot be honoured.
// It checks no signatures. The zero time is now.
func CheckCRLs(crls []*x509.RevocationList, now time.Time) error {
	now = cmp.Or(now, time.Now())
	hasCurrent := make(map[string]bool)
	for _, crl := range crls {
		if crl == nil {
			continue
		}
		if err := indexOf(crl).unusable; err != nil {
			return within(fmt.Sprintf("revocation list of %q", FormatName(crl.RawIssuer)), err)
		}
		if current(crl, now) {
			hasCurrent[string(crl.RawIssuer)] = true
		}
	}
	for _, crl := range crls {
		if crl != nil && !hasCurrent[string(crl.RawIssuer)] {
			return notCurrent(crl, now)
		}
	}
	return nil
}

// CheckCRLSignature returns nil if the key in ca has signed crl, and may sign revocation lists.
func (s *Set) CheckCRLSignature(crl *x509.RevocationList, ca *x509.Certificate) error {
	err := indexOf(crl).checkSignature(s, ca)
	if err != nil {
		err = fmt.Errorf("bad signature: %w", err)
	} else if !maySignCRLs(ca) {
		err = errMayNotSign
	}
	if err != nil {
		return within(fmt.Sprintf("revocation list of %q", FormatName(crl.RawIssuer)), err)
	}
	return nil
}

func current(crl *x509.RevocationList, now time.Time) bool {
	return !now.Before(crl.ThisUpdate) && (crl.NextUpdate.IsZero() || !now.After(crl.NextUpdate))
}

func notCurrent(crl *x509.RevocationList, now time.Time) error {
	return fmt.Errorf("pki: the revocation list of %q is not current at %s: it runs from %s to %s", FormatName(crl.RawIssuer),
		now.UTC().Format(time.RFC3339), crl.ThisUpdate.Format(time.RFC3339), crl.NextUpdate.Format(time.RFC3339))
}

// A revocationCheck applies RFC 5280, Section 6.3.3, to the chains of one call of Verify.
type revocationCheck struct {
	set     *Set
	opts    VerifyOptions    // with CurrentTime set
	signers map[pathEnd]bool // whether each of the other keys that were tried is in good standing
}

// A pathEnd is a certificate, and the root to which it must lead.
type pathEnd struct {
	cert *x509.Certificate
	root string
}

// maxOtherKeys bounds the paths that one call of Verify builds for the other
// keys of CAs, of which a peer can claim any number.
const maxOtherKeys = 4

func (r *revocationCheck) chain(chain []*x509.Certificate) error {
	if len(r.opts.CRLs) == 0 && !r.opts.RequireCRLs {
		return nil
	}
	// The last certificate is trusted as it is, unless it is the only one.
	if len(chain) == 1 {
		chain = []*x509.Certificate{chain[0], chain[0]}
	}
	covered, err := r.path(chain)
	if err == nil && !covered {
		return fmt.Errorf("pki: no revocation list given is from a CA in the chain of %q and covers a certificate in it", subjectOf(chain[0]))
	}
	return err
}

// path checks each certificate below the root, and reports whether a list covers any.
func (r *revocationCheck) path(path []*x509.Certificate) (anyCovered bool, err error) {
	for i, cert := range path[:len(path)-1] {
		covered, err := r.certificate(cert, path[i+1:])
		switch {
		case err != nil:
			return false, err
		case r.opts.RequireCRLs && covered == 0:
			return false, fmt.Errorf("pki: a revocation list from %q is required, and none given covers %q", issuerOf(cert), subjectOf(cert))
		case r.opts.RequireCRLs && covered != allReasons:
			return false, fmt.Errorf("pki: the revocation lists from %q cover %q for only some of the reasons for revocation", issuerOf(cert), subjectOf(cert))
		}
		anyCovered = anyCovered || covered != 0
	}
	return anyCovered, nil
}

// certificate looks for cert in the lists of its issuer, which is the first of
// cas. It returns the reasons for which current lists cover cert.
func (r *revocationCheck) certificate(cert *x509.Certificate, cas []*x509.Certificate) (covered reasons, err error) {
	var fresh coverage
	var outdated []gap
	var namedByUnknownKey bool
	now, serial, points := r.opts.CurrentTime, serialKey(cert.SerialNumber), distributionPoints(cert)
	for _, crl := range r.opts.CRLs {
		if crl == nil || !inNameOf(crl, cas[0]) {
			continue
		}
		list := indexOf(crl)
		revokedAt, named := list.revoked[serial]
		err := r.authenticate(list, cas)
		if err == errUnknownKey {
			namedByUnknownKey = namedByUnknownKey || named
			continue
		}
		if err = cmp.Or(err, list.unusable); err != nil {
			return 0, within(fmt.Sprintf("revocation list of %q", FormatName(crl.RawIssuer)), err)
		}
		switch {
		case current(crl, now) && named: // whatever its scope, since a CA uses a serial number once
			return 0, RevokedError{cert, revokedAt}
		case current(crl, now):
			fresh = append(fresh, cover{crl.ThisUpdate, list.scope.covers(cert, points)})
		case named && !revokedAt.After(now): // an older list cannot know better
			outdated = append(outdated, gap{crl, allReasons, crl.ThisUpdate})
		case named:
			outdated = append(outdated, gap{crl: crl, reasons: allReasons})
		default:
			outdated = append(outdated, gap{crl: crl, reasons: list.scope.covers(cert, points)})
		}
	}
	for _, gap := range outdated {
		if len(fresh) == 0 || gap.reasons&^fresh.since(gap.since) != 0 {
			return 0, notCurrent(gap.crl, now)
		}
	}
	covered = fresh.since(time.Time{})
	// A peer must not get in by leaving out the certificate of the list's key.
	if namedByUnknownKey && covered != allReasons {
		return 0, within(fmt.Sprintf("%q is on a revocation list in the name of %q", subjectOf(cert), issuerOf(cert)), errUnknownKey)
	}
	return covered, nil
}

// A gap is a list that cannot be relied on. Current lists that were issued no
// earlier than since must cover its reasons.
type gap struct {
	crl     *x509.RevocationList
	reasons reasons
	since   time.Time
}

// A cover is what one current list says about a certificate that it does not name.
type cover struct {
	issued  time.Time
	reasons reasons
}

type coverage []cover

// since returns the reasons that are covered by lists issued at t or later.
func (c coverage) since(t time.Time) (covered reasons) {
	for _, list := range c {
		if !list.issued.Before(t) {
			covered |= list.reasons
		}
	}
	return covered
}

// inNameOf reports whether crl has ca's name as its issuer. The key identifiers
// spare the lists of other CAs the slower comparison.
func inNameOf(crl *x509.RevocationList, ca *x509.Certificate) bool {
	return bytes.Equal(crl.RawIssuer, ca.RawSubject) ||
		mayBeSameKey(crl.AuthorityKeyId, ca.SubjectKeyId) && sameName(crl.Issuer, ca.Subject)
}

// sameName compares parsed names without regard to string types, case and extra
// spaces (Section 7.1). The tool that signs a list may spell its CA's name anew.
func sameName(a, b pkix.Name) bool {
	return slices.EqualFunc(a.Names, b.Names, func(a, b pkix.AttributeTypeAndValue) bool {
		return a.Type.Equal(b.Type) &&
			slices.EqualFunc(strings.Fields(fmt.Sprint(a.Value)), strings.Fields(fmt.Sprint(b.Value)), strings.EqualFold)
	})
}

// errUnknownKey is about a list that may be from another CA of the same name.
var errUnknownKey = errors.New("no valid certificate was given for the key that signed the list")

// authenticate returns nil if the first of cas signed the list, with the key in
// that certificate or with another of its keys (Section 6.3.3, steps f and g).
func (r *revocationCheck) authenticate(list *crlIndex, cas []*x509.Certificate) error {
	issuer := cas[0]
	fault := list.checkSignature(r.set, issuer)
	if fault == nil && maySignCRLs(issuer) {
		return nil
	}
	for _, ca := range cas[1:] {
		if bytes.Equal(ca.RawSubject, issuer.RawSubject) && maySignCRLs(ca) && list.checkSignature(r.set, ca) == nil {
			return nil
		}
	}
	// The path comes before the signature, so that a stranger cannot have a large list hashed.
	for _, other := range r.opts.Intermediates {
		if other != issuer && other.KeyUsage&x509.KeyUsageCRLSign != 0 && list.names(other) &&
			r.inGoodStanding(other, cas) && list.checkSignature(r.set, other) == nil {
			return nil
		}
	}
	switch {
	case fault == nil:
		return errMayNotSign
	case list.names(issuer):
		return fault
	}
	// The key identifier only excuses a signature that fails, since one key may
	// have certificates with different identifiers.
	return errUnknownKey
}

var errMayNotSign = errors.New("the CA's key usage does not allow it to sign one")

func maySignCRLs(ca *x509.Certificate) bool {
	return ca.KeyUsage == 0 || ca.KeyUsage&x509.KeyUsageCRLSign != 0
}

// inGoodStanding reports whether one of cas has certified cert, on a path to
// their root that is valid and not revoked.
func (r *revocationCheck) inGoodStanding(cert *x509.Certificate, cas []*x509.Certificate) bool {
	root := cas[len(cas)-1]
	end := pathEnd{cert, string(root.Raw)}
	if good, tried := r.signers[end]; tried || len(r.signers) == maxOtherKeys {
		return good
	}
	if r.signers == nil {
		r.signers = make(map[pathEnd]bool)
	}
	r.signers[end] = false // until it is decided, so that no key vouches for itself
	paths, _ := r.set.Verify(cert, VerifyOptions{
		Roots: r.opts.Roots, Intermediates: cas[:len(cas)-1],
		CurrentTime: r.opts.CurrentTime, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny},
	})
	good := slices.ContainsFunc(paths, func(path []*x509.Certificate) bool {
		if !path[len(path)-1].Equal(root) {
			return false
		}
		_, err := r.path(path)
		return err == nil
	})
	r.signers[end] = good
	return good
}
