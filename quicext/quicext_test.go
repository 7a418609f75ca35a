package quicext_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/hybridtls/hybridtls/ciphers"
	"github.com/hybridtls/hybridtls/ciphers/lea"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/pkifixture"
	"github.com/hybridtls/hybridtls/kex/mlkem"
	"github.com/hybridtls/hybridtls/quicext"
	"github.com/hybridtls/hybridtls/report"
	"github.com/hybridtls/hybridtls/sig/falcon"
	"github.com/hybridtls/hybridtls/sig/mldsa"
	"github.com/hybridtls/hybridtls/tlsext"
)

func TestPlainBuildNamesTheCommand(t *testing.T) {
	if quicext.Hooked() {
		t.Skip("for a plain build")
	}
	client, server := configs(falconPKI())
	curves, mutual := client.Clone(), &tls.Config{Certificates: []tls.Certificate{ecdsaPKI().Client}}
	curves.CurvePreferences = []tls.CurveID{0x6399, tls.X25519}
	for what, build := range map[string]func() (*tls.Config, error){
		"key is for falcon512":  func() (*tls.Config, error) { return quicext.Config(server) },
		"scheme falcon512":      func() (*tls.Config, error) { return quicext.Config(client, tlsext.WithSchemes(falcon.Falcon512())) },
		"X25519Kyber768Draft00": func() (*tls.Config, error) { return quicext.Config(curves) },
		"choice of key shares":  func() (*tls.Config, error) { return quicext.Config(mutual, tlsext.WithKeyShares()) },
		"key shares":            func() (*tls.Config, error) { return quicext.Config(client, tlsext.WithKeyShares()) },
	} {
		if _, err := build(); !errors.Is(err, quicext.ErrNotHooked) || !strings.Contains(err.Error(), what) || !strings.Contains(err.Error(), "go tool hybridgo") {
			t.Errorf("%s: error is %v", what, err)
		}
	}
}

func TestStockPeers(t *testing.T) {
	client, server := configs(ecdsaPKI())
	for _, pair := range [][2]*tls.Config{{ext(client), server}, {client, ext(server)}} {
		c, s := connect(t, pair[0], pair[1])
		ours, theirs := c.ConnectionState().TLS, s.ConnectionState().TLS
		WantEqual(t, "exporter", string(Must(ours.ExportKeyingMaterial("x", nil, 16))), string(Must(theirs.ExportKeyingMaterial("x", nil, 16))))
		WantEqual(t, "client's engine", quicext.Report(c).Engine == "hybridtls", quicext.Hooked() && pair[0] != client)
		WantEqual(t, "server's engine", quicext.Report(s).Engine == "hybridtls", quicext.Hooked() && pair[1] != server)
		WantEqual(t, "roles", quicext.Report(c).Role+quicext.Report(s).Role, "clientserver")
		WantEqual(t, "group", quicext.Report(s).Group, "X25519MLKEM768")
	}
}

func TestCallbacksSeeTheSameAsUnderStock(t *testing.T) {
	observe := func(wrap func(*tls.Config) *tls.Config) string {
		var onClient, onServer strings.Builder
		client, inner := configs(ecdsaPKI())
		hello := func(h *tls.ClientHelloInfo) {
			fmt.Fprintln(&onServer, h.ServerName, h.SupportedProtos, h.SupportedVersions, h.Conn.LocalAddr().Network(),
				h.Conn.RemoteAddr().(*net.UDPAddr).IP, h.Context().Value(quic.QUICVersionContextKey))
		}
		verify := func(out *strings.Builder) func(tls.ConnectionState) error {
			return func(s tls.ConnectionState) error {
				_, err := fmt.Fprintln(out, s.Version, s.ServerName, s.NegotiatedProtocol, s.CurveID, s.HandshakeComplete, len(s.PeerCertificates), len(s.VerifiedChains))
				return err
			}
		}
		inner.Certificates, inner.ClientAuth = nil, tls.RequireAndVerifyClientCert
		inner.GetCertificate = func(h *tls.ClientHelloInfo) (*tls.Certificate, error) { hello(h); return &ecdsaPKI().Server, nil }
		inner.VerifyConnection, client.VerifyConnection = verify(&onServer), verify(&onClient)
		client.GetClientCertificate = func(r *tls.CertificateRequestInfo) (*tls.Certificate, error) {
			fmt.Fprintln(&onClient, r.Version, len(r.AcceptableCAs), r.Context().Value(quic.QUICVersionContextKey))
			return &ecdsaPKI().Client, nil
		}
		server := &tls.Config{GetConfigForClient: func(h *tls.ClientHelloInfo) (*tls.Config, error) { hello(h); return inner, nil }}
		connect(t, wrap(client), wrap(server))
		return onClient.String() + onServer.String()
	}
	stock := observe(func(c *tls.Config) *tls.Config { return c })
	WantEqual(t, "calls", strings.Count(stock, "\n"), 5)
	WantEqual(t, "what they saw", observe(func(c *tls.Config) *tls.Config { return ext(c) }), stock)
}

