package tlsext_test

import (
	"bytes"
	"io"
	"iter"
	"net"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/trace"
	"github.com/hybridtls/hybridtls/sig"
)

// A coroutineConn is one end of an in-memory link. Both ends take turns on one thread.
type coroutineConn struct {
	net.Conn
	in, out *bytes.Buffer
	other   func()
}

func (c *coroutineConn) Read(p []byte) (int, error) {
	if c.in.Len() == 0 {
		c.other()
	}
	return c.in.Read(p)
}

func (c *coroutineConn) Write(p []byte) (int, error) { return c.out.Write(p) }
func (c *coroutineConn) RemoteAddr() net.Addr        { return nil }

// TestTrace counts both sides of a handshake with X25519MLKEM768 and P-256, and of sending data.
func TestTrace(t *testing.T) {
	var client, server io.ReadWriter // of the last handshake
	handshake := func(std bool) func() {
		c := newContender(sig.ECDSAP256(), false)
		c.client.std, c.server.std = std, std
		return func() {
			up, down := new(bytes.Buffer), new(bytes.Buffer)
			serve, _ := iter.Pull(func(yield func(struct{}) bool) {
				conn := c.server.wrap(&coroutineConn{in: up, out: down, other: func() { yield(struct{}{}) }}, false)
				Succeed(conn.Handshake())
				server = conn
			})
			conn := c.client.wrap(&coroutineConn{in: down, out: up, other: func() { serve() }}, true)
			Succeed(conn.Handshake())
			serve()
			client = conn
		}
	}
	trace.Check(t, func() []trace.Case {
		data := make([]byte, 128<<10)
		send := func() {
			Must(client.Write(data))
			Must(io.ReadFull(server, data))
		}
		return []trace.Case{
			{Name: "tlsext", Run: handshake(false)},
			{Name: "128 KiB through tlsext", Run: send},
			{Name: "crypto/tls", Run: handshake(true)},
		}
	})
}
