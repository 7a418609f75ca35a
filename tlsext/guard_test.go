package tlsext_test

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/hybridtls/hybridtls/internal/stdtls/handover"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testpki"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/tlsext"
)

func TestNoOneCallbackTurnsRevocationOff(t *testing.T) {
	h := ecdsaPKI()
	replacements := map[string]func(*tls.Config){
		"VerifyConnection":      func(c *tls.Config) { c.VerifyConnection = nil },
		"VerifyPeerCertificate": func(c *tls.Config) { c.VerifyPeerCertificate = nil },
		"UnwrapSession":         func(c *tls.Config) { c.WrapSession, c.UnwrapSession = nil, nil },
		"ClientSessionCache":    func(c *tls.Config) { c.ClientSessionCache = tls.NewLRUClientSessionCache(1) },
	}
	guards := map[string]struct {
		guard    func(*tls.Config, ...tlsext.Option) (*tls.Config, error)
		isClient bool
	}{
		"client": {tlsext.ClientConfig, true}, "server": {tlsext.ServerConfig, false},
		"either as client": {tlsext.Config, true}, "either as server": {tlsext.Config, false},
	}
	for field, replace := range replacements {
		for name, g := range guards {
			t.Run(field+"/"+name, func(t *testing.T) {
				eachEngine(t, h, func(t *testing.T, client, server *side) {
					held, peer, current := server, client, lists(h)
					if g.isClient {
						held, peer = client, server
					}
					source := tlsext.WithCRLSource(func() []*x509.RevocationList { return current })
					held.Config, held.std = Must(g.guard(held.Config, source)).Clone(), true
					replace(held.Config)
					connect(t, client, server)
					current = lists(h, peer.Certificates[0].Leaf)
					for _, kind := range []string{"with a session", "without"} {
						c, s := try(t, client, server)
						WantEqual(t, "revoked "+kind, errors.As(errors.Join(c.err, s.err), new(pki.RevokedError)), true)
						client.SessionTicketsDisabled = true
					}
				})
			})
		}
	}
}

func TestRetryConfigsNeedAChainThatPasses(t *testing.T) {
	h := ecdsaPKI()
	public := testpki.Leaf(testpki.PublicName, sig.ECDSAP256(), h.Issuer())
	foreign := x509.NewCertPool()
	foreign.AddCert(h.Root.Leaf)
	for _, row := range []struct {
		name      string
		roots     *x509.CertPool
		crls      []*x509.RevocationList
		std, ours bool // whether the client gets them
	}{
		{"no lists", foreign, nil, true, true},
		{"good", h.Roots, lists(h), true, true},
		{"revoked", h.Roots, lists(h, public.Leaf), false, false},
		{"good, in a pool that we cannot search", foreign, lists(h), false, true},
		{"revoked, in such a pool", foreign, lists(h, public.Leaf), false, false},
	} {
		for std, want := range map[bool]bool{true: row.std, false: row.ours} {
			client, server := sides(h)
			server.Certificates, server.EncryptedClientHelloKeys = []tls.Certificate{public}, testpki.UseECH(new(tls.Config))
			testpki.UseECH(client.Config)
			client.RootCAs, client.InsecureSkipVerify = row.roots, row.crls == nil
			client.Config, client.std = Must(tlsext.ClientConfig(client.Config, tlsext.WithCRLs(row.crls...))), std
			c, _ := try(t, client, server)
			if errors.As(c.err, new(*tls.ECHRejectionError)) != want {
				t.Errorf("%s, on crypto/tls %v: error is %v", row.name, std, c.err)
			}
		}
	}
}