func TestAlertsAreErrors(t *testing.T) {
	wantAlert := func(err error, alert uint64) {
		t.Helper()
		if fault, ok := errors.AsType[*quic.TransportError](err); !ok || uint64(fault.ErrorCode) != 0x100+alert {
			t.Errorf("error is %v, want alert %d", err, alert)
		}
	}
	client, server := configs(ecdsaPKI())
	client.NextProtos = []string{"other"}
	_, _, err := try(t, ext(client), ext(server))
	wantAlert(err, 120)

	client.NextProtos, client.ServerName = server.NextProtos, "other.test"
	_, _, err = try(t, ext(client), ext(server))
	wantAlert(err, 42)
	WantEqual(t, "type of the cause", errors.As(err, new(*tls.CertificateVerificationError)), true)

	needHook(t)
	client.NextProtos, server.NextProtos = nil, nil
	_, _, err = try(t, ext(client), ext(server))
	wantAlert(err, 120)
}

func TestTicketThatFailsIsForgotten(t *testing.T) {
	client, server := configs(bestPKI())
	cache := newCache()
	client.ClientSessionCache = cache
	client = ext(client)
	connect(t, client, ext(server))
	cache.wait(t)
	server.UnwrapSession = func([]byte, tls.ConnectionState) (*tls.SessionState, error) {
		return nil, errors.New("the session store is down")
	}
	for _, works := range []bool{false, true} {
		_, _, err := try(t, client, ext(server))
		WantEqual(t, "success", err == nil, works)
	}
}

func TestPolicyAndObserver(t *testing.T) {
	reports := make(chan tlsext.Report, 4)
	watch, require := tlsext.WithObserver(func(r tlsext.Report) { reports <- r }), tlsext.WithPolicy(tlsext.RequireKeyExchange)
	client, server := configs(bestPKI())
	connect(t, ext(client, require), ext(server, require, watch))
	r := <-reports
	WantEqual(t, "report", [3]string{r.Transport, r.Role, r.Group}, [3]string{"quic", "server", "X25519MLKEM768"})
	WantEqual(t, "post-quantum authentication", r.PostQuantumAuthentication, quicext.Hooked())
	WantEqual(t, "has the address", r.RemoteAddr != "", quicext.Hooked())

	client.CurvePreferences = []tls.CurveID{tls.X25519}
	connect(t, ext(client, watch), ext(server))
	WantEqual(t, "reason", (<-reports).WhyClassical, report.ConfigNoHybrid)
	_, err := quicext.Config(client, require)
	WantEqual(t, "refused when configured", errors.Is(err, tlsext.ErrPolicy), true)

	outer := &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return server, nil }}
	for _, config := range []*tls.Config{server, outer} {
		_, _, err = try(t, ext(client), ext(config, require, watch))
		WantEqual(t, "classical client is refused", err != nil, true)
		WantEqual(t, "reason", (<-reports).WhyClassical, report.PeerNoHybrid)
	}
	client, server = configs(ecdsaPKI())
	_, err = quicext.Config(server, tlsext.WithPolicy(tlsext.RequireAll))
	WantEqual(t, "classical certificate is refused", errors.Is(err, tlsext.ErrPolicy), true)
	if strict, err := quicext.Config(client, tlsext.WithPolicy(tlsext.RequireAll)); err == nil {
		_, _, err = try(t, strict, ext(server))
		WantEqual(t, "classical server is refused", err != nil, true)
	}
}

type handshaker interface {
	net.Conn
	Handshake() error
}

func TestReuseOnTCP(t *testing.T) {
	t.Run("crypto/tls", func(t *testing.T) { testReuseOnTCP(t, tls.Client, tls.Server) })
	t.Run("tlsext", func(t *testing.T) {
		testReuseOnTCP(t,
			func(conn net.Conn, c *tls.Config) *tlsext.Conn { return tlsext.Client(conn, c) },
			func(conn net.Conn, c *tls.Config) *tlsext.Conn { return tlsext.Server(conn, c) })
	})
}

