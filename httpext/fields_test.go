package httpext_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/hybridtls/hybridtls/httpext"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
)

// A fieldCase shows what one field does.
type fieldCase struct {
	value   func(*trial) any
	observe func(*trial)

	refused bool   // we fail with an error that names the field
	ignored bool   // the value has no effect on us, as docs/http.md says
	only    string // the one protocol over which the field has an effect
}

func is(value any) func(*trial) any { return func(*trial) any { return value } }

func getRoot(x *trial) { x.get(siteURL) }
func getSlow(x *trial) { x.get(siteURL + "/slow") }

// walkFields fails on a field that has no case, so a new Go release cannot add one unseen.
func walkFields[S any](t *testing.T, ours role, target func(*trial) *S, cases map[string]fieldCase) {
	for field := range reflect.TypeFor[S]().Fields() {
		if !field.IsExported() {
			continue
		}
		t.Run(field.Name, func(t *testing.T) {
			c, known := cases[field.Name]
			if !known {
				t.Fatal("no test observes this field")
			}
			withField := func(x *trial) {
				reflect.ValueOf(target(x)).Elem().FieldByIndex(field.Index).Set(reflect.ValueOf(c.value(x)))
				c.observe(x)
			}
			for _, protocol := range protocols {
				if c.refused {
					notes := run(t, ours, protocol, withField)
					WantEqual(t, fmt.Sprintf("whether %q names the field", notes), strings.Contains(notes, field.Name), true)
					continue
				}
				with, without := run(t, neither, protocol, withField), compare(t, ours, protocol, c.observe)
				if effect := c.only == "" || c.only == protocol; effect != (with != without) {
					t.Errorf("over %s, net/http gives\n%s\nwith the field, and without it\n%s", protocol, with, without)
				}
				if c.ignored {
					with = without
				}
				WantEqual(t, protocol+" with the field", run(t, ours, protocol, withField), with)
			}
		})
	}
}

type contextKey struct{}

// noteContexts notes the value that the hello's context and the request's have.
func noteContexts(x *trial) {
	see := func(ctx context.Context) {
		x.note(ctx.Value(contextKey{}), ctx.Value(http.ServerContextKey) == x.server, ctx.Value(http.LocalAddrContextKey))
	}
	x.server.TLSConfig.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		see(hello.Context())
		return nil, nil
	}
	x.mux.HandleFunc("/context", func(_ http.ResponseWriter, r *http.Request) { see(r.Context()) })
	x.get(siteURL + "/context")
}

// stall is a client that never begins its handshake, and then one that calls a slow handler.
func stall(x *trial) {
	x.awaitEnd(x.connect().NetConn())
	getSlow(x)
}

func pauseAndReuse(x *trial) {
	getSlow(x)
	time.Sleep(5 * time.Second)
	getRoot(x)
	x.note(x.dials.Load(), "dials")
}

func withHeader(name string, values ...string) func(*trial) {
	return func(x *trial) {
		getRoot(x) // so that the request does not race with the server's settings
		x.writes.Store(0)
		request := Must(http.NewRequest("GET", siteURL, nil))
		request.Header[name] = values
		x.do(request)
	}
}

// A slowBody takes two seconds to prove empty.
type slowBody struct{}

func (slowBody) Read([]byte) (int, error) {
	time.Sleep(2 * time.Second)
	return 0, io.EOF
}

