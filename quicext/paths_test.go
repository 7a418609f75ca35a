package quicext_test

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/testutils/simnet"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/pkifixture"
	"github.com/hybridtls/hybridtls/internal/testing/testpki"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/quicext"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/falcon"
	"github.com/hybridtls/hybridtls/sig/mldsa"
	"github.com/hybridtls/hybridtls/tlsext"
)

const rtt = 100 * time.Millisecond

var (
	clientAddr = &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 1}
	serverAddr = &net.UDPAddr{IP: net.IPv4(127, 0, 0, 2), Port: 2}
)

// A path is a simulated network in fake time. Its fault, if any, gets the number
// of each datagram in its direction, and returns an extra delay for each copy to deliver.
type path struct {
	simnet.PerfectRouter
	fault    func(fromClient bool, n int) []time.Duration
	server   func(*quic.Transport, *quic.Config)
	datagram uint16      // the size of each side's first ones; quic-go's default if zero
	client   *tls.Config // from quicext; made afresh if nil

	mu     sync.Mutex
	counts map[bool]int
}

func (p *path) SendPacket(packet simnet.Packet) error {
	if p.fault == nil {
		return p.PerfectRouter.SendPacket(packet) // in order
	}
	fromClient := packet.From.String() == clientAddr.String()
	p.mu.Lock()
	delays := p.fault(fromClient, p.counts[fromClient])
	p.counts[fromClient]++
	p.mu.Unlock()
	for _, delay := range delays {
		copied := packet
		copied.Data = append([]byte(nil), packet.Data...)
		time.AfterFunc(delay, func() { p.PerfectRouter.SendPacket(copied) })
	}
	return nil
}

func clientOnPath(h *pki.Hierarchy, opts ...tlsext.Option) *tls.Config {
	client, _ := configs(h)
	now := time.Now()
	client.Time = func() time.Time { return now } // the fake clock starts in 2000
	return ext(client, opts...)
}

// run makes one good connection over the path, and returns how long the client's handshake took.
func (p *path) run(t *testing.T, h *pki.Hierarchy) (took time.Duration) {
	_, server := configs(h)
	client := cmp.Or(p.client, clientOnPath(h))
	synctest.Test(t, func(t *testing.T) {
		p.counts = make(map[bool]int)
		network := &simnet.Simnet{Router: p}
		link := simnet.NodeBiDiLinkSettings{Latency: rtt / 2}
		dialing := &quic.Transport{Conn: network.NewEndpoint(clientAddr, link)}
		listening := &quic.Transport{Conn: network.NewEndpoint(serverAddr, link)}
		options := &quic.Config{InitialPacketSize: p.datagram}
		if p.server != nil {
			p.server(listening, options)
		}
		defer func() {
			dialing.Close()
			listening.Close()
			time.Sleep(time.Minute) // for what is still on its way
			network.Close()
		}()
		accepted := echo(listening, ext(server), options)

		start := time.Now()
		conn, err := dialing.Dial(t.Context(), serverAddr, client, &quic.Config{InitialPacketSize: p.datagram})
		if err != nil {
			t.Fatal(err)
		}
		took = time.Since(start)
		WantEqual(t, "ping", ping(conn), nil)
		WantEqual(t, "group", conn.ConnectionState().TLS.CurveID, tls.X25519MLKEM768)
		WantEqual(t, "post-quantum authentication", quicext.Report(conn).PostQuantumAuthentication, quicext.Hooked())
		time.Sleep(2 * time.Second)
		WantEqual(t, "connections", len(accepted), 1)
	})
	return took
}

func TestOneRoundTrip(t *testing.T) {
	needHook(t)
	for _, row := range []struct {
		name  string
		h     *pki.Hierarchy
		trips int
	}{{"falcon512", falconPKI(), 1}, {"mldsa65", pkifixture.NewChains(mldsa.MLDSA65()), 2}} {
		took := new(path).run(t, row.h)
		t.Logf("X25519MLKEM768, %s leaf and intermediate, on a path of %v: %v", row.name, rtt, took)
		WantEqual(t, "round trips with "+row.name, int(took/rtt), row.trips)
	}
}