func testReuseOnTCP[C handshaker](t *testing.T, newClient, newServer func(net.Conn, *tls.Config) C) {
	overTCP := func(client, server *tls.Config) error {
		listener := Loopback(t)
		done := make(chan error)
		go func() {
			conn := newServer(Must(listener.Accept()), server)
			defer conn.Close()
			done <- conn.Handshake()
		}()
		conn := newClient(Must(net.Dial("tcp", listener.Addr().String())), client)
		defer conn.Close()
		err := conn.Handshake()
		if err != nil {
			conn.Close()
		}
		return errors.Join(err, <-done)
	}
	require := tlsext.WithPolicy(tlsext.RequireKeyExchange)
	for name, weaken := range map[string]func(*tls.Config){
		"nothing": func(*tls.Config) {},
		"curves":  func(c *tls.Config) { c.CurvePreferences = []tls.CurveID{tls.X25519} },
		"TLS 1.2": func(c *tls.Config) { c.MaxVersion = tls.VersionTLS12 },
	} {
		client, server := configs(ecdsaPKI())
		strictClient, strictServer := ext(client, require), ext(server, require)
		weaken(client)
		weaken(server)
		WantEqual(t, "client passes with "+name, overTCP(strictClient, server) == nil, name == "nothing")
		WantEqual(t, "server passes with "+name, overTCP(client, strictServer) == nil, name == "nothing")
	}
	needHook(t)
	client, server := configs(ecdsaPKI())
	WantEqual(t, "another group passes", overTCP(client, ext(server, tlsext.WithGroups(mlkem.MLKEM512()))) == nil, false)
	WantEqual(t, "a classical server passes", overTCP(ext(client, tlsext.WithPolicy(tlsext.RequireAll)), server) == nil, false)

	client, server = configs(falconPKI())
	client.Certificates, server.ClientCAs, server.ClientAuth = []tls.Certificate{ecdsaPKI().Client}, ecdsaPKI().Roots, tls.RequireAndVerifyClientCert
	WantEqual(t, "a classical client passes", overTCP(client, ext(server, tlsext.WithPolicy(tlsext.RequireAll))) == nil, false)
	WantEqual(t, "our own classical certificate passes", overTCP(ext(client, tlsext.WithPolicy(tlsext.RequireAll)), server) == nil, false)
}

func TestPolicySurvivesASecondConfig(t *testing.T) {
	client, server := configs(bestPKI())
	strict := ext(server, tlsext.WithPolicy(tlsext.RequireKeyExchange))
	choosing := &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return strict, nil }}
	for _, curve := range []tls.CurveID{tls.X25519MLKEM768, tls.X25519} {
		client.CurvePreferences = []tls.CurveID{curve}
		for _, outer := range []*tls.Config{strict, choosing} {
			_, _, err := try(t, ext(client), ext(outer))
			WantEqual(t, curve.String()+" passes", err == nil, curve == tls.X25519MLKEM768)
		}
	}
}

func TestLargeChainIsWarnedAbout(t *testing.T) {
	needHook(t)
	var log bytes.Buffer
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
	_, server := configs(pkifixture.NewChains(mldsa.MLDSA65()))
	ext(server)
	WantEqual(t, "log for ML-DSA-65", log.String(), "")
	_, server = configs(pkifixture.NewChains(mldsa.MLDSA87()))
	ext(server)
	WantEqual(t, "warning for ML-DSA-87", strings.Contains(log.String(), "too large for quic-go's buffer"), true)
}

// BenchmarkQUICHandshake alternates whole connections over loopback between this
// package and stock quic-go. With -cpu 1, the ratio of time is that of CPU.
func BenchmarkQUICHandshake(b *testing.B) {
	needHook(b)
	client, server := configs(ecdsaPKI())
	var spent [2]time.Duration
	var connect [2]func()
	for i, pair := range [][2]*tls.Config{{ext(client), ext(server)}, {client, server}} {
		listening, dialing := socket(b), socket(b)
		listener := Must(listening.Listen(pair[1], nil))
		connect[i] = func() {
			conn := Must(dialing.Dial(context.Background(), listener.Addr(), pair[0], nil))
			accepted := Must(listener.Accept(context.Background()))
			conn.CloseWithError(0, "")
			<-accepted.Context().Done()
		}
	}
	for b.Loop() {
		for i := range connect {
			start := time.Now()
			connect[i]()
			spent[i] += time.Since(start)
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(spent[0].Microseconds())/float64(b.N), "µs")
	b.ReportMetric(spent[0].Seconds()/spent[1].Seconds(), "ratio")
}

// The hook would not help, so a plain build must not recommend it.
func TestSuiteThatQUICLacks(t *testing.T) {
	client, server := configs(ecdsaPKI())
	suites := tlsext.WithSuites(ciphers.AES128GCM(), lea.LEA128GCM())
	_, clientErr := quicext.ClientConfig(client, suites)
	_, serverErr := quicext.ServerConfig(server, suites)
	_, lateErr := quicext.ServerConfig(&tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return server, nil }}, suites)
	for _, err := range []error{clientErr, serverErr, lateErr} {
		if !strings.Contains(fmt.Sprint(err), "TLS_LEA_128_GCM_SHA256 works only on TCP") || errors.Is(err, quicext.ErrNotHooked) {
			t.Errorf("error is %v", err)
		}
	}
}
