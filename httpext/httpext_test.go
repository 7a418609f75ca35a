package httpext_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hybridtls/hybridtls/httpext"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/report"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/tlsext"
)

var (
	falconPKI = Must(pki.NewHierarchy(pki.HierarchyOptions{}))
	ecdsaPKI  = Must(pki.NewHierarchy(pki.HierarchyOptions{Scheme: sig.ECDSAP256()}))
	protocols = []string{"HTTP/1.1", "HTTP/2.0"}
)

func clientConfig(h *pki.Hierarchy) *tls.Config {
	return &tls.Config{RootCAs: h.Roots, Certificates: []tls.Certificate{h.Client}}
}

// A site is a server that counts its connections.
type site struct {
	*http.Server
	url   string
	conns atomic.Int32
	done  chan error
}

// start serves with mutual TLS up to the given version of HTTP, on crypto/tls if std is set.
func start(t testing.TB, h *pki.Hierarchy, protocol string, std bool, handler http.HandlerFunc) *site {
	listener := Must(net.Listen("tcp", "127.0.0.1:0"))
	s := &site{url: fmt.Sprintf("https://localhost:%d", listener.Addr().(*net.TCPAddr).Port), done: make(chan error, 1)}
	s.Server = &http.Server{
		Handler: handler, Protocols: new(http.Protocols), ErrorLog: log.New(io.Discard, "", 0),
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{h.Server}, ClientCAs: h.Roots, ClientAuth: tls.RequireAndVerifyClientCert},
		ConnContext: func(ctx context.Context, _ net.Conn) context.Context {
			s.conns.Add(1)
			return ctx
		},
	}
	s.Protocols.SetHTTP1(true)
	s.Protocols.SetHTTP2(protocol == "HTTP/2.0")
	go func() {
		if std {
			s.done <- s.ServeTLS(listener, "", "")
		} else {
			s.done <- httpext.Serve(s.Server, listener)
		}
	}()
	t.Cleanup(func() { s.Close() })
	return s
}

func describe(w http.ResponseWriter, r *http.Request) {
	found, _ := httpext.RequestReport(r)
	fmt.Fprint(w, r.Proto, " ", r.TLS.ServerName, " ", r.TLS.NegotiatedProtocol, " ", r.TLS.VerifiedChains[0][0].Subject, " ", found.Signature, " ", string(Must(io.ReadAll(r.Body))))
}

func newClient(t testing.TB, transport http.RoundTripper) *http.Client {
	client := &http.Client{Transport: transport, Timeout: time.Minute}
	t.Cleanup(client.CloseIdleConnections)
	return client
}

func text(response *http.Response) string {
	defer response.Body.Close()
	return string(Must(io.ReadAll(response.Body)))
}

// A oneShot body cannot be replayed, and counts its closes.
type oneShot struct {
	io.Reader
	closed chan struct{}
}

func (b oneShot) Close() error { close(b.closed); return nil }

func TestProtocols(t *testing.T) {
	for _, protocol := range protocols {
		for _, std := range []string{"neither", "client", "server"} {
			t.Run(protocol+"/crypto/tls at "+std, func(t *testing.T) {
				h, signature := ecdsaPKI, "ecdsa_secp256r1_sha256"
				switch std {
				case "neither":
					h, signature = falconPKI, "falcon512"
				case "server":
					signature = ""
				}
				s, config := start(t, h, protocol, std == "server", describe), clientConfig(h)
				client := newClient(t, httpext.NewTransport(config))
				if std == "client" {
					client = newClient(t, &http.Transport{TLSClientConfig: config.Clone(), ForceAttemptHTTP2: true})
				}
				alpn := map[string]string{"HTTP/1.1": "http/1.1", "HTTP/2.0": "h2"}[protocol]
				for range 2 {
					body := oneShot{strings.NewReader("body"), make(chan struct{})}
					response := Must(client.Post(s.url, "text/plain", body))
					WantEqual(t, "what the handler saw", text(response), strings.Join([]string{protocol, "localhost", alpn, "CN=client", signature, "body"}, " "))
					WantEqual(t, "Response.TLS", response.TLS.NegotiatedProtocol, alpn)
					r, ok := httpext.ResponseReport(response)
					WantEqual(t, "has a report", ok && r.PostQuantumKeyExchange, std != "client")
					<-body.closed
				}
				WantEqual(t, "connections", s.conns.Load(), 1)
				WantEqual(t, "protocols added to the caller's config", len(config.NextProtos), 0)
			})
		}
	}
}

