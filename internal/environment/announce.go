package environment

import (
	"crypto/x509"
	"sync"

	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/pki/certpath"
	"github.com/hybridtls/hybridtls/internal/sidecar"
)

// An announced is the announcement of a pool, and how many roots that had at the time. Pools only grow.
type announced struct {
	mu           sync.Mutex
	roots        int
	announcement *settings.Announcement
}

var (
	announcements sidecar.Map[x509.CertPool, announced]
	ofSystem      announced
)

// announcerFor returns what gives the announcement of a pool. That is nil for one that is too large, as the
// public roots are: the variable is meant for a program's private CAs, and must not break its other connections.
// Unless crypto/x509 is patched, only the roots that package pki has put into a pool can be found.
func announcerFor(pools settings.Pools) func(*x509.CertPool) *settings.Announcement {
	return func(pool *x509.CertPool) *settings.Announcement {
		var roots []*x509.Certificate
		if pools != nil {
			roots = pools.Roots(pool)
		} else if pool != nil {
			if found, complete := certpath.RootsOf(pool); complete {
				roots = found
			}
		}
		a := &ofSystem
		if pool != nil {
			a = announcements.Of(pool)
		}
		a.mu.Lock()
		defer a.mu.Unlock()
		if a.roots != len(roots) {
			a.announcement, _ = settings.Announce(roots)
			a.roots = len(roots)
		}
		return a.announcement
	}
}
