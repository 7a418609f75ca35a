package tunnel

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/hybridtls/hybridtls/internal/engine/outcome"
	"github.com/hybridtls/hybridtls/report"
)

// A tenant is one connection of a [Service], from its arrival until all that it holds is closed.
type tenant struct {
	service *Service
	remote  net.Addr
	ctx     context.Context // ends when it is reset
	cancel  context.CancelCauseFunc

	arrived    time.Time
	generation int // of the files in force at that time
	admission  sync.Once

	mu      sync.Mutex
	peer    []*x509.Certificate // verified
	onReset func(error)
}

var errRefusedNow = errors.New("the peer is refused since the reload")

// hold sets how the connection is reset from now on, and does that if it is already due.
func (t *tenant) hold(reset func(cause error)) {
	t.mu.Lock()
	t.onReset = reset
	t.mu.Unlock()
	if cause := context.Cause(t.ctx); cause != nil {
		reset(cause)
	}
}

func (t *tenant) reset(cause error) {
	t.cancel(cause)
	t.mu.Lock()
	reset := t.onReset
	t.mu.Unlock()
	if reset != nil {
		reset(cause)
	}
}

// admit records the chain that a handshake has verified, and returns an error if the connection
// has been reset. That is so if a reload since its arrival has made the peer unwelcome.
// HTTP/2 calls it for many requests at once, and all of them wait for the verdict.
func (t *tenant) admit(peer []*x509.Certificate) error {
	t.admission.Do(func() {
		// A reload that this look at the generation misses will find the chain.
		t.mu.Lock()
		t.peer = peer
		t.mu.Unlock()
		if keeper := t.service.keeper; len(peer) > 0 && keeper.store.Current().Generation != t.generation {
			if err := keeper.rejudge(peer, t.arrived); err != nil {
				t.expel(err)
			}
		}
	})
	return context.Cause(t.ctx)
}

func (t *tenant) chain() []*x509.Certificate {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.peer
}

func (t *tenant) expel(why error) {
	err := fmt.Errorf("%w: %w", errRefusedNow, why)
	t.reset(err)
	t.service.metrics.refusals.WithLabelValues("after_reload").Inc()
	t.note(slog.LevelWarn, "connection reset", err)
}

// leave frees the connection's place. It may be called more than once.
func (t *tenant) leave() {
	s := t.service
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, ok := s.tenants[t]; ok {
		delete(s.tenants, t)
		s.present.Done()
	}
}

// join splices two ends for the rest of the tenant's life.
func (t *tenant) join(client, server end) {
	s := newSplice(client, server, t.service.limits.Idle, t.ended)
	s.start()
	t.hold(s.abort)
}

// ended logs and counts the end of a tunnel, or a failure to set it up.
func (t *tenant) ended(e ending) {
	defer t.leave()
	result, level := "failed", slog.LevelWarn
	switch {
	case e.err == nil:
		result, level = "complete", slog.LevelDebug
	case errors.Is(e.err, errIdle):
		result, level = "idle", slog.LevelInfo
	case t.ctx.Err() != nil: // whoever reset it has said why
		result, level = "reset", slog.LevelDebug
	case e.blame == clientSide && e.bytes[clientSide] == 0: // as a health check does
		result, level = "empty", slog.LevelDebug
	case e.err == errLeft:
		result, level = "abandoned", slog.LevelInfo
	}
	t.service.metrics.tunnels.WithLabelValues(result).Inc()
	message := "tunnel closed"
	if level == slog.LevelWarn {
		message = "forwarding failed"
	}
	if level > slog.LevelDebug {
		t.note(level, message, e.err, "bytes_from_client", e.bytes[clientSide], "bytes_to_client", e.bytes[serverSide])
	}
}

// note logs an error, with the names of the peer.
func (t *tenant) note(level slog.Level, message string, err error, more ...any) {
	attrs := []any{"remote_addr", t.remote.String()}
	if peer := t.chain(); len(peer) > 0 {
		var r report.Report
		outcome.NamePeer(&r, peer[0])
		attrs = append(attrs, "peer_subject", r.PeerSubject, "peer_names", r.PeerNames, "peer_serial", r.PeerSerial)
	}
	t.service.log.Log(context.Background(), level, message, append(append(attrs, more...), "error", err)...)
}
