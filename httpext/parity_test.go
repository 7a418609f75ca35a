//lint:file-ignore SA1019 Programs still configure HTTP/2 with golang.org/x/net/http2.

package httpext_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"golang.org/x/net/http2"

	"github.com/hybridtls/hybridtls/httpext"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
)

// A parityCase must go as it does under net/http, and its notes must contain want.
type parityCase struct {
	name, want string
	script     func(*trial)
}

func checkParity(t *testing.T, ours role, protocols []string, cases []parityCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			for _, protocol := range protocols {
				if notes := compare(t, ours, protocol, c.script); !strings.Contains(notes, c.want) {
					t.Errorf("over %s, the notes lack %q:\n%s", protocol, c.want, notes)
				}
			}
		})
	}
}

// waiveFor requires a client certificate, except from a client that offers protocol.
func waiveFor(x *trial, protocol string) {
	waived := x.server.TLSConfig.Clone()
	waived.NextProtos = []string{protocol}
	x.server.TLSConfig.ClientAuth = tls.RequireAndVerifyClientCert
	x.server.TLSConfig.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		if slices.Contains(hello.SupportedProtos, protocol) {
			return waived, nil
		}
		return nil, nil
	}
}

func requestOver(protocol string) func(*trial) {
	return func(x *trial) {
		waiveFor(x, protocol)
		conn := x.connect(protocol)
		x.note(conn.Handshake(), conn.ConnectionState().NegotiatedProtocol)
		x.send(conn)
	}
}

func strict(config *tls.Config) *tls.Config {
	config = config.Clone()
	config.ClientAuth = tls.RequireAndVerifyClientCert
	return config
}

func TestServerAdmitsWhomNetHTTPAdmits(t *testing.T) {
	getSecond := func(x *trial, second *http.Server) {
		x.serveOn("localhost:444", second)
		x.get(siteURL + ":444")
	}
	const firstOnly = "200 after 0s\nfailed"
	checkParity(t, ourServer, protocols, []parityCase{
		{"ACME's protocol", "<nil> acme-tls/1\nnot served", requestOver("acme-tls/1")},
		{"net/http's private protocol", "not served", requestOver("unencrypted_http2")},
		{"HTTP/1.1 after agreeing on h2", "<nil> h2\nnot served", requestOver("h2")},
		{"h2 where it is turned off", "<nil> h2\nnot served", func(x *trial) {
			x.server.Protocols = versions(true, false)
			requestOver("h2")(x)
		}},
		{"h2 on a server with another's TLSNextProto", "<nil> h2\nnot served", func(x *trial) {
			first := &http.Server{TLSConfig: x.server.TLSConfig.Clone()}
			x.serveOn("localhost:444", first)
			x.server.TLSNextProto = maps.Clone(first.TLSNextProto)
			requestOver("h2")(x)
		}},
		{"a chosen config that is a clone of the server's", "200", func(x *trial) {
			x.server.TLSConfig.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) { return x.server.TLSConfig.Clone(), nil }
			getRoot(x)
		}},
		{"http/1.0", "<nil> http/1.0\n200", requestOver("http/1.0")},
		{"plain HTTP", "400", func(x *trial) { x.send(x.connect().NetConn()) }},
		{"a second server with the first one's fields", firstOnly, func(x *trial) {
			getRoot(x)
			s := x.server
			getSecond(x, &http.Server{
				Handler: s.Handler, BaseContext: s.BaseContext, ConnContext: s.ConnContext, ConnState: s.ConnState,
				Protocols: s.Protocols, ErrorLog: s.ErrorLog, TLSConfig: strict(s.TLSConfig),
			})
		}},
		{"served again with a new config", firstOnly, func(x *trial) {
			getRoot(x)
			x.server.TLSConfig = strict(x.server.TLSConfig)
			getSecond(x, x.server)
		}},
		{"served again with a changed config", firstOnly, func(x *trial) {
			config := x.server.TLSConfig
			getRoot(x)
			config.ClientAuth = tls.RequireAndVerifyClientCert
			getSecond(x, x.server)
		}},
		{"served again with a new handler and hook", "ConnContext\nhas TLS: true", func(x *trial) {
			getRoot(x)
			x.server.Handler = http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { x.note("has TLS:", r.TLS != nil) })
			x.server.ConnContext = func(ctx context.Context, _ net.Conn) context.Context {
				x.note("ConnContext")
				return ctx
			}
			getSecond(x, x.server)
		}},
		{"a handler that outlasts ReadHeaderTimeout", "200 after 2s", func(x *trial) {
			x.server.ReadHeaderTimeout = time.Second
			getSlow(x)
		}},
		{"the order of NextProtos", "HTTP/1.1 200", func(x *trial) {
			x.server.TLSConfig.NextProtos = []string{"http/1.1"}
			getRoot(x)
		}},
		{"unencrypted HTTP/2 on a plain listener", "failed", func(x *trial) { getUnencrypted(x, false) }},
		{"unencrypted HTTP/2 where it is turned on", "HTTP/2.0 200", func(x *trial) { getUnencrypted(x, true) }},
	})
}

