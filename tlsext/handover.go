package tlsext

import (
	"context"
	"crypto/tls"
	"net"

	"github.com/hybridtls/hybridtls/internal/alert"
	"github.com/hybridtls/hybridtls/internal/handover"
)

// guard returns the terms on which crypto/tls gets this connection.
func (c *Conn) guard(config *tls.Config) handover.Guard {
	guard := handover.Guard{Narrow: true, Live: &c.outcome}
	if c.outcome.UsesECH(config) {
		guard.Lacks = handover.LacksForECH
	}
	return guard
}

// handOver lets crypto/tls run the connection, from the bytes already read.
func (c *Conn) handOver(ctx context.Context, read []byte) (err error) {
	defer func() { err = causeOf(err) }()
	defer alert.Recover(&err)
	o := &c.outcome
	config, guard := c.stdConfig, c.guard(o.Origin)
	switch {
	case config != nil:
	case o.Config != nil: // GetConfigForClient, if there is one, has been asked
		guard = c.guard(o.Config)
		config, err = guard.Chosen(o.Settings, o.Config)
	default:
		config, err = guard.Config(o.Settings, o.Origin)
	}
	if err != nil {
		return c.fail(alert.From(err))
	}

	metered := &meteredConn{Conn: c.NetConn(), replay: read, counting: true}
	if o.IsClient {
		c.std = tls.Client(metered, config)
	} else {
		c.std = tls.Server(metered, config)
	}
	err = c.std.HandshakeContext(ctx)
	state := c.std.ConnectionState()
	guard.Record(o, &state)
	o.Sent, o.Received, metered.counting = metered.sent, metered.received, false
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
		if m.replay = m.replay[n:]; len(m.replay) == 0 {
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
