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
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/net/http2"

	"github.com/hybridtls/hybridtls/httpext"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
)

// A trial is a server and a client on a simulated network and a fake clock.
// At most one of them is ours, and the rest is net/http on crypto/tls.
type trial struct {
	t         *testing.T
	ours      role
	http2     bool
	server    *http.Server
	transport *http.Transport
	mux       *http.ServeMux
	client    *http.Client // made on first use
	started   time.Time

	dials, writes atomic.Int32 // by the client

	mu        sync.Mutex
	listeners map[string]*pipeListener
	conns     []net.Conn
	notes     []string
}

type role string

const (
	neither   role = "neither"
	ourServer role = "server"
	ourClient role = "client"
)

const siteURL = "https://localhost"

var realTime = time.Now().Add(time.Minute)

func outsideTheBubble() time.Time { return realTime }

// run returns what script has noted.
func run(t *testing.T, ours role, protocol string, script func(*trial)) (notes string) {
	synctest.Test(t, func(t *testing.T) {
		x := &trial{t: t, ours: ours, http2: protocol == "HTTP/2.0", mux: http.NewServeMux(), started: time.Now(), listeners: make(map[string]*pipeListener)}
		x.mux.HandleFunc("/{$}", func(http.ResponseWriter, *http.Request) {})
		x.mux.HandleFunc("/slow", func(http.ResponseWriter, *http.Request) { time.Sleep(2 * time.Second) })
		x.server = &http.Server{
			Handler: x.mux, ErrorLog: log.New(io.Discard, "", 0),
			TLSConfig: &tls.Config{Certificates: []tls.Certificate{ecdsaPKI.Server}, ClientCAs: ecdsaPKI.Roots, Time: outsideTheBubble},
		}
		x.transport = &http.Transport{
			DialContext: x.dial, ForceAttemptHTTP2: true,
			TLSClientConfig: &tls.Config{RootCAs: ecdsaPKI.Roots, ServerName: "localhost", Time: outsideTheBubble},
		}
		if !x.http2 {
			x.transport.Protocols = versions(true, false)
		}
		defer x.stop()
		script(x)
		synctest.Wait()
		x.mu.Lock()
		defer x.mu.Unlock()
		notes = strings.Join(x.notes, "\n")
	})
	return notes
}

func versions(one, two bool) *http.Protocols {
	p := new(http.Protocols)
	p.SetHTTP1(one)
	p.SetHTTP2(two)
	return p
}

// compare requires that script notes the same with us in the given role as without us.
func compare(t *testing.T, ours role, protocol string, script func(*trial)) string {
	t.Helper()
	want := run(t, neither, protocol, script)
	if got := run(t, ours, protocol, script); got != want {
		t.Errorf("over %s, our %s gives\n%s\nand net/http\n%s", protocol, ours, got, want)
	}
	return want
}

func (x *trial) stop() {
	x.server.Close()
	x.mu.Lock()
	for _, l := range x.listeners {
		l.Close()
	}
	for _, conn := range x.conns {
		conn.Close()
	}
	x.mu.Unlock()
	time.Sleep(time.Hour) // for every handler and timer
}

func (x *trial) note(what ...any) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.notes = append(x.notes, strings.TrimSpace(fmt.Sprintln(what...)))
}

// Write notes a line of a log, up to the cause, which is in the words of the TLS library.
func (x *trial) Write(line []byte) (int, error) {
	start, _, _ := strings.Cut(string(line), ": tls: ")
	x.note(start)
	return len(line), nil
}

func (x *trial) elapsed() time.Duration { return time.Since(x.started).Round(time.Second / 2) }

// serveOn starts server at addr, and notes why if it cannot start.
func (x *trial) serveOn(addr string, server *http.Server) {
	listener, failed := x.listen(addr), make(chan error, 1)
	go func() {
		if x.ours == ourServer {
			failed <- httpext.Serve(server, listener)
		} else {
			failed <- server.ServeTLS(listener, "", "")
		}
	}()
	synctest.Wait()
	if len(failed) > 0 {
		x.note("cannot serve:", <-failed)
		listener.Close()
	}
}

// serve starts the server, unless that has been done.
func (x *trial) serve() {
	x.mu.Lock()
	running := x.listeners["localhost:443"] != nil
	x.mu.Unlock()
	if !running {
		x.serveOn("localhost:443", x.server)
	}
}

func (x *trial) start() {
	x.serve()
	if x.client != nil {
		return
	}
	x.client = &http.Client{Transport: x.transport, Timeout: time.Minute}
	if x.ours == ourClient {
		x.client.Transport = httpext.WrapTransport(x.transport)
	}
}