func getUnencrypted(x *trial, enabled bool) {
	x.server.Protocols = versions(true, true)
	x.server.Protocols.SetUnencryptedHTTP2(enabled)
	x.serve()
	go x.server.Serve(x.listen("localhost:80"))
	x.transport.Protocols = new(http.Protocols)
	x.transport.Protocols.SetUnencryptedHTTP2(true)
	x.get("http://localhost")
}

// Go 1.26 serves nothing in this case, so net/http is no guide there.
func TestEmptyProtocolsMeanHTTP1(t *testing.T) {
	for _, ours := range []role{ourServer, ourClient} {
		notes := run(t, ours, "HTTP/2.0", func(x *trial) {
			if ours == ourServer {
				x.server.Protocols = new(http.Protocols)
				http2.ConfigureServer(x.server, nil)
			} else {
				x.transport.Protocols = new(http.Protocols)
			}
			getRoot(x)
		})
		WantEqual(t, "what our "+string(ours)+" gives", notes, "HTTP/1.1 200 after 0s")
	}
}

// A faultyListener's connections panic when they are read.
type faultyListener struct{ net.Listener }
type faultyConn struct{ net.Conn }

func (l faultyListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return faultyConn{conn}, err
}

func (faultyConn) Read([]byte) (int, error) { panic("a fault in Read") }

func TestPanicEndsOneConnection(t *testing.T) {
	checkParity(t, ourServer, protocols[:1], []parityCase{{"in the handshake", "closed\nfailed", func(x *trial) {
		var logged strings.Builder
		x.server.ErrorLog = log.New(&logged, "", 0)
		x.server.ConnState = func(_ net.Conn, state http.ConnState) { x.note(state) }
		listener := faultyListener{x.listen("localhost:443")}
		if x.ours == ourServer {
			go httpext.Serve(x.server, listener)
		} else {
			go x.server.ServeTLS(listener, "", "")
		}
		getRoot(x)
		first, stack, _ := strings.Cut(logged.String(), "\n")
		x.note(first, strings.Contains(stack, "faultyConn.Read"))
	}}})
}

func greetWithCBC(x *trial) {
	x.transport.TLSClientConfig.MaxVersion = tls.VersionTLS12
	x.transport.TLSClientConfig.CipherSuites = []uint16{tls.TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA}
	x.greetServer()
}

func TestHTTP2Server(t *testing.T) {
	checkParity(t, ourServer, []string{"HTTP/2.0"}, []parityCase{
		{"a forbidden suite", "INADEQUATE_SECURITY", greetWithCBC},
		{"a forbidden suite that is permitted", "MAX_FRAME_SIZE", func(x *trial) {
			x.server.HTTP2 = &http.HTTP2Config{PermitProhibitedCipherSuites: true}
			greetWithCBC(x)
		}},
		{"no suite that HTTP/2 needs", "cannot serve", func(x *trial) {
			x.server.TLSConfig.CipherSuites = []uint16{tls.TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA}
			x.serve()
		}},
		{"TLS 1.1", "INADEQUATE_SECURITY", func(x *trial) {
			x.server.TLSConfig.MinVersion = tls.VersionTLS11
			x.transport.TLSClientConfig.MinVersion, x.transport.TLSClientConfig.MaxVersion = tls.VersionTLS11, tls.VersionTLS11
			x.greetServer()
		}},
		{"http2.ConfigureServer", "MAX_CONCURRENT_STREAMS = 7", func(x *trial) {
			http2.ConfigureServer(x.server, &http2.Server{MaxConcurrentStreams: 7, PermitProhibitedCipherSuites: true})
			greetWithCBC(x)
		}},
		{"no preface", "ended after 10s", func(x *trial) {
			x.server.ReadHeaderTimeout = time.Second
			x.awaitEnd(x.connect())
		}},
		{"a request with the scheme http", "has TLS", func(x *trial) {
			x.mux.HandleFunc("/state", func(_ http.ResponseWriter, r *http.Request) { x.note("has TLS:", r.TLS != nil) })
			conn := Must(new(http2.Transport).NewClientConn(x.connect()))
			text(Must(conn.RoundTrip(Must(http.NewRequest("GET", "http://localhost/state", nil)))))
		}},
	})
}

