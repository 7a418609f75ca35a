package httpext

import (
	"bufio"
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"time"

	socks "golang.org/x/net/proxy"
)

// Limits on a proxy's answer to CONNECT. MaxResponseHeaderBytes replaces the second.
const (
	connectTimeout = time.Minute
	maxConnectSize = 1 << 20
)

// through returns a function that opens a tunnel through proxy.
func (t *Transport) through(proxy *url.URL) dialFunc {
	return func(ctx context.Context, network, addr string) (conn net.Conn, err error) {
		ctx, cancel := context.WithTimeout(ctx, connectTimeout)
		defer cancel()
		switch proxy.Scheme {
		case "", "http":
			conn, err = t.connect(ctx, t.dialTCP, proxy, hostPort(proxy, "80"), addr)
		case "https":
			conn, err = t.connect(ctx, t.dialTLS(t.proxyConfig, t.dialTCP), proxy, hostPort(proxy, "443"), addr)
		default:
			var dialer socks.Dialer // which names any scheme that it does not know
			if dialer, err = socks.FromURL(proxy, contextDialer(t.dialTCP)); err == nil {
				conn, err = dialer.(socks.ContextDialer).DialContext(ctx, network, addr)
			}
		}
		if err != nil {
			return nil, &net.OpError{Op: "proxyconnect", Net: network, Err: err}
		}
		return conn, nil
	}
}

// A contextDialer needs both methods. With only Dial, package proxy may close a
// good connection when the context ends, however much later that is.
type contextDialer dialFunc

func (d contextDialer) Dial(network, addr string) (net.Conn, error) {
	return d(context.Background(), network, addr)
}

func (d contextDialer) DialContext(ctx context.Context, network, addr string) (net.Conn, error) {
	return d(ctx, network, addr)
}

// connect asks an HTTP proxy for a tunnel to target (RFC 9110, Section 9.3.6).
func (t *Transport) connect(ctx context.Context, dial dialFunc, proxy *url.URL, proxyAddr, target string) (net.Conn, error) {
	request, err := t.connectRequest(ctx, proxy, target)
	if err != nil {
		return nil, err
	}
	conn, err := dial(ctx, "tcp", proxyAddr)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	response, err := t.exchange(conn, request)
	if !stop() {
		err = ctx.Err()
	}
	if observe := t.base.OnProxyConnectResponse; err == nil && observe != nil {
		err = observe(ctx, proxy, request, response)
	}
	if err == nil && response.StatusCode/100 != 2 {
		err = fmt.Errorf("the proxy answered %q", response.Status)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// exchange can buffer freely, since a TLS server says nothing until it has had a hello.
func (t *Transport) exchange(conn net.Conn, request *http.Request) (*http.Response, error) {
	if err := request.Write(conn); err != nil {
		return nil, err
	}
	limit := cmp.Or(max(t.base.MaxResponseHeaderBytes, 0), maxConnectSize)
	return http.ReadResponse(bufio.NewReader(io.LimitReader(conn, limit)), request)
}

func (t *Transport) connectRequest(ctx context.Context, proxy *url.URL, target string) (*http.Request, error) {
	extra := t.base.ProxyConnectHeader
	if get := t.base.GetProxyConnectHeader; get != nil {
		var err error
		if extra, err = get(ctx, proxy, target); err != nil {
			return nil, err
		}
	}
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: target}, Host: target, Header: make(http.Header)}
	maps.Copy(request.Header, extra)
	if user := proxy.User; user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	return request, nil
}

// hostPort returns the address of a proxy.
func hostPort(proxy *url.URL, defaultPort string) string {
	return net.JoinHostPort(proxy.Hostname(), cmp.Or(proxy.Port(), defaultPort))
}
