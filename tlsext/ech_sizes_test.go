package tlsext_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"strings"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testpki"
	"github.com/hybridtls/hybridtls/kex/classical"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/mldsa"
	"github.com/hybridtls/hybridtls/tlsext"
)

// A measuredConn keeps the size of each write.
type measuredConn struct {
	net.Conn
	writes []int
}

func (c *measuredConn) Write(b []byte) (int, error) {
	c.writes = append(c.writes, len(b))
	return c.Conn.Write(b)
}

// watch returns the sizes that the network sees of one connection.
func watch(t *testing.T, client, server *side, resumed bool) string {
	t.Helper()
	rawClient, rawServer := socketPair(t)
	up, down := &measuredConn{Conn: rawClient}, &measuredConn{Conn: rawServer}
	c, s := exchange(client.wrap(up, true), server.wrap(down, false))
	if c.err != nil || s.err != nil {
		t.Fatal(c.err, s.err)
	}
	WantEqual(t, "hidden, and resumed", [2]bool{s.report().ECHAccepted, s.report().Resumed}, [2]bool{true, resumed})
	return fmt.Sprint(up.writes, down.writes)
}

func wantAlike(t *testing.T, seen map[string][]string) {
	t.Helper()
	if len(seen) != 1 {
		t.Errorf("sites can be told apart: %v", seen)
	}
}

func TestECHHidesSchemesAndAnchors(t *testing.T) {
	root := testpki.CA("root", sig.Ed25519(), nil)
	sites := append(testpki.Sites(root), testpki.Leaf("rsa.example", sig.RSAPSS256(), root))
	for _, byCallback := range []bool{false, true} {
		client, server := sides(ecdsaPKI())
		server.EncryptedClientHelloKeys, server.Certificates, client.RootCAs = useECH(client), sites, testpki.Pool(root)
		client.with(tlsext.WithTrustAnchors("32473.1"))
		var site *tls.Certificate
		if byCallback {
			server.Certificates, server.GetCertificate = nil, func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return site, nil }
			server.with(tlsext.WithECHFlightSize(len(sites[3].Leaf.Raw) + 2420 + 2048))
		}
		seen := make(map[string][]string)
		for i := range 4 * len(sites) {
			site = &sites[i%len(sites)]
			client.ServerName = site.Leaf.DNSNames[0]
			sizes := watch(t, client, server, false)
			seen[sizes] = append(seen[sizes], client.ServerName)
		}
		wantAlike(t, seen)
	}
	WantError(t, tlsext.CheckClientConfig(new(tls.Config), tlsext.WithECHFlightSize(1<<16)), "outside the range")
}

// The sites differ in their chains, their protocols, whether they ask for a certificate, and under how many CAs.
func TestECHHidesWhatEachSitesConfigHas(t *testing.T) {
	h := ecdsaPKI()
	many := h.Roots.Clone()
	for i := range 40 {
		many.AddCert(testpki.CA(fmt.Sprint(strings.Repeat("long ", 10), i), sig.Ed25519(), nil).Leaf)
	}
	client, server := sides(h)
	client.Certificates = []tls.Certificate{testpki.Leaf("client", mldsa.MLDSA44(), h.Issuer())}
	client.NextProtos, client.InsecureSkipVerify = []string{"h2", strings.Repeat("p", 200)}, true
	sites := map[string]*tls.Config{
		"open.example":     {Certificates: []tls.Certificate{h.Server}},
		"protocol.example": {Certificates: []tls.Certificate{falconPKI().Server}, NextProtos: client.NextProtos[1:]},
		"asks.example":     {Certificates: []tls.Certificate{h.Server}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: h.Roots},
		"many.example":     {Certificates: []tls.Certificate{h.Server}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: many},
	}
	server.EncryptedClientHelloKeys = useECH(client)
	server.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) { return sites[hello.ServerName], nil }
	var full, resumed map[string][]string
	for range 2 { // in the first round, the server gets to know its sites
		full, resumed, client.ClientSessionCache = make(map[string][]string), make(map[string][]string), tls.NewLRUClientSessionCache(4)
		for client.ServerName = range sites {
			first, second := watch(t, client, server, false), watch(t, client, server, true)
			full[first], resumed[second] = append(full[first], client.ServerName), append(resumed[second], client.ServerName)
		}
	}
	wantAlike(t, full)
	wantAlike(t, resumed)
}

