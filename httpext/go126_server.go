//go:build !go1.27

package httpext

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/hybridtls/hybridtls/internal/safetext"
	"github.com/hybridtls/hybridtls/tlsext"
)

// Go 1.26's server runs the handshake, and HTTP/2 over TLS, only for a *tls.Conn.
// So our listener finishes each handshake first, and passes an h2 connection off
// as unencrypted HTTP/2. The handler then puts Request.TLS back.

// A disguised connection does not have the ConnectionState method.
type disguised struct {
	net.Conn
	state *tls.ConnectionState
}

type stateKey struct{}

func adaptServer(server *http.Server, enabled http.Protocols) {
	if !enabled.HTTP2() {
		return
	}
	enabled.SetUnencryptedHTTP2(true)
	server.Protocols = &enabled
	previous := server.ConnContext
	server.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		if d, ok := conn.(*disguised); ok {
			ctx, conn = context.WithValue(ctx, stateKey{}, d.state), d.Conn
		}
		if previous != nil {
			return previous(ctx, conn)
		}
		return ctx
	}
	if notify := server.ConnState; notify != nil {
		server.ConnState = func(conn net.Conn, state http.ConnState) {
			if d, ok := conn.(*disguised); ok {
				conn = d.Conn
			}
			notify(conn, state)
		}
	}
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.TLS == nil {
		r.TLS, _ = r.Context().Value(stateKey{}).(*tls.ConnectionState)
	}
	if r.TLS == nil && r.ProtoMajor == 2 && !h.enabled.UnencryptedHTTP2() { // on a plain listener of the same server
		http.Error(w, "unencrypted HTTP/2 is not enabled", http.StatusHTTPVersionNotSupported)
		return
	}
	h.next.ServeHTTP(w, r)
}

// An eagerListener returns only connections whose handshake has succeeded.
type eagerListener struct {
	net.Listener
	server   *http.Server
	ctx      context.Context
	cancel   context.CancelFunc
	accepted chan net.Conn
	failed   chan error
}

func adaptListener(server *http.Server, inner net.Listener) net.Listener {
	l := &eagerListener{Listener: inner, server: server, accepted: make(chan net.Conn), failed: make(chan error)}
	l.ctx, l.cancel = context.WithCancel(context.WithValue(context.Background(), http.ServerContextKey, server))
	go l.acceptAll()
	return l
}

func (l *eagerListener) acceptAll() {
	for {
		conn, err := l.Listener.Accept()
		if err == nil {
			go l.handshake(conn.(*tlsext.Conn))
			continue
		}
		select {
		case l.failed <- err: // net/http backs off, or gives up and closes us
		case <-l.ctx.Done():
			return
		}
	}
}

func (l *eagerListener) handshake(conn *tlsext.Conn) {
	var limit time.Duration
	for _, d := range []time.Duration{l.server.ReadHeaderTimeout, l.server.ReadTimeout, l.server.WriteTimeout} {
		if d > 0 && (limit == 0 || d < limit) {
			limit = d
			conn.SetDeadline(time.Now().Add(d))
		}
	}
	if err := conn.HandshakeContext(context.WithValue(l.ctx, http.LocalAddrContextKey, conn.LocalAddr())); err != nil {
		l.refuse(conn, err)
		return
	}
	conn.SetDeadline(time.Time{})
	var ready net.Conn = conn
	switch state := conn.ConnectionState(); state.NegotiatedProtocol {
	case "h2":
		ready = &disguised{conn, &state}
	case "", "http/1.1", "http/1.0":
	default: // such as ACME's challenge, which is over with the handshake
		conn.Close()
		return
	}
	select {
	case l.accepted <- ready:
	case <-l.ctx.Done():
		conn.Close()
	}
}

func (l *eagerListener) refuse(conn *tlsext.Conn, err error) {
	defer conn.Close()
	if header, ok := err.(tls.RecordHeaderError); ok && header.Conn != nil && header.RecordHeader[0] >= 'A' && header.RecordHeader[0] <= 'Z' {
		io.WriteString(header.Conn, "HTTP/1.0 400 Bad Request\r\n\r\nThis port speaks HTTPS, and the request was plain HTTP.\n")
	}
	logf := log.Printf
	if l.server.ErrorLog != nil {
		logf = l.server.ErrorLog.Printf
	}
	if l.ctx.Err() == nil {
		logf("http: TLS handshake error from %s: %v", conn.RemoteAddr(), safetext.Error(err))
	}
}

func (l *eagerListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.accepted:
		return conn, nil
	case err := <-l.failed:
		return nil, err
	case <-l.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (l *eagerListener) Close() error {
	l.cancel()
	return l.Listener.Close()
}
