package tlsext_test

import (
	"bytes"
	"crypto/tls"
	"errors"
	"go/version"
	"io"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hybridtls/hybridtls/internal/engine/wire"
	"github.com/hybridtls/hybridtls/internal/stdtls/handover"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testpki"
	"github.com/hybridtls/hybridtls/kex"
	"github.com/hybridtls/hybridtls/kex/x25519kyber"
	"github.com/hybridtls/hybridtls/report"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/tlsext"
)

func TestTLS12Client(t *testing.T) {
	client, server := mutualSides(ecdsaPKI())
	client.std, client.MaxVersion, client.ClientSessionCache = true, tls.VersionTLS12, tls.NewLRUClientSessionCache(1)
	server.Certificates = []tls.Certificate{falconPKI().Server, ecdsaPKI().Server}
	c, s := connect(t, client, server)
	r := s.report()
	WantEqual(t, "report", [4]string{r.Version, r.Group, r.Signature, r.Engine}, [4]string{"TLS 1.2", "x25519", "ecdsa", "crypto/tls"})
	WantEqual(t, "reason", r.WhyClassical, report.PeerTLS12)
	WantEqual(t, "counts bytes", r.BytesSent > 1000 && r.BytesReceived > 1000, true)
	ours, theirs := s.ConnectionState(), c.ConnectionState()
	if !bytes.Equal(Must(ours.ExportKeyingMaterial("x", nil, 9)), Must(theirs.ExportKeyingMaterial("x", nil, 9))) {
		t.Error("the exporters differ")
	}
	if found, _ := tlsext.ReportOf(&ours); found.Version != "TLS 1.2" {
		t.Error("the state does not lead to the report")
	}
	wantResumed(t, client, server, true)
}

func TestTLS12ClientIsHeldToTheOptions(t *testing.T) {
	onlyHybrid := tlsext.WithGroups(x25519kyber.X25519MLKEM768())
	client, server := sides(ecdsaPKI())
	client.std, client.MaxVersion = true, tls.VersionTLS12
	server.with(onlyHybrid)
	c, _ := try(t, client, server)
	WantError(t, c.err, "remote error: tls: handshake failure")

	client, server = sides(hierarchy(sig.ECDSAP256(), sig.RSAPSS256()))
	client.std, client.MaxVersion = true, tls.VersionTLS12
	client.CipherSuites = []uint16{tls.TLS_RSA_WITH_AES_128_GCM_SHA256} // which needs no group
	server.CipherSuites = client.CipherSuites
	connect(t, client, server)
	server.with(onlyHybrid)
	_, s := try(t, client, server)
	WantError(t, s.err, "not one of the named groups")

	client, server = mutualSides(ecdsaPKI())
	client.std, client.MaxVersion = true, tls.VersionTLS12
	server.Certificates = []tls.Certificate{Must(issueLeaf(ecdsaPKI(), sig.Ed25519(), nil))}
	server.with(tlsext.WithSchemes(sig.Ed25519()))
	_, s = try(t, client, server)
	WantError(t, s.err, "none of the named signature schemes")
}

func TestDowngradeSentinelIsSent(t *testing.T) {
	client, server := sides(ecdsaPKI())
	client.std, client.MaxVersion = true, tls.VersionTLS12
	rawClient, rawServer := socketPair(t)
	answered := &tap{Conn: rawServer}
	exchange(client.wrap(rawClient, true), server.wrap(answered, false))
	WantEqual(t, "end of the random", string(answered.firstMessage()[6+24:6+32]), "DOWNGRD\x01")
}

func TestTLS12Server(t *testing.T) {
	_, server := sides(ecdsaPKI())
	var dials atomic.Int32
	server.std, server.MaxVersion = true, tls.VersionTLS12
	server.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) { dials.Add(1); return nil, nil }
	addr := serve(t, server)

	client, _ := sides(ecdsaPKI())
	var reports []tlsext.Report
	conn := Must(tlsext.Dial("tcp", addr, client.Config, tlsext.WithObserver(func(r tlsext.Report) { reports = append(reports, r) })))
	defer conn.Close()
	WantEqual(t, "ping", ping(conn), nil)
	if len(reports) != 1 || !reports[0].Redialed || reports[0].WhyClassical != report.PeerTLS12 {
		t.Errorf("reports are %+v", reports)
	}

	for name, set := range map[string]func(*side){
		"policy":     func(s *side) { s.with(tlsext.WithPolicy(tlsext.RequireKeyExchange)) },
		"groups":     func(s *side) { s.with(tlsext.WithGroups(kex.Default()...)) },
		"schemes":    func(s *side) { s.with(tlsext.WithSchemes(tlsext.DefaultSchemes()...)) },
		"MinVersion": func(s *side) { s.MinVersion = tls.VersionTLS13 },
	} {
		client, _ := sides(ecdsaPKI())
		set(client)
		dials.Store(0)
		_, err := tlsext.Dial("tcp", addr, client.Config, client.options...)
		wantIs(t, err, tls.AlertError(70))
		WantEqual(t, "dials with "+name, dials.Load(), 1)
	}

	client.RootCAs = falconPKI().Roots
	_, err := tlsext.Dial("tcp", addr, client.Config)
	WantError(t, err, "unknown authority") // the second dial's error is the useful one

	c, _ := try(t, client, server)
	WantError(t, c.err, "use tlsext.Dial or set MaxVersion")
}

