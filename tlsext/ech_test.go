package tlsext_test

import (
	"bytes"
	"crypto/ecdh"
	"crypto/hpke"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testpki"
	"github.com/hybridtls/hybridtls/report"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/falcon"
	"github.com/hybridtls/hybridtls/tlsext"
)

// useECH gives client an ECH configuration, and returns the server's keys for it.
func useECH(client *side) []tls.EncryptedClientHelloKey { return testpki.UseECH(client.Config) }

func testECH(t *testing.T, _, _ *side) {
	for name, kem := range map[string]hpke.KEM{"x25519": hpke.DHKEM(ecdh.X25519()), "X-Wing": hpke.MLKEM768X25519()} {
		client, server := mutualSides(falconPKI())
		server.EncryptedClientHelloKeys = testpki.UseECHWith(client.Config, kem)
		server.with(tlsext.WithPolicy(tlsext.RequireAll))
		c, s := connect(t, client, server)
		for _, r := range []tlsext.Report{c.report(), s.report()} {
			WantEqual(t, "report", [4]string{r.Engine, r.ECHKEM, r.Signature, r.ServerName}, [4]string{"hybridtls", name, "falcon512", "localhost"})
			WantEqual(t, "accepted, and post-quantum", [2]bool{r.ECHAccepted, r.PostQuantumECH}, [2]bool{true, name == "X-Wing"})
		}

		client.CurvePreferences = []tls.CurveID{tls.X25519}
		_, s = try(t, client, server)
		WantEqual(t, "outcome", [3]any{s.err == nil, s.report().WhyClassical, s.report().PostQuantumECH}, [3]any{false, report.PeerNoHybrid, false})
	}
}

// eachPairing runs a test between each of tlsext and crypto/tls, and each, with and without a retry.
func eachPairing(t *testing.T, test func(t *testing.T, client, server *side)) {
	for i := range 8 {
		client, server := mutualSides(ecdsaPKI())
		client.std, server.std = i&1 != 0, i&2 != 0
		if i&4 != 0 {
			server.CurvePreferences = []tls.CurveID{tls.CurveP384}
		}
		t.Run(fmt.Sprintf("std client %v, std server %v, retry %v", client.std, server.std, i&4 != 0), func(t *testing.T) { test(t, client, server) })
	}
}

func TestECHAccepted(t *testing.T) {
	eachPairing(t, func(t *testing.T, client, server *side) {
		other := testpki.UseECH(new(tls.Config)) // with the same ID
		server.EncryptedClientHelloKeys = append(other, testpki.UseECHWith(client.Config, hpke.MLKEM768X25519())...)
		client.ClientSessionCache = tls.NewLRUClientSessionCache(1)
		var asked string
		server.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) { asked = hello.ServerName; return nil, nil }
		for _, resumed := range []bool{false, true} {
			c, s := connect(t, client, server)
			for _, state := range []tls.ConnectionState{c.ConnectionState(), s.ConnectionState()} {
				WantEqual(t, "state", [4]any{state.ECHAccepted, state.DidResume, state.ServerName, asked}, [4]any{true, resumed, "localhost", "localhost"})
			}
		}
	})
}

// A memoryConn keeps what is written.
type memoryConn struct {
	net.Conn
	written bytes.Buffer
}

func (c *memoryConn) Write(b []byte) (int, error) {
	c.written.Write(b)
	return c.Conn.Write(b)
}

func TestECHHides(t *testing.T) {
	h := ecdsaPKI()
	client, server := sides(h)
	server.EncryptedClientHelloKeys = useECH(client)
	client.with(tlsext.WithAnnouncedCAs(h.Root.Leaf))
	client.InsecureSkipVerify = true
	sizes := make(map[int]bool)
	for _, name := range []string{"", "a.secret.example", strings.Repeat("b", 45) + ".secret.example"} {
		client.ServerName = name
		rawClient, rawServer := socketPair(t)
		seen := &memoryConn{Conn: rawClient}
		c, _ := exchange(client.wrap(seen, true), server.wrap(rawServer, false))
		WantEqual(t, "error", c.err, nil)
		sizes[c.report().Messages[0].Bytes] = true
		for text, want := range map[string]bool{"secret.example": false, h.Root.Leaf.Subject.CommonName: false, testpki.PublicName: true} {
			WantEqual(t, "sent "+text, strings.Contains(seen.written.String(), text), want)
		}
	}
	WantEqual(t, "different sizes of the hello", len(sizes), 1)
}

