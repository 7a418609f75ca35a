package settings

import (
	"crypto/tls"
	"sync"
	"time"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/internal/sidecar"
)

// Memory is what the connections of one config share, and a tls.Config has no room for.
type Memory struct {
	// TicketKeys has automatic keys for a config whose own cannot serve.
	TicketKeys tls.Config

	mu      sync.Mutex
	retries map[Server]retry
}

var memories sidecar.Map[tls.Config, Memory]

// Memory returns the memory of the caller's config. It lives as long as that does.
func (e Endpoint) Memory() *Memory { return memories.Of(e.Origin) }

// A Server is a peer as a client remembers it.
type Server struct {
	Name string
	Port int
}

// A retry is the group that a server asked for in a HelloRetryRequest.
type retry struct {
	group tls.CurveID
	class hybrid.Class
	at    time.Time
}

const (
	maxRetries = 1024

	// Offering a classical share could keep a server that has since gained a
	// hybrid from asking for it, so such a retry is soon forgotten.
	classicalRetryLifetime = 10 * time.Minute
)

// RetryGroup returns the group that server last asked for, or zero.
func (m *Memory) RetryGroup(server Server, now time.Time) tls.CurveID {
	m.mu.Lock()
	defer m.mu.Unlock()
	last, ok := m.retries[server]
	if ok && last.class != hybrid.PostQuantum && now.Sub(last.at) > classicalRetryLifetime {
		return 0
	}
	return last.group
}

// RememberRetry records the group that server asked for in a handshake that then
// succeeded. A classical group never displaces a post-quantum one.
func (m *Memory) RememberRetry(server Server, group *hybrid.Group, now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	old, known := m.retries[server]
	if old.class == hybrid.PostQuantum && group.Class != hybrid.PostQuantum {
		return
	}
	if m.retries == nil {
		m.retries = make(map[Server]retry)
	}
	if !known && len(m.retries) >= maxRetries {
		for victim := range m.retries {
			delete(m.retries, victim)
			break
		}
	}
	m.retries[server] = retry{group.ID, group.Class, now}
}
