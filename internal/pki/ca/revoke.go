package ca

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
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
	serials, err := s.serialsToRevoke(update, ca.Chain[0])
	if err != nil {
		return nil, err
	}
	now := time.Now()
	template := &x509.RevocationList{Number: big.NewInt(1)}
	if last != nil {
		if err := s.continueCRL(template, last, ca.Chain[0], update.Revoke); err != nil {
			return nil, err
		}
	}
	template.ThisUpdate, template.NextUpdate = nextDates(last, now, update.Validity)
	for _, serial := range serials {
		if crl.Find(last, serial) == nil && crl.Find(template, serial) == nil {
			template.RevokedCertificateEntries = append(template.RevokedCertificateEntries,
				x509.RevocationListEntry{SerialNumber: serial, RevocationTime: now, ReasonCode: int(update.Reason)})
		}
	}
	// crypto/x509 wants two extensions that the roots of older tools lack.
	signer := *ca.Chain[0]
	signer.KeyUsage = cmp.Or(signer.KeyUsage, x509.KeyUsageCRLSign)
	if len(signer.SubjectKeyId) == 0 {
		signer.SubjectKeyId = format.KeyID(signer.RawSubjectPublicKeyInfo)
	}
	return s.ContinueCRL(template, last, &signer, ca.Key)
}

// nextDates backdates a list for slow clocks, but not to before the last one. Of two
// current lists OpenSSL uses the later, and it would miss the new entries.
func nextDates(last *x509.RevocationList, now time.Time, validity time.Duration) (from, to time.Time) {
	from = now.Add(-clockSkew)
	if last != nil {
		from = soonest(now, latest(from, last.ThisUpdate.Add(time.Second)))
	}
	if validity != 0 || last == nil || !last.NextUpdate.After(last.ThisUpdate) {
		return from, now.Add(cmp.Or(validity, defaultCRLValidity))
	}
	// The whole period is kept too, or else each list that is backdated less would shorten the next.
	return from, latest(now.Add(lifetime(last.ThisUpdate, last.NextUpdate)), from.Add(last.NextUpdate.Sub(last.ThisUpdate)))
}

func latest(a, b time.Time) time.Time { return slices.MaxFunc([]time.Time{a, b}, time.Time.Compare) }

func (s *Set) serialsToRevoke(update CRLUpdate, ca *x509.Certificate) ([]*big.Int, error) {
	if !slices.Contains(crl.Reasons(), update.Reason) {
		return nil, fmt.Errorf("pki: cannot revoke a certificate with %v", update.Reason)
	}
	if slices.Contains(update.Serials, nil) || slices.Contains(update.Revoke, nil) {
		return nil, errors.New("pki: cannot revoke nil")
	}
	serials := slices.Clone(update.Serials)
	for _, cert := range update.Revoke {
		if err := s.checkIssuedBy(cert, ca); err != nil {
			return nil, err
		}
		if format.SameCA(cert, ca) {
			return nil, fmt.Errorf("pki: the root %q cannot revoke itself; take it out of its peers' files of roots", format.SubjectOf(ca))
		}
		serials = append(serials, cert.SerialNumber)
	}
	return serials, nil
}

// continueCRL gives template the number and the extensions that follow from last.
// A list that the CA did not sign is refused, or else whoever could edit the file
// could have an entry dropped. So is one in which verifiers would not look for what is to be revoked.
func (s *Set) continueCRL(template, last *x509.RevocationList, ca *x509.Certificate, revoke []*x509.Certificate) error {
	if !format.SameName(last.Issuer, ca.Subject) {
		return fmt.Errorf("pki: the revocation list is that of %q, and not of %q", format.Name(last.RawIssuer), format.SubjectOf(ca))
	}
	list := crl.IndexOf(last)
	if err := cmp.Or(list.CheckSignature(s.Table, ca), list.Unusable); err != nil {
		return format.Within(fmt.Sprintf("the revocation list of %q cannot be continued", format.SubjectOf(ca)), err)
	}
	if slices.ContainsFunc(last.RevokedCertificateEntries, func(e x509.RevocationListEntry) bool { return len(e.Raw) == 0 }) {
		return errors.New("pki: an entry was added to the last list by hand; give its serial number in the update")
	}
	for _, cert := range revoke {
		if !list.Covers(cert) {
			return fmt.Errorf("pki: the list's issuing distribution point does not cover %q, so it belongs on another list", format.SubjectOf(cert))
		}
	}
	if last.Number != nil {
		template.Number.Add(template.Number, last.Number)
	}
	for _, e := range last.Extensions {
		if id := e.Id.String(); id != "2.5.29.20" && id != "2.5.29.35" { // the number and the issuer's key
			template.ExtraExtensions = append(template.ExtraExtensions, e)
		}
	}
	return nil
}
