package httpext

import (
	"context"
	"crypto/tls"
	"net"
	"net/http/httptrace"

	"github.com/hybridtls/hybridtls/tlsext"
)

// For our connections, Go 1.26 never calls a trace's TLS hooks, and Go 1.27 calls
// both when a handshake has already succeeded. So we call them in its place.

// A tracedContext shows net/http a trace without those hooks.
type tracedContext struct {
	context.Context
	whole, shown *httptrace.ClientTrace
}

type wholeTraceKey struct{}

func (c *tracedContext) Value(key any) any {
	if key == (wholeTraceKey{}) {
		return c.whole
	}
	value := c.Context.Value(key)
	if trace, _ := value.(*httptrace.ClientTrace); trace == c.whole { // its key is private
		return c.shown
	}
	return value
}

// takeTLSHooks returns the context for a request whose trace has TLS hooks, or else false.
func takeTLSHooks(ctx context.Context) (context.Context, bool) {
	whole := httptrace.ContextClientTrace(ctx)
	if whole == nil || whole.TLSHandshakeStart == nil && whole.TLSHandshakeDone == nil {
		return ctx, false
	}
	shown := *whole
	shown.TLSHandshakeStart, shown.TLSHandshakeDone = nil, nil
	return &tracedContext{ctx, whole, &shown}, true
}

// A handshakeTrace calls each hook once, even if the dialer connects twice.
type handshakeTrace struct {
	hooks   *httptrace.ClientTrace
	started bool
}

func traceHandshake(ctx context.Context) *handshakeTrace {
	hooks, _ := ctx.Value(wholeTraceKey{}).(*httptrace.ClientTrace)
	return &handshakeTrace{hooks: hooks}
}

func (h *handshakeTrace) start() {
	if h.hooks == nil || h.started {
		return
	}
	if h.started = true; h.hooks.TLSHandshakeStart != nil {
		h.hooks.TLSHandshakeStart()
	}
}

func (h *handshakeTrace) done(conn net.Conn, err error) {
	if !h.started || h.hooks.TLSHandshakeDone == nil {
		return
	}
	var state tls.ConnectionState
	if err == nil {
		state = conn.(*tlsext.Conn).ConnectionState()
	}
	h.hooks.TLSHandshakeDone(state, err)
}
