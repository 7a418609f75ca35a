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
		if crl == nil || Withdrawn(crl) {
			continue
		}
		if err := indexOf(crl).unusable; err != nil {
			return within(fmt.Sprintf("revocation list of %q", FormatName(crl.RawIssuer)), err)
		}
		if current(crl, period{now, now}) {
			hasCurrent[string(crl.RawIssuer)] = true
		}
	}
	for _, crl := range crls {
		if crl != nil && !Withdrawn(crl) && !hasCurrent[string(crl.RawIssuer)] {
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

func current(crl *x509.RevocationList, when period) bool {
	return when.includes(crl.ThisUpdate, cmp.Or(crl.NextUpdate, endOfTime))
}

func notCurrent(crl *x509.RevocationList, now time.Time) error {
	if Withdrawn(crl) {
		return fmt.Errorf("pki: the revocation list of %q has been taken away, so what that CA has issued is refused", FormatName(crl.RawIssuer))
	}
	return fmt.Errorf("pki: the revocation list of %q is not current at %s: it runs from %s to %s", FormatName(crl.RawIssuer),
		now.UTC().Format(time.RFC3339), crl.ThisUpdate.Format(time.RFC3339), crl.NextUpdate.Format(time.RFC3339))
}

// reasonHold is certificateHold, the one kind of revocation that a later list can undo.
const reasonHold = 6

// lookUp looks for cert in the lists that bear its issuer's name, and returns the reasons for which
// current ones cover it. It calls authenticate for each, which may return errUnknownKey.
//
// A name and a serial number identify one certificate (Section 4.1.2.2). So a list revokes whatever
// its scope, and even if its key is unknown, or else a peer could withhold that key's certificate.
func lookUp(cert *x509.Certificate, crls []*x509.RevocationList, when period, authenticate func(*crlIndex) error) (reasons, error) {
	var fresh coverage
	var outdated []gap
	serial, points, anyCurrent := serialKey(cert.SerialNumber), distributionPoints(cert), false
	for _, crl := range crls {
		if crl == nil {
			continue
		}
		list := indexOf(crl)
		entry := list.revoked[serial]
		// The key identifiers spare most lists of other CAs the slower comparison.
		if !bytes.Equal(crl.RawIssuer, cert.RawIssuer) &&
			(entry == nil && !mayBeSameKey(crl.AuthorityKeyId, cert.AuthorityKeyId) || !sameName(crl.Issuer, cert.Issuer)) {
			continue
		}
		err := authenticate(list)
		if err == errUnknownKey && entry == nil || err != nil && Withdrawn(crl) { // which nobody could remove if it were forged
			continue
		}
		if fault := cmp.Or(err, list.unusable); fault != nil && err != errUnknownKey {
			return 0, within(fmt.Sprintf("revocation list of %q", FormatName(crl.RawIssuer)), fault)
		}
		switch {
		case entry == nil && current(crl, when):
			anyCurrent = true
			fresh.add(list.scope.covers(cert, points), crl.ThisUpdate)
		case entry == nil:
			outdated = append(outdated, gap{crl: crl, reasons: list.scope.covers(cert, points)})
		case !current(crl, when) && entry.RevocationTime.After(when.now):
			outdated = append(outdated, gap{crl: crl, reasons: allReasons})
		case !current(crl, when) && entry.ReasonCode == reasonHold: // an older list cannot know better
			outdated = append(outdated, gap{crl, allReasons, crl.ThisUpdate})
		case err != nil:
			return 0, fmt.Errorf("%w, by a list in its issuer's name; %w", RevokedError{cert, entry.RevocationTime}, err)
		default:
			return 0, RevokedError{cert, entry.RevocationTime}
		}
	}
	for _, gap := range outdated {
		if !anyCurrent || gap.reasons&^fresh.since(gap.since) != 0 {
			return 0, notCurrent(gap.crl, when.now)
		}
	}
	return fresh.since(time.Time{}), nil
}

// A gap is a list that cannot be relied on. Current lists that were issued no
// earlier than since must cover its reasons.
type gap struct {
	crl     *x509.RevocationList
	reasons reasons
	since   time.Time
}

// A coverage says for each reason whether a current list covers a certificate, and when the newest was issued.
type coverage struct {
	reasons reasons
	issued  [9]time.Time
}

func (c *coverage) add(covered reasons, issued time.Time) {
	c.reasons |= covered
	for n := range c.issued {
		if covered&(1<<n) != 0 && issued.After(c.issued[n]) {
			c.issued[n] = issued
		}
	}
}

// since returns the reasons that are covered by lists issued at t or later.
func (c *coverage) since(t time.Time) (covered reasons) {
	for n, issued := range c.issued {
		if !issued.Before(t) {
			covered |= 1 << n
		}
	}
	return covered & c.reasons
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

// signedBy returns nil if the key in ca signed the list, and may do so.
func (x *crlIndex) signedBy(s *Set, ca *x509.Certificate) error {
	switch fault := x.checkSignature(s, ca); {
	case fault == nil && !maySignCRLs(ca):
		return errMayNotSign
	case fault == nil || x.names(ca):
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