// do makes a request, and notes its result and the time.
func (x *trial) do(request *http.Request) {
	x.start()
	response, err := x.client.Do(request)
	var body []byte
	if err == nil {
		body, err = io.ReadAll(response.Body)
		response.Body.Close()
	}
	synctest.Wait()
	if err != nil {
		x.note("failed after", x.elapsed(), "timeout:", err.(net.Error).Timeout(), "ours:", errors.Is(err, errRefused))
		return
	}
	x.note(response.Proto, response.StatusCode, "after", x.elapsed(), string(body))
}

var errRefused = errors.New("refused by a hook")

func (x *trial) get(url string) { x.do(Must(http.NewRequest("GET", url, nil))) }

// connect returns a connection that offers the given protocol, or the trial's.
func (x *trial) connect(protocol ...string) *tls.Conn {
	x.serve()
	config := x.transport.TLSClientConfig.Clone()
	if config.NextProtos = protocol; protocol == nil && x.http2 {
		config.NextProtos = []string{"h2"}
	}
	return tls.Client(Must(x.dial(x.t.Context(), "tcp", "localhost:443")), config)
}

// send writes an HTTP/1.1 request by hand, and notes the status.
func (x *trial) send(conn net.Conn) {
	io.WriteString(conn, "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
	if response, err := http.ReadResponse(bufio.NewReader(conn), nil); err == nil {
		x.note(response.StatusCode, text(response))
	} else {
		x.note("not served")
	}
}

// awaitEnd notes when the server closes conn, if it does within a minute.
func (x *trial) awaitEnd(conn net.Conn) {
	conn.SetReadDeadline(time.Now().Add(time.Minute))
	io.Copy(io.Discard, conn)
	x.note("ended after", x.elapsed())
}

// noteFrames notes the frames that come unasked on conn within five seconds.
func (x *trial) noteFrames(conn net.Conn, framer *http2.Framer) {
	conn.SetReadDeadline(time.Now().Add(5 * time.Second))
	for {
		frame, err := framer.ReadFrame()
		if err != nil {
			return
		}
		switch frame := frame.(type) {
		case *http2.SettingsFrame:
			frame.ForeachSetting(func(s http2.Setting) error { x.note(s); return nil })
		case *http2.GoAwayFrame:
			x.note("GOAWAY", frame.ErrCode)
		case *http2.RSTStreamFrame: // comes with a PING of its own, if it wins a race with the close of a lost connection
			io.Copy(io.Discard, conn)
		case *http2.PingFrame:
			x.note("PING after", x.elapsed())
		}
	}
}

// greetServer notes what the server says to a client of HTTP/2 that asks for nothing.
func (x *trial) greetServer() {
	conn := x.connect("h2")
	io.WriteString(conn, http2.ClientPreface)
	framer := http2.NewFramer(conn, conn)
	framer.WriteSettings()
	x.noteFrames(conn, framer)
}

// greetClient notes what the client says to a server of HTTP/2 that never answers.
func (x *trial) greetClient() {
	x.server.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){
		"h2": func(_ *http.Server, conn *tls.Conn, _ http.Handler) {
			io.ReadFull(conn, make([]byte, len(http2.ClientPreface)))
			framer := http2.NewFramer(conn, conn)
			framer.WriteSettings()
			x.noteFrames(conn, framer)
		},
	}
	x.get(siteURL)
}

type pipeListener struct {
	conns  chan net.Conn
	closed context.Context
	close  context.CancelFunc
}

func (x *trial) listen(addr string) net.Listener {
	l := &pipeListener{conns: make(chan net.Conn, 16)}
	l.closed, l.close = context.WithCancel(context.Background())
	x.mu.Lock()
	defer x.mu.Unlock()
	x.listeners[addr] = l
	return l
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed.Done():
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error   { l.close(); return nil }
func (l *pipeListener) Addr() net.Addr { return &net.TCPAddr{Port: 443} }

// dial reaches only the trial's own listeners.
func (x *trial) dial(_ context.Context, _, addr string) (net.Conn, error) {
	x.dials.Add(1)
	x.mu.Lock()
	defer x.mu.Unlock()
	l := x.listeners[addr]
	if l == nil || l.closed.Err() != nil {
		return nil, errors.New("nothing listens at " + addr)
	}
	client, near := net.Pipe()
	server, far := net.Pipe()
	go relay(far, near)
	go relay(near, far)
	x.conns = append(x.conns, client, server)
	l.conns <- server
	return countedConn{client, &x.writes}, nil
}

// relay gives a pipe the buffer that a socket has.
func relay(to, from net.Conn) {
	queue := make(chan []byte, 1024)
	go func() {
		defer to.Close()
		for chunk := range queue {
			to.Write(chunk)
		}
	}()
	defer close(queue)
	for {
		chunk := make([]byte, 32<<10)
		n, err := from.Read(chunk)
		if err != nil {
			return
		}
		queue <- chunk[:n]
	}
}

type countedConn struct {
	net.Conn
	writes *atomic.Int32
}

func (c countedConn) Write(p []byte) (int, error) {
	c.writes.Add(1)
	return c.Conn.Write(p)
}
