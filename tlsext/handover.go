package tlsext

import (
	"context"
	"crypto/tls"
	"net"

	"github.com/hybridtls/hybridtls/internal/alert"
	"github.com/hybridtls/hybridtls/internal/handover"
)

// A takeover is the terms on which crypto/tls gets a connection.
type takeover struct {
	guard  *handover.Connection
	config *tls.Config
}

// prepareTakeover makes crypto/tls the one to run the handshake, under config.
func (c *Conn) prepareTakeover(config *tls.Config) (err error) {
	defer alert.Recover(&err)
	o, t := &c.outcome, new(takeover)
	if c.isClient() {
		t.guard = handover.NewClient(o.Endpoint, o.Redialed)
	} else {
		_, seen := o.Progress()
		t.guard = handover.NewServer(o.Endpoint, c.NetConn(), seen)
	}
	if t.config, err = t.guard.Config(config); err != nil {
		return err
	}
	c.takeover, c.machine, o.Runner = t, nil, t.guard
	return nil
}

// handOver lets crypto/tls run the connection, from the bytes already read.
func (c *Conn) handOver(ctx context.Context, read []byte) (err error) {
	defer func() { err = causeOf(err) }()
	defer alert.Recover(&err)
	metered := &meteredConn{Conn: c.NetConn(), replay: read, counting: true}
	if c.isClient() {
		c.std = tls.Client(metered, c.takeover.config)
	} else {
		c.std = tls.Server(metered, c.takeover.config)
	}
	err = c.std.HandshakeContext(ctx)
	c.takeover.guard.Finish(c.std.ConnectionState(), err)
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
	counting       bool
	sent, received int64
}

func (m *meteredConn) Read(p []byte) (n int, err error) {
	if len(m.replay) > 0 {
		n = copy(p, m.replay)
		m.replay = m.replay[n:]
		if len(m.replay) == 0 {
			m.replay = nil
		}
	} else {
		n, err = m.Conn.Read(p)
	}
	if m.counting {
		m.received += int64(n)
	}
	return n, err
}

func (m *meteredConn) Write(p []byte) (int, error) {
	n, err := m.Conn.Write(p)
	if m.counting {
		m.sent += int64(n)
	}
	return n, err
}