// Each chain has a leaf and an intermediate.
func TestEveryChainInOneRoundTrip(t *testing.T) {
	needHook(t)
	for _, scheme := range []sig.Scheme{falcon.Falcon512(), falcon.Falcon1024(), mldsa.MLDSA44(), mldsa.MLDSA65(), mldsa.MLDSA87()} {
		h := pkifixture.NewChains(scheme)
		for _, datagram := range []uint16{1200, 1280} {
			trips := func(client *tls.Config) int {
				return int((&path{client: client, datagram: datagram}).run(t, h) / rtt)
			}
			var hellos []int
			learner := clientOnPath(h, tlsext.WithObserver(func(r tlsext.Report) { hellos = append(hellos, r.Messages[0].Bytes) }))
			got := [4]int{trips(learner), trips(learner), trips(learner), trips(clientOnPath(h, tlsext.WithHelloSize(7500)))}
			t.Logf("%s, datagrams of %d: hellos of %v bytes", scheme.Name(), datagram, hellos)

			waits := scheme != falcon.Falcon512()
			WantEqual(t, scheme.Name()+": round trips", got, [4]int{map[bool]int{false: 1, true: 2}[waits], 1, 1, 1})
			WantEqual(t, "the first hello is padded", hellos[0] > 2000, false)
			WantEqual(t, "later ones are padded, alike", [2]bool{hellos[1] > 2000, max(hellos[2]-hellos[1], hellos[1]-hellos[2]) < 50}, [2]bool{waits, true})
		}
	}
}

func TestPaddingIsForgotten(t *testing.T) {
	needHook(t)
	large, small := pkifixture.NewChains(mldsa.MLDSA65()), falconPKI()
	var hellos []bool
	client, _ := configs(small)
	now := time.Now()
	client.Time, client.RootCAs = func() time.Time { return now }, testpki.Pool(&large.Root, &small.Root)
	p := &path{client: ext(client, tlsext.WithObserver(func(r tlsext.Report) { hellos = append(hellos, r.Messages[0].Bytes > 2000) }))}
	for _, h := range []*pki.Hierarchy{large, small, small} {
		p.run(t, h)
	}
	WantEqual(t, "padded", [3]bool(hellos), [3]bool{false, true, false})

	hellos = nil
	p.run(t, large)
	_, untrusted := configs(ecdsaPKI())
	if _, _, err := try(t, p.client, untrusted); err == nil {
		t.Fatal("an untrusted server passes")
	}
	p.run(t, large)
	WantEqual(t, "padded, around a failure", [3]bool(hellos), [3]bool{false, true, false})
}

func TestBadPaths(t *testing.T) {
	paths := map[string]*path{
		"Retry":               {server: func(tr *quic.Transport, _ *quic.Config) { tr.VerifySourceAddress = func(net.Addr) bool { return true } }},
		"version negotiation": {server: func(_ *quic.Transport, c *quic.Config) { c.Versions = []quic.Version{quic.Version2} }},
		"all repeated":        {fault: func(bool, int) []time.Duration { return []time.Duration{0, 30 * time.Millisecond} }},
		"all reversed": {fault: func(_ bool, n int) []time.Duration {
			return []time.Duration{time.Duration(max(0, 12-n)) * time.Millisecond}
		}},
	}
	for sender, datagrams := range map[string]int{"client": 5, "server": 7} {
		for victim := range datagrams {
			for fate, delays := range map[string][]time.Duration{"lost": nil, "late": {3 * rtt / 2}} {
				paths[fmt.Sprintf("%s's datagram %d %s", sender, victim, fate)] = &path{fault: func(fromClient bool, n int) []time.Duration {
					if fromClient == (sender == "client") && n == victim {
						return delays
					}
					return []time.Duration{0}
				}}
			}
		}
	}
	for name, p := range paths {
		t.Run(name, func(t *testing.T) {
			if took := p.run(t, bestPKI()); p.server != nil && took < 2*rtt {
				t.Errorf("took %v, so the path's fault had no effect", took)
			}
		})
	}
}