func TestConcurrentFirstRequests(t *testing.T) {
	client := newClient(t, httpext.NewTransport(clientConfig(falconPKI)))
	var requests sync.WaitGroup
	for _, protocol := range protocols {
		s := start(t, falconPKI, protocol, false, describe)
		for range 16 {
			requests.Go(func() {
				answer := text(Must(client.Post(s.url, "text/plain", strings.NewReader("body"))))
				WantEqual(t, "protocol and body", answer[:8]+answer[len(answer)-4:], protocol+"body")
			})
		}
	}
	requests.Wait()
}

func echoUpgrade(w http.ResponseWriter, r *http.Request) {
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	defer conn.Close()
	io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
	io.Copy(conn, buffered)
}

func TestUpgradeThroughAReverseProxy(t *testing.T) {
	backend := start(t, falconPKI, "HTTP/2.0", false, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/socket" {
			echoUpgrade(w, r)
		} else {
			describe(w, r)
		}
	})
	proxy := httputil.NewSingleHostReverseProxy(Must(url.Parse(backend.url)))
	proxy.Transport = newClient(t, httpext.NewTransport(clientConfig(falconPKI))).Transport
	front := start(t, falconPKI, "HTTP/2.0", false, proxy.ServeHTTP)
	client := newClient(t, httpext.NewTransport(clientConfig(falconPKI)))
	WantEqual(t, "protocol at the backend", text(Must(client.Get(front.url)))[:8], "HTTP/2.0")

	request := Must(http.NewRequest("GET", front.url+"/socket", nil))
	request.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"websocket"}}
	response := Must(client.Transport.RoundTrip(request))
	defer response.Body.Close()
	WantEqual(t, "status", response.StatusCode, 101)
	io.WriteString(response.Body.(io.Writer), "frame\n")
	WantEqual(t, "echo", Must(bufio.NewReader(response.Body).ReadString('\n')), "frame\n")
}

func TestShutdown(t *testing.T) {
	for _, protocol := range protocols {
		entered, release := make(chan struct{}), make(chan struct{})
		s := start(t, falconPKI, protocol, false, func(w http.ResponseWriter, _ *http.Request) {
			close(entered)
			<-release
			io.WriteString(w, "finished")
		})
		answer, stopped := make(chan string), make(chan error)
		go func() { answer <- text(Must(newClient(t, httpext.NewTransport(clientConfig(falconPKI))).Get(s.url))) }()
		<-entered
		go func() { stopped <- s.Shutdown(t.Context()) }()
		WantEqual(t, "result of Serve", <-s.done, http.ErrServerClosed)
		select {
		case <-stopped:
			t.Fatal("Shutdown did not wait for the request")
		case <-time.After(50 * time.Millisecond):
		}
		close(release)
		WantEqual(t, "answer", <-answer, "finished")
		WantEqual(t, "Shutdown", <-stopped, nil)
	}
}

func TestBadClients(t *testing.T) {
	s := start(t, falconPKI, "HTTP/2.0", false, describe)
	silent := Must(net.Dial("tcp", strings.TrimPrefix(s.url, "https://")))
	defer silent.Close()
	client := newClient(t, httpext.NewTransport(clientConfig(falconPKI)))
	WantEqual(t, "status for plain HTTP", Must(client.Get(strings.Replace(s.url, "https", "http", 1))).StatusCode, 400)
	WantEqual(t, "status", Must(client.Get(s.url)).StatusCode, 200)
	s.Close()
	silent.SetDeadline(time.Now().Add(time.Minute))
	_, err := silent.Read(make([]byte, 1))
	WantEqual(t, "the silent client's fate", err, io.EOF)
}

