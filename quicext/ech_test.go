package quicext_test

import (
	"context"
	"crypto/hpke"
	"crypto/tls"
	"errors"
	"slices"
	"testing"

	"github.com/quic-go/quic-go"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testpki"
	"github.com/hybridtls/hybridtls/quicext"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/tlsext"
)

func TestECHWithCryptoTLS(t *testing.T) {
	public := testpki.Leaf(testpki.PublicName, sig.ECDSAP256(), ecdsaPKI().Issuer())
	plain := func(config *tls.Config, _ ...tlsext.Option) *tls.Config { return config }
	for _, wrap := range [][2]func(*tls.Config, ...tlsext.Option) *tls.Config{{ext, ext}, {ext, plain}, {plain, ext}} {
		client, server := configs(ecdsaPKI())
		server.Certificates = append(server.Certificates, public)
		server.EncryptedClientHelloKeys = testpki.UseECHWith(new(tls.Config), hpke.MLKEM768X25519())
		testpki.UseECH(client)
		_, _, err := try(t, wrap[0](client), wrap[1](server))
		rejection, ok := errors.AsType[*tls.ECHRejectionError](err)
		if !ok {
			t.Fatalf("error is %v", err)
		}
		client.EncryptedClientHelloConfigList = rejection.RetryConfigList
		c, s := connect(t, wrap[0](client), wrap[1](server))
		WantEqual(t, "accepted", [2]bool{quicext.Report(c).ECHAccepted, quicext.Report(s).ECHAccepted}, [2]bool{true, true})
	}
}

func TestECHWithEarlyDataAndPadding(t *testing.T) {
	needHook(t)
	client, server := configs(falconPKI())
	server.EncryptedClientHelloKeys = testpki.UseECHWith(client, hpke.MLKEM768X25519())
	cache := newCache()
	client.ClientSessionCache = cache
	client = ext(client, tlsext.WithPolicy(tlsext.RequireAll), tlsext.WithHelloSize(6000))
	listening := socket(t)
	echo(listening, ext(server), &quic.Config{Allow0RTT: true})
	for _, resumed := range []bool{false, true} {
		conn := Must(socket(t).DialEarly(t.Context(), listening.Conn.LocalAddr(), client, nil))
		WantEqual(t, "ping", ping(conn), nil)
		<-cache.stored
		r := quicext.Report(conn)
		WantEqual(t, "report", [4]any{r.PostQuantumECH, r.Resumed, r.EarlyData, r.Messages[0].Bytes}, [4]any{true, resumed, resumed, 6000})
	}
}

// The client has sent early data for the hidden name by the time that it learns of the rejection.
func TestECHRejectedAfterEarlyData(t *testing.T) {
	needHook(t)
	client, server := configs(ecdsaPKI())
	server.Certificates = append(server.Certificates, testpki.Leaf(testpki.PublicName, sig.ECDSAP256(), ecdsaPKI().Issuer()))
	server.EncryptedClientHelloKeys = testpki.UseECH(client)
	cache := newCache()
	client.ClientSessionCache = cache
	listening := socket(t)
	echo(listening, ext(server), &quic.Config{Allow0RTT: true})
	WantEqual(t, "ping", ping(Must(socket(t).DialEarly(t.Context(), listening.Conn.LocalAddr(), ext(client), nil))), nil)
	cache.wait(t)

	testpki.UseECH(client) // a key that the server lacks
	conn, err := socket(t).DialEarly(t.Context(), listening.Conn.LocalAddr(), ext(client), nil)
	if err == nil {
		WantEqual(t, "answered", ping(conn) == nil, false)
		<-conn.Context().Done()
		err = context.Cause(conn.Context())
	}
	if _, ok := errors.AsType[*tls.ECHRejectionError](err); !ok {
		t.Errorf("error is %v", err)
	}
}

func TestWhatSavesRoundTripsNeedsTheHook(t *testing.T) {
	client, _ := configs(ecdsaPKI())
	for _, option := range []tlsext.Option{
		tlsext.WithHelloSize(4000), tlsext.WithAnnouncedCAs(ecdsaPKI().Root.Leaf),
		tlsext.WithCipherSuites(tls.TLS_AES_256_GCM_SHA384), tlsext.WithPolicy(tlsext.RequireCNSA2),
	} {
		_, err := quicext.ClientConfig(client, option)
		WantEqual(t, "refused", errors.Is(err, quicext.ErrNotHooked), !quicext.Hooked())
	}
}

// flight returns the bytes of the server's handshake.
func flight(t *testing.T, client, server *tls.Config) (size int) {
	_, s := connect(t, client, server)
	WantEqual(t, "accepted", quicext.Report(s).ECHAccepted, true)
	return int(quicext.Report(s).BytesSent)
}

func TestECHHidesTheSite(t *testing.T) {
	needHook(t)
	root := testpki.CA("root", sig.Ed25519(), nil)
	sites := testpki.Sites(root)
	for _, byCallback := range []bool{false, true} {
		client, server := configs(ecdsaPKI())
		server.EncryptedClientHelloKeys, server.Certificates, client.RootCAs = testpki.UseECH(client), sites, testpki.Pool(root)
		unseen := 0
		if byCallback { // which also has some sites ask for a certificate
			unseen, server.Certificates = len(sites), nil
			server.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
				i := slices.IndexFunc(sites, func(site tls.Certificate) bool { return site.Leaf.DNSNames[0] == hello.ServerName })
				return &tls.Config{Certificates: sites[i : i+1], NextProtos: []string{"test"}, ClientAuth: tls.ClientAuthType(i % 2), ClientCAs: ecdsaPKI().Roots}, nil
			}
		}
		server = ext(server)
		sizes := make(map[int]bool)
		for i := range 5 * len(sites) {
			client.ServerName = sites[i%len(sites)].Leaf.DNSNames[0]
			if size := flight(t, ext(client.Clone(), tlsext.WithTrustAnchors("32473.1")), server); i >= unseen {
				sizes[size] = true
			}
		}
		if len(sizes) != 1 {
			t.Errorf("with a callback: %v; the flights have the sizes %v", byCallback, sizes)
		}
	}
}

func TestECHHidesTheSiteInTickets(t *testing.T) {
	needHook(t)
	client, open := configs(ecdsaPKI())
	client.Certificates, client.InsecureSkipVerify = []tls.Certificate{ecdsaPKI().Client}, true
	asks := open.Clone()
	asks.ClientAuth = tls.RequireAndVerifyClientCert
	server := ext(&tls.Config{EncryptedClientHelloKeys: testpki.UseECH(client), GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		return map[string]*tls.Config{"asks.example": asks, "open-to-all.example": open}[hello.ServerName], nil
	}})
	sizes := make(map[int]bool)
	for _, client.ServerName = range []string{"asks.example", "open-to-all.example"} {
		cache := newCache()
		client.ClientSessionCache = cache
		flight(t, ext(client.Clone()), server)
		cache.wait(t)
		session, _ := cache.Get(client.ServerName)
		ticket, _, _ := session.ResumptionState()
		WantEqual(t, "there is a ticket", len(ticket) > 0, true)
		sizes[len(ticket)] = true
	}
	WantEqual(t, "different sizes of the ticket", len(sizes), 1)
}