func TestAStrangerCannotEnlargeEverybodysTickets(t *testing.T) {
	client, server := sides(ecdsaPKI())
	server.EncryptedClientHelloKeys, server.ClientAuth = useECH(client), tls.RequestClientCert
	server.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) { return nil, nil }
	visit := func(chains ...tls.Certificate) string {
		visitor := &side{Config: client.Clone()}
		visitor.ClientSessionCache = tls.NewLRUClientSessionCache(1)
		visitor.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return &append(chains, tls.Certificate{})[0], nil
		}
		return watch(t, visitor, server, false)
	}
	before := visit()
	visit(testpki.Leaf("stranger", mldsa.MLDSA44(), nil))
	WantEqual(t, "the sizes after a large chain", visit(), before)

	name := client.ServerName
	client.ServerName, client.InsecureSkipVerify = strings.Repeat("a", 10_000), true
	visit()
	client.ServerName = name
	WantEqual(t, "the sizes after a long name", visit(), before)
}

func TestECHHidesWhatAClientSaysOfItsRoots(t *testing.T) {
	client, server := sides(ecdsaPKI())
	server.EncryptedClientHelloKeys = useECH(client)
	announce := func(count int) tlsext.Option {
		var cas []*x509.Certificate
		for i := range count {
			cas = append(cas, testpki.CA(fmt.Sprintf("a root whose name has 40 characters, %3d", i), sig.Ed25519(), nil).Leaf)
		}
		return tlsext.WithAnnouncedCAs(cas...)
	}
	for _, class := range [][]tlsext.Option{
		{nil, announce(1), announce(3), tlsext.WithTrustAnchors(), tlsext.WithTrustAnchors("32473.1", "32473.2.3.4.5.6.7.8.9.10.11.12.13.14.15.16")},
		{announce(5), announce(14)},
		{announce(20), announce(60)},
	} {
		seen := make(map[string][]string)
		for i, option := range class {
			c, _ := connect(t, &side{Config: client.Config, options: []tlsext.Option{option}}, server)
			size := fmt.Sprint(c.report().Messages[0].Bytes)
			seen[size] = append(seen[size], fmt.Sprint(i))
		}
		wantAlike(t, seen)
	}
}

// What one site has taught a client shows in its next hello, so it must hold for them all.
func TestECHClientRemembersThePublicName(t *testing.T) {
	client, server := sides(ecdsaPKI())
	server.EncryptedClientHelloKeys, client.InsecureSkipVerify = useECH(client), true
	server.with(tlsext.WithGroups(classical.P384()))
	for i, name := range []string{"a.example", "b.example"} {
		client.ServerName = name
		c, _ := connect(t, client, server)
		WantEqual(t, "retried", c.report().Retried, i == 0)
	}
}

func TestECHHidesWhichChainWasSent(t *testing.T) {
	ca := testpki.CA("root", sig.Ed25519(), nil)
	client, server := sides(ecdsaPKI())
	server.EncryptedClientHelloKeys, server.Certificates, client.RootCAs = useECH(client), nil, testpki.Pool(ca)
	names := []string{"a.example", strings.Repeat("b", 50) + ".example", "large.example"}
	for _, name := range names {
		server.Certificates = append(server.Certificates, testpki.Leaf(name, sig.Ed25519(), ca))
	}
	server.Certificates[2].OCSPStaple = make([]byte, 20_000) // which takes a second record
	sizes := make(map[int64]bool)
	for _, client.std = range []bool{true, false} {
		for _, client.ServerName = range names {
			_, s := connect(t, client, server)
			sizes[s.report().BytesSent] = true
		}
	}
	WantEqual(t, "different sizes of the flight", len(sizes), 1)
}

func TestECHHidesWhichChainTheClientKnows(t *testing.T) {
	root := testpki.CA("root", sig.Ed25519(), nil)
	held := testpki.CA("intermediate", sig.Ed25519(), root)
	client, server := sides(ecdsaPKI())
	server.EncryptedClientHelloKeys, client.RootCAs = useECH(client), testpki.Pool(root)
	server.Certificates = []tls.Certificate{
		testpki.Leaf("a.example", sig.Ed25519(), root), testpki.Leaf("b.example", sig.Ed25519(), root), testpki.Leaf("c.example", sig.Ed25519(), held),
	}
	Succeed(tlsext.SetTrustAnchor(&server.Certificates[1], tlsext.TrustAnchor{ID: "32473.1"}))
	client.with(tlsext.WithTrustAnchors("32473.1"))
	client.with(tlsext.WithAnnouncedCAs(root.Leaf, held.Leaf))
	sizes := make(map[int64]bool)
	for _, client.ServerName = range []string{"a.example", "b.example", "c.example"} {
		_, s := connect(t, client, server)
		sizes[s.report().BytesSent] = true
	}
	WantEqual(t, "different sizes of the flight", len(sizes), 1)
}
