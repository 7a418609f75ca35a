package tunnel

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"

	"github.com/hybridtls/hybridtls/pki"
)

// checkSigners fails if a list claims to be from the key of one of cas, and is not. It returns
// the names of those of cas whose lists are all from other keys, of which only a peer can
// show whether they are the CA's.
func checkSigners(crls []*x509.RevocationList, cas []*x509.Certificate) (inDoubt []string, err error) {
	signed := make(map[string]bool)
	for _, crl := range crls {
		var fault error
		for _, ca := range cas {
			if !bytes.Equal(ca.RawSubject, crl.RawIssuer) {
				continue
			}
			err := pki.Builtin().CheckCRLSignature(crl, ca)
			name := ca.Subject.String()
			signed[name] = signed[name] || err == nil
			if err == nil {
				fault = nil
				break
			}
			if len(crl.AuthorityKeyId) == 0 || len(ca.SubjectKeyId) == 0 || bytes.Equal(crl.AuthorityKeyId, ca.SubjectKeyId) {
				fault = err
			}
		}
		if fault != nil {
			return nil, fault
		}
	}
	for name, ok := range signed {
		if !ok {
			inDoubt = append(inDoubt, name)
		}
	}
	return inDoubt, nil
}

// checkNewLists fails if the lists would stop a check, or put a CA in doubt.
func (c *Credentials) checkNewLists(old *Credentials) error {
	if len(old.crls) > 0 && len(c.crls) == 0 {
		return errors.New("the files no longer hold a revocation list, and only a restart turns that check off")
	}
	for _, name := range c.inDoubt {
		if !slices.Contains(old.inDoubt, name) {
			return fmt.Errorf("the revocation lists of %q are signed by another key than that CA's; if that is meant, restart", name)
		}
	}
	return nil
}

// tryLists fails if the lists turn away a good peer without naming it, as lists
// from the wrong CA or with a bad signature do. Only a chain can show that for
// a list whose issuer is an intermediate that we do not hold.
func (c *Credentials) tryLists(peer []*x509.Certificate, old *Credentials) error {
	_, refusal := c.verify(peer, c.Options)
	if refusal == nil {
		return nil
	}
	paths, err := c.verify(peer, c.source.Options)
	if err != nil {
		return nil // the lists are not the cause
	}
	if _, err := checkSigners(c.crls, slices.Concat(paths...)); err != nil {
		return err
	}
	// A peer chooses which certificates it shows, and so which error it gets.
	// That must not let it hold up its own revocation.
	if _, revoked := errors.AsType[pki.RevokedError](refusal); revoked || slices.ContainsFunc(peer, c.listed) {
		return nil
	}
	if _, err := old.verify(peer, old.Options); err != nil {
		return nil
	}
	return fmt.Errorf("the revocation lists would refuse a peer that they do not name: %w", refusal)
}

// listed reports whether a list in the name of cert's issuer has its serial number.
func (c *Credentials) listed(cert *x509.Certificate) bool {
	isCert := func(entry x509.RevocationListEntry) bool { return entry.SerialNumber.Cmp(cert.SerialNumber) == 0 }
	return slices.ContainsFunc(c.crls, func(crl *x509.RevocationList) bool {
		return bytes.Equal(crl.RawIssuer, cert.RawIssuer) && slices.ContainsFunc(crl.RevokedCertificateEntries, isCert)
	})
}
