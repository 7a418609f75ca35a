package daemon

import (
	"context"
	"crypto/x509"
	"slices"
	"time"

	"github.com/hybridtls/hybridtls/internal/pki/crl"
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

// expiries has the first certificate of each chain to end, the last root of
// each file, since bundles often keep old ones, and the last list of each CA.
func (k *Keeper) expiries() (expiries []expiry) {
	files := k.store.Current()
	for _, chain := range files.Chains {
		expiries = append(expiries, expiry{"certificate", chain.Name, slices.MinFunc(chain.Certs, byNotAfter).NotAfter, certificateNotice})
	}
	for i, roots := range files.Roots {
		expiries = append(expiries, expiry{"roots", k.Source.RootFiles[i], slices.MaxFunc(roots, byNotAfter).NotAfter, certificateNotice})
	}
	last := make(map[string]time.Time)
	for _, list := range files.CRLs {
		if issuer := list.Issuer.String(); list.NextUpdate.After(last[issuer]) && !crl.Withdrawn(list) {
			last[issuer] = list.NextUpdate
		}
	}
	for issuer, at := range last {
		expiries = append(expiries, expiry{"list", issuer, at, listNotice})
	}
	return expiries
}

func (s *Service) warnDaily(ctx context.Context) {
	for daily := time.Tick(day); ; {
		select {
		case <-daily:
			s.warnOfExpiry()
		case <-ctx.Done():
			return
		}
	}
}

func (s *Service) warnOfExpiry() {
	for _, e := range s.expiries() {
		switch left := time.Until(e.at); {
		case left < 0:
			s.Log.Warn("has expired", "kind", e.kind, "name", e.name, "at", e.at)
		case left < e.notice:
			s.Log.Warn("expires soon", "kind", e.kind, "name", e.name, "at", e.at, "left", left.Round(time.Minute).String())
		}
	}
}
