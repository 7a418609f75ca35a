package ca

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"time"

	"github.com/hybridtls/hybridtls/internal/pki/crl"
	"github.com/hybridtls/hybridtls/internal/pki/format"
)

const defaultCRLValidity = 7 * 24 * time.Hour

// A CRLUpdate says how a CA's next revocation list differs from its last.
type CRLUpdate struct {
	Revoke   []*x509.Certificate // which the CA must have issued
	Serials  []*big.Int          // of more to revoke, whose certificates are not at hand
	Reason   crl.Reason
	Validity time.Duration // that of the last list if zero, or 7 days for the first
}

// UpdateCRL returns the list that follows last, which is nil for a CA's first. It has
// the next number, all the entries of last as they are, and one for each serial
// number that is new. The issuer must have signed last, which may have expired.
func (s *Set) UpdateCRL(last *x509.RevocationList, issuer *tls.Certificate, update CRLUpdate) (*x509.RevocationList, error) {
	ca, err := s.issuingAuthority(issuer, update.Validity)
	if err != nil {
		return nil, err
	}
	template := &x509.RevocationList{Number: big.NewInt(1)}
	var floor time.Time
	listed := make(map[string]bool)
	if last != nil {
		if err := s.CheckOwnList(last, ca.Chain[0]); err != nil {
			return nil, err
		}
		if err := CheckState(ca.Key, LeftAfter(ca.Key, last.Signature)); err != nil {
			return nil, err
		}
		template.Number.Add(template.Number, cmp.Or(last.Number, new(big.Int)))
		template.ExtraExtensions, floor = KeptExtensions(last), last.ThisUpdate.Add(time.Second)
		for _, entry := range last.RevokedCertificateEntries {
			if len(entry.Raw) == 0 {
				return nil, errors.New("pki: an entry was added to the last list by hand; give its serial number in the update")
			}
			listed[entry.SerialNumber.Text(16)], floor = true, Latest(floor, entry.RevocationTime)
		}
	}
	serials, err := s.SerialsToRevoke(update, ca.Chain[0], template)
	if err != nil {
		return nil, err
	}
	template.ThisUpdate, template.NextUpdate = ListDates(last, floor, time.Now(), update.Validity)
	for _, serial := range serials {
		if !listed[serial.Text(16)] {
			listed[serial.Text(16)] = true
			template.RevokedCertificateEntries = append(template.RevokedCertificateEntries,
				x509.RevocationListEntry{SerialNumber: serial, RevocationTime: template.ThisUpdate, ReasonCode: int(update.Reason)})
		}
	}
	return s.SignList(template, last, issuer)
}

// SignList signs the template, with the entries of last in front of its own. Only their Raw fields count.
func (s *Set) SignList(template, last *x509.RevocationList, issuer *tls.Certificate) (*x509.RevocationList, error) {
	ca, err := s.issuingAuthority(issuer, 0)
	if err != nil {
		return nil, err
	}
	// crypto/x509 wants two extensions that the roots of older tools lack.
	signer := *ca.Chain[0]
	signer.KeyUsage = cmp.Or(signer.KeyUsage, x509.KeyUsageCRLSign)
	if len(signer.SubjectKeyId) == 0 {
		signer.SubjectKeyId = format.KeyID(signer.RawSubjectPublicKeyInfo)
	}
	return s.ContinueCRL(template, last, &signer, ca.Key)
}

// ListDates backdates a list for slow clocks, but not to before floor, which is to be later than
// the last list and no earlier than any revocation. Of two current lists OpenSSL uses the later,
// and Java passes over a revocation that its clock has not reached. So new ones get the list's date.
func ListDates(last *x509.RevocationList, floor, now time.Time, validity time.Duration) (from, to time.Time) {
	backdated := func(by time.Duration) time.Time { return soonest(now, Latest(now.Add(-by), floor)) }
	if validity != 0 || last == nil || !last.NextUpdate.After(last.ThisUpdate) {
		return backdated(clockSkew), now.Add(cmp.Or(validity, defaultCRLValidity))
	}
	// The last list may not have been backdated, so little of a short period is spent on that.
	period := last.NextUpdate.Sub(last.ThisUpdate)
	from = backdated(min(clockSkew, period/(longPeriod/clockSkew)).Truncate(time.Second))
	return from, from.Add(period)
}

// Latest returns the later of two times.
func Latest(a, b time.Time) time.Time { return slices.MaxFunc([]time.Time{a, b}, time.Time.Compare) }

// SerialsToRevoke checks an update. It refuses a certificate that verifiers would not look for in a list made from the template.
func (s *Set) SerialsToRevoke(update CRLUpdate, ca *x509.Certificate, template *x509.RevocationList) ([]*big.Int, error) {
	if !slices.Contains(crl.Reasons(), update.Reason) {
		return nil, fmt.Errorf("pki: cannot revoke a certificate with %v", update.Reason)
	}
	if slices.Contains(update.Serials, nil) || slices.Contains(update.Revoke, nil) {
		return nil, errors.New("pki: cannot revoke nil")
	}
	serials := slices.Clone(update.Serials)
	scope := crl.IndexOf(&x509.RevocationList{RawIssuer: ca.RawSubject, Extensions: template.ExtraExtensions})
	for _, cert := range update.Revoke {
		if err := s.CheckIssuedBy(cert, ca); err != nil {
			return nil, err
		}
		if format.SameCA(cert, ca) {
			return nil, fmt.Errorf("pki: the root %q cannot revoke itself; take it out of its peers' files of roots", format.SubjectOf(ca))
		}
		if !scope.Covers(cert) {
			return nil, fmt.Errorf("pki: the list's issuing distribution point does not cover %q, so it belongs on another list", format.SubjectOf(cert))
		}
		serials = append(serials, cert.SerialNumber)
	}
	return serials, nil
}

// ErrOtherList is wrapped when a list is of another CA, by its name or by its key identifier.
var ErrOtherList = errors.New("it is another CA's")

// CheckOwnList refuses a list that the CA did not sign, or else whoever could edit the file could choose its successor.
func (s *Set) CheckOwnList(last *x509.RevocationList, ca *x509.Certificate) error {
	if !format.SameName(last.Issuer, ca.Subject) {
		return fmt.Errorf("pki: the revocation list is that of %q, and not of %q: %w", format.Name(last.RawIssuer), format.SubjectOf(ca), ErrOtherList)
	}
	list := crl.IndexOf(last)
	err := list.CheckSignature(s.Table, ca)
	if err != nil && !list.Names(ca) {
		err = ErrOtherList
	}
	if err = cmp.Or(err, list.Unusable); err != nil {
		return format.Within(fmt.Sprintf("the revocation list of %q cannot be continued", format.SubjectOf(ca)), err)
	}
	return nil
}

// KeptExtensions returns those that a list hands on: all but its number and its issuer's key.
func KeptExtensions(last *x509.RevocationList) []pkix.Extension {
	return slices.DeleteFunc(slices.Clone(last.Extensions), func(e pkix.Extension) bool {
		return e.Id.String() == "2.5.29.20" || e.Id.String() == "2.5.29.35"
	})
}
