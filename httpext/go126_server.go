//go:build !go1.27

package httpext

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/hybridtls/hybridtls/tlsext"
)

// Go 1.26's server runs HTTP/2 over TLS only for a *tls.Conn. So we pass an h2
// connection off as unencrypted HTTP/2, and take the disguise off again between
// net/http and its HTTP/2 server. That server then checks the version and the
// cipher suite (RFC 9113, Section 9.2), and fills Request.TLS.

var stockHTTP2 = []string{"net/http", "golang.org/x/net/http2"}

// A client's first bytes (RFC 9113, Section 3.4), and how long net/http waits for them.
const (
	preface        = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
	prefaceTimeout = 10 * time.Second
)

// forHTTP2 returns nil if the client does not speak HTTP/2 after all. net/http
// would go on to serve it with HTTP/1, as if it had no TLS.
func (l *listener) forHTTP2(conn *tlsext.Conn) net.Conn {
	timer := time.AfterFunc(prefaceTimeout, func() { conn.Close() })
	defer timer.Stop()
	greeting := make([]byte, len(preface))
	if _, err := io.ReadFull(conn, greeting); err != nil {
		return nil
	}
	if string(greeting) != preface {
		l.logf("http2: server: error reading preface from client %v: bogus greeting %q", conn.RemoteAddr(), greeting)
		return nil
	}
	return &disguised{conn, strings.NewReader(preface)}
}

// A disguised connection has no ConnectionState method, and only the preface to read.
type disguised struct {
	net.Conn
	preface io.Reader
}

func (d *disguised) Read(p []byte) (int, error) { return d.preface.Read(p) }

func undisguised(conn net.Conn) net.Conn {
	if d, ok := conn.(*disguised); ok {
		return d.Conn
	}
	return conn
}

// admitHTTP2 turns unencrypted HTTP/2 on, and puts a gate in front of it. It
// writes nothing to a server that is ready, which may be running.
func admitHTTP2(server *http.Server, enabled http.Protocols) (bool, error) {
	g := gate{next: server.TLSNextProto[unencryptedHTTP2]}
	if !enabled.UnencryptedHTTP2() {
		enabled.SetUnencryptedHTTP2(true)
		server.Protocols, g.forced = &enabled, &enabled
	}
	if g.forced != nil || codeOf(g.next) != codeOf(g.serve) {
		server.TLSNextProto[unencryptedHTTP2] = g.serve
	}
	return true, nil
}

type gate struct {
	next   func(*http.Server, *tls.Conn, http.Handler)
	forced *http.Protocols // set if it was we who turned unencrypted HTTP/2 on
}

func (g gate) serve(server *http.Server, carrier *tls.Conn, handler http.Handler) {
	conn := carrier.NetConn().(interface{ UnencryptedNetConn() net.Conn }).UnencryptedNetConn()
	if ours, ok := undisguised(conn).(*tlsext.Conn); ok {
		ours.SetReadDeadline(time.Time{}) // Go 1.26.6 leaves that of ReadHeaderTimeout in force
		state := ours.ConnectionState()
		g.next(server, tls.Client(carried{ours}, nil), withState{handler.(connHandler), &state})
	} else if server.Protocols != g.forced { // else it came to a plain listener, where nobody asked for it
		g.next(server, carrier, handler)
	}
}

// A carried connection travels inside a *tls.Conn that is never used. This is
// how net/http passes one to its own HTTP/2 and to golang.org/x/net/http2.
type carried struct{ net.Conn }

func (c carried) UnencryptedNetConn() net.Conn { return c.Conn }

// A connHandler also gives the HTTP/2 server the context of its connection.
type connHandler interface {
	http.Handler
	BaseContext() context.Context
}

// withState fills Request.TLS where HTTP/2 does not, as when the scheme is not https.
type withState struct {
	connHandler
	state *tls.ConnectionState
}

func (h withState) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.TLS == nil {
		r.TLS = h.state
	}
	h.connHandler.ServeHTTP(w, r)
}