var serverFields = map[string]fieldCase{
	"Addr": {value: is("127.0.0.1:0"), observe: func(x *trial) {
		if x.server.Addr == "" {
			x.server.Addr = "127.0.0.1:-1" // in place of the default, which is a public port
		}
		x.server.BaseContext = func(l net.Listener) context.Context {
			x.note("listens on", l.Addr().(*net.TCPAddr).IP)
			l.Close()
			return context.Background()
		}
		if x.ours == ourServer {
			httpext.ListenAndServe(x.server)
		} else {
			x.server.ListenAndServeTLS("", "")
		}
	}},
	"Handler": {value: is(http.RedirectHandler("/", http.StatusNotModified)), observe: getRoot},
	"DisableGeneralOptionsHandler": {value: is(true), observe: func(x *trial) {
		request := Must(http.NewRequest("OPTIONS", siteURL, nil))
		request.URL.Opaque = "*"
		x.do(request)
	}},
	"TLSConfig": {observe: getRoot, value: func(x *trial) any {
		x.server.TLSConfig.ClientAuth = tls.RequireAnyClientCert
		return x.server.TLSConfig
	}},
	"ReadTimeout": {value: is(time.Second), observe: func(x *trial) {
		x.mux.HandleFunc("/read", func(_ http.ResponseWriter, r *http.Request) {
			_, err := io.ReadAll(r.Body)
			x.note("read until", x.elapsed(), err == nil)
		})
		x.awaitEnd(x.connect().NetConn())
		x.start()
		x.client.Post(siteURL+"/read", "", slowBody{})
	}},
	"ReadHeaderTimeout":   {value: is(time.Second), observe: stall},
	"WriteTimeout":        {value: is(time.Second), observe: stall},
	"IdleTimeout":         {value: is(time.Second), observe: pauseAndReuse},
	"MaxHeaderBytes":      {value: is(1000), observe: withHeader("Long", strings.Repeat("x", 10000))},
	"MaxHeaderValueCount": {value: is(10), observe: withHeader("Many", strings.Split("abcdefghijklmnopqrst", "")...)},
	"TLSNextProto":        {value: is(map[string]func(*http.Server, *tls.Conn, http.Handler){}), observe: getRoot, only: "HTTP/2.0"},
	"ConnState": {
		value: func(x *trial) any {
			var first sync.Map
			return func(conn net.Conn, state http.ConnState) {
				_, seen := first.LoadOrStore(conn, true)
				_, secured := conn.(interface{ ConnectionState() tls.ConnectionState })
				x.note(state, seen, secured)
			}
		},
		observe: func(x *trial) {
			getRoot(x)
			x.client.CloseIdleConnections()
			synctest.Wait()
			x.transport.TLSClientConfig.ServerName = "wrong.test"
			x.connect().Handshake()
		},
	},
	"ErrorLog": {value: func(x *trial) any { return log.New(x, "", 0) }, observe: func(x *trial) {
		x.transport.TLSClientConfig.MinVersion, x.transport.TLSClientConfig.MaxVersion = tls.VersionTLS10, tls.VersionTLS10
		x.connect().Handshake()
		synctest.Wait()
		io.WriteString(x.connect().NetConn(), "GET / HTTP/1.1\r\n\r\n")
	}},
	"BaseContext": {observe: noteContexts, value: is(func(l net.Listener) context.Context {
		return context.WithValue(context.Background(), contextKey{}, l.Addr())
	})},
	"ConnContext": {observe: noteContexts, value: func(x *trial) any {
		return func(ctx context.Context, conn net.Conn) context.Context {
			x.note("ConnContext")
			return context.WithValue(ctx, contextKey{}, conn.RemoteAddr())
		}
	}},
	"HTTP2":                 {value: is(&http.HTTP2Config{MaxConcurrentStreams: 7, SendPingTimeout: time.Second}), observe: framesOfServer, only: "HTTP/2.0"},
	"DisableClientPriority": {value: is(true), observe: raceStreams, only: "HTTP/2.0"},
	"Protocols":             {value: func(x *trial) any { return versions(x.http2, !x.http2) }, observe: getRoot},
}

func framesOfServer(x *trial) {
	if x.http2 {
		x.greetServer()
	} else {
		getRoot(x)
	}
}

// raceStreams holds two responses back, and notes which is sent first once both can be.
func raceStreams(x *trial) {
	if !x.http2 {
		getRoot(x)
		return
	}
	conn := x.connect()
	io.WriteString(conn, http2.ClientPreface)
	framer := http2.NewFramer(conn, conn)
	framer.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: 0})
	for i, priority := range []string{"u=7", "u=0"} {
		var block bytes.Buffer
		encoder := hpack.NewEncoder(&block)
		for _, f := range [][2]string{{":method", "GET"}, {":scheme", "https"}, {":authority", "localhost"}, {":path", "/missing"}, {"priority", priority}} {
			encoder.WriteField(hpack.HeaderField{Name: f[0], Value: f[1]})
		}
		framer.WriteHeaders(http2.HeadersFrameParam{StreamID: uint32(2*i + 1), BlockFragment: block.Bytes(), EndStream: true, EndHeaders: true})
		synctest.Wait()
	}
	framer.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: 1000})
	for {
		if data, ok := Must(framer.ReadFrame()).(*http2.DataFrame); ok {
			x.note("first is stream", data.StreamID)
			return
		}
	}
}

