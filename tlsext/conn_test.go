package tlsext_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"golang.org/x/net/nettest"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/report"
	"github.com/hybridtls/hybridtls/tlsext"
)

// Three of nettest's cases write again after a write has timed out, which
// crypto/tls cannot do either. Only a flag can leave them out, hence the child.
func TestConnContract(t *testing.T) {
	if os.Getenv("HYBRIDTLS_TEST_CHILD") == "" {
		if testing.Short() {
			t.Skip("starts a process")
		}
		child := exec.Command(os.Args[0], "-test.v", "-test.run=^TestConnContract$", "-test.skip=./(PastTimeout|FutureTimeout|ConcurrentMethods)")
		child.Env = append(os.Environ(), "HYBRIDTLS_TEST_CHILD=1")
		if out, err := child.CombinedOutput(); err != nil || bytes.Count(out, []byte("--- PASS: TestConnContract/")) < 8 {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	nettest.TestConn(t, func() (net.Conn, net.Conn, func(), error) {
		client, server := sides(ecdsaPKI())
		c, s := try(t, client, server)
		return c, s, func() { c.Close(); s.Close() }, errors.Join(c.err, s.err)
	})
}

func TestBulk(t *testing.T) {
	data := make([]byte, 1<<20+1)
	rand.Read(data)
	for _, readSize := range []int{1000, 16384, 16385, 40000, 1 << 20} {
		client, server := sides(ecdsaPKI())
		c, s := connect(t, client, server)
		go func() {
			io.CopyBuffer(struct{ io.Writer }{s}, struct{ io.Reader }{s}, make([]byte, readSize))
			s.Close()
		}()
		go func() {
			c.Write(data)
			c.CloseWrite()
		}()
		if got := Must(io.ReadAll(c)); !bytes.Equal(got, data) {
			t.Errorf("reading %d at a time: the data has changed", readSize)
		}
	}
}

func TestReadFromATrickle(t *testing.T) {
	client, server := sides(falconPKI())
	rawClient, rawServer := socketPair(t)
	trickle := struct {
		io.Reader
		unreadable
	}{iotest.OneByteReader(rawClient), unreadable{rawClient}}
	c, s := exchange(client.wrap(trickle, true), server.wrap(rawServer, false))
	WantEqual(t, "errors", errors.Join(c.err, s.err), nil)
}

// Embedding a connection one level down lets another Read take the place of its own.
type unreadable struct{ net.Conn }

func TestClosing(t *testing.T) {
	client, server := sides(ecdsaPKI())
	c, s := connect(t, client, server)
	WantEqual(t, "CloseWrite", c.CloseWrite(), nil)
	_, err := c.Write([]byte("x"))
	WantError(t, err, "shutdown")
	Must(s.Write([]byte("last words")))
	WantEqual(t, "data after the half-close", string(Must(io.ReadAll(s))), "")
	WantEqual(t, "Close", s.Close(), nil)
	WantEqual(t, "data the other way", string(Must(io.ReadAll(c))), "last words")
	WantEqual(t, "second Close", s.Close(), net.ErrClosed)
	_, err = s.Write([]byte("x"))
	WantEqual(t, "Write after Close", err, net.ErrClosed)

	c, s = connect(t, client, server)
	s.NetConn().Write([]byte{23, 3, 3, 0, 30, 1})
	s.NetConn().Close()
	_, err = c.Read(make([]byte, 1))
	WantEqual(t, "a cut-off record", err, io.ErrUnexpectedEOF)

	WantError(t, tlsext.Client(nil, client.Config).CloseWrite(), "before handshake")
}

func TestWaiting(t *testing.T) {
	client, server := sides(ecdsaPKI())
	client.Time, client.ClientSessionCache = func(now time.Time) func() time.Time { return func() time.Time { return now } }(time.Now()), new(diskCache)
	run := func(name string, test func(t *testing.T, c, s secured)) {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				rawClient, rawServer := net.Pipe()
				defer rawClient.Close()
				defer rawServer.Close()
				test(t, client.wrap(rawClient, true), server.wrap(rawServer, false))
			})
		})
	}
	shake := func(t *testing.T, c, s secured) {
		done := make(chan error)
		go func() { done <- s.Handshake() }()
		WantEqual(t, "handshake", errors.Join(c.Handshake(), <-done), nil)
	}
	run("context", func(t *testing.T, c, _ secured) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		WantEqual(t, "error", c.HandshakeContext(ctx), context.DeadlineExceeded)
		WantEqual(t, "error again", c.Handshake(), context.DeadlineExceeded)
	})
	run("handshake deadline", func(t *testing.T, _, s secured) {
		s.SetDeadline(time.Now().Add(time.Second))
		wantIs(t, s.Handshake(), os.ErrDeadlineExceeded)
	})
	run("Close interrupts the handshake", func(t *testing.T, _, s secured) {
		time.AfterFunc(time.Second, func() { s.Close() })
		wantIs(t, s.Handshake(), io.ErrClosedPipe)
	})
	run("Read goes on after a timeout", func(t *testing.T, c, s secured) {
		shake(t, c, s)
		c.SetReadDeadline(time.Now().Add(time.Second))
		_, err := c.Read(make([]byte, 1))
		wantIs(t, err, os.ErrDeadlineExceeded)
		c.SetReadDeadline(time.Time{})
		go echoOnce(s)
		WantEqual(t, "ping", ping(c), nil)
	})
	run("Close interrupts Write", func(t *testing.T, c, s secured) {
		shake(t, c, s)
		time.AfterFunc(time.Second, func() { c.Close() })
		_, err := c.Write([]byte("x"))
		wantIs(t, err, io.ErrClosedPipe)
	})
	run("Close gives up on a deaf peer", func(t *testing.T, c, s secured) {
		shake(t, c, s)
		wantIs(t, c.Close(), os.ErrDeadlineExceeded)
	})
}

