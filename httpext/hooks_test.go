package httpext_test

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hybridtls/hybridtls/httpext"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/tlsext"
)

// traced makes one request, and returns the calls of its hooks and of VerifyConnection.
func traced(t *testing.T, url string, config *tls.Config, std bool) string {
	var mu sync.Mutex
	var calls strings.Builder
	note := func(what ...any) {
		mu.Lock()
		defer mu.Unlock()
		fmt.Fprintln(&calls, what...)
	}
	config.VerifyConnection = func(tls.ConnectionState) error { note("verify"); return nil }
	var transport http.RoundTripper = httpext.NewTransport(config)
	if std {
		transport = &http.Transport{TLSClientConfig: config, ForceAttemptHTTP2: true}
	}
	request := Must(http.NewRequestWithContext(httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{
		ConnectDone:          func(_, _ string, err error) { note("connected", err) },
		TLSHandshakeStart:    func() { note("start") },
		TLSHandshakeDone:     func(s tls.ConnectionState, err error) { note("done", s.NegotiatedProtocol, err == nil) },
		GotConn:              func(info httptrace.GotConnInfo) { note("got", info.Reused) },
		GotFirstResponseByte: func() { note("answer") },
	}), "GET", strings.Replace(url, "localhost", "127.0.0.1", 1), nil))
	if response, err := newClient(t, transport).Transport.RoundTrip(request); err == nil {
		WantEqual(t, "Response.Request", response.Request, request)
		text(response)
	}
	mu.Lock()
	defer mu.Unlock()
	return calls.String()
}

func TestTraceIsAsUnderNetHTTP(t *testing.T) {
	for _, protocol := range protocols {
		s := start(t, ecdsaPKI, protocol, false, describe)
		for _, name := range []string{"localhost", "wrong.test"} {
			config := clientConfig(ecdsaPKI)
			config.ServerName = name
			want := traced(t, s.url, config.Clone(), true)
			WantEqual(t, "handshake is traced", strings.Contains(want, "start") && strings.Contains(want, "done"), true)
			WantEqual(t, protocol+" trace", traced(t, s.url, config, false), want)
		}
	}
}

// A program that keys its own data by connection must see one value throughout.
func TestConnStateAndClosing(t *testing.T) {
	for _, protocol := range protocols {
		opened, closed := make(chan net.Conn, 64), make(chan net.Conn, 64)
		listener := Must(net.Listen("tcp", "127.0.0.1:0"))
		server := &http.Server{
			Handler: http.NotFoundHandler(), TLSConfig: &tls.Config{Certificates: []tls.Certificate{ecdsaPKI.Server}},
			Protocols: new(http.Protocols), ErrorLog: log.New(io.Discard, "", 0),
			ConnContext: func(ctx context.Context, conn net.Conn) context.Context { opened <- conn; return ctx },
			ConnState: func(conn net.Conn, state http.ConnState) {
				if state == http.StateClosed {
					closed <- conn
				}
			},
		}
		server.Protocols.SetHTTP1(true)
		server.Protocols.SetHTTP2(protocol == "HTTP/2.0")
		go httpext.Serve(server, listener)
		defer server.Close()

		client := newClient(t, httpext.NewTransport(&tls.Config{RootCAs: ecdsaPKI.Roots, ServerName: "localhost"}))
		text(Must(client.Get("https://" + listener.Addr().String())))
		var conn net.Conn
		for deadline := time.Now().Add(time.Minute); conn == nil && time.Now().Before(deadline); {
			client.CloseIdleConnections()
			select {
			case conn = <-closed:
			case <-time.After(10 * time.Millisecond):
			}
		}
		_, ours := conn.(*tlsext.Conn)
		WantEqual(t, protocol+" connection is closed, and is the one opened", ours && conn == <-opened, true)
	}
}

func TestGODEBUGTurnsHTTP2Off(t *testing.T) {
	for setting, want := range map[string]string{"http2client=0": "HTTP/1.1", "http2server=0": "HTTP/1.1", "http2client=0,http2client=1": "HTTP/2.0"} {
		t.Setenv("GODEBUG", setting)
		s := start(t, ecdsaPKI, "HTTP/2.0", false, describe)
		WantEqual(t, "protocol with "+setting, text(Must(newClient(t, httpext.NewTransport(clientConfig(ecdsaPKI))).Get(s.url)))[:8], want)
	}
}

// serveSOCKS is a proxy of RFC 1928 for one connection, by name and with a password.
func serveSOCKS(listener net.Listener, seen chan<- string) {
	conn := Must(listener.Accept())
	defer conn.Close()
	read := func(n int) []byte {
		b := make([]byte, n)
		Must(io.ReadFull(conn, b))
		return b
	}
	field := func(after int) string { return string(read(int(read(after + 1)[after]))) }
	field(1) // the methods
	conn.Write([]byte{5, 2})
	user, password := field(1), field(0)
	conn.Write([]byte{1, 0})
	host, port := field(4), binary.BigEndian.Uint16(read(2))
	seen <- user + ":" + password + "@" + host
	target := Must(net.Dial("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(int(port)))))
	conn.Write([]byte{5, 0, 0, 1, 0, 0, 0, 0, 0, 0})
	go func() { io.Copy(target, conn); target.Close() }()
	io.Copy(conn, target)
}

func TestSOCKSProxy(t *testing.T) {
	for _, protocol := range protocols {
		listener, seen := Must(net.Listen("tcp", "127.0.0.1:0")), make(chan string, 1)
		defer listener.Close()
		go serveSOCKS(listener, seen)
		proxy := &url.URL{Scheme: "socks5", User: url.UserPassword("user", "pass"), Host: listener.Addr().String()}
		base := &http.Transport{TLSClientConfig: clientConfig(falconPKI), Proxy: http.ProxyURL(proxy)}
		response := Must(newClient(t, httpext.WrapTransport(base, tlsext.WithPolicy(tlsext.RequireAll))).Get(start(t, falconPKI, protocol, false, describe).url))
		r, _ := httpext.ResponseReport(response)
		WantEqual(t, "protocol and signature", text(response)[:8]+r.Signature, protocol+"falcon512")
		WantEqual(t, "what the proxy saw", <-seen, "user:pass@localhost")
	}
}
