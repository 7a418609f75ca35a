//go:build !go1.27

package httpext

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hybridtls/hybridtls/tlsext"
)

// Go 1.26's client reads ALPN only from a *tls.Conn. So a pool is two
// transports, one for HTTP/1.1 and one for what it takes to be unencrypted
// HTTP/2. When one dials a connection for the other, the request moves with it.
type twinPool struct {
	http1, http2 *http.Transport
	spares       sync.Map // from a spare to its *misdial

	mu    sync.Mutex
	hosts map[string]bool // those that chose h2
}

const (
	maxHosts    = 4096
	maxAttempts = 3
)

// newPool returns a pool of the connections that dial makes.
func newPool(base template, enabled http.Protocols, dial dialFunc) pool {
	var one, two http.Protocols
	one.SetHTTP1(true)
	two.SetUnencryptedHTTP2(true)
	p := &twinPool{hosts: make(map[string]bool)}
	p.http1, p.http2 = base.derive(one, p.dialFor(false, enabled, dial)), base.derive(two, p.dialFor(true, enabled, dial))
	return p
}

// A statefulConn has its state at hand for each response.
type statefulConn struct {
	*tlsext.Conn
	state tls.ConnectionState
}

// A misdial is a good connection that the wrong transport has made.
type misdial struct {
	conn atomic.Pointer[statefulConn]
}

func (*misdial) Error() string {
	return "httpext: the server keeps changing its choice of HTTP version"
}

func (m *misdial) discard() {
	if conn := m.conn.Swap(nil); conn != nil {
		conn.Close()
	}
}

// An errand is an attempt at a request, as its dial sees it.
type errand struct {
	host    string
	carries *misdial // from the attempt before, if there was one
}

// A spare names the latest misdial for a transport. Any request may be the first to dial there.
type spare struct {
	addr  string
	http2 bool
}

type errandKey struct{}

func (p *twinPool) dialFor(http2 bool, enabled http.Protocols, dial dialFunc) dialFunc {
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		e, _ := ctx.Value(errandKey{}).(errand)
		latest, _ := p.spares.Load(spare{addr, http2})
		for _, m := range []any{e.carries, latest} {
			if m, _ := m.(*misdial); m != nil {
				if conn := m.conn.Swap(nil); conn != nil {
					return conn, nil
				}
			}
		}
		// A request may have queued for its turn under MaxConnsPerHost while another learnt what the host speaks.
		if e.carries == nil && !http2 && p.speaksHTTP2(e.host) {
			return nil, new(misdial)
		}
		dialed, err := dial(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		conn := &statefulConn{dialed.(*tlsext.Conn), dialed.(*tlsext.Conn).ConnectionState()}
		switch choseHTTP2 := conn.state.NegotiatedProtocol == "h2"; {
		case !choseHTTP2 && !enabled.HTTP1():
			conn.Close()
			return nil, errors.New("httpext: the server did not choose HTTP/2, and HTTP/1 is turned off")
		case choseHTTP2 != http2:
			p.remember(e.host, choseHTTP2) // before the next request in the queue has its turn
			m := new(misdial)
			m.conn.Store(conn)
			p.spares.Store(spare{addr, choseHTTP2}, m)
			time.AfterFunc(time.Second, func() { // the request may no longer be waiting
				p.spares.CompareAndDelete(spare{addr, choseHTTP2}, m)
				m.discard()
			})
			return nil, m
		}
		return conn, nil
	}
}

func (p *twinPool) RoundTrip(request *http.Request) (response *http.Response, err error) {
	e := errand{host: request.URL.Host}
	http2 := p.speaksHTTP2(e.host)
	for attempts := maxAttempts; ; attempts-- {
		var body *heldBody
		response, body, err = p.attempt(context.WithValue(request.Context(), errandKey{}, e), http2, request, attempts < maxAttempts)
		m, wrong := errors.AsType[*misdial](err)
		if !wrong || attempts == 1 || !body.reclaim() {
			body.release()
			return response, err
		}
		defer m.discard()
		e.carries, http2 = m, !http2
	}
}

func (p *twinPool) attempt(ctx context.Context, http2 bool, original *http.Request, again bool) (*http.Response, *heldBody, error) {
	transport, used := p.http2, new(atomic.Pointer[statefulConn])
	if !http2 { // which, unlike HTTP/2, does not ask a connection for its state
		transport = p.http1
		ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) {
			conn, _ := info.Conn.(*statefulConn)
			used.Store(conn)
		}})
	}
	request := original.WithContext(ctx)
	var body *heldBody
	var err error
	switch {
	case request.Body == nil || request.Body == http.NoBody:
	case request.GetBody == nil:
		body = &heldBody{body: request.Body}
		request.Body = body
	case again: // left unwrapped, a body in memory goes out in one write with the header
		if request.Body, err = request.GetBody(); err != nil {
			return nil, nil, err
		}
	}
	response, err := transport.RoundTrip(request)
	if err == nil {
		response.Request = original
		if conn := used.Load(); conn != nil {
			response.TLS = &conn.state
		}
	}
	return response, body, err
}

func (p *twinPool) speaksHTTP2(host string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.hosts[host]
}

func (p *twinPool) remember(host string, http2 bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.hosts) >= maxHosts {
		clear(p.hosts)
	}
	p.hosts[host] = http2
}

func (p *twinPool) CloseIdleConnections() {
	p.http1.CloseIdleConnections()
	p.http2.CloseIdleConnections()
}

// A heldBody outlives a failed dial, after which a transport closes its request's
// body. Its methods other than Read and Close take a nil receiver as no body.
type heldBody struct {
	body io.ReadCloser

	mu           sync.Mutex
	inUse, owing bool // read or released; closed before that
}

func (b *heldBody) Read(p []byte) (int, error) {
	b.release()
	return b.body.Read(p)
}

func (b *heldBody) Close() error {
	b.mu.Lock()
	now := b.inUse
	b.owing = !now
	b.mu.Unlock()
	if now {
		return b.body.Close()
	}
	return nil
}

// release lets Close through from now on, and makes up for one that was held back.
func (b *heldBody) release() {
	if b == nil {
		return
	}
	b.mu.Lock()
	owed := b.owing
	b.inUse, b.owing = true, false
	b.mu.Unlock()
	if owed {
		b.body.Close()
	}
}

// reclaim reports whether the body is untouched, and can serve another attempt.
func (b *heldBody) reclaim() bool {
	if b == nil {
		return true
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return !b.inUse
}
