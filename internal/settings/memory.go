package settings

import (
	"crypto/tls"
	"runtime"
	"sync"
	"time"
	"weak"

	"github.com/hybridtls/hybridtls/hybrid"
)

// Memory is what the connections of one config share. crypto/tls keeps such
// things inside the config, but we never change the caller's.
type Memory struct {
	// AutoKeys is a config of our own, in which crypto/tls makes and rotates
	// ticket keys for a caller who has set none.
	AutoKeys     *tls.Config
	AutoKeysOnce sync.Once

	mu     sync.Mutex
	wishes map[Server]wish
}

var memories sync.Map // weak.Pointer[tls.Config] to *Memory

// Memory returns the memory of the caller's config. It lives as long as that does.
func (s *Settings) Memory() *Memory {
	key := weak.Make(s.Origin)
	memory, ok := memories.Load(key)
	if !ok {
		if memory, ok = memories.LoadOrStore(key, new(Memory)); !ok {
			runtime.AddCleanup(s.Origin, func(key weak.Pointer[tls.Config]) { memories.Delete(key) }, key)
		}
	}
	return memory.(*Memory)
}

// A Server is a peer as a client remembers it.
type Server struct {
	Name string
	Port int
}

// A wish is the group that a server asked for in a retry.
type wish struct {
	group tls.CurveID
	class hybrid.Class
	at    time.Time
}

const (
	maxWishes = 1024

	// Offering a classical share could keep a server that has since gained a
	// hybrid from asking for it, so such a wish is short-lived.
	classicalWishLifetime = 10 * time.Minute
)

// Wish returns the group that server last asked for, or zero.
func (m *Memory) Wish(server Server, now time.Time) tls.CurveID {
	m.mu.Lock()
	defer m.mu.Unlock()
	w, ok := m.wishes[server]
	if ok && w.class != hybrid.PostQuantum && now.Sub(w.at) > classicalWishLifetime {
		return 0
	}
	return w.group
}

// Remember records the group that server asked for in a handshake that then
// succeeded. A classical group never displaces a post-quantum one.
func (m *Memory) Remember(server Server, group *hybrid.Group, now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	old, known := m.wishes[server]
	if old.class == hybrid.PostQuantum && group.Class != hybrid.PostQuantum {
		return
	}
	if m.wishes == nil {
		m.wishes = make(map[Server]wish)
	}
	if !known && len(m.wishes) >= maxWishes {
		for victim := range m.wishes {
			delete(m.wishes, victim)
			break
		}
	}
	m.wishes[server] = wish{group.ID, group.Class, now}
}
