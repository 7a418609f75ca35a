package reload

import (
	"crypto/x509"
	"slices"
	"time"

	"github.com/hybridtls/hybridtls/internal/pki/crl"
)

// An Expiry is the time at which something that was loaded stops working.
type Expiry struct {
	Kind string // "certificate", "roots" or "crl"
	Name string // of the file, or of a list's issuer
	At   time.Time
}

func byNotAfter(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) }

// Expiries has the first certificate of each chain to end, the last root of
// each file, since bundles often keep old ones, and the last list of each CA.
func (s *Store) Expiries() (expiries []Expiry) {
	files := s.Current()
	for _, chain := range files.Chains {
		expiries = append(expiries, Expiry{"certificate", chain.Name, slices.MinFunc(chain.Certs, byNotAfter).NotAfter})
	}
	for i, roots := range files.Roots {
		expiries = append(expiries, Expiry{"roots", s.sources.Roots[i], slices.MaxFunc(roots, byNotAfter).NotAfter})
	}
	last := make(map[string]time.Time)
	for _, list := range files.CRLs {
		if issuer := list.Issuer.String(); list.NextUpdate.After(last[issuer]) && !crl.Withdrawn(list) {
			last[issuer] = list.NextUpdate
		}
	}
	for issuer, at := range last {
		expiries = append(expiries, Expiry{"crl", issuer, at})
	}
	return expiries
}
