// Package crl reads revocation lists by the rules of RFC 5280. Which CA may have signed
// one depends on a path, and is for package certpath to say.
package crl

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"math/big"
	"time"

	"github.com/hybridtls/hybridtls/internal/pki/format"
)

// A RevokedError says that a certificate of the chain is on its issuer's CRL.
type RevokedError struct {
	Cert *x509.Certificate
	Time time.Time // of the revocation
}

func (e RevokedError) Error() string {
	return fmt.Sprintf("pki: the certificate %q with serial number %X was revoked on %s",
		format.SubjectOf(e.Cert), e.Cert.SerialNumber, e.Time.UTC().Format(time.RFC3339))
}

// Check returns an error if [LookUp] would refuse all that some CA has
// issued. That is so if the CA has lists among crls and none of them is current, or
// if one of them is a delta list or has an extension that cannot be honoured.
// It checks no signatures. The zero time is now.
func Check(crls []*x509.RevocationList, now time.Time) error {
	now = cmp.Or(now, time.Now())
	hasCurrent := make(map[string]bool)
	for _, crl := range crls {
		if crl == nil || Withdrawn(crl) {
			continue
		}
		if err := IndexOf(crl).Unusable; err != nil {
			return format.Within(fmt.Sprintf("revocation list of %q", format.Name(crl.RawIssuer)), err)
		}
		if current(crl, Period{now, now}) {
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

func current(crl *x509.RevocationList, when Period) bool {
	return when.Includes(crl.ThisUpdate, cmp.Or(crl.NextUpdate, EndOfTime))
}

func notCurrent(crl *x509.RevocationList, now time.Time) error {
	if Withdrawn(crl) {
		return fmt.Errorf("pki: the revocation list of %q has been taken away, so what that CA has issued is refused", format.Name(crl.RawIssuer))
	}
	return fmt.Errorf("pki: the revocation list of %q is not current at %s: it runs from %s to %s", format.Name(crl.RawIssuer),
		now.UTC().Format(time.RFC3339), crl.ThisUpdate.Format(time.RFC3339), crl.NextUpdate.Format(time.RFC3339))
}

// LookUp looks for cert in the lists that bear its issuer's name, and returns the reasons for which
// current ones cover it. It calls authenticate for each, which may return [ErrUnknownKey].
//
// A name and a serial number identify one certificate (Section 4.1.2.2). So a list revokes whatever
// its scope, and even if its key is unknown, or else a peer could withhold that key's certificate.
func LookUp(cert *x509.Certificate, crls []*x509.RevocationList, when Period, authenticate func(*Index) error) (Coverage, error) {
	var fresh newest
	var outdated []gap
	serial, points, anyCurrent := serialKey(cert.SerialNumber), distributionPoints(cert), false
	for _, crl := range crls {
		if crl == nil {
			continue
		}
		list := IndexOf(crl)
		entry := list.revoked[serial]
		// The key identifiers spare most lists of other CAs the slower comparison.
		if !bytes.Equal(crl.RawIssuer, cert.RawIssuer) &&
			(entry == nil && !format.MayBeSameKey(crl.AuthorityKeyId, cert.AuthorityKeyId) || !format.SameName(crl.Issuer, cert.Issuer)) {
			continue
		}
		err := authenticate(list)
		if err == ErrUnknownKey && entry == nil {
			continue
		}
		if err != nil && err != ErrUnknownKey && Withdrawn(crl) { // it is forged, and nobody could remove it
			continue
		}
		if fault := cmp.Or(err, list.Unusable); fault != nil && err != ErrUnknownKey {
			return 0, format.Within(fmt.Sprintf("revocation list of %q", format.Name(crl.RawIssuer)), fault)
		}
		switch {
		case entry == nil && current(crl, when):
			anyCurrent = true
			fresh.add(list.scope.covers(cert, points), crl.ThisUpdate)
		case entry == nil:
			outdated = append(outdated, gap{crl: crl, reasons: list.scope.covers(cert, points)})
		case !current(crl, when) && entry.RevocationTime.After(when.Now):
			outdated = append(outdated, gap{crl: crl, reasons: Full})
		case !current(crl, when) && entry.ReasonCode == int(Hold): // an older list cannot know better
			outdated = append(outdated, gap{crl, Full, crl.ThisUpdate})
		case err != nil:
			return 0, fmt.Errorf("%w, by a list in its issuer's name; %w", RevokedError{cert, entry.RevocationTime}, err)
		default:
			return 0, RevokedError{cert, entry.RevocationTime}
		}
	}
	for _, gap := range outdated {
		if !anyCurrent || gap.reasons&^fresh.since(gap.since) != 0 {
			return 0, notCurrent(gap.crl, when.Now)
		}
	}
	return fresh.since(time.Time{}), nil
}

// A gap is a list that cannot be relied on. Current lists that were issued no
// earlier than since must cover its reasons.
type gap struct {
	crl     *x509.RevocationList
	reasons Coverage
	since   time.Time
}

// A newest says for each reason whether a current list covers a certificate, and when the newest was issued.
type newest struct {
	reasons Coverage
	issued  [9]time.Time
}

func (c *newest) add(covered Coverage, issued time.Time) {
	c.reasons |= covered
	for n := range c.issued {
		if covered&(1<<n) != 0 && issued.After(c.issued[n]) {
			c.issued[n] = issued
		}
	}
}

// since returns the reasons that are covered by lists issued at t or later.
func (c *newest) since(t time.Time) (covered Coverage) {
	for n, issued := range c.issued {
		if !issued.Before(t) {
			covered |= 1 << n
		}
	}
	return covered & c.reasons
}

// ErrUnknownKey is about a list that may be from another CA of the same name.
var ErrUnknownKey = errors.New("no valid certificate was given for the key that signed the list")

// SignedBy returns nil if the key in ca signed the list, and may do so.
func (x *Index) SignedBy(s *format.Table, ca *x509.Certificate) error {
	switch fault := x.CheckSignature(s, ca); {
	case fault == nil && !maySignCRLs(ca):
		return errMayNotSign
	case fault == nil || x.Names(ca):
		return fault
	}
	// The key identifier only excuses a signature that fails, since one key may
	// have certificates with different identifiers.
	return ErrUnknownKey
}

var errMayNotSign = errors.New("the CA's key usage does not allow it to sign one")

func maySignCRLs(ca *x509.Certificate) bool {
	return ca.KeyUsage == 0 || ca.KeyUsage&x509.KeyUsageCRLSign != 0
}

// Find returns the entry for a serial number in crl, which may be nil, or nil.
func Find(crl *x509.RevocationList, serial *big.Int) *x509.RevocationListEntry {
	if crl != nil {
		for i := range crl.RevokedCertificateEntries {
			if entry := &crl.RevokedCertificateEntries[i]; entry.SerialNumber.Cmp(serial) == 0 {
				return entry
			}
		}
	}
	return nil
}

// EndOfTime is the last moment that a certificate or a list can name.
var EndOfTime = time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)

// A Period is the time in which a certificate or a list must have been valid at some moment.
type Period struct{ Since, Now time.Time }

// Includes reports whether a time of validity has begun by Now, and had not ended at Since.
func (p Period) Includes(start, end time.Time) bool {
	return !p.Now.Before(start) && !p.Since.After(end)
}

// never is later than any time that a list can have in its encoding.
var never = time.Date(10001, 1, 1, 0, 0, 0, 0, time.UTC)

// Withdraw returns a copy of a list that is never current. Where it is authentic,
// a certificate that it covers is refused unless a current list covers it too.
func Withdraw(crl *x509.RevocationList) *x509.RevocationList {
	crl = new(*crl)
	crl.ThisUpdate = never
	return crl
}

// Withdrawn reports whether crl comes from [Withdraw].
func Withdrawn(crl *x509.RevocationList) bool { return crl.ThisUpdate.Equal(never) }
