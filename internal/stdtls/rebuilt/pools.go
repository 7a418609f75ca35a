package rebuilt

import (
	"cmp"
	"crypto/x509"
	"slices"
	"sync"

	"github.com/hybridtls/hybridtls/internal/pki/certpath"
	"github.com/hybridtls/hybridtls/internal/sidecar"
)

// A survey is what has been found in a pool so far. Pools only grow.
type survey struct {
	mu          sync.Mutex
	roots       []*x509.Certificate
	postQuantum bool
}

var (
	surveys sidecar.Map[x509.CertPool, survey]

	systemRoots = sync.OnceValue(func() *x509.CertPool {
		pool, _ := x509.SystemCertPool() // without one, verification will give the reason
		return cmp.Or(pool, x509.NewCertPool())
	})
)

// surveyOf returns the survey of a pool, or of the system's roots if that is nil, locked and up to date.
func surveyOf(pool *x509.CertPool) *survey {
	if pool == nil {
		pool = systemRoots()
	}
	s := surveys.Of(pool)
	s.mu.Lock()
	for {
		root := any(pool).(patchedPool).HybridTLSCert(len(s.roots))
		if root == nil {
			return s
		}
		scheme := certpath.Builtin().SchemeOf(root.PublicKey)
		s.roots, s.postQuantum = append(s.roots, root), s.postQuantum || scheme != nil && scheme.PostQuantum()
	}
}

// pools is [settings.Pools].
type pools struct{}

func (pools) HasPostQuantumRoot(pool *x509.CertPool) bool {
	s := surveyOf(pool)
	defer s.mu.Unlock()
	return s.postQuantum
}

func (pools) Roots(pool *x509.CertPool) []*x509.Certificate {
	s := surveyOf(pool)
	defer s.mu.Unlock()
	return slices.Clip(s.roots)
}
