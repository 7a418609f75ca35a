package quicext_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"math/big"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/internal/buildinfo"
	"github.com/hybridtls/hybridtls/internal/catalog"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testpki"
	"github.com/hybridtls/hybridtls/kex/mceliece"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/quicext"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/tlsext"
)

// get makes one request on a new connection, in 0-RTT if it can, and returns the client's report.
func get(t *testing.T, url string, config *tls.Config) tlsext.Report {
	t.Helper()
	var conn *quic.Conn
	transport := &http3.Transport{TLSClientConfig: config, Dial: func(ctx context.Context, addr string, c *tls.Config, q *quic.Config) (_ *quic.Conn, err error) {
		if conn, err = quic.DialAddrEarly(ctx, addr, c, q); err == nil && buildinfo.Setting(buildinfo.Own(), "-race") == "true" {
			// quic-go v0.66.0 races with itself, on crypto/tls too, when a stream opens as
			// the handshake ends. 0-RTT is then still negotiated, and carries no request.
			<-conn.HandshakeComplete()
		}
		return conn, err
	}}
	t.Cleanup(func() { transport.Close() })
	response, err := transport.RoundTrip(Must(http.NewRequestWithContext(t.Context(), http3.MethodGet0RTT, url, nil)))
	if err != nil {
		t.Fatal(err)
	}
	WantEqual(t, "body", string(Must(io.ReadAll(response.Body))), "hello")
	<-conn.HandshakeComplete()
	return quicext.Report(conn)
}

// offerEarlyData only shakes hands, since http3's client may close a connection whose 0-RTT is refused.
func offerEarlyData(t *testing.T, url string, config *tls.Config) tlsext.Report {
	config = config.Clone()
	config.NextProtos = []string{http3.NextProtoH3}
	early := Must(quic.DialAddrEarly(t.Context(), strings.TrimPrefix(url, "https://"), config, nil))
	defer early.CloseWithError(0, "")
	return quicext.Report(Must(early.NextConnection(t.Context())))
}

// visit makes a request with mutual TLS, and a second in 0-RTT.
func visit(t *testing.T, client, server *tls.Config, option tlsext.Option) (first, second tlsext.Report) {
	cache := newCache()
	client.ClientSessionCache, server.ClientAuth = cache, tls.RequireAndVerifyClientCert
	url, seen := serveHTTP3(t, ext(server, option), nil)
	client = ext(client, option)
	first = get(t, url, client)
	cache.wait(t)
	second = get(t, url, client)
	WantEqual(t, "first is resumed", first.Resumed || first.EarlyData, false)
	WantEqual(t, "second has 0-RTT", second.Resumed && second.EarlyData, true)
	<-seen
	request := <-seen
	WantEqual(t, "client's chains", len(request.TLS.VerifiedChains), 1)
	WantEqual(t, "server's group", quicext.ReportOf(request.TLS).Group, first.Group)
	return first, second
}

// A group that is named alone is used, or is an error before dialling.
func TestEveryGroup(t *testing.T) {
	for _, group := range append(catalog.Groups(), mceliece.ServerGroup(mceliece.McEliece348864f().GenerateKey())) {
		t.Run(group.Name, func(t *testing.T) {
			client, server := configs(bestPKI())
			client.Certificates = []tls.Certificate{bestPKI().Client}
			if _, err := quicext.Config(client, tlsext.WithGroups(group)); err != nil {
				WantEqual(t, "needs the hook", errors.Is(err, quicext.ErrNotHooked) && !quicext.Hooked(), true)
				WantEqual(t, "is standard", group.ID == tls.X25519MLKEM768 || group.ID == tls.X25519, false)
				return
			}
			first, second := visit(t, client, server, tlsext.WithGroups(group))
			for _, r := range []tlsext.Report{first, second} {
				WantEqual(t, "report", [3]string{r.Transport, r.Group, r.ALPN}, [3]string{"quic", group.Name, "h3"})
				WantEqual(t, "post-quantum", r.PostQuantumKeyExchange, group.Class == hybrid.PostQuantum && (quicext.Hooked() || !r.EarlyData))
				WantEqual(t, "our engine", r.Engine == "hybridtls", quicext.Hooked())
			}
		})
	}
}

func TestEveryScheme(t *testing.T) {
	needHook(t)
	for _, scheme := range pki.Builtin().Schemes() {
		if testpki.Slow(scheme) {
			continue
		}
		t.Run(scheme.Name(), func(t *testing.T) {
			keys := scheme
			if scheme == sig.RSAPSS384() || scheme == sig.RSAPSS512() {
				keys = sig.RSAPSS256()
			}
			cert := Must(pki.Builtin().Issue(&x509.Certificate{
				SerialNumber: big.NewInt(1), DNSNames: []string{"localhost"}, NotAfter: time.Now().Add(time.Hour),
			}, keys, &falconPKI().Root))
			client, server := configs(falconPKI())
			client.Certificates, server.Certificates = []tls.Certificate{cert}, []tls.Certificate{cert}
			first, second := visit(t, client, server, tlsext.WithSchemes(scheme))
			for _, r := range []tlsext.Report{first, second} {
				WantEqual(t, "schemes", [2]string{r.Signature, r.ClientSignature}, [2]string{scheme.Name(), scheme.Name()})
				WantEqual(t, "post-quantum", r.PostQuantumAuthentication, scheme.PostQuantum())
			}
		})
	}
}

func TestEarlyDataIsRefused(t *testing.T) {
	for name, test := range map[string]struct {
		config    func(*tls.Config)
		server    func(*http3.Server)
		options   []tlsext.Option
		resumes   bool
		needsHook bool
	}{
		"not allowed":      {server: func(s *http3.Server) { s.QUICConfig = &quic.Config{} }, resumes: true},
		"lower limits":     {server: func(s *http3.Server) { s.QUICConfig = &quic.Config{Allow0RTT: true, MaxIncomingStreams: 1} }, resumes: true},
		"other settings":   {server: func(s *http3.Server) { s.MaxHeaderBytes = 2000 }, resumes: true},
		"retry":            {config: func(c *tls.Config) { c.CurvePreferences = []tls.CurveID{tls.CurveP256} }, resumes: true, needsHook: true}, // crypto/tls fails its binder
		"stale":            {config: func(c *tls.Config) { c.Time = func() time.Time { return time.Now().Add(time.Hour) } }, resumes: true, needsHook: true},
		"other ticket key": {config: func(c *tls.Config) { c.SetSessionTicketKeys([][32]byte{{2}}) }},
		"stricter policy":  {config: func(c *tls.Config) { c.CurvePreferences = nil }, options: []tlsext.Option{tlsext.WithPolicy(tlsext.RequireKeyExchange)}},
	} {
		t.Run(name, func(t *testing.T) {
			if test.needsHook {
				needHook(t)
			}
			client, server := configs(bestPKI())
			cache := newCache()
			client.ClientSessionCache, server.CurvePreferences = cache, []tls.CurveID{tls.X25519}
			client = ext(client)
			server.SetSessionTicketKeys([][32]byte{{1}})
			url, _ := serveHTTP3(t, ext(server), nil)
			get(t, url, client)
			cache.wait(t)
			WantEqual(t, "0-RTT with nothing changed", get(t, url, client).EarlyData, true)
			cache.wait(t)

			if test.config != nil {
				test.config(server)
			}
			url, _ = serveHTTP3(t, ext(server, test.options...), test.server)
			r := offerEarlyData(t, url, client)
			WantEqual(t, "0-RTT", r.EarlyData, false)
			WantEqual(t, "resumed", r.Resumed, test.resumes)
		})
	}
}
