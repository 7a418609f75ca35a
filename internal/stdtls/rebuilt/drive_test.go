package rebuilt_test

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/hybridtls/hybridtls/internal/stdtls/stock"
)

// A wire is one end of a connection on which no write waits or fails, so that a trace does not depend on timing.
type wire struct {
	net.Conn
	in, out chan []byte
	unread  []byte
	watcher *side // set once the handshake is over
}

func (w *wire) Read(p []byte) (int, error) {
	if len(w.unread) == 0 {
		if w.unread = <-w.in; w.unread == nil {
			return 0, io.EOF
		}
	}
	n := copy(p, w.unread)
	w.unread = w.unread[n:]
	return n, nil
}

func (w *wire) Write(p []byte) (int, error) {
	if w.watcher != nil {
		w.watcher.note("the size of a write", len(p))
	}
	w.out <- bytes.Clone(p)
	return len(p), nil
}

func (w *wire) SetWriteDeadline(t time.Time) error {
	if w.watcher != nil {
		w.watcher.note("SetWriteDeadline", time.Until(t) > time.Second)
	}
	return nil
}

func (*wire) Close() error         { return nil }
func (*wire) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 443} }

func (s *scenario) connectStream() {
	up, down := make(chan []byte, 200), make(chan []byte, 200)
	var both sync.WaitGroup
	both.Go(func() { s.client.talk(&wire{in: down, out: up}) })
	s.server.talk(&wire{in: up, out: down})
	both.Wait()
}

// talk runs one connection. The client writes first, and each side reads until the other has closed.
func (d *side) talk(w *wire) {
	defer close(w.out)
	defer func() { d.note("panic", recover()) }()
	d.conn, d.afterAlert = w, false
	conn := stock.Conn(w, d.config, d.isClient)
	if d.onEngine && d.isClient {
		conn = tls.Client(w, d.config)
	} else if d.onEngine {
		conn = tls.Server(w, d.config)
	}
	d.noteFields("before", conn.ConnectionState())
	err := conn.HandshakeContext(marked)
	d.noteError("Handshake", err)
	d.noteEnd(conn.ConnectionState())
	if err != nil {
		_, err := conn.Read([]byte{0})
		d.noteError("Read", err)
		d.noteError("Close", conn.Close())
		return
	}
	w.watcher = d
	d.note("OCSPResponse", conn.OCSPResponse())
	d.noteError("VerifyHostname", conn.VerifyHostname("a.test"))
	if !d.isClient {
		d.readAll(conn)
	}
	for _, size := range d.writes {
		n, err := conn.Write(make([]byte, size))
		d.note("Write", n)
		d.noteError("Write", err)
	}
	if d.isClient {
		d.noteError("CloseWrite", conn.CloseWrite())
		d.readAll(conn)
	}
	_, err = conn.Write([]byte{0})
	d.noteError("Write", err)
	d.noteError("Close", conn.Close())
	d.noteError("Close", conn.Close())
	d.afterAlert = false
}

func (d *side) readAll(conn *tls.Conn) {
	buffer := make([]byte, d.buffer)
	for total := 0; ; {
		n, err := conn.Read(buffer)
		if total += n; n > 0 && n < len(buffer) {
			d.note("Read", total)
		}
		if err != nil {
			d.noteError("Read", err)
			_, d.afterAlert = errors.AsType[*net.OpError](err)
			return
		}
	}
}

// noteEnd notes the state after a handshake. Of one that has failed, only that is promised.
func (d *side) noteEnd(state tls.ConnectionState) {
	for _, ctx := range d.contexts {
		d.note("the context has ended", ctx.Err())
	}
	d.contexts = nil
	d.note("complete", state.HandshakeComplete)
	if state.HandshakeComplete {
		d.noteFields("after", state)
		secret, _ := state.ExportKeyingMaterial("label", nil, 20)
		d.note("Exporter", len(secret))
	}
}

// A quicEnd is a side's QUICConn, with the data that is on its way there.
type quicEnd struct {
	*side
	conn                   *tls.QUICConn
	inbox                  []tls.QUICEvent
	failed, ready, hasKeys bool
}

func (d *side) startQUIC() *quicEnd {
	config := &tls.QUICConfig{TLSConfig: d.config, EnableSessionEvents: d.sessionEvents}
	q := &quicEnd{side: d}
	switch {
	case !d.onEngine:
		q.conn = any(d.config).(interface {
			HybridTLSStockQUIC(*tls.QUICConfig, bool) *tls.QUICConn
		}).HybridTLSStockQUIC(config, d.isClient)
	case d.isClient:
		q.conn = tls.QUICClient(config)
	default:
		q.conn = tls.QUICServer(config)
	}
	if !d.lateParameters {
		q.conn.SetTransportParameters([]byte(d.String()))
	}
	q.check("Start", q.conn.Start(marked))
	return q
}

func (q *quicEnd) check(key string, err error) {
	q.noteError(key, err)
	q.failed = q.failed || err != nil
}

// drain takes all the events, as a QUIC library does after each call.
func (q *quicEnd) drain(peer *quicEnd) {
	for {
		event := q.conn.NextEvent()
		q.note("event", []any{event.Kind, event.Level, event.Suite, event.Data == nil})
		switch event.Kind {
		case tls.QUICNoEvent:
			return
		case tls.QUICErrorEvent:
			q.check("event", event.Err)
		case tls.QUICWriteData:
			event.Data = bytes.Clone(event.Data)
			peer.inbox = append(peer.inbox, event)
		case tls.QUICTransportParameters:
			q.note("parameters", string(event.Data))
		case tls.QUICTransportParametersRequired:
			q.conn.SetTransportParameters([]byte(q.String()))
		case tls.QUICResumeSession:
			q.noteSession("resumed", event.SessionState)
			event.SessionState.EarlyData = event.SessionState.EarlyData && (q.earlyData || q.scenario.round == 2)
		case tls.QUICStoreSession:
			q.noteSession("stored", event.SessionState)
			event.SessionState.Extra = append(event.SessionState.Extra, []byte("stored"))
			q.check("StoreSession", q.conn.StoreSession(event.SessionState))
		case tls.QUICSetReadSecret:
			q.hasKeys = true
		case tls.QUICRejectedEarlyData:
			if s := q.scenario; !q.hasKeys && s.stdFailsFrom == 0 {
				s.stdFailsFrom = s.round
			}
		case tls.QUICHandshakeDone:
			q.ready = !q.isClient
		}
	}
}

func (s *scenario) connectQUIC() {
	client, server := s.client.startQUIC(), s.server.startQUIC()
	client.drain(server)
	server.drain(client)
	for q, peer := server, client; len(q.inbox)+len(peer.inbox) > 0; q, peer = peer, q {
		for _, data := range q.inbox {
			if !q.failed {
				q.check("HandleData", q.conn.HandleData(data.Level, data.Data))
				q.drain(peer)
			}
		}
		if q.inbox = nil; q.ready {
			q.ready = false
			q.check("SendSessionTicket", q.conn.SendSessionTicket(tls.QUICSessionTicketOptions{EarlyData: true, Extra: [][]byte{[]byte("sent")}}))
			q.drain(peer)
		}
	}
	for _, q := range []*quicEnd{client, server} {
		q.note("Close", q.conn.Close() == nil)
		q.noteEnd(q.conn.ConnectionState())
	}
}