func TestBadClientsDoNotHoldUpTheListener(t *testing.T) {
	client, server := sides(ecdsaPKI())
	before := runtime.NumGoroutine()
	listener := Must(tlsext.Listen("tcp", "127.0.0.1:0", server.Config))
	var handlers sync.WaitGroup
	handlers.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			handlers.Go(func() {
				defer conn.Close()
				if header, ok := echoOnce(struct{ net.Conn }{conn}).(tls.RecordHeaderError); ok {
					header.Conn.Write(header.RecordHeader[:]) // as net/http answers plain HTTP
				}
			})
		}
	})
	var bad []net.Conn
	for _, opening := range []string{"", "\x16\x03\x01\x05\x00\x01\x00", "GET /"} {
		conn := Must(net.Dial("tcp", listener.Addr().String()))
		Must(io.WriteString(conn, opening))
		bad = append(bad, conn)
	}
	good := Must(tlsext.Dial("tcp", listener.Addr().String(), client.Config))
	WantEqual(t, "ping", ping(good), nil)
	WantEqual(t, "answer to plain HTTP", string(Must(io.ReadAll(bad[2]))), "GET /")
	for _, conn := range append(bad, good) {
		conn.Close()
	}
	listener.Close()
	handlers.Wait()
	for deadline := time.Now().Add(patience); runtime.NumGoroutine() > before; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%d goroutines, from %d", runtime.NumGoroutine(), before)
		}
	}
}

func TestObserver(t *testing.T) {
	client, server := sides(ecdsaPKI())
	var counters report.Counters
	var last tlsext.Report
	server.with(tlsext.WithObserver(counters.Observe), tlsext.WithObserver(func(r tlsext.Report) { last = r }), tlsext.WithPolicy(tlsext.RequireKeyExchange))
	_, s := connect(t, client, server)
	WantEqual(t, "report", string(Must(json.Marshal(last))), string(Must(json.Marshal(s.report()))))
	WantEqual(t, "messages", len(last.Messages), 7)

	client.CurvePreferences = []tls.CurveID{tls.X25519}
	_, s = try(t, client, server)
	s.Handshake()
	WantEqual(t, "error", last.Error, s.err.Error())
	WantEqual(t, "counters", counters.String(), `{"handshakes":2,"failures":1,"post_quantum_key_exchange":1,"post_quantum_authentication":0,"resumed":0,"retried":0,`+
		`"groups":{"X25519MLKEM768":1},"signatures":{"ecdsa_secp256r1_sha256":1},"why_classical_authentication":{"own_certificate":1},"failed_why_classical":{"peer_no_hybrid":1}}`)
}

func TestReportOfForeignStates(t *testing.T) {
	client, server := sides(ecdsaPKI())
	client.std = true
	c, _ := connect(t, client, server)
	for _, state := range []*tls.ConnectionState{nil, {}, new(c.ConnectionState())} {
		if _, ok := tlsext.ReportOf(state); ok {
			t.Errorf("found a report in %v", state)
		}
	}
}
