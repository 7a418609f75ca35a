package tlsext_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"math/big"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/hybridtls/hybridtls/internal/engine/record"
	"github.com/hybridtls/hybridtls/internal/engine/wire"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testpki"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/tlsext"
)

// manyCertificates returns a server with n chains, of which the last is for localhost.
func manyCertificates(n int) (client, server *side) {
	client, server = sides(ecdsaPKI())
	for i := range n - 1 {
		server.Certificates = append(server.Certificates, testpki.Leaf(fmt.Sprint(i, ".test"), sig.ECDSAP256(), ecdsaPKI().Issuer()))
	}
	slices.Reverse(server.Certificates)
	return client, server
}

// BenchmarkLargeConfig gives a server's time with a large config, over its time with a small one.
func BenchmarkLargeConfig(b *testing.B) {
	withRevocations := func(n int) (client, server *side) {
		revoked := make([]*x509.Certificate, n)
		for i := range revoked {
			revoked[i] = &x509.Certificate{SerialNumber: big.NewInt(int64(i + 1))}
		}
		client, server = mutualSides(ecdsaPKI())
		server.with(tlsext.WithCRLs(lists(ecdsaPKI(), revoked...)...))
		return client, server
	}
	for _, row := range []struct {
		name  string
		sides func(int) (client, server *side)
		size  int
	}{{"certificates", manyCertificates, 1000}, {"revocations", withRevocations, 100_000}} {
		for _, version := range []uint16{tls.VersionTLS13, tls.VersionTLS12} {
			b.Run(fmt.Sprintf("%d-%s/%x", row.size, row.name, version), func(b *testing.B) {
				smallClient, smallServer := row.sides(1)
				largeClient, largeServer := row.sides(row.size)
				smallClient.MaxVersion, largeClient.MaxVersion = version, version
				newLink().handshake(b, largeClient, largeServer) // which pays once for the config
				small, large := newLink(), newLink()
				for b.Loop() {
					small.handshake(b, smallClient, smallServer)
					large.handshake(b, largeClient, largeServer)
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(large.server.busy.Seconds()/small.server.busy.Seconds(), "ratio")
			})
		}
	}
}

// BenchmarkFirstHandshakes has thirty clients come at once to a config that has not been used.
func BenchmarkFirstHandshakes(b *testing.B) {
	for _, n := range []int{1000, 10_000} {
		client, server := manyCertificates(n)
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				unused := &side{Config: &tls.Config{Certificates: slices.Clone(server.Certificates)}}
				var all sync.WaitGroup
				for range 30 {
					all.Go(func() { newLink().handshake(b, client, unused) })
				}
				all.Wait()
			}
		})
	}
}

// A replay is a client that sends its bytes and then leaves.
type replay struct {
	net.Conn
	*bytes.Reader
}

func (r replay) Read(p []byte) (int, error) { return r.Reader.Read(p) }
func (replay) Write(p []byte) (int, error)  { return len(p), nil }
func (replay) RemoteAddr() net.Addr         { return nil }

// BenchmarkLargeHello gives the time that a server with 1,000 chains, a callback and
// an observer spends on a hello that is filled to the limit with one kind of entry.
func BenchmarkLargeHello(b *testing.B) {
	const room = wire.MaxMessage - 2<<10
	unknown := wire.Codes(bytes.Repeat([]byte{0x7b}, room))
	names := func(width, size int) wire.Strings {
		return Must(wire.NewStrings(width, slices.Repeat([][]byte{make([]byte, size)}, room/(width+size))))
	}
	fills := []struct {
		name string
		fill func(*wire.ClientHello)
	}{
		{"nothing", func(*wire.ClientHello) {}},
		{"authorities", func(h *wire.ClientHello) { h.Authorities = names(2, 1) }},
		{"protocols", func(h *wire.ClientHello) { h.ALPN = names(1, 1) }},
		{"suites", func(h *wire.ClientHello) { h.CipherSuites = slices.Concat(unknown, h.CipherSuites) }},
		{"groups", func(h *wire.ClientHello) { h.Groups = slices.Concat(unknown, h.Groups) }},
		{"schemes", func(h *wire.ClientHello) { h.Schemes = slices.Concat(unknown, h.Schemes) }},
		{"chain-schemes", func(h *wire.ClientHello) { h.CertSchemes = unknown }},
		{"name", func(h *wire.ClientHello) { h.ServerName = bytes.Repeat([]byte("A"), room) }},
		{"extensions", func(h *wire.ClientHello) {
			for i := range room / 4 {
				h.Others = h.Others.With(wire.Extension(1000+i*7919%60000), nil)
			}
		}},
		{"shares", func(h *wire.ClientHello) {
			h.KeyShares = slices.Clone(h.KeyShares)
			for i := range room / 5 {
				h.KeyShares = h.KeyShares.With(tls.CurveID(5000+i*7919%60000), []byte{0})
			}
		}},
		{"tickets", func(h *wire.ClientHello) {
			h.PSKModes, h.PSKs = []byte{1}, slices.Repeat([]wire.PSK{{Identity: []byte{0}, Binder: []byte{0}}}, room/9)
		}},
	}
	client, server := manyCertificates(1000)
	server.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) { return nil, nil }
	server.with(tlsext.WithObserver(func(tlsext.Report) {}))
	for _, versions := range []wire.Codes{{3, 4}, {3, 3}} {
		for _, row := range fills {
			b.Run(fmt.Sprintf("%s/%x", row.name, versions), func(b *testing.B) {
				hello := helloOf(b, client)
				hello.Versions = versions
				row.fill(&hello)
				var sent bytes.Buffer
				w := record.Writer{Sink: &sent}
				w.Add(record.Handshake, hello.Append(new(wire.Builder)), record.MaxPlaintext)
				Succeed(w.Flush())
				for b.Loop() {
					conn := tlsext.Server(replay{Reader: bytes.NewReader(sent.Bytes())}, server.Config, server.options...)
					conn.Handshake()
					if r := conn.Report(); r.Signature == "" && !strings.Contains(r.Error, "over the limit") {
						b.Fatal("the hello was not answered: ", r.Error)
					}
				}
			})
		}
	}
}

func TestLimitOnAHelloThatIsHandedOver(t *testing.T) {
	client, server := sides(ecdsaPKI())
	client.std, client.MaxVersion, client.NextProtos = true, tls.VersionTLS12, slices.Repeat([]string{"a"}, 1024)
	connect(t, client, server)
	client.NextProtos = append(client.NextProtos, "b")
	_, s := try(t, client, server)
	WantError(t, s.err, "1025 entries, over the limit of 1024")
}

func TestChosenConfigCostsLittle(t *testing.T) {
	allocations := func(n int) float64 {
		client, server := manyCertificates(n)
		choosing := &side{std: true, Config: Must(tlsext.ServerConfig(&tls.Config{
			GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return server.Config, nil },
		}))}
		connect(t, client, choosing)
		return testing.AllocsPerRun(5, func() { Must(choosing.GetConfigForClient(new(tls.ClientHelloInfo))) })
	}
	if one, many := allocations(1), allocations(300); many > 2*one {
		t.Errorf("allocations for each hello: %v with one chain, and %v with 300", one, many)
	}
}
