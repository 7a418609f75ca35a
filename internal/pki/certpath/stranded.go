package certpath

import (
	"crypto/x509"
	"fmt"
	"slices"

	"github.com/hybridtls/hybridtls/internal/pki/format"
)

// A CA that is trusted without its issuer is beyond the reach of the lists above that issuer. Only
// the issuer's certificate could link them, and a peer can withhold it. Nor can the files tell such a
// gap from a partner's intermediate beside a root of our own. So the verdict stands, and we say so.

// Top returns the last certificate that is reached from anchor through its issuers in pool.
// Lists are checked up to that one. It goes by names and key identifiers, and is only for messages.
func Top(pool *x509.CertPool, anchor *x509.Certificate) *x509.Certificate {
	seen := make(map[*x509.Certificate]bool)
	for !format.SelfIssued(anchor) && !seen[anchor] {
		seen[anchor] = true
		if issuer := ledgerOf(pool).issuerOf(anchor); issuer != nil {
			anchor = issuer
		}
	}
	return anchor
}

func (l *ledger) issuerOf(cert *x509.Certificate) *x509.Certificate {
	for _, ca := range l.byName[string(cert.RawIssuer)] {
		if format.NamesIssuer(cert.RawIssuer, cert.AuthorityKeyId, ca) {
			return ca
		}
	}
	return nil
}

// Stranded returns a warning if pool has a CA without its issuer, beside a root whose list may have been meant to reach it.
func Stranded(pool *x509.CertPool, crls []*x509.RevocationList) error {
	l := ledgerOf(pool)
	ofRoot := func(list *x509.RevocationList) bool {
		return slices.ContainsFunc(l.byName[string(list.RawIssuer)], format.SelfIssued)
	}
	if !slices.ContainsFunc(crls, ofRoot) {
		return nil
	}
	for _, ca := range l.roots {
		if ca.IsCA && !format.SelfIssued(ca) && l.issuerOf(ca) == nil {
			return fmt.Errorf("pki: %q is trusted without its issuer %q, so revoking that issuer would not stop it; "+
				"put the issuer among the roots too, or take this certificate out", format.SubjectOf(ca), format.IssuerOf(ca))
		}
	}
	return nil
}
