package httpext

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/url"
	"reflect"
	"sync"
	"time"

	"github.com/hybridtls/hybridtls/tlsext"
)

// A Transport is an http.RoundTripper whose HTTPS runs on tlsext, through a
// proxy too. It is safe for concurrent use.
type Transport struct {
	base    *http.Transport // a private copy, which is only read
	options []tlsext.Option
	enabled http.Protocols
	err     error

	// A config remembers its servers, so each kind is made once.
	config, http1Config, proxyConfig *tls.Config

	plain *http.Transport // for http:// URLs

	mu    sync.Mutex
	pools map[route]pool
}

// A route is what connections must have in common to serve the same requests.
type route struct {
	proxy   string
	upgrade bool // for a request that only HTTP/1.1 can carry
}

type pool interface {
	http.RoundTripper
	CloseIdleConnections()
}

type dialFunc = func(ctx context.Context, network, addr string) (net.Conn, error)

// NewTransport returns a transport with the timeouts of http.DefaultTransport,
// which also takes its proxy from the environment. The config may be nil.
func NewTransport(config *tls.Config, opts ...tlsext.Option) *Transport {
	return WrapTransport(&http.Transport{
		TLSClientConfig:       config,
		Proxy:                 http.ProxyFromEnvironment,
		DialContext:           (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
		TLSHandshakeTimeout:   10 * time.Second,
		ExpectContinueTimeout: time.Second,
		IdleConnTimeout:       90 * time.Second,
		MaxIdleConns:          100,
	}, opts...)
}

// WrapTransport returns a transport with base's settings, and leaves base as it
// is. HTTP/2 is on unless Protocols or TLSNextProto turns it off. If base has a
// TLS dialer of its own, every request fails.
func WrapTransport(base *http.Transport, opts ...tlsext.Option) *Transport {
	t := &Transport{base: copyFields(base), options: opts, pools: make(map[route]pool)}
	//lint:ignore SA1019 A transport may still have it.
	if base.DialTLSContext != nil || base.DialTLS != nil {
		t.err = errors.New("httpext: the transport has DialTLSContext or DialTLS, which would take the place of tlsext")
	}
	t.enabled = enabledProtocols(base.Protocols, base.TLSNextProto, "http2client=0")
	t.config, t.http1Config = withProtocols(base.TLSClientConfig, t.enabled), withProtocols(base.TLSClientConfig, onlyHTTP1())
	t.proxyConfig = t.http1Config.Clone()
	t.proxyConfig.ServerName = ""
	t.plain = derive(base, t.enabled, t.dialTLS(t.proxyConfig, t.dialTCP))
	t.plain.Proxy = base.Proxy
	return t
}

func onlyHTTP1() (p http.Protocols) {
	p.SetHTTP1(true)
	return p
}

// copyFields is Clone without its side effect, which adds "h2" to the caller's TLS config.
func copyFields(base *http.Transport) *http.Transport {
	copied := new(http.Transport)
	for field, value := range reflect.ValueOf(base).Elem().Fields() {
		if field.IsExported() {
			reflect.ValueOf(copied).Elem().FieldByIndex(field.Index).Set(value)
		}
	}
	return copied
}

// derive returns a transport like base that gets each TLS connection from dial.
// It must not know of a proxy, or it would run crypto/tls inside the tunnel.
func derive(base *http.Transport, enabled http.Protocols, dial dialFunc) *http.Transport {
	t := copyFields(base)
	t.Protocols, t.DialTLSContext = &enabled, dial
	t.Proxy, t.TLSClientConfig, t.TLSNextProto = nil, nil, nil
	return t
}

// RoundTrip implements http.RoundTripper.
func (t *Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	pool, err := t.poolFor(request)
	if err != nil {
		if request.Body != nil {
			request.Body.Close()
		}
		return nil, err
	}
	ctx, traced := takeTLSHooks(request.Context())
	if !traced {
		return pool.RoundTrip(request)
	}
	response, err := pool.RoundTrip(request.WithContext(ctx))
	if err == nil {
		response.Request = request
	}
	return response, err
}

// maxPools bounds what a Proxy function that keeps choosing new proxies can use up.
const maxPools = 256

func (t *Transport) poolFor(request *http.Request) (pool, error) {
	if t.err != nil || request.URL == nil || request.URL.Scheme != "https" {
		return t.plain, t.err
	}
	r := route{upgrade: len(request.Header["Upgrade"]) > 0}
	var proxy *url.URL
	if t.base.Proxy != nil {
		var err error
		if proxy, err = t.base.Proxy(request); err != nil {
			return nil, err
		}
		if proxy != nil {
			r.proxy = proxy.String()
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if p := t.pools[r]; p != nil {
		return p, nil
	}
	if len(t.pools) >= maxPools {
		t.closeIdleLocked()
		clear(t.pools)
	}
	config, enabled, connect := t.config, t.enabled, dialFunc(t.dialTCP)
	if r.upgrade {
		config, enabled = t.http1Config, onlyHTTP1()
	}
	if proxy != nil {
		connect = t.through(proxy)
	}
	t.pools[r] = newPool(t.base, enabled, t.dialTLS(config, connect))
	return t.pools[r], nil
}

// CloseIdleConnections closes the connections that no request is using.
func (t *Transport) CloseIdleConnections() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closeIdleLocked()
}

func (t *Transport) closeIdleLocked() {
	t.plain.CloseIdleConnections()
	for _, p := range t.pools {
		p.CloseIdleConnections()
	}
}

func (t *Transport) dialTCP(ctx context.Context, network, addr string) (net.Conn, error) {
	if t.base.DialContext != nil {
		return t.base.DialContext(ctx, network, addr)
	}
	//lint:ignore SA1019 A transport may still have it.
	if dial := t.base.Dial; dial != nil {
		return dial(network, addr)
	}
	return new(net.Dialer).DialContext(ctx, network, addr)
}

// dialTLS returns a function that runs the handshake over what connect gives it.
func (t *Transport) dialTLS(config *tls.Config, connect dialFunc) dialFunc {
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		trace := traceHandshake(ctx)
		dialer := tlsext.Dialer{Config: config, Options: t.options}
		dialer.NetDialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
			conn, err := connect(ctx, network, addr)
			if err != nil {
				return nil, err
			}
			if limit := t.base.TLSHandshakeTimeout; limit > 0 {
				conn.SetDeadline(time.Now().Add(limit))
			}
			trace.start()
			return conn, nil
		}
		conn, err := dialer.DialContext(ctx, network, addr)
		if err == nil {
			conn.SetDeadline(time.Time{})
		}
		trace.done(conn, err)
		return conn, err
	}
}

// hostPort returns the address of a proxy.
func hostPort(proxy *url.URL, defaultPort string) string {
	return net.JoinHostPort(proxy.Hostname(), cmp.Or(proxy.Port(), defaultPort))
}
