package tunnel

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/testutils/simnet"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testpki"
	"github.com/hybridtls/hybridtls/probe"
	"github.com/hybridtls/hybridtls/sig"
)

// eachWay runs test on both transports, with the client and then the backend as a.
func eachWay(t *testing.T, test func(t *testing.T, a, b halfCloser, awaitEmpty func())) {
	needLinux(t)
	eachTransport(t, func(t *testing.T, overQUIC bool) {
		together(t, map[string]bool{"client": false, "backend": true}, func(t *testing.T, swap bool) {
			r := newRig(t, overQUIC).start()
			near := r.near(r.leaf("client"))
			a, b := r.pair(near.addr)
			if swap {
				a, b = b, a
			}
			test(t, a, b, func() {
				near.awaitEmpty()
				r.far.awaitEmpty()
			})
		})
	})
}

func TestResetBehindABlockedWrite(t *testing.T) {
	eachWay(t, func(t *testing.T, a, b halfCloser, _ func()) {
		stuff(b)
		io.WriteString(a, "first half")
		reset(a)
		if got := expectReset(t, b); string(got) != "first half" {
			t.Errorf("got %q", got)
		}
	})
}

func TestAnswerBeforeAnUploadHasEnded(t *testing.T) {
	eachWay(t, func(t *testing.T, a, b halfCloser, _ func()) {
		go a.Write(make([]byte, 32<<20))
		b.Read(make([]byte, 100))
		io.WriteString(b, "413")
		b.Close()
		if got, _ := io.ReadAll(a); string(got) != "413" {
			t.Errorf("got %q", got)
		}
	})
}

func TestDeadTunnelClosesWhileTheOtherSideIsMute(t *testing.T) {
	t.Parallel()
	together(t, map[string]func(halfCloser){
		"after its end":       func(a halfCloser) { a.CloseWrite(); time.Sleep(50 * time.Millisecond) },
		"behind unread bytes": func(a halfCloser) { stuff(a) },
	}, func(t *testing.T, last func(halfCloser)) {
		eachWay(t, func(t *testing.T, a, _ halfCloser, awaitEmpty func()) {
			last(a)
			reset(a)
			awaitEmpty()
		})
	})
}

// The sender is gone, and its stream and its end wait in the tunnel for longer than the grace.
func TestWholeStreamOutlastsASlowReader(t *testing.T) {
	t.Parallel()
	together(t, map[string]func(net.Conn) int{
		"in the last buffer": func(a net.Conn) int { return Must(a.Write(make([]byte, 400<<10))) },
		"in every buffer":    stuff,
	}, func(t *testing.T, send func(net.Conn) int) {
		eachWay(t, func(t *testing.T, a, b halfCloser, awaitEmpty func()) {
			left := send(a)
			a.CloseWrite()
			for time.Sleep(100 * time.Millisecond); newSocket(a).unacknowledged() > 0 && left > 0; time.Sleep(time.Millisecond) {
				left -= Must(b.Read(make([]byte, 64<<10)))
			}
			reset(a)
			time.Sleep(grace + 3*watchPeriod)
			expectAll(t, b, make([]byte, left))
			awaitEmpty()
		})
	})
}

// TLS by itself gives up on close_notify after five seconds.
func TestEndWaitsBehindAFullBuffer(t *testing.T) {
	r := newRig(t, false)
	conn, _ := r.pair(r.backend.Addr())
	s := newSocket(conn).carry()
	s.SetWriteDeadline(time.Now())
	if _, err := s.Write([]byte{0}); err != nil {
		t.Error(err)
	}
}

// A gate is an output that takes nothing for a while.
type gate struct {
	pause time.Duration
	got   bytes.Buffer
}

func (g *gate) Write(p []byte) (int, error) {
	time.Sleep(g.pause)
	g.pause = 0
	return g.got.Write(p)
}