func TestTransportKeepsWhatWasRegistered(t *testing.T) {
	checkParity(t, ourClient, []string{"HTTP/2.0"}, []parityCase{
		{"http2.ConfigureTransports", "PING after 1s", func(x *trial) {
			settings := Must(http2.ConfigureTransports(x.transport))
			settings.ReadIdleTimeout, settings.PingTimeout, settings.MaxHeaderListSize = time.Second, time.Second, 12345
			settings.CountError = func(kind string) {
				if kind == "conn_close_lost_ping" {
					x.note(kind)
				}
			}
			x.greetClient()
		}},
		{"http2.ConfigureTransports, and a server of HTTP/1.1", "HTTP/1.1 200", func(x *trial) {
			Must(http2.ConfigureTransports(x.transport))
			x.server.Protocols = versions(true, false)
			getRoot(x)
		}},
		{"http2.ConfigureTransports, and many requests", "1 dials", func(x *trial) {
			Must(http2.ConfigureTransports(x.transport))
			countDials(x)
		}},
		{"a transport that has been used", "HTTP/2.0 200", func(x *trial) {
			x.transport.CloseIdleConnections()
			getRoot(x)
		}},
		{"a clone of one", "HTTP/2.0 200", func(x *trial) {
			x.transport = x.transport.Clone()
			getRoot(x)
		}},
		{"RegisterProtocol", "contents", func(x *trial) {
			x.transport.RegisterProtocol("file", http.NewFileTransportFS(fstest.MapFS{"name": {Data: []byte("contents")}}))
			x.get("file:///name")
		}},
		{"a server of plain HTTP", "true", func(x *trial) {
			go http.Serve(x.listen("localhost:80"), x.mux)
			x.start()
			_, err := x.client.Get(siteURL + ":80")
			x.note(errors.Is(err, http.ErrSchemeMismatch))
		}},
		{"a dialer that returns nothing", "failed", func(x *trial) {
			x.transport.DialContext = func(context.Context, string, string) (net.Conn, error) { return nil, nil }
			getRoot(x)
		}},
	})
}

type ownPool struct{ http2.ClientConnPool }

func TestRefusedByName(t *testing.T) {
	refused := func(ours role, want string, change func(*trial)) {
		notes := run(t, ours, "HTTP/2.0", func(x *trial) {
			change(x)
			noteRefusal(x)
		})
		WantEqual(t, fmt.Sprintf("whether %q names %s", notes, want), strings.Contains(notes, want), true)
	}
	for _, protocol := range []string{"h2", "other"} {
		want := fmt.Sprintf("TLSNextProto[%q]", protocol)
		refused(ourServer, want, func(x *trial) {
			x.server.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){protocol: func(*http.Server, *tls.Conn, http.Handler) {}}
		})
		refused(ourClient, want, func(x *trial) {
			x.transport.TLSNextProto = map[string]func(string, *tls.Conn) http.RoundTripper{protocol: func(string, *tls.Conn) http.RoundTripper { return nil }}
		})
	}
	refused(ourClient, `RegisterProtocol("https")`, func(x *trial) { x.transport.RegisterProtocol("https", new(http.Transport)) })
	refused(ourClient, `RegisterProtocol("https")`, func(x *trial) {
		x.transport.RegisterProtocol("https", http.NewFileTransportFS(fstest.MapFS{}))
	})
	refused(ourClient, "ConnPool", func(x *trial) { Must(http2.ConfigureTransports(x.transport)).ConnPool = ownPool{} })
}

// The race detector is this test's main judge.
func TestOneServerOnManyListeners(t *testing.T) {
	notes := run(t, ourServer, "HTTP/2.0", func(x *trial) {
		x.start()
		config := x.server.TLSConfig
		second := &http.Server{Handler: x.mux, TLSConfig: config}
		defer second.Close()
		var requests sync.WaitGroup
		for port := range 4 {
			addr := fmt.Sprint("localhost:", 1000+port)
			listener := x.listen(addr)
			go httpext.Serve(second, listener)
			requests.Go(func() {
				response := Must(x.client.Get("https://" + addr))
				io.Copy(io.Discard, response.Body)
				x.note(response.Proto)
			})
		}
		requests.Wait()
		synctest.Wait()
		WantEqual(t, "the config is untouched", second.TLSConfig == config && config.NextProtos == nil, true)
	})
	WantEqual(t, "requests over HTTP/2", strings.Count(notes, "HTTP/2.0"), 4)
}