func TestConnectProxy(t *testing.T) {
	var tunnels atomic.Int32
	tunnel := func(w http.ResponseWriter, r *http.Request) {
		if r.Method != "CONNECT" || r.Header.Get("Proxy-Authorization") != "Basic dXNlcjpwYXNz" || r.Header.Get("Extra") != "1" {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		tunnels.Add(1)
		target := Must(net.Dial("tcp", r.Host))
		defer target.Close()
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { io.Copy(target, conn); target.Close() }()
		io.Copy(conn, target)
	}
	plain := httptest.NewServer(http.HandlerFunc(tunnel))
	defer plain.Close()
	for _, proxyURL := range []string{plain.URL, start(t, falconPKI, "HTTP/1.1", false, tunnel).url} {
		for _, protocol := range protocols {
			s, proxy := start(t, falconPKI, protocol, false, describe), Must(url.Parse(proxyURL))
			client := newClient(t, httpext.WrapTransport(&http.Transport{
				TLSClientConfig: clientConfig(falconPKI), Proxy: http.ProxyURL(proxy), ProxyConnectHeader: http.Header{"Extra": {"1"}},
			}, tlsext.WithPolicy(tlsext.RequireAll)))
			_, err := client.Get(s.url)
			WantEqual(t, "refused without a password", strings.Contains(fmt.Sprint(err), "407"), true)

			proxy.User = url.UserPassword("user", "pass")
			tunnels.Store(0)
			for range 2 {
				response := Must(client.Get(s.url))
				r, _ := httpext.ResponseReport(response)
				WantEqual(t, "protocol and signature", text(response)[:8]+r.Signature, protocol+"falcon512")
			}
			WantEqual(t, "tunnels", tunnels.Load(), 1)
		}
	}
}

func TestTLS12Server(t *testing.T) {
	old := httptest.NewUnstartedServer(http.NotFoundHandler())
	old.EnableHTTP2, old.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	old.TLS = &tls.Config{MaxVersion: tls.VersionTLS12, Certificates: []tls.Certificate{ecdsaPKI.Server}}
	old.StartTLS()
	defer old.Close()
	response := Must(newClient(t, httpext.NewTransport(clientConfig(ecdsaPKI))).Get(old.URL))
	defer response.Body.Close()
	r, _ := httpext.ResponseReport(response)
	WantEqual(t, "protocol", response.Proto, "HTTP/2.0")
	WantEqual(t, "reason", r.WhyClassical, report.PeerTLS12)
	_, err := newClient(t, httpext.NewTransport(clientConfig(ecdsaPKI), tlsext.WithPolicy(tlsext.RequireKeyExchange))).Get(old.URL)
	WantEqual(t, "refused by the policy", errors.Is(err, tlsext.ErrPolicy), true)
}

func TestWhatCannotBeHonoured(t *testing.T) {
	_, err := newClient(t, httpext.WrapTransport(&http.Transport{DialTLSContext: new(net.Dialer).DialContext})).Get("https://localhost:1")
	WantEqual(t, "names the dialer", strings.Contains(err.Error(), "DialTLSContext"), true)
	for want, server := range map[string]*http.Server{
		"no TLSConfig":    {},
		"no certificates": {TLSConfig: new(tls.Config)},
		"TLSNextProto":    {TLSConfig: new(tls.Config), TLSNextProto: map[string]func(*http.Server, *tls.Conn, http.Handler){"x": nil}},
	} {
		server.Addr = "127.0.0.1:0"
		WantEqual(t, "error names "+want, strings.Contains(httpext.ListenAndServe(server).Error(), want), true)
	}
}

// BenchmarkRequests alternates between this package and net/http on crypto/tls,
// on one warm connection each, and reports the ratio of their times.
func BenchmarkRequests(b *testing.B) {
	page := make([]byte, 1000)
	for _, protocol := range protocols {
		b.Run(strings.ReplaceAll(protocol, "/", ""), func(b *testing.B) {
			handler := func(w http.ResponseWriter, _ *http.Request) { w.Write(page) }
			urls := []string{start(b, ecdsaPKI, protocol, false, handler).url, start(b, ecdsaPKI, protocol, true, handler).url}
			clients := []*http.Client{
				{Transport: httpext.WrapTransport(&http.Transport{TLSClientConfig: clientConfig(ecdsaPKI)})},
				{Transport: &http.Transport{TLSClientConfig: clientConfig(ecdsaPKI), ForceAttemptHTTP2: true}},
			}
			const batch = 20
			var spent [2]time.Duration
			for b.Loop() {
				for i, client := range clients {
					started := time.Now()
					for range batch {
						text(Must(client.Get(urls[i])))
					}
					spent[i] += time.Since(started)
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(b.N*batch)/spent[0].Seconds(), "requests/s")
			b.ReportMetric(spent[0].Seconds()/spent[1].Seconds(), "ratio")
		})
	}
}