func TestServerFields(t *testing.T) {
	walkFields(t, ourServer, func(x *trial) *http.Server { return x.server }, serverFields)
}

// startProxy starts a proxy that notes each request for a tunnel.
func startProxy(x *trial) {
	go http.Serve(x.listen("proxy.test:80"), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		x.note(r.Method, r.Host, r.Header)
		target := Must(x.dial(r.Context(), "tcp", r.Host))
		conn, _, _ := http.NewResponseController(w).Hijack()
		io.WriteString(conn, "HTTP/1.1 200 OK\r\nPadding: "+strings.Repeat("x", 2000)+"\r\n\r\n")
		go io.Copy(target, conn)
		io.Copy(conn, target)
	}))
}

var viaProxy = http.ProxyURL(&url.URL{Scheme: "http", Host: "proxy.test"})

func getThroughProxy(x *trial) {
	startProxy(x)
	x.transport.Proxy = viaProxy
	getRoot(x)
}

// countDials makes two rounds of three requests at once, with a pause between them.
func countDials(x *trial) {
	x.start()
	getRoot(x)
	for range 2 {
		var requests sync.WaitGroup
		for range 3 {
			requests.Go(func() { text(Must(x.client.Get(siteURL + "/slow"))) })
		}
		requests.Wait()
		time.Sleep(5 * time.Second)
	}
	x.note(x.dials.Load(), "dials in", x.elapsed())
}

// countFirstDials makes requests at once, before the transport knows what the server speaks.
func countFirstDials(x *trial) {
	x.transport.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
		time.Sleep(time.Millisecond) // which passes only once every request has begun
		return x.dial(ctx, network, addr)
	}
	x.start()
	var requests sync.WaitGroup
	for range 10 {
		requests.Go(func() { text(Must(x.client.Get(siteURL + "/slow"))) })
	}
	requests.Wait()
	x.note(x.dials.Load() == 1, x.elapsed())
}

func noteRefusal(x *trial) {
	x.start()
	_, err := x.client.Get(siteURL)
	x.note(err)
}

