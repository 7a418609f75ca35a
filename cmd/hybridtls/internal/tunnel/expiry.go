package tunnel

import (
	"crypto/x509"
	"slices"
	"time"
)

const day = 24 * time.Hour

// An expiry is the time at which something that was loaded stops working.
type expiry struct {
	kind   string // "certificate", "roots" or "crl"
	name   string // of the file, or of a list's issuer
	at     time.Time
	notice time.Duration // how long before that we begin to warn
}

// Lists are commonly signed for a week, so they get less notice than certificates.
const (
	certificateNotice = 30 * day
	listNotice        = 2 * day
)

func byNotAfter(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) }

// chainExpiry is that of the first certificate to end.
func chainExpiry(file string, chain []*x509.Certificate) expiry {
	return expiry{"certificate", file, slices.MinFunc(chain, byNotAfter).NotAfter, certificateNotice}
}

// rootsExpiry is that of the last root to end, since bundles often keep old ones.
func rootsExpiry(file string, roots []*x509.Certificate) expiry {
	return expiry{"roots", file, slices.MaxFunc(roots, byNotAfter).NotAfter, certificateNotice}
}

// listExpiries are those of the last list of each CA.
func listExpiries(crls []*x509.RevocationList) (expiries []expiry) {
	last := make(map[string]time.Time)
	for _, crl := range crls {
		if issuer := crl.Issuer.String(); crl.NextUpdate.After(last[issuer]) {
			last[issuer] = crl.NextUpdate
		}
	}
	for issuer, at := range last {
		expiries = append(expiries, expiry{"crl", issuer, at, listNotice})
	}
	return expiries
}
