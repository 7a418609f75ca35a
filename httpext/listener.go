package httpext

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"runtime/debug"
	"sync"
	"time"

	"github.com/hybridtls/hybridtls/internal/safetext"
	"github.com/hybridtls/hybridtls/tlsext"
)

// A listener returns only connections that have finished their handshake and
// agreed on a version of HTTP. net/http makes sure of that only for a *tls.Conn:
// on any other connection it serves HTTP/1, whichever protocol was negotiated.
type listener struct {
	net.Listener
	service
	base     context.Context // from the server's BaseContext, before the first Accept
	start    sync.Once
	open     context.Context // ends with Close
	cancel   context.CancelFunc
	accepted chan arrival
	failed   chan error
}

// An arrival is a connection that is ready for net/http.
type arrival struct {
	conn net.Conn
	ctx  context.Context
}

func (s service) listen(inner net.Listener) *listener {
	l := &listener{Listener: inner, service: s, accepted: make(chan arrival), failed: make(chan error)}
	l.open, l.cancel = context.WithCancel(context.Background())
	return l
}

func (l *listener) Accept() (net.Conn, error) {
	l.start.Do(func() { go l.acceptAll() })
	select {
	case a := <-l.accepted:
		announced.Store(undisguised(a.conn), a.ctx)
		return a.conn, nil
	case err := <-l.failed:
		return nil, err
	case <-l.open.Done():
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.cancel()
	return l.Listener.Close()
}

func (l *listener) acceptAll() {
	base := context.WithValue(l.base, http.ServerContextKey, l.server)
	for {
		conn, err := l.Listener.Accept()
		if err == nil {
			ctx := l.connContext(base, conn)
			l.connState(conn, http.StateNew)
			go l.admit(ctx, conn.(*tlsext.Conn))
			continue
		}
		select {
		case l.failed <- err: // net/http backs off, or gives up and closes us
		case <-l.open.Done():
			return
		}
	}
}

// admit passes conn on to net/http, or else closes it.
func (l *listener) admit(ctx context.Context, conn *tlsext.Conn) {
	if ready := l.negotiate(ctx, conn); ready != nil {
		select {
		case l.accepted <- arrival{ready, ctx}:
			return
		case <-l.open.Done():
		}
	}
	conn.Close()
	l.connState(conn, http.StateClosed)
}

// negotiate returns conn in the form that net/http needs, or nil if it is not to be served.
func (l *listener) negotiate(ctx context.Context, conn *tlsext.Conn) net.Conn {
	stop := context.AfterFunc(l.open, func() { conn.Close() })
	defer stop()
	defer l.survivePanic(conn)
	if err := l.handshake(ctx, conn); err != nil {
		l.explain(conn, err)
		return nil
	}
	switch protocol := conn.ConnectionState().NegotiatedProtocol; {
	case protocol == "" || protocol == "http/1.1" || protocol == "http/1.0":
		return conn
	case protocol == "h2" && l.http2:
		return l.forHTTP2(conn)
	}
	// ACME's challenge is one such protocol, and a server waives ClientAuth for it (RFC 8737).
	return nil
}

// survivePanic keeps a panic to its connection, as net/http does. It must be deferred.
func (l *listener) survivePanic(conn net.Conn) {
	if cause := recover(); cause != nil && cause != http.ErrAbortHandler {
		l.logf("http: panic serving %v: %v\n%s", conn.RemoteAddr(), cause, debug.Stack())
	}
}

// handshake runs under the shortest of the server's timeouts.
func (l *listener) handshake(ctx context.Context, conn *tlsext.Conn) error {
	var limit time.Duration
	for _, d := range []time.Duration{l.server.ReadHeaderTimeout, l.server.ReadTimeout, l.server.WriteTimeout} {
		if d > 0 && (limit == 0 || d < limit) {
			limit = d
		}
	}
	if limit > 0 {
		conn.SetDeadline(time.Now().Add(limit))
		defer conn.SetDeadline(time.Time{})
	}
	return conn.HandshakeContext(context.WithValue(ctx, http.LocalAddrContextKey, conn.LocalAddr()))
}

// explain logs a failed handshake, and answers a client that spoke plain HTTP.
// Both use net/http's words, because programs and log filters look for them.
func (l *listener) explain(conn net.Conn, err error) {
	var reason any = safetext.Error(err)
	if header, ok := err.(tls.RecordHeaderError); ok && header.Conn != nil && header.RecordHeader[0] >= 'A' && header.RecordHeader[0] <= 'Z' {
		io.WriteString(header.Conn, "HTTP/1.0 400 Bad Request\r\n\r\nClient sent an HTTP request to an HTTPS server.\n")
		reason = "client sent an HTTP request to an HTTPS server"
	}
	l.logf("http: TLS handshake error from %s: %v", conn.RemoteAddr(), reason)
}

// logf says nothing of the connections that Close has cut short.
func (l *listener) logf(format string, args ...any) {
	switch {
	case l.open.Err() != nil:
	case l.server.ErrorLog != nil:
		l.server.ErrorLog.Printf(format, args...)
	default:
		log.Printf(format, args...)
	}
}