// A server from before supported_versions answers with a whole flight in one record.
func TestOldServersFlight(t *testing.T) {
	var flight, record wire.Builder
	hello := flight.OpenMessage(wire.TypeServerHello)
	flight.Uint16(tls.VersionTLS12)
	flight.Raw(make([]byte, 32+1))
	flight.Uint16(tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256)
	flight.Uint8(0)
	flight.Close(hello)
	flight.Close(flight.OpenMessage(wire.TypeCertificate))
	record.Raw([]byte{22, 3, 3})
	record.Bytes(2, flight.Buf)

	client, _ := sides(ecdsaPKI())
	rawClient, rawServer := socketPair(t)
	Must(rawServer.Write(record.Buf))
	conn := tlsext.Client(rawClient, client.Config)
	WantError(t, conn.Handshake(), "unsupported protocol version 303")
	WantEqual(t, "reason", conn.Report().WhyClassical, report.PeerTLS12)
}

func TestForgedRefusal(t *testing.T) {
	client, server := mutualSides(ecdsaPKI())
	listener := Loopback(t)
	second := make(chan end)
	go func() {
		first := Must(listener.Accept())
		defer first.Close()
		first.Write([]byte{21, 3, 3, 0, 2, 2, 70})
		conn := server.wrap(Must(listener.Accept()), false)
		defer conn.Close()
		second <- end{conn, conn.Handshake()}
	}()
	_, err := tlsext.Dial("tcp", listener.Addr().String(), client.Config)
	wantIs(t, err, tls.AlertError(70))
	if s := <-second; s.err == nil || len(s.ConnectionState().PeerCertificates) > 0 {
		t.Error("the second dial went on in TLS 1.3")
	}
}

func TestDroppedHelloGivesAHintAndNoFallback(t *testing.T) {
	var dials atomic.Int32
	addr := AcceptAll(t, Loopback(t), func(conn net.Conn) {
		dials.Add(1)
		io.Copy(io.Discard, conn)
	})
	client, _ := sides(ecdsaPKI())
	_, err := tlsext.DialWithDialer(&net.Dialer{Timeout: time.Second}, "tcp", addr, client.Config)
	WantError(t, err, "middlebox")
	if timeout, ok := errors.AsType[net.Error](err); !ok || !timeout.Timeout() {
		t.Errorf("%v is not a timeout", err)
	}
	WantEqual(t, "dials", dials.Load(), 1)
}

// An old go line in go.mod sets this by default. In Go 1.26 it gives callbacks an exporter that panics.
func TestHandOverWithUnsafeExporters(t *testing.T) {
	if version.Compare(runtime.Version(), "go1.27") >= 0 {
		t.Skip("the setting is gone")
	}
	t.Setenv("GODEBUG", "tlsunsafeekm=1")
	client, server := mutualSides(ecdsaPKI())
	client.MaxVersion = tls.VersionTLS12
	server.VerifyConnection = func(state tls.ConnectionState) error {
		tlsext.ReportOf(&state)
		return nil
	}
	connect(t, client, server)
}

// Configs and options are shared by connections of every kind, as the race detector checks.
func TestConcurrentUseOfGuardedConfigs(t *testing.T) {
	client, server := mutualSides(ecdsaPKI())
	server.Certificates = append(server.Certificates, testpki.Leaf("b.test", sig.ECDSAP256(), ecdsaPKI().Issuer()))
	client.ClientSessionCache = tls.NewLRUClientSessionCache(2)
	opts := []tlsext.Option{tlsext.WithCRLs(lists(ecdsaPKI())...), tlsext.WithObserver(func(tlsext.Report) {})}
	sharedClient, sharedServer := forQUIC(handover.Either, client.Config, opts...), forQUIC(handover.Server, server.Config, opts...)
	old := client.Clone()
	old.MaxVersion = tls.VersionTLS12
	var group sync.WaitGroup
	for range 3 {
		for _, c := range []*side{{client.Config, opts, false}, {old, opts, false}, {sharedClient, nil, true}, {sharedClient, nil, false}} {
			for _, s := range []*side{{server.Config, opts, false}, {server.Clone(), opts, false}, {sharedServer, nil, true}, {sharedServer, nil, false}} {
				group.Go(func() {
					for range 2 {
						if c, s := try(t, c, s); c.err != nil || s.err != nil {
							t.Error(c.err, s.err)
						}
					}
				})
			}
		}
	}
	group.Wait()
}

func TestWarningBeforeTheHelloAsInCryptoTLS(t *testing.T) {
	eachEngine(t, ecdsaPKI(), func(t *testing.T, client, server *side) {
		for _, std := range []bool{true, false} {
			client.std, server.std = std, std
			rawClient, rawServer := socketPair(t)
			for _, conn := range []net.Conn{rawClient, rawServer} {
				Must(conn.Write([]byte{21, 3, 3, 0, 2, 1, 100})) // no_renegotiation
			}
			if c, s := exchange(client.wrap(rawClient, true), server.wrap(rawServer, false)); c.err != nil || s.err != nil {
				t.Errorf("on crypto/tls: %v; client: %v; server: %v", std, c.err, s.err)
			}
		}
	})
}