func TestQUICTailOutlastsAnHourOfPause(t *testing.T) {
	for paused := range 2 {
		synctest.Test(t, func(t *testing.T) {
			network := &simnet.Simnet{Router: new(simnet.PerfectRouter)}
			endpoint := func(host byte) *quic.Transport {
				addr := &net.UDPAddr{IP: net.IPv4(192, 0, 2, host), Port: 443}
				return &quic.Transport{Conn: network.NewEndpoint(addr, simnet.NodeBiDiLinkSettings{Latency: 10 * time.Millisecond})}
			}
			near, far := endpoint(1), endpoint(2)
			defer network.Close()
			defer near.Close()
			defer far.Close()
			ca := testpki.CA("root", sig.ECDSAP256(), nil)
			config := &tls.Config{
				Certificates: []tls.Certificate{testpki.Leaf("far", sig.ECDSAP256(), ca)},
				RootCAs:      testpki.Pool(ca), ServerName: "far", NextProtos: []string{Protocol},
			}
			listener := Must(far.Listen(config, quicConfig(patience, true)))
			dialled := Must(near.Dial(t.Context(), far.Conn.LocalAddr(), config, quicConfig(patience, true)))
			ends := []end{Must(openStream(t.Context(), dialled)), Must(acceptStream(Must(listener.Accept(t.Context())), patience))}

			data, outputs, results := stream()[:200<<10], [2]gate{}, make(chan ending)
			outputs[paused].pause = time.Hour
			for i, e := range ends {
				newSplice(newStdioEnd(Stdio{In: bytes.NewReader(data), Out: &outputs[i]}), e, 0, func(e ending) { results <- e }).start()
			}
			if err := errors.Join((<-results).err, (<-results).err); err != nil {
				t.Error(err)
			}
			expectAll(t, &outputs[0].got, data)
			expectAll(t, &outputs[1].got, data)
		})
	}
}

func TestPipe(t *testing.T) {
	eachTransport(t, func(t *testing.T, overQUIC bool) {
		r := newRig(t, overQUIC).start()
		config := r.clientConfig(r.leaf("client"))
		pipe := func(ctx context.Context, stdio Stdio) (backend halfCloser, result func() error) {
			link := Must(r.dialer().Dial(ctx, config))
			done := make(chan error, 1)
			go func() { done <- link.Pipe(ctx, stdio) }()
			return r.accept(), func() error { return <-done }
		}
		expect := func(name string, err, want error) {
			if !errors.Is(err, want) {
				t.Errorf("%s: the result is %v, want %v", name, err, want)
			}
		}
		silent, feed := io.Pipe()
		defer feed.Close()

		backend, result := pipe(t.Context(), Stdio{In: bytes.NewReader(stream()), Out: io.Discard})
		backend.CloseWrite()
		expectAll(t, backend, stream())
		expect("the backend ends first", result(), nil)

		backend, result = pipe(t.Context(), Stdio{In: silent, Out: io.Discard, Interactive: true})
		backend.Close()
		expect("a terminal", result(), nil)

		unreadable := errors.New("unreadable")
		backend, result = pipe(t.Context(), Stdio{In: io.MultiReader(strings.NewReader("part"), iotest.ErrReader(unreadable)), Out: io.Discard})
		if got := expectReset(t, backend); string(got) != "part" {
			t.Errorf("got %q", got)
		}
		expect("the input fails", result(), unreadable)

		closed, output := io.Pipe()
		closed.Close()
		backend, result = pipe(t.Context(), Stdio{In: silent, Out: output})
		io.WriteString(backend, "answer")
		expectReset(t, backend)
		expect("the output fails", result(), io.ErrClosedPipe)

		ctx, interrupt := context.WithCancel(t.Context())
		backend, result = pipe(ctx, Stdio{In: silent, Out: io.Discard})
		interrupt()
		expectReset(t, backend)
		expect("a signal", result(), context.Canceled)

		backend, result = pipe(t.Context(), Stdio{In: bytes.NewReader(make([]byte, 64<<20)), Out: io.Discard})
		backend.CloseWrite()
		backend.Read(make([]byte, 1))
		backend.Close()
		if result() == nil {
			t.Error("an upload that the backend cut short succeeded")
		}
	})
}

