package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/hybridtls/hybridtls/internal/engine/outcome"
	"github.com/hybridtls/hybridtls/report"
)

// A Tenant is one connection of a [Service], from its arrival until all that it holds is closed.
type Tenant struct {
	Remote  net.Addr
	Context context.Context // ends when it is reset

	service *Service
	cancel  context.CancelCauseFunc

	arrived    time.Time
	generation int // of the files in force at that time
	admission  sync.Once

	mu      sync.Mutex
	peer    Peer
	onReset func(error)
}

var errRefusedNow = errors.New("the peer is refused since the reload")

// Hold sets how the connection is reset from now on, and does that if it is already due.
func (t *Tenant) Hold(reset func(cause error)) {
	t.mu.Lock()
	t.onReset = reset
	t.mu.Unlock()
	if cause := context.Cause(t.Context); cause != nil {
		reset(cause)
	}
}

func (t *Tenant) reset(cause error) {
	t.cancel(cause)
	t.mu.Lock()
	reset := t.onReset
	t.mu.Unlock()
	if reset != nil {
		reset(cause)
	}
}

// Admit records the chain that a handshake has verified, and returns an error if the connection
// has been reset. That is so if a reload since its arrival has made the peer unwelcome.
// HTTP/2 calls it for many requests at once, and all of them wait for the verdict.
func (t *Tenant) Admit(peer Peer) error {
	t.admission.Do(func() {
		// A reload that this look at the generation misses will find the chain.
		t.mu.Lock()
		t.peer = peer
		t.mu.Unlock()
		if keeper := t.service.Keeper; len(peer.Chain) > 0 && keeper.generation() != t.generation {
			if err := rejudge(keeper.settingsFor(&peer), peer.Chain, t.arrived); err != nil {
				t.expel(err)
			}
		}
	})
	return context.Cause(t.Context)
}

// admitted returns the zero value until there is a peer.
func (t *Tenant) admitted() Peer {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.peer
}

func (t *Tenant) expel(why error) {
	err := fmt.Errorf("%w: %w", errRefusedNow, why)
	t.reset(err)
	t.service.metrics.refusals.WithLabelValues("after_reload").Inc()
	t.Note(slog.LevelWarn, "connection reset", err)
}

// Leave frees the connection's place. It may be called more than once.
func (t *Tenant) Leave() {
	s := t.service
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, ok := s.tenants[t]; ok {
		delete(s.tenants, t)
		s.present.Done()
	}
}

// Count adds a tunnel that has ended to the metrics.
func (t *Tenant) Count(result string) { t.service.metrics.tunnels.WithLabelValues(result).Inc() }

// Note logs an error, with the names of the peer.
func (t *Tenant) Note(level slog.Level, message string, err error, more ...any) {
	attrs := []any{"remote_addr", t.Remote.String()}
	if peer := t.admitted().Chain; len(peer) > 0 {
		var r report.Report
		outcome.NamePeer(&r, peer[0])
		attrs = append(attrs, "peer_subject", r.PeerSubject, "peer_names", r.PeerNames, "peer_serial", r.PeerSerial)
	}
	t.service.Log.Log(context.Background(), level, message, append(append(attrs, more...), "error", err)...)
}
