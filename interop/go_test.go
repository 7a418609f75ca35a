package interop

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"math/big"
	"net"
	"net/http"
	"testing"
	"time"

	utls "github.com/refraction-networking/utls"
	"golang.org/x/crypto/acme"
	"golang.org/x/crypto/acme/autocert"

	"github.com/hybridtls/hybridtls/httpext"
	"github.com/hybridtls/hybridtls/internal/stdtls/handover"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/kex"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/tlsext"
)

// talk echoes 100 kB from client through server, over loopback.
func talk[C, S net.Conn](t *testing.T, client func(net.Conn) C, server func(net.Conn) S) (C, S) {
	t.Helper()
	listener := Loopback(t)
	c, s := client(Must(net.Dial("tcp", listener.Addr().String()))), server(Must(listener.Accept()))
	defer c.Close()
	c.SetDeadline(time.Now().Add(time.Minute))
	sent, served := make([]byte, 100_000), make(chan error, 1)
	rand.Read(sent)
	go func() {
		defer s.Close()
		_, err := io.CopyN(s, s, int64(len(sent)))
		served <- err
	}()
	go c.Write(sent)
	if got, err := io.ReadAll(c); !bytes.Equal(got, sent) {
		t.Fatalf("client: %v; server: %v", err, <-served)
	}
	return c, s
}

// bothWays runs check with crypto/tls as the server, and then as the client.
// Each call of its connect makes a connection and returns the two states.
func bothWays(t *testing.T, p filePKI, check func(t *testing.T, client, server *tls.Config, connect func() (c, s tls.ConnectionState))) {
	t.Run("our client", func(t *testing.T) {
		client, server := p.configs()
		check(t, client, server, func() (_, _ tls.ConnectionState) {
			c, s := talk(t, func(c net.Conn) *tlsext.Conn { return tlsext.Client(c, client) }, func(c net.Conn) *tls.Conn { return tls.Server(c, server) })
			return c.ConnectionState(), s.ConnectionState()
		})
	})
	t.Run("our server", func(t *testing.T) {
		client, server := p.configs()
		check(t, client, server, func() (_, _ tls.ConnectionState) {
			c, s := talk(t, func(c net.Conn) *tls.Conn { return tls.Client(c, client) }, func(c net.Conn) *tlsext.Conn { return tlsext.Server(c, server) })
			return c.ConnectionState(), s.ConnectionState()
		})
	})
}

func TestCryptoTLSGroups(t *testing.T) {
	p, shared := newPKI(t, sig.ECDSAP256()), 0
	for _, group := range kex.All() {
		if !handover.HasGroup(group.ID) {
			continue
		}
		shared++
		t.Run(group.Name, func(t *testing.T) {
			bothWays(t, p, func(t *testing.T, client, server *tls.Config, connect func() (c, s tls.ConnectionState)) {
				client.ClientSessionCache = tls.NewLRUClientSessionCache(1)
				client.CurvePreferences, server.CurvePreferences = []tls.CurveID{tls.X25519MLKEM768, tls.X25519, group.ID}, []tls.CurveID{group.ID}
				for _, resumed := range []bool{false, true} {
					c, s := connect()
					WantEqual(t, "groups", [2]tls.CurveID{c.CurveID, s.CurveID}, [2]tls.CurveID{group.ID, group.ID})
					WantEqual(t, "resumed", [2]bool{c.DidResume, s.DidResume}, [2]bool{resumed, resumed})
					if !resumed {
						WantEqual(t, "retried", c.HelloRetryRequest && s.HelloRetryRequest, group.ID != tls.X25519MLKEM768 && group.ID != tls.X25519)
					}
				}
			})
		})
	}
	WantEqual(t, "at least seven shared groups", shared >= 7, true)
}

