package pki

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"time"
)

// A RevokedError says that a certificate of the chain is on its issuer's CRL.
type RevokedError struct {
	Cert *x509.Certificate
	Time time.Time // of the revocation
}

func (e RevokedError) Error() string {
	return fmt.Sprintf("pki: the certificate %q with serial number %X was revoked on %s",
		e.Cert.Subject, e.Cert.SerialNumber, e.Time.UTC().Format(time.RFC3339))
}

// oidIssuingDistributionPoint narrows what a list covers. That makes none of
// its entries less true, and we never conclude that a list is complete.
var oidIssuingDistributionPoint = asn1.ObjectIdentifier{2, 5, 29, 28}

func (s *Set) checkRevocation(chain []*x509.Certificate, crls []*x509.RevocationList, required bool, now time.Time) error {
	covered := false
	for i, cert := range chain {
		// The last certificate is trusted as it is, unless it is the only one.
		if i == len(chain)-1 && i > 0 {
			break
		}
		issuer := chain[min(i+1, len(chain)-1)]
		found, err := s.checkLists(cert, issuer, crls, now)
		if err != nil {
			return err
		}
		if required && !found {
			return fmt.Errorf("pki: no revocation list given covers %q", cert.Subject)
		}
		covered = covered || found
	}
	if !covered {
		return fmt.Errorf("pki: no revocation list given is from a CA in the chain of %q", chain[0].Subject)
	}
	return nil
}

// checkLists looks for cert in those lists that name issuer, and reports whether there are any.
func (s *Set) checkLists(cert, issuer *x509.Certificate, crls []*x509.RevocationList, now time.Time) (found bool, err error) {
	var outdated *x509.RevocationList
	for _, crl := range crls {
		if crl == nil || !bytes.Equal(crl.RawIssuer, issuer.RawSubject) {
			continue
		}
		// The key identifier only excuses a signature that fails, since one key
		// may have certificates with different identifiers.
		err := s.checkCRLSignature(crl, issuer)
		if err != nil && !namesIssuer(crl.RawIssuer, crl.AuthorityKeyId, issuer) {
			continue
		}
		if err = cmp.Or(err, checkCRL(crl, issuer)); err != nil {
			return false, within(fmt.Sprintf("revocation list of %q", issuer.Subject), err)
		}
		if !current(crl, now) {
			outdated = crl
			continue
		}
		found = true
		for _, entry := range crl.RevokedCertificateEntries {
			if entry.SerialNumber.Cmp(cert.SerialNumber) == 0 {
				return true, RevokedError{cert, entry.RevocationTime}
			}
		}
	}
	if !found && outdated != nil {
		return false, notCurrent(outdated, now)
	}
	return found, nil
}

func (s *Set) checkCRLSignature(crl *x509.RevocationList, issuer *x509.Certificate) error {
	key, err := s.publicKey(issuer.RawSubjectPublicKeyInfo)
	if err != nil {
		return err
	}
	return s.checkEnvelope(crl.Raw, crl.SignatureAlgorithm, key)
}

// checkCRL follows RFC 5280, Sections 5.2, 5.3 and 6.3.3. Refusing critical
// extensions rules out delta lists and entries for other issuers.
func checkCRL(crl *x509.RevocationList, issuer *x509.Certificate) error {
	if issuer.KeyUsage != 0 && issuer.KeyUsage&x509.KeyUsageCRLSign == 0 {
		return errors.New("the CA's key usage does not allow it to sign one")
	}
	for _, entry := range crl.RevokedCertificateEntries {
		if err := refuseCritical(entry.Extensions); err != nil {
			return err
		}
	}
	return refuseCritical(crl.Extensions)
}

func refuseCritical(extensions []pkix.Extension) error {
	for _, e := range extensions {
		if e.Critical && !e.Id.Equal(oidIssuingDistributionPoint) {
			return fmt.Errorf("unsupported critical extension %v", e.Id)
		}
	}
	return nil
}

// CheckCRLs returns an error if some CA has lists among crls and none of them
// is current, since [Set.Verify] would then refuse all that the CA has issued.
// It reads only names and dates. The zero time is now.
func CheckCRLs(crls []*x509.RevocationList, now time.Time) error {
	now = cmp.Or(now, time.Now())
	hasCurrent := make(map[string]bool)
	for _, crl := range crls {
		if crl != nil && current(crl, now) {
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

func current(crl *x509.RevocationList, now time.Time) bool {
	return !now.Before(crl.ThisUpdate) && (crl.NextUpdate.IsZero() || !now.After(crl.NextUpdate))
}

func notCurrent(crl *x509.RevocationList, now time.Time) error {
	return fmt.Errorf("pki: the revocation list of %q is not current at %s: it runs from %s to %s", crl.Issuer,
		now.UTC().Format(time.RFC3339), crl.ThisUpdate.Format(time.RFC3339), crl.NextUpdate.Format(time.RFC3339))
}
