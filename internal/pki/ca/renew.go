package ca

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"time"

	"github.com/hybridtls/hybridtls/internal/pki/crl"
	"github.com/hybridtls/hybridtls/internal/pki/format"
)

// RenewOptions are the CA's decisions about a renewal.
type RenewOptions struct {
	Validity time.Duration // that of the old certificate if zero; never past the end of the issuer
	CRLURLs  []string      // replace the addresses of revocation lists, if not empty

	// From is the CA that issued the old certificate, if the new one is to be from
	// another. What the old one says about its issuer, such as those addresses, is then dropped.
	From *x509.Certificate

	// CRLs are lists of the old certificate's issuer. If there are any, one must be
	// current, and the certificate must not be on it.
	CRLs []*x509.RevocationList
}

// ErrOtherIssuer is wrapped when a CA is asked to renew or revoke what it did not issue.
var ErrOtherIssuer = errors.New("was not issued by")

// ErrCutShort is wrapped when a certificate's dates do not tell how long it was meant to last.
var ErrCutShort = errors.New("ends with its CA, so the lifetime that it was meant to have is unknown")

// Renew issues a certificate with the key, the subject and the extensions of old,
// which may have expired, and with new dates and a new serial number. A root can
// renew itself. The result is the chain to serve, as for [Set.SignRequest].
func (s *Set) Renew(old *x509.Certificate, issuer *tls.Certificate, opts RenewOptions) ([]*x509.Certificate, error) {
	old, err := s.UsableCertificate(old.Raw)
	if err != nil {
		return nil, err
	}
	ca, err := s.issuingAuthority(issuer, opts.Validity)
	if err != nil {
		return nil, err
	}
	from := cmp.Or(opts.From, ca.Chain[0])
	if err := s.CheckIssuedBy(old, from); err != nil {
		return nil, err
	}
	if err := s.checkNotRevoked(old, from, opts.CRLs); err != nil {
		return nil, err
	}
	if err := checkNames(old); err != nil {
		return nil, err
	}
	if format.SameCA(from, ca.Chain[0]) {
		if err := CheckState(ca.Key, LeftAfter(ca.Key, old.Signature)); err != nil {
			return nil, err
		}
	}
	if opts.Validity == 0 && !old.IsCA && old.NotAfter.Equal(from.NotAfter) && ca.Chain[0].NotAfter.After(from.NotAfter) {
		return nil, fmt.Errorf("pki: %q %w", format.SubjectOf(old), ErrCutShort)
	}
	template, err := opts.template(old, format.SameCA(from, ca.Chain[0]))
	if err != nil {
		return nil, err
	}
	if format.SameCA(old, ca.Chain[0]) && format.SelfIssued(old) {
		if old.Version == 1 { // the new one is of version 3, and must say what it is
			template.BasicConstraintsValid, template.IsCA, template.KeyUsage = true, true, x509.KeyUsageCertSign|x509.KeyUsageCRLSign
		}
		root, err := s.CreateCertificate(template, template, old.PublicKey, ca.Key)
		if err != nil {
			return nil, err
		}
		return []*x509.Certificate{root}, nil
	}
	template.NotAfter = soonest(template.NotAfter, ca.Chain[0].NotAfter)
	return s.certifyValid(template, old.PublicKey, ca)
}

func (s *Set) checkNotRevoked(cert, ca *x509.Certificate, crls []*x509.RevocationList) error {
	now := time.Now()
	covered, err := crl.LookUp(cert, crls, crl.Period{Since: now, Now: now}, func(list *crl.Index) error { return list.SignedBy(s.Table, ca) })
	if err == nil && len(crls) > 0 && covered != crl.Full {
		return fmt.Errorf("pki: no revocation list given is from %q and covers %q", format.SubjectOf(ca), format.SubjectOf(cert))
	}
	return err
}

// CheckIssuedBy returns nil if ca signed cert.
func (s *Set) CheckIssuedBy(cert, ca *x509.Certificate) error {
	why := fmt.Sprintf("its issuer is %q", format.IssuerOf(cert))
	if format.SameName(cert.Issuer, ca.Subject) {
		err := s.CheckSignature(cert, ca)
		if err == nil {
			return nil
		}
		why = format.Unprefixed(err)
	}
	return fmt.Errorf("pki: %q %w %q: %s", format.SubjectOf(cert), ErrOtherIssuer, format.SubjectOf(ca), why)
}

func (opts RenewOptions) template(old *x509.Certificate, sameIssuer bool) (*x509.Certificate, error) {
	now := time.Now()
	template := &x509.Certificate{
		RawSubject: old.RawSubject,
		NotBefore:  now.Add(-clockSkew),
		NotAfter:   now.Add(cmp.Or(opts.Validity, Lifetime(old))),
	}
	for _, e := range old.Extensions {
		keep := true
		switch e.Id.String() {
		case "2.5.29.35", "1.3.6.1.4.1.11129.2.4.2": // the issuer's key, which is written anew, and proofs that old was logged
			keep = false
		case "2.5.29.14": // what a CA has issued names its key by this
			keep = old.IsCA
		case crl.OIDDistributionPoints.String():
			keep = sameIssuer && len(opts.CRLURLs) == 0
		case crl.OIDIssuerAltName.String(), "1.3.6.1.5.5.7.1.1", "2.5.29.46": // also authority information access, and delta lists
			keep = sameIssuer
		}
		if keep {
			template.ExtraExtensions = append(template.ExtraExtensions, e)
		}
	}
	return template, setCRLURLs(template, opts.CRLURLs)
}

// longPeriod is one from which the loss of clockSkew does no harm.
const longPeriod = 20 * clockSkew

// Lifetime is how long a certificate was meant to last, as far as it tells. Our own, which have
// our kind of key identifier, were backdated. Another tool's short one may not have been.
func Lifetime(cert *x509.Certificate) time.Duration {
	period := cert.NotAfter.Sub(cert.NotBefore)
	if period >= longPeriod || period > clockSkew && bytes.Equal(cert.SubjectKeyId, format.KeyID(cert.RawSubjectPublicKeyInfo)) {
		return period - clockSkew
	}
	return period
}
