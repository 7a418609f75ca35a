package handover

import (
	"bytes"
	"crypto"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/hybridtls/hybridtls/internal/engine/alert"
	"github.com/hybridtls/hybridtls/internal/engine/facts"
	"github.com/hybridtls/hybridtls/internal/engine/handshake"
	"github.com/hybridtls/hybridtls/internal/engine/identity"
	"github.com/hybridtls/hybridtls/internal/engine/outcome"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/engine/wire"
	"github.com/hybridtls/hybridtls/internal/judge"
	"github.com/hybridtls/hybridtls/internal/stdtls/stock"
)

// A watcher tells the observers of a shared config about crypto/tls's handshakes.
//
// crypto/tls asks for our approval before the peer has proved that it holds its
// key, and has no callback for a handshake's end. So a success waits for a sign:
//
//   - A client in TLS 1.3 logs its traffic secret once it has checked the server's Finished.
//   - A server on quic-go wraps a ticket once the handshake is complete.
//
// Any other success is reported at once, as unconfirmed. A client's sign comes before
// it presents its certificate, so its success is unconfirmed too if that step may fail.
type watcher struct {
	settings    *settings.Settings
	conn        net.Conn // nil unless the config is for one connection
	tickets     bool     // a QUIC server's sign will come
	mayFailLate bool     // a client may fail after its sign

	mu      sync.Mutex
	clients map[string]*awaited // by goroutine
}

type awaited struct {
	outcome *outcome.Outcome
	timeout *time.Timer
}

// patience is how long a client waits for its sign. The server's proofs are in
// the same flight as its certificate.
const patience = 30 * time.Second

var errUnproved = errors.New("tls: the server did not prove its identity, or did not finish the handshake")

// newWatcher returns nil, which is a watcher that does nothing, if there are no observers.
// Under hybridgo -all there is nothing to watch, since every connection is ours.
func newWatcher(s *settings.Settings, conn net.Conn) *watcher {
	if !isWatched(s.Options) || stock.Replaced() {
		return nil
	}
	return &watcher{settings: s, conn: conn, clients: make(map[string]*awaited)}
}

func isWatched(o *settings.Options) bool { return len(o.Observers)+len(o.Logs)+len(o.Rules) > 0 }

// install makes guarded give the signs.
func (w *watcher) install(role Role, guarded *tls.Config) {
	if w == nil {
		return
	}
	if role != Server {
		guarded.KeyLogWriter = keyLog{w, guarded.KeyLogWriter}
		w.mayFailLate = mayFailToPresent(w.settings)
	}
	wrap := guarded.WrapSession
	w.tickets = role != Client && wrap != nil && !guarded.SessionTicketsDisabled
	if w.tickets {
		guarded.WrapSession = func(state tls.ConnectionState, stored *tls.SessionState) ([]byte, error) {
			if err := w.ticketWrapped(&state, stored); err != nil {
				return nil, err
			}
			return wrap(state, stored)
		}
	}
}

// mayFailToPresent reports whether a client's certificate depends on a callback, or
// on a signer that is not a key in memory. A key in memory is one that can be encoded.
func mayFailToPresent(s *settings.Settings) bool {
	return s.Config.GetClientCertificate != nil || slices.ContainsFunc(identity.OneOfEachKind(s), func(i int) bool {
		signer, ok := s.Config.Certificates[i].PrivateKey.(crypto.Signer)
		if !ok {
			return false // crypto/tls passes over it
		}
		encoded, err := s.Options.Set().MarshalPKCS8PrivateKey(signer)
		clear(encoded)
		return err != nil
	})
}

// judged follows our verdict on a handshake. It returns that, or the panic of an observer.
func (w *watcher) judged(record *outcome.Still, verdict error) error {
	if w == nil {
		return verdict
	}
	goroutine, overQUIC := caller()
	o := &outcome.Outcome{Endpoint: record.Settings.Endpoint, Conn: w.conn, Runner: record}
	o.Endpoint.QUIC = overQUIC
	recordEarlyData(record.Settings, &record.Facts, overQUIC)
	switch {
	case verdict != nil:
		return o.Finish(verdict)
	case o.Endpoint.IsClient && record.Facts.Version == tls.VersionTLS13:
		record.Facts.Proved = true // or else it is reported with an error
		o.Unconfirmed = w.mayFailLate && !record.Facts.Resumed
		w.await(goroutine, o)
		return nil
	case !o.Endpoint.IsClient && overQUIC && w.tickets:
		return nil
	}
	o.Unconfirmed = true
	return o.Finish(nil)
}

