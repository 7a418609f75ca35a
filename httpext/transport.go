package httpext

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/hybridtls/hybridtls/tlsext"
)

// A Transport is an http.RoundTripper whose HTTPS runs on tlsext, through a
// proxy too. It is safe for concurrent use.
type Transport struct {
	base    template
	options []tlsext.Option
	enabled http.Protocols
	err     error

	// A config remembers its servers, so each kind is made once.
	config, http1Config, proxyConfig *tls.Config

	plain *http.Transport // for every scheme but https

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
// which also takes its proxy from the environment. It copies config, which may be nil.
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

// WrapTransport returns a transport with a copy of base's settings and TLS config,
// so later changes to those have no effect. It leaves base as it is, and
// keeps what http2.ConfigureTransports and RegisterProtocol have added.
// HTTP/2 is on unless Protocols or TLSNextProto turns it off. If base has anything
// that would take the place of tlsext, such as a TLS dialer of its own, every
// request fails with an error that names it.
func WrapTransport(base *http.Transport, opts ...tlsext.Option) *Transport {
	t := &Transport{options: opts, pools: make(map[route]pool)}
	t.enabled = enabledProtocols(base.Protocols, base.TLSNextProto, "http2client")
	t.base, t.err = newTemplate(base, t.enabled)
	t.config, t.http1Config = withProtocols(base.TLSClientConfig, t.enabled), withProtocols(base.TLSClientConfig, onlyHTTP1())
	t.proxyConfig = t.http1Config.Clone()
	t.proxyConfig.ServerName = ""
	t.plain = t.base.derive(t.enabled, t.dialTLS(t.proxyConfig, t.dialTCP))
	t.plain.Proxy = base.Proxy
	for scheme, handler := range t.base.schemes {
		t.plain.RegisterProtocol(scheme, handler)
	}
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
