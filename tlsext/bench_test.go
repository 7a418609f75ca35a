package tlsext_test

import (
	"bytes"
	"crypto/ecdh"
	"crypto/hpke"
	"crypto/tls"
	"io"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/hybridtls/hybridtls/internal/stdtls/stock"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testpki"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/falcon"
	"github.com/hybridtls/hybridtls/sig/mldsa"
	"github.com/hybridtls/hybridtls/tlsext"
)

// A turnConn is one end of an in-memory link on which only one end runs at a
// time, and which adds up how long this end has run.
type turnConn struct {
	net.Conn
	in, out    *bytes.Buffer
	mine, next chan struct{}
	since      time.Time
	busy       time.Duration
	laps       []time.Duration
}

// lap ends the timing of one handshake.
func (c *turnConn) lap() { c.laps, c.busy = append(c.laps, c.busy), 0 }

// mean is in microseconds. It includes the garbage collector's share.
func (c *turnConn) mean() float64 {
	var sum time.Duration
	for _, lap := range c.laps {
		sum += lap
	}
	return sum.Seconds() * 1e6 / float64(len(c.laps))
}

// median leaves that out, but holds steady on a busy machine.
func (c *turnConn) median() float64 {
	return slices.Sorted(slices.Values(c.laps))[len(c.laps)/2].Seconds() * 1e6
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

// RemoteAddr is nil unless a benchmark has lent c a Conn for its addresses.
func (c *turnConn) RemoteAddr() net.Addr {
	if c.Conn == nil {
		return nil
	}
	return c.Conn.RemoteAddr()
}

// A link times the two sides of handshake after handshake.
type link struct {
	client, server *turnConn
	tickets        bool // the client reads a byte after the handshake, and so its ticket
}

func newLink() link {
	up, down, first, second := new(bytes.Buffer), new(bytes.Buffer), make(chan struct{}, 1), make(chan struct{}, 1)
	first <- struct{}{}
	return link{client: &turnConn{in: down, out: up, mine: first, next: second}, server: &turnConn{in: up, out: down, mine: second, next: first}}
}

// handshake runs one handshake.
func (l link) handshake(b testing.TB, client, server *side) (resumed bool) {
	done := make(chan error)
	go func() {
		l.server.take()
		conn := server.wrap(l.server, false)
		err := conn.Handshake()
		if err == nil && l.tickets {
			_, err = conn.Write([]byte{0})
		}
		l.server.give()
		done <- err
	}()
	l.client.take()
	conn := client.wrap(l.client, true)
	err := conn.Handshake()
	if err == nil && l.tickets {
		_, err = conn.Read([]byte{0})
	}
	l.client.give()
	if serverErr := <-done; err != nil || serverErr != nil {
		b.Fatal(err, serverErr)
	}
	if !l.tickets {
		return false
	}
	l.server.take() // the next handshake starts with the client's turn
	l.server.give()
	return conn.ConnectionState().DidResume
}

// BenchmarkHandshake alternates between tlsext and crypto/tls, and reports the
// time of each side and its ratio. Our group is X25519MLKEM768, and each chain
// is a leaf under a root.
func BenchmarkHandshake(b *testing.B) {
	p256, falcon512, mldsa44, mldsa65 := sig.ECDSAP256(), falcon.Falcon512(), mldsa.MLDSA44(), mldsa.MLDSA65()
	classical := []tls.CurveID{tls.X25519}
	for _, row := range []struct {
		name           string
		ours, theirs   sig.Scheme
		curves         []tls.CurveID // of crypto/tls
		unseen, resume bool
		mutual         bool
	}{
		{name: "p256", ours: p256, theirs: p256},
		{name: "p256-unseen", ours: p256, theirs: p256, unseen: true},
		{name: "p256-resumed", ours: p256, theirs: p256, resume: true},
		{name: "falcon512", ours: falcon512, theirs: p256},
		{name: "falcon512-unseen", ours: falcon512, theirs: p256, unseen: true},
		{name: "mldsa44", ours: mldsa44, theirs: p256},
		{name: "mldsa44-unseen", ours: mldsa44, theirs: p256, unseen: true},
		{name: "mldsa44-mutual", ours: mldsa44, theirs: p256, mutual: true},
		{name: "mldsa65", ours: mldsa65, theirs: p256},
		{name: "mldsa65-unseen", ours: mldsa65, theirs: p256, unseen: true},
		{name: "mldsa65-mutual", ours: mldsa65, theirs: p256, mutual: true},
		{name: "p256-beside-classical", ours: p256, theirs: p256, curves: classical},
		{name: "falcon512-beside-classical", ours: falcon512, theirs: p256, curves: classical},
		{name: "falcon512-beside-mldsa44", ours: falcon512, theirs: mldsa44},
	} {
		b.Run(row.name, func(b *testing.B) {
			ours, theirs := newContender(row.ours, row.unseen), newContender(row.theirs, row.unseen)
			if row.mutual {
				ours.client, ours.server = mutualSides(ours.hierarchy)
				theirs.client, theirs.server = mutualSides(theirs.hierarchy)
			}
			theirs.client.std, theirs.server.std, theirs.client.CurvePreferences = true, true, row.curves
			if c, _ := try(b, theirs.client, theirs.server); c.err != nil {
				b.Skip("this release's crypto/tls cannot: ", c.err)
			}
			for _, c := range []*contender{ours, theirs} {
				if c.link.tickets = row.resume; row.resume {
					c.client.ClientSessionCache = tls.NewLRUClientSessionCache(1)
				}
			}
			compareHandshakes(b, ours, theirs)
		})
	}
}

// A contender is a client and a server whose handshakes are timed.
type contender struct {
	hierarchy      *pki.Hierarchy
	link           link
	client, server *side
	renew          func() // runs before each handshake, and is not timed
}

// newContender's server has a new leaf with a new key in each handshake if unseen
// is set. Only the client's time means anything then, since no server works that way.
func newContender(scheme sig.Scheme, unseen bool) *contender {
	h := Must(pki.NewHierarchy(pki.HierarchyOptions{Scheme: scheme}))
	c := &contender{hierarchy: h, link: newLink(), renew: func() {}}
	c.client, c.server = sides(h)
	if unseen {
		template := *h.Server.Leaf
		template.SerialNumber, template.SubjectKeyId = nil, nil
		c.renew = func() {
			c.server.Config = c.server.Clone()
			c.server.Certificates = []tls.Certificate{Must(pki.With(scheme).Issue(&template, scheme, &h.Root))}
		}
	}
	return c
}

func compareHandshakes(b *testing.B, ours, theirs *contender) {
	both := []*contender{ours, theirs}
	for _, c := range both { // which pays for what is done once, and gets the first ticket
		c.link.handshake(b, c.client, c.server)
		c.link.client.busy, c.link.server.busy = 0, 0
	}
	for b.Loop() {
		ours.renew()
		theirs.renew()
		for _, c := range both {
			if c.link.handshake(b, c.client, c.server) != c.link.tickets {
				b.Fatal("the session was not resumed")
			}
			c.link.client.lap()
			c.link.server.lap()
		}
	}
	b.ReportMetric(0, "ns/op")
	for role, ends := range map[string][2]*turnConn{"client": {ours.link.client, theirs.link.client}, "server": {ours.link.server, theirs.link.server}} {
		b.ReportMetric(ends[0].mean(), role+"-µs")
		b.ReportMetric(ends[1].mean(), "std-"+role+"-µs")
		b.ReportMetric(ends[0].mean()/ends[1].mean(), role+"-ratio")
		b.ReportMetric(ends[0].median()/ends[1].median(), role+"-median-ratio")
	}
}

// BenchmarkUnmodified compares tls.Client and tls.Server under hybridgo -all with tlsext.
func BenchmarkUnmodified(b *testing.B) {
	if !stock.Replaced() {
		b.Skip("needs hybridgo test -all")
	}
	rebuilt, direct := newContender(sig.ECDSAP256(), false), newContender(sig.ECDSAP256(), false)
	rebuilt.client.std, rebuilt.server.std = true, true
	direct.client.MinVersion = tls.VersionTLS13 // as in a plain build, its hello offers nothing older
	compareHandshakes(b, rebuilt, direct)
}

// BenchmarkECH is [BenchmarkHandshake] with Encrypted Client Hello on both sides of the ratio.
func BenchmarkECH(b *testing.B) {
	for name, kem := range map[string]hpke.KEM{"x25519": hpke.DHKEM(ecdh.X25519()), "xwing": hpke.MLKEM768X25519()} {
		b.Run(name, func(b *testing.B) {
			ours, theirs := newContender(sig.ECDSAP256(), false), newContender(sig.ECDSAP256(), false)
			for _, c := range []*contender{ours, theirs} {
				c.server.EncryptedClientHelloKeys = testpki.UseECHWith(c.client.Config, kem)
			}
			theirs.client.std, theirs.server.std = true, true
			compareHandshakes(b, ours, theirs)
		})
	}
}

// BenchmarkUnusedFeatures has a client that uses neither ECH nor trust anchor IDs. The
// ratio is that of a server with keys for the one and an ID for the other to a server without.
func BenchmarkUnusedFeatures(b *testing.B) {
	equipped, bare := newContender(sig.ECDSAP256(), false), newContender(sig.ECDSAP256(), false)
	equipped.server.EncryptedClientHelloKeys = testpki.UseECH(new(tls.Config))
	Succeed(tlsext.SetTrustAnchor(&equipped.server.Certificates[0], tlsext.TrustAnchor{ID: "32473.1"}))
	compareHandshakes(b, equipped, bare)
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
						Must(io.ReadFull(s, in))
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
	client, server := sides(Must(pki.NewHierarchy(pki.HierarchyOptions{})))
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
	h := Must(pki.NewHierarchy(pki.HierarchyOptions{Scheme: sig.ECDSAP256()}))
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