func (w *watcher) await(goroutine string, o *outcome.Outcome) {
	w.mu.Lock()
	defer w.mu.Unlock()
	client := &awaited{outcome: o}
	w.clients[goroutine] = client
	client.timeout = time.AfterFunc(patience, func() {
		w.mu.Lock()
		if w.clients[goroutine] == client {
			delete(w.clients, goroutine)
		}
		w.mu.Unlock()
		o.Finish(errUnproved)
	})
}

// settle ends the wait of the calling goroutine's handshake, if it has one.
func (w *watcher) settle(result error) error {
	w.mu.Lock()
	var client *awaited
	if len(w.clients) > 0 {
		goroutine, _ := caller()
		client = w.clients[goroutine]
		delete(w.clients, goroutine)
	}
	w.mu.Unlock()
	if client == nil || !client.timeout.Stop() {
		return nil
	}
	return client.outcome.Finish(result)
}

// A keyLog reads the label of each line and nothing more, and passes the line on.
type keyLog struct {
	watcher *watcher
	next    io.Writer // the caller's, or nil
}

func (l keyLog) Write(line []byte) (int, error) {
	switch label, _, _ := bytes.Cut(line, []byte(" ")); string(label) {
	case "CLIENT_HANDSHAKE_TRAFFIC_SECRET": // the goroutine has gone on to another handshake
		l.watcher.settle(errUnproved)
	case "CLIENT_TRAFFIC_SECRET_0":
		if err := l.watcher.settle(nil); err != nil {
			return 0, err
		}
	}
	if l.next == nil {
		return len(line), nil
	}
	return l.next.Write(line)
}

// ticketWrapped reports a QUIC server's handshake. On TCP a ticket comes before the end.
func (w *watcher) ticketWrapped(state *tls.ConnectionState, ticket *tls.SessionState) error {
	if !state.HandshakeComplete || outcome.Of(state) != nil {
		return nil
	}
	s, err := settle(w.settings, false, "")
	if err != nil {
		return err
	}
	record := &outcome.Still{Settings: s}
	approve(s, &record.Facts, state, true)              // again, for the rating of the peer
	recordEarlyData(s, &record.Facts, ticket.EarlyData) // quic-go accepts 0-RTT only if its tickets allow it
	o := &outcome.Outcome{Endpoint: s.Endpoint, Conn: w.conn, Runner: record}
	o.Endpoint.QUIC = true
	return o.Finish(nil)
}

// reportMismatch tells the observers of a client with which a shared config has no
// version or no group in common. crypto/tls refuses it without asking for our approval.
func reportMismatch(e settings.Endpoint, config *tls.Config, hello *tls.ClientHelloInfo) {
	if handshake.OnEngine(hello) {
		return // which has its own reports
	}
	_, e.QUIC = caller()
	s, err := e.Resolve(config)
	if err != nil {
		(&outcome.Outcome{Endpoint: e, Conn: hello.Conn, Runner: &outcome.Still{Facts: facts.Handshake{HandedOver: true}}}).Finish(alert.From(err).Cause)
		return
	}
	record := &outcome.Still{Settings: s, Facts: facts.Handshake{
		Version: tls.VersionTLS13, ServerName: hello.ServerName, HandedOver: true, NoStdHybrid: !hasHybrid(s),
		Offer: facts.NewOffer(wire.Encode(hello.SupportedCurves), wire.Encode(hello.SignatureSchemes), s.Options),
	}}
	common := func(id tls.CurveID) bool { return settings.FindGroup(s.Groups, id) != nil && HasGroup(id) }
	switch old := !slices.Contains(hello.SupportedVersions, tls.VersionTLS13); {
	case old && s.Policy != judge.Prefer:
		record.Facts.Version = tls.VersionTLS12
	case old || s.CappedBelowTLS13() || slices.ContainsFunc(hello.SupportedCurves, common):
		return
	}
	if err = identity.Confirm(s, record.Facts.ForJudge(s)).Err; err == nil {
		err = errors.New("tls: no key exchanges supported by both client and server")
	}
	(&outcome.Outcome{Endpoint: e, Conn: hello.Conn, Runner: record}).Finish(err)
}