func TestRetryConfigsUnderALaterPublicName(t *testing.T) {
	h := ecdsaPKI()
	both := testpki.Leaf("localhost", sig.ECDSAP256(), h.Issuer(), func(c *x509.Certificate) { c.DNSNames = append(c.DNSNames, testpki.PublicName) })
	for want, crls := range map[bool][]*x509.RevocationList{true: lists(h), false: lists(h, both.Leaf)} {
		client, server := sides(h)
		server.Certificates, server.EncryptedClientHelloKeys = []tls.Certificate{both}, testpki.UseECH(new(tls.Config))
		testpki.UseECH(client.Config)
		retry := client.EncryptedClientHelloConfigList
		client.EncryptedClientHelloConfigList = []byte(strings.Replace(string(retry), "public", "former", 1))
		client.Config, client.std = Must(tlsext.ClientConfig(client.Config, tlsext.WithCRLs(crls...))), true
		client.EncryptedClientHelloConfigList = retry
		if c, _ := try(t, client, server); errors.As(c.err, new(*tls.ECHRejectionError)) != want {
			t.Errorf("with a list that lets the chain pass (%t), the error is %v", want, c.err)
		}
	}
}

func TestNoReportNamesAnImpostor(t *testing.T) {
	for _, role := range []handover.Role{handover.Client, handover.Server} {
		eachGuard(t, role, func(t *testing.T, client, server *side, hold func(tlsext.Option)) {
			hold(tlsext.WithObserver(func(r tlsext.Report) {
				if r.Err == nil && (r.PeerSubject != "" || r.PeerSerial != "" || r.PeerNames != nil) {
					t.Errorf("%s is named without an error", r.PeerSubject)
				}
			}))
			peer := map[handover.Role]*side{handover.Client: server, handover.Server: client}[role]
			peer.Certificates[0].PrivateKey = Must(sig.ECDSAP256().GenerateKey())
			c, _ := try(t, client, server)
			WantEqual(t, "the impostor passes", c.err == nil, false)
		})
	}
}

func TestACallbackChangesNoOtherConnection(t *testing.T) {
	client, lenient := mutualSides(ecdsaPKI())
	client.Certificates = []tls.Certificate{testpki.Leaf("client", sig.ECDSAP256(), ecdsaPKI().Issuer(), testpki.Expired)}
	strict := &side{Config: lenient.Clone()}
	lenient.ClientAuth = tls.RequireAnyClientCert
	lenient.VerifyConnection = func(state tls.ConnectionState) error {
		state.PeerCertificates[0].NotAfter = ecdsaPKI().Root.Leaf.NotAfter
		return nil
	}
	connect(t, client, lenient)
	_, s := try(t, client, strict)
	WantError(t, s.err, "expired")
}

func TestNoPageUnderACME(t *testing.T) {
	eachEngine(t, ecdsaPKI(), func(t *testing.T, client, server *side) {
		server.NextProtos = []string{"http/1.1", "acme-tls/1"}
		listener := Must(tlsext.Listen("tcp", "127.0.0.1:0", server.Config))
		defer listener.Close()
		go http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { io.WriteString(w, "page") }))
		for _, protocol := range server.NextProtos {
			client.NextProtos = []string{protocol}
			conn := Must(tls.DialWithDialer(&net.Dialer{Timeout: patience}, "tcp", listener.Addr().String(), client.Config))
			io.WriteString(conn, "GET / HTTP/1.0\r\n\r\n")
			answer, _ := io.ReadAll(conn)
			WantEqual(t, "a page under "+protocol, strings.HasSuffix(string(answer), "page"), protocol == "http/1.1")
			conn.Close()
		}
	})
}

func TestRootsWhoseNamesDoNotFitARequest(t *testing.T) {
	ca := testpki.CA(strings.Repeat("long", 1<<14), sig.ECDSAP256(), nil)
	client, server := mutualSides(ecdsaPKI())
	client.Certificates, server.ClientCAs = []tls.Certificate{testpki.Leaf("client", sig.ECDSAP256(), ca)}, testpki.Pool(ca)
	connect(t, client, server)
	client.MaxVersion = tls.VersionTLS12
	_, s := try(t, client, server)
	WantError(t, s.err, "names of all ClientCAs")
	_, err := tlsext.ServerConfig(server.Config)
	WantError(t, err, "names of all ClientCAs")
}
