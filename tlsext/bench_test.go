package tlsext_test

import (
	"bytes"
	"crypto/ecdh"
	"crypto/hpke"
	"crypto/tls"
	"io"
	"net"
	"testing"
	"time"

	"github.com/hybridtls/hybridtls/internal/stock"
	"github.com/hybridtls/hybridtls/internal/testpki"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/falcon"
	"github.com/hybridtls/hybridtls/sig/mldsa"
)

// A turnConn is one end of an in-memory link on which only one end runs at a
// time, and which adds up how long this end has run.
type turnConn struct {
	net.Conn
	in, out    *bytes.Buffer
	mine, next chan struct{}
	since      time.Time
	busy       time.Duration
}

func (c *turnConn) take() { <-c.mine; c.since = time.Now() }
func (c *turnConn) give() { c.busy += time.Since(c.since); c.next <- struct{}{} }

func (c *turnConn) Read(p []byte) (int, error) {
	if c.in.Len() == 0 {
		c.give()
		c.take()
	}
	return c.in.Read(p)
}

func (c *turnConn) Write(p []byte) (int, error) { return c.out.Write(p) }
func (c *turnConn) RemoteAddr() net.Addr        { return nil }

// A link times the two sides of handshake after handshake.
type link struct{ client, server *turnConn }

func newLink() link {
	up, down, first, second := new(bytes.Buffer), new(bytes.Buffer), make(chan struct{}, 1), make(chan struct{}, 1)
	first <- struct{}{}
	return link{&turnConn{in: down, out: up, mine: first, next: second}, &turnConn{in: up, out: down, mine: second, next: first}}
}

func (l link) handshake(b testing.TB, client, server *side) {
	done := make(chan error)
	go func() {
		l.server.take()
		err := server.wrap(l.server, false).Handshake()
		l.server.give()
		done <- err
	}()
	l.client.take()
	err := client.wrap(l.client, true).Handshake()
	l.client.give()
	if serverErr := <-done; err != nil || serverErr != nil {
		b.Fatal(err, serverErr)
	}
}

// BenchmarkHandshake alternates between tlsext and crypto/tls, and reports the
// time of each side and its ratio. Our group is X25519MLKEM768, and each chain
// is a leaf under a root.
func BenchmarkHandshake(b *testing.B) {
	chain := func(scheme sig.Scheme) *pki.Hierarchy {
		return must(pki.NewHierarchy(pki.HierarchyOptions{Scheme: scheme}))
	}
	p256, falcon512, classical := chain(sig.ECDSAP256()), chain(falcon.Falcon512()), []tls.CurveID{tls.X25519}
	for _, row := range []struct {
		name         string
		ours, theirs *pki.Hierarchy
		curves       []tls.CurveID // of crypto/tls
	}{
		{"p256", p256, p256, nil},
		{"p256-beside-classical", p256, p256, classical},
		{"falcon512-beside-classical", falcon512, p256, classical},
		{"falcon512-beside-mldsa44", falcon512, chain(mldsa.MLDSA44()), nil},
	} {
		b.Run(row.name, func(b *testing.B) {
			client, server := sides(row.ours)
			stdClient, stdServer := sides(row.theirs)
			stdClient.std, stdServer.std, stdClient.CurvePreferences = true, true, row.curves
			if c, _ := try(b, stdClient, stdServer); c.err != nil {
				b.Skip("this release's crypto/tls cannot: ", c.err)
			}
			compareHandshakes(b, client, server, stdClient, stdServer)
		})
	}
}

func compareHandshakes(b *testing.B, client, server, stdClient, stdServer *side) {
	ours, theirs := newLink(), newLink()
	for b.Loop() {
		ours.handshake(b, client, server)
		theirs.handshake(b, stdClient, stdServer)
	}
	b.ReportMetric(0, "ns/op")
	for role, ends := range map[string][2]*turnConn{"client": {ours.client, theirs.client}, "server": {ours.server, theirs.server}} {
		b.ReportMetric(float64(ends[0].busy.Microseconds())/float64(b.N), role+"-µs")
		b.ReportMetric(float64(ends[1].busy.Microseconds())/float64(b.N), "std-"+role+"-µs")
		b.ReportMetric(ends[0].busy.Seconds()/ends[1].busy.Seconds(), role+"-ratio")
	}
}