func TestCryptoTLSCertificates(t *testing.T) {
	for _, scheme := range pki.Builtin().Schemes() {
		if !handover.HasScheme(scheme.CodePoint()) {
			continue
		}
		t.Run(scheme.Name(), func(t *testing.T) {
			keys := scheme
			if scheme == sig.RSAPSS384() || scheme == sig.RSAPSS512() {
				keys = sig.RSAPSS256()
			}
			p := newPKI(t, keys)
			bothWays(t, p, func(t *testing.T, client, server *tls.Config, connect func() (c, s tls.ConnectionState)) {
				for _, config := range []*tls.Config{client, server} {
					config.Certificates[0].SupportedSignatureAlgorithms = []tls.SignatureScheme{scheme.CodePoint()}
				}
				c, s := connect()
				WantEqual(t, "verified chains", len(c.VerifiedChains)+len(s.VerifiedChains), 2)
			})
		})
	}
}

func TestCryptoTLSFeatures(t *testing.T) {
	bothWays(t, newPKI(t, sig.Ed25519()), func(t *testing.T, client, server *tls.Config, connect func() (c, s tls.ConnectionState)) {
		var clientLog, serverLog bytes.Buffer
		client.KeyLogWriter, server.KeyLogWriter = &clientLog, &serverLog
		client.NextProtos, server.NextProtos = []string{"a", "b"}, []string{"b"}
		for _, config := range []*tls.Config{client, server} {
			config.Certificates[0].OCSPStaple, config.Certificates[0].SignedCertificateTimestamps = []byte("ocsp"), [][]byte{[]byte("sct")}
		}
		c, s := connect()
		for _, state := range []tls.ConnectionState{c, s} {
			WantEqual(t, "state", fmt.Sprintf("%s %s %s %s", state.ServerName, state.NegotiatedProtocol, state.OCSPResponse, state.SignedCertificateTimestamps), "localhost b ocsp [sct]")
		}
		WantEqual(t, "key log", clientLog.String(), serverLog.String())
		WantEqual(t, "exporter", string(Must(c.ExportKeyingMaterial("l", []byte("c"), 100))), string(Must(s.ExportKeyingMaterial("l", []byte("c"), 100))))
	})
}

// uTLS has X25519Kyber768Draft00 in its client only.
func TestKyberDraftWithUTLS(t *testing.T) {
	p := newPKI(t, sig.ECDSAP256())
	_, s := talk(t, func(c net.Conn) *utls.UConn {
		return utls.UClient(c, &utls.Config{RootCAs: p.Roots, ServerName: "localhost"}, utls.HelloChrome_120_PQ)
	}, func(c net.Conn) *tlsext.Conn {
		return tlsext.Server(c, &tls.Config{Certificates: []tls.Certificate{p.Server}})
	})
	WantEqual(t, "group", s.Report().Group, "X25519Kyber768Draft00")
}

type noNetwork struct{}

func (noNetwork) RoundTrip(*http.Request) (*http.Response, error) {
	return nil, errors.New("the cache should have served")
}

func TestAutocert(t *testing.T) {
	const host = "site.example"
	p := newPKI(t, sig.ECDSAP256())
	cert := Must(pki.Builtin().Issue(&x509.Certificate{
		SerialNumber: big.NewInt(1), DNSNames: []string{host}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(0, 3, 0),
	}, sig.ECDSAP256(), &p.Root))
	key := pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: Must(x509.MarshalECPrivateKey(cert.PrivateKey.(*ecdsa.PrivateKey)))})
	manager := &autocert.Manager{Cache: autocert.DirCache(t.TempDir()), Client: &acme.Client{HTTPClient: &http.Client{Transport: noNetwork{}}}}
	manager.Cache.Put(t.Context(), host, append(key, pki.EncodeCertificates(cert.Certificate...)...))

	listener := Must(net.Listen("tcp", "127.0.0.1:0"))
	server := &http.Server{TLSConfig: manager.TLSConfig(), Handler: http.NotFoundHandler()}
	go httpext.Serve(server, listener)
	defer server.Close()
	base := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: p.Roots}, DialContext: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("tcp", listener.Addr().String())
	}}
	for _, transport := range []http.RoundTripper{httpext.WrapTransport(base), base} {
		response := Must(transport.RoundTrip(Must(http.NewRequest("GET", "https://"+host, nil))))
		response.Body.Close()
		WantEqual(t, "group", response.TLS.CurveID, tls.X25519MLKEM768)
		WantEqual(t, "the manager's certificate", response.TLS.PeerCertificates[0].Equal(cert.Leaf), true)
	}
}
