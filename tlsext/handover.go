package tlsext

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"sync/atomic"

	"github.com/hybridtls/hybridtls/internal/engine/alert"
	"github.com/hybridtls/hybridtls/internal/engine/handshake"
	"github.com/hybridtls/hybridtls/internal/stdtls/handover"
	"github.com/hybridtls/hybridtls/internal/stdtls/stock"
)

// A takeover is the terms on which crypto/tls gets a connection.
type takeover struct {
	guard *handover.Connection

	transport *meteredConn
	config    *tls.Config
	hello     []byte // that of a client whose engine has already sent one
}

// prepareTakeover makes crypto/tls the one to run the handshake, on the given terms.
func (c *Conn) prepareTakeover(terms *handshake.HandOver) (err error) {
	defer alert.Recover(&err)
	o, t := &c.outcome, &takeover{hello: terms.Hello}
	if c.isClient() {
		t.guard = handover.NewClient(o.Endpoint, o.Redialed || t.hello != nil)
	} else {
		_, seen := o.Progress()
		t.guard = handover.NewServer(o.Endpoint, c.NetConn(), seen)
	}
	if t.config, err = t.guard.Config(terms.Config); err != nil {
		return err
	}
	if c.older != nil {
		c.older.Pin(t.config)
	}
	c.takeover, c.machine, o.Runner = t, nil, t.guard
	return nil
}

// handOver lets crypto/tls run the connection, from the bytes already read.
func (c *Conn) handOver(ctx context.Context, read []byte) (err error) {
	defer func() { err = causeOf(err) }()
	defer alert.Recover(&err)
	t := c.takeover
	metered := &meteredConn{Conn: c.NetConn(), replay: read, muted: t.hello != nil, counting: true, sent: c.out.Produced}
	if t.transport = metered; t.hello == nil {
		c.std = stock.Conn(metered, t.config, c.isClient())
	} else if c.std, err = stock.Continue(metered, t.config, t.hello); err != nil {
		return err
	}
	err = c.std.HandshakeContext(ctx)
	t.guard.Finish(c.std.ConnectionState(), err)
	c.outcome.Sent, c.outcome.Received, metered.counting = metered.sent, metered.received, false
	if header, ok := err.(tls.RecordHeaderError); ok && header.Conn != nil {
		header.Conn = c.NetConn()
		return header
	}
	return err
}

// A meteredConn replays what we have read, and counts the bytes of a handshake.
type meteredConn struct {
	net.Conn
	replay         []byte
	muted          bool // until the first Read, because the hello has been sent already
	counting       bool
	sent, received int64
	ended          atomic.Bool
}

func (m *meteredConn) Read(p []byte) (n int, err error) {
	if len(m.replay) > 0 {
		m.muted = false
		n = copy(p, m.replay)
		m.replay = m.replay[n:]
		if len(m.replay) == 0 {
			m.replay = nil
		}
	} else {
		if n, err = m.Conn.Read(p); err == io.EOF && n == 0 {
			m.ended.Store(true)
		}
	}
	if m.counting {
		m.received += int64(n)
	}
	return n, err
}

func (m *meteredConn) Write(p []byte) (int, error) {
	if m.muted {
		return len(p), nil
	}
	n, err := m.Conn.Write(p)
	if m.counting {
		m.sent += int64(n)
	}
	return n, err
}