// The outer hello's made-up ticket is as long as the true one, which holds the name.
func TestECHHidesTheNamesLengthOnResumption(t *testing.T) {
	client, server := sides(ecdsaPKI())
	server.EncryptedClientHelloKeys = useECH(client)
	client.InsecureSkipVerify, client.ClientSessionCache = true, tls.NewLRUClientSessionCache(4)
	sizes := make(map[int]bool)
	for _, name := range []string{"", "a.example", "ab.example", strings.Repeat("b", 50) + ".example"} {
		client.ServerName = name
		wantResumed(t, client, server, false)
		c, _ := wantResumed(t, client, server, true)
		sizes[c.report().Messages[0].Bytes] = true
	}
	WantEqual(t, "different sizes of the hello", len(sizes), 1)
}

func TestECHRejectionCallbackLiftsNoOption(t *testing.T) {
	h := falconPKI()
	public := testpki.Leaf(testpki.PublicName, falcon.Falcon512(), h.Issuer())
	strangers := testpki.Leaf(testpki.PublicName, falcon.Falcon512(), nil)
	requireAll := tlsext.WithPolicy(tlsext.RequireAll)
	for name, test := range map[string]struct {
		cert   tls.Certificate
		option tlsext.Option
		want   string
	}{
		"no option":            {strangers, nil, "rejected ECH"},
		"policy that is met":   {public, requireAll, "rejected ECH"},
		"policy that is not":   {strangers, requireAll, "unknown authority"},
		"list that lacks it":   {public, tlsext.WithCRLs(lists(h)...), "rejected ECH"},
		"list that revokes it": {public, tlsext.WithCRLs(lists(h, public.Leaf)...), "revoked"},
	} {
		t.Run(name, func(t *testing.T) {
			client, server := sides(h)
			useECH(client)
			client.with(test.option)
			server.Certificates = []tls.Certificate{test.cert}
			asked := false
			client.EncryptedClientHelloRejectionVerify = func(tls.ConnectionState) error { asked = true; return nil }
			c, _ := try(t, client, server)
			WantError(t, c.err, test.want)
			WantEqual(t, "asked", asked, test.want == "rejected ECH")
		})
	}
}

func TestECHRejected(t *testing.T) {
	public := testpki.Leaf(testpki.PublicName, sig.ECDSAP256(), ecdsaPKI().Issuer())
	eachPairing(t, func(t *testing.T, client, server *side) {
		server.EncryptedClientHelloKeys, server.ClientAuth = useECH(client), tls.VerifyClientCertIfGiven
		client.ClientSessionCache = tls.NewLRUClientSessionCache(1)
		connect(t, client, server)

		current := new(tls.Config)
		server.EncryptedClientHelloKeys = testpki.UseECH(current)
		client.InsecureSkipVerify = true // which does not hold for the public name
		client.VerifyConnection = func(tls.ConnectionState) error { return errCallback }
		c, _ := try(t, client, server)
		WantError(t, c.err, "not "+testpki.PublicName)

		server.Certificates = append(server.Certificates, public)
		c, s := try(t, client, server)
		rejection, ok := c.err.(*tls.ECHRejectionError)
		if !ok || !bytes.Equal(rejection.RetryConfigList, current.EncryptedClientHelloConfigList) {
			t.Fatalf("error is %#v", c.err)
		}
		WantError(t, s.err, "encrypted client hello required")
		state := s.ConnectionState()
		WantEqual(t, "the server's state", [4]any{state.ECHAccepted, state.DidResume, state.ServerName, len(state.PeerCertificates)}, [4]any{false, false, testpki.PublicName, 0})

		client.EncryptedClientHelloConfigList, client.VerifyConnection = rejection.RetryConfigList, nil
		connect(t, client, server)

		server.EncryptedClientHelloKeys = nil
		c, _ = try(t, client, server)
		if rejection, ok := errors.AsType[*tls.ECHRejectionError](c.err); !ok || rejection.RetryConfigList != nil {
			t.Errorf("from a server without keys, the error is %#v", c.err)
		}
	})
}

// A second dial in TLS 1.2 would show the name.
func TestECHNeverFallsBack(t *testing.T) {
	client, server := sides(ecdsaPKI())
	useECH(client)
	var names []string
	server.std, server.MaxVersion = true, tls.VersionTLS12
	seen := make(chan string, 2)
	server.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) { seen <- hello.ServerName; return nil, nil }
	_, err := tlsext.Dial("tcp", serve(t, server), client.Config)
	WantError(t, err, "protocol version")
	for range len(seen) {
		names = append(names, <-seen)
	}
	WantEqual(t, "names", fmt.Sprint(names), "["+testpki.PublicName+"]")
}

func TestECHServerTakesOtherClients(t *testing.T) {
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		client, server := sides(ecdsaPKI())
		server.EncryptedClientHelloKeys, client.MaxVersion, client.std = testpki.UseECH(new(tls.Config)), version, true
		_, s := connect(t, client, server)
		WantEqual(t, "accepted", s.report().ECHAccepted, false)
	}
}
