package dial

import (
	"bufio"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/net/proxy"
)

var proxyPorts = map[string]string{"http": "80", "socks5": "1080", "socks5h": "1080"}

// errProxyURL quotes nothing, since the URL may hold a password.
var errProxyURL = errors.New("a proxy's URL is http://HOST:PORT or socks5://HOST:PORT, with any USER:PASSWORD@ before the host")

// ParseProxy checks the URL of a proxy.
func ParseProxy(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || proxyPorts[u.Scheme] == "" || u.Hostname() == "" || u.Path != "" && u.Path != "/" || u.RawQuery+u.Fragment != "" {
		return nil, errProxyURL
	}
	return u, nil
}

// A ProxyError means that the proxy has failed or refused, which tells nothing of the server.
type ProxyError struct{ Err error }

func (e ProxyError) Error() string { return "through the proxy: " + e.Err.Error() }
func (e ProxyError) Unwrap() error { return e.Err }

// TCP connects to addr, through a proxy unless that is nil. The proxy resolves the name.
// The result is the bare socket, from which nothing of the server's has been read.
func TCP(ctx context.Context, via *url.URL, addr string) (net.Conn, error) {
	if via == nil {
		return new(net.Dialer).DialContext(ctx, "tcp", addr)
	}
	if proxyPorts[via.Scheme] == "" {
		return nil, ProxyError{errProxyURL}
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(via.Hostname(), cmp.Or(via.Port(), proxyPorts[via.Scheme])))
	if err != nil {
		return nil, ProxyError{err}
	}
	stop := context.AfterFunc(ctx, func() { conn.SetDeadline(time.Unix(1, 0)) })
	if via.Scheme == "http" {
		err = connect(conn, via.User, addr)
	} else if socks, fault := proxy.FromURL(via, dialed{conn}); fault != nil {
		err = fault
	} else {
		_, err = socks.Dial("tcp", addr)
	}
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		conn.Close()
		return nil, ProxyError{err}
	}
	return conn, nil
}

type dialed struct{ conn net.Conn }

func (d dialed) Dial(string, string) (net.Conn, error) { return d.conn, nil }

// maxAnswer limits a proxy's answer to CONNECT.
const maxAnswer = 64 << 10

// connect asks an HTTP proxy for a tunnel (RFC 9110, Section 9.3.6).
func connect(conn net.Conn, user *url.Userinfo, addr string) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: addr}, Host: addr, Header: make(http.Header)}
	if password, _ := user.Password(); user != nil {
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	response, err := http.ReadResponse(bufio.NewReader(byByte{io.LimitReader(conn, maxAnswer)}), request)
	if err == nil && response.StatusCode/100 != 2 {
		err = fmt.Errorf("it answered %.100q", response.Status)
	}
	return err
}

// byByte reads no further than it must, since a server may speak first.
type byByte struct{ io.Reader }

func (b byByte) Read(p []byte) (int, error) { return b.Reader.Read(p[:min(1, len(p))]) }
