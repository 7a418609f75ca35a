package settings

import (
	"bytes"
	"crypto/tls"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/internal/engine/sealed"
	"github.com/hybridtls/hybridtls/internal/sidecar"
)

// Memory is what the connections of one config share, and a tls.Config has no room for.
type Memory struct {
	// TicketKeys has automatic keys for a config whose own cannot serve.
	TicketKeys tls.Config

	servers Servers
	sizes   Sizes
	target  atomic.Pointer[parsedTarget]
}

var memories sidecar.Map[tls.Config, Memory]

// Memory returns the memory of the caller's config. It lives as long as that does.
func (e Endpoint) Memory() *Memory { return memories.Of(e.Origin) }

type parsedTarget struct {
	list   []byte
	target *sealed.Target
}

// echTarget returns the choice from an ECHConfigList, which is made once.
func (m *Memory) echTarget(list []byte) (*sealed.Target, error) {
	if last := m.target.Load(); last != nil && bytes.Equal(last.list, list) {
		return last.target, nil
	}
	list = bytes.Clone(list)
	target, err := sealed.Choose(list)
	if err == nil {
		m.target.Store(&parsedTarget{list, target})
	}
	return target, err
}

// Servers is what a client has learnt from its handshakes that succeeded.
type Servers struct {
	mu    sync.Mutex
	known map[Server]lesson
}

// Servers returns those that this client remembers.
func (e Endpoint) Servers() *Servers { return &e.Memory().servers }

// A Server is a peer as a client remembers it.
type Server struct {
	Name string
	Port int
}

// A lesson is what has cost a round trip with one server.
type lesson struct {
	// The group that it asked for in a HelloRetryRequest.
	group tls.CurveID
	class hybrid.Class
	at    time.Time

	flight int // the size of its first flight on QUIC, if our hello was too small for that
}

const (
	maxServers = 1024

	// Offering a classical share could keep a server that has since gained a
	// hybrid from asking for it, so such a retry is soon forgotten.
	classicalRetryLifetime = 10 * time.Minute
)

func (m *Servers) recall(server Server) lesson {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.known[server]
}

func (m *Servers) learn(server Server, change func(*lesson)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	l, known := m.known[server]
	change(&l)
	if l == (lesson{}) {
		delete(m.known, server)
		return
	}
	if m.known == nil {
		m.known = make(map[Server]lesson)
	}
	if !known && len(m.known) >= maxServers {
		for victim := range m.known {
			delete(m.known, victim)
			break
		}
	}
	m.known[server] = l
}

// RetryGroup returns the group that server last asked for, or zero.
func (m *Servers) RetryGroup(server Server, now time.Time) tls.CurveID {
	last := m.recall(server)
	if last.class != hybrid.PostQuantum && now.Sub(last.at) > classicalRetryLifetime {
		return 0
	}
	return last.group
}

// RememberRetry records the group that server asked for. A classical group never
// displaces a post-quantum one.
func (m *Servers) RememberRetry(server Server, group *hybrid.Group, now time.Time) {
	m.learn(server, func(l *lesson) {
		if l.class != hybrid.PostQuantum || group.Class == hybrid.PostQuantum {
			l.group, l.class, l.at = group.ID, group.Class, now
		}
	})
}

// Flight returns what [Servers.RememberFlight] was last given for server.
func (m *Servers) Flight(server Server) int { return m.recall(server).flight }

// RememberFlight records the size of a server's first flight, or with zero forgets it.
func (m *Servers) RememberFlight(server Server, size int) {
	m.learn(server, func(l *lesson) { l.flight = size })
}