func TestPipePrintsAnAnswerToASlowReader(t *testing.T) {
	t.Parallel()
	needLinux(t)
	r := newRig(t, false).start()
	link := Must(r.dialer().Dial(t.Context(), r.clientConfig(r.leaf("client"))))
	backend, answer := r.accept(), stream()[:surelyBuffered]
	backend.Write(answer)
	reset(backend)
	pager := gate{pause: grace + 3*watchPeriod}
	if err := link.Pipe(t.Context(), Stdio{In: strings.NewReader(""), Out: &pager}); err == nil {
		t.Error("a reset was taken for an end")
	}
	expectAll(t, &pager.got, answer)
}

func TestRestartResetsASilentClient(t *testing.T) {
	t.Parallel()
	r := newRig(t, true).start()
	near := r.near(r.leaf("client"))
	client, backend := r.pair(near.addr)
	ping(t, client, backend)
	time.Sleep(200 * time.Millisecond) // for the probes of the path's MTU, which would do as well

	r.udp.Close() // so that the old one cannot say goodbye
	r.far.Drain(0)
	r.startAt(r.far.addr.String())
	expectReset(t, client)
	near.await("stateless reset")
}

// narrowPath relays datagrams of up to 1,232 bytes, as IPv6 does at an MTU of 1280.
func narrowPath(t *testing.T, server net.Addr) net.Addr {
	front, back := Must(net.ListenPacket("udp", "127.0.0.1:0")), Must(net.Dial("udp", server.String()))
	t.Cleanup(func() {
		front.Close()
		back.Close()
	})
	var client atomic.Value
	relay := func(read func([]byte) (int, error), write func([]byte)) {
		for buf := make([]byte, 1<<16); ; {
			if n, err := read(buf); err != nil {
				return
			} else if n <= 1232 {
				write(buf[:n])
			}
		}
	}
	go relay(func(p []byte) (int, error) {
		n, from, err := front.ReadFrom(p)
		if err == nil {
			client.Store(from)
		}
		return n, err
	}, func(p []byte) { back.Write(p) })
	go relay(back.Read, func(p []byte) { front.WriteTo(p, client.Load().(net.Addr)) })
	return front.LocalAddr()
}

func TestQUICOnANarrowPath(t *testing.T) {
	t.Parallel()
	r := newRig(t, true).start()
	r.far.addr = narrowPath(t, r.far.addr)
	client, backend := r.pair(r.near(r.leaf("client")).addr)
	data := stream()[:100_000]
	for _, conn := range []halfCloser{client, backend} {
		conn.Write(data)
		conn.CloseWrite()
	}
	expectAll(t, client, data)
	expectAll(t, backend, data)
}

func TestProbeFitsANarrowPath(t *testing.T) {
	server := Must(net.ListenPacket("udp", "127.0.0.1:0"))
	defer server.Close()
	go probe.Probe(t.Context(), server.LocalAddr().String(), probe.Options{QUIC: true})
	server.SetDeadline(time.Now().Add(patience))
	if n, _, err := server.ReadFrom(make([]byte, 1<<16)); err != nil || n > 1232 {
		t.Errorf("the first datagram has %d bytes: %v", n, err)
	}
}

// The reset often comes before the dial has returned.
func TestBackendThatAnswersAndResetsAtOnce(t *testing.T) {
	needLinux(t)
	backend := Loopback(t)
	go func() {
		for conn, err := backend.Accept(); err == nil; conn, err = backend.Accept() {
			io.WriteString(conn, "busy")
			reset(conn)
		}
	}()
	var clients sync.WaitGroup
	for range 8 {
		clients.Go(func() {
			for range 100 {
				conn, err := dialBackend(t.Context(), patience, Address{"tcp", backend.Addr().String()})
				if err != nil {
					t.Error(err)
					return
				}
				if got := expectReset(t, conn); string(got) != "busy" {
					t.Errorf("got %q", got)
				}
				conn.Close()
			}
		})
	}
	clients.Wait()
}