var transportFields = map[string]fieldCase{
	"Proxy": {value: is(viaProxy), observe: func(x *trial) {
		startProxy(x)
		getRoot(x)
	}},
	"OnProxyConnectResponse": {observe: getThroughProxy, value: func(x *trial) any {
		return func(_ context.Context, proxy *url.URL, request *http.Request, response *http.Response) error {
			x.note(proxy, request.Host, response.Status)
			return errRefused
		}
	}},
	"ProxyConnectHeader": {value: is(http.Header{"Extra": {"1"}}), observe: getThroughProxy},
	"GetProxyConnectHeader": {observe: getThroughProxy, value: is(func(_ context.Context, proxy *url.URL, target string) (http.Header, error) {
		return http.Header{"Extra": {proxy.Host, target}}, nil
	})},
	"DialContext": {observe: getSlow, value: func(x *trial) any {
		return func(ctx context.Context, network, addr string) (net.Conn, error) {
			conn := Must(x.dial(ctx, network, addr))
			return conn, conn.SetDeadline(time.Now().Add(time.Second)) // which must outlast the handshake
		}
	}},
	"Dial": {value: is(func(string, string) (net.Conn, error) { return nil, errRefused }), observe: func(x *trial) {
		//lint:ignore SA1019 A transport may still have it.
		if x.transport.Dial != nil {
			x.transport.DialContext = nil
		}
		getRoot(x)
	}},
	"DialTLSContext":  {value: func(x *trial) any { return x.dial }, observe: noteRefusal, refused: true},
	"DialTLS":         {value: is(func(string, string) (net.Conn, error) { return nil, errRefused }), observe: noteRefusal, refused: true},
	"TLSClientConfig": {value: func(*trial) any { return &tls.Config{RootCAs: ecdsaPKI.Roots, ServerName: "wrong.test"} }, observe: getRoot},
	"TLSHandshakeTimeout": {value: is(time.Second), observe: func(x *trial) {
		getSlow(x)
		x.listen("silent.test:443")
		x.get("https://silent.test")
	}},
	"DisableKeepAlives": {value: is(true), observe: func(x *trial) {
		getRoot(x)
		getRoot(x)
		x.note(x.dials.Load())
	}},
	"DisableCompression": {value: is(true), observe: func(x *trial) {
		x.mux.HandleFunc("/encoding", func(_ http.ResponseWriter, r *http.Request) { x.note(r.Header["Accept-Encoding"]) })
		x.get(siteURL + "/encoding")
	}},
	"MaxIdleConns":          {value: is(1), observe: countDials, only: "HTTP/1.1"},
	"MaxIdleConnsPerHost":   {value: is(3), observe: countDials, only: "HTTP/1.1"},
	"MaxConnsPerHost":       {value: is(1), observe: countFirstDials},
	"IdleConnTimeout":       {value: is(3 * time.Second), observe: pauseAndReuse},
	"ResponseHeaderTimeout": {value: is(time.Second), observe: getSlow},
	"ExpectContinueTimeout": {value: is(time.Second), observe: func(x *trial) {
		request := Must(http.NewRequest("POST", siteURL+"/slow", readFunc(sync.OnceFunc(func() { x.note("body read after", x.elapsed()) }))))
		request.Header.Set("Expect", "100-continue")
		x.do(request)
	}},
	"TLSNextProto": {value: is(map[string]func(string, *tls.Conn) http.RoundTripper{}), observe: getRoot, only: "HTTP/2.0"},
	"MaxResponseHeaderBytes": {value: is(int64(1000)), observe: func(x *trial) {
		x.mux.HandleFunc("/long", func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Long", strings.Repeat("x", 2000)) })
		x.transport.Proxy = func(r *http.Request) (*url.URL, error) {
			if r.URL.Path == "/long" {
				return nil, nil
			}
			return viaProxy(r)
		}
		startProxy(x)
		getRoot(x)
		x.get(siteURL + "/long")
	}},
	"WriteBufferSize": {value: is(12000), only: "HTTP/1.1", observe: func(x *trial) {
		x.transport.TLSClientConfig.DynamicRecordSizingDisabled = true
		withHeader("Long", strings.Repeat("x", 10000))(x)
		x.note(x.writes.Load(), "writes")
	}},
	"ReadBufferSize": {value: is(100), only: "HTTP/1.1", observe: func(x *trial) {
		x.server.TLSConfig.DynamicRecordSizingDisabled = true
		x.mux.HandleFunc("/page", func(w http.ResponseWriter, _ *http.Request) { w.Write(make([]byte, 1000)) })
		x.start()
		body := Must(x.client.Get(siteURL + "/page")).Body
		defer body.Close()
		synctest.Wait()
		n, _ := body.Read(make([]byte, 2000))
		x.note(n, "bytes in the first read")
	}},
	"ForceAttemptHTTP2": {value: is(false), observe: getRoot, only: "HTTP/2.0", ignored: true},
	"HTTP2":             {value: is(&http.HTTP2Config{MaxReceiveBufferPerStream: 70000, SendPingTimeout: time.Second}), observe: (*trial).greetClient, only: "HTTP/2.0"},
	"Protocols":         {value: func(x *trial) any { return versions(true, !x.http2) }, observe: getRoot},
}

// A readFunc is an empty body that tells when it is read.
type readFunc func()

func (f readFunc) Read([]byte) (int, error) {
	f()
	return 0, io.EOF
}

func TestTransportFields(t *testing.T) {
	walkFields(t, ourClient, func(x *trial) *http.Transport { return x.transport }, transportFields)
}