// BenchmarkUnmodified compares tls.Client and tls.Server under hybridgo -all with tlsext.
func BenchmarkUnmodified(b *testing.B) {
	if !stock.Replaced() {
		b.Skip("needs hybridgo test -all")
	}
	h := must(pki.NewHierarchy(pki.HierarchyOptions{Scheme: sig.ECDSAP256()}))
	client, server := sides(h)
	client.std, server.std = true, true
	extClient, extServer := sides(h)
	extClient.MinVersion = tls.VersionTLS13 // as in a plain build, its hello offers nothing older
	compareHandshakes(b, client, server, extClient, extServer)
}

// BenchmarkECH is [BenchmarkHandshake] with Encrypted Client Hello on both sides of the ratio.
func BenchmarkECH(b *testing.B) {
	h := must(pki.NewHierarchy(pki.HierarchyOptions{Scheme: sig.ECDSAP256()}))
	for name, kem := range map[string]hpke.KEM{"x25519": hpke.DHKEM(ecdh.X25519()), "xwing": hpke.MLKEM768X25519()} {
		b.Run(name, func(b *testing.B) {
			client, server := sides(h)
			server.EncryptedClientHelloKeys = testpki.UseECHWith(client.Config, kem)
			compareHandshakes(b, client, server, &side{Config: client.Clone(), std: true}, &side{Config: server.Clone(), std: true})
		})
	}
}

// BenchmarkBulk alternates 8 MiB over loopback between tlsext and crypto/tls.
func BenchmarkBulk(b *testing.B) {
	const total = 8 << 20
	for name, size := range map[string]int{"32KiB": 32 << 10, "1MiB": 1 << 20} {
		b.Run(name, func(b *testing.B) {
			var spent [2]time.Duration
			var transfer [2]func()
			for i := range transfer {
				client, server := sides(ecdsaPKI())
				client.std, server.std = i == 1, i == 1
				c, s := connect(b, client, server)
				out, in := make([]byte, size), make([]byte, size)
				transfer[i] = func() {
					go func() {
						for range total / size {
							c.Write(out)
						}
					}()
					for range total / size {
						must(io.ReadFull(s, in))
					}
				}
			}
			for b.Loop() {
				for i := range transfer {
					start := time.Now()
					transfer[i]()
					spent[i] += time.Since(start)
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(b.N)*total/1e6/spent[0].Seconds(), "MB/s")
			b.ReportMetric(spent[0].Seconds()/spent[1].Seconds(), "ratio")
		})
	}
}

// BenchmarkParallel runs whole handshakes on every core. Compare -cpu 1,2.
func BenchmarkParallel(b *testing.B) {
	client, server := sides(must(pki.NewHierarchy(pki.HierarchyOptions{})))
	b.RunParallel(func(pb *testing.PB) {
		for link := newLink(); pb.Next(); {
			link.handshake(b, client, server)
		}
	})
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "handshakes/s")
}

// A playback conn has one recorded flight to be read, and swallows the answer.
type playback struct {
	net.Conn
	bytes.Reader
}

func (c *playback) Read(p []byte) (int, error)  { return c.Reader.Read(p) }
func (c *playback) Write(p []byte) (int, error) { return len(p), nil }

// BenchmarkServerFlight is a server's work from the hello to its own Finished,
// which is all of its handshake but one MAC. It is for counting allocations and for profiles.
func BenchmarkServerFlight(b *testing.B) {
	h := must(pki.NewHierarchy(pki.HierarchyOptions{Scheme: sig.ECDSAP256()}))
	client, server := sides(h)
	hello := &tap{Conn: refusing{}}
	tls.Client(hello, client.Config).Handshake()
	for _, name := range []string{"tlsext", "std"} {
		b.Run(name, func(b *testing.B) {
			server.std = name == "std"
			conn := new(playback)
			b.ReportAllocs()
			for b.Loop() {
				conn.Reset(hello.written)
				if err := server.wrap(conn, false).Handshake(); err != io.EOF {
					b.Fatal(err)
				}
			}
		})
	}
}
