package quicext_test

import (
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/hybridtls/hybridtls/internal/stdtls/handover"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/quicext"
	"github.com/hybridtls/hybridtls/report"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/tlsext"
)

func observer() (tlsext.Option, <-chan tlsext.Report) {
	reports := make(chan tlsext.Report, 8)
	return tlsext.WithObserver(func(r tlsext.Report) { reports <- r }), reports
}

// Our engine and Go 1.27 pass over the setting. Go 1.26 obeys it, and that must show.
func TestGODEBUGIsPreventedOrNamed(t *testing.T) {
	t.Setenv("GODEBUG", "tlsmlkem=0")
	prevented := quicext.Hooked() || handover.HasGroup(tls.X25519MLKEM768)
	want := map[bool]report.Reason{false: report.DisabledByGODEBUG}[prevented]
	watch, reports := observer()
	client, server := configs(ecdsaPKI())
	c, s := connect(t, ext(client, watch), ext(server, watch))
	for _, r := range []tlsext.Report{<-reports, <-reports, quicext.Report(c), quicext.Report(s)} {
		WantEqual(t, "post-quantum", r.PostQuantumKeyExchange, prevented)
		WantEqual(t, "reason", r.WhyClassical, want)
	}
	_, err := quicext.Config(client, tlsext.WithPolicy(tlsext.RequireKeyExchange))
	WantEqual(t, "refused", errors.Is(err, tlsext.ErrPolicy), !prevented)
}

func TestRefusedClientIsNamed(t *testing.T) {
	watch, reports := observer()
	client, server := configs(ecdsaPKI())
	client.CurvePreferences = []tls.CurveID{tls.X25519}
	server.RootCAs = client.RootCAs // so that it could pass for a client's
	_, _, err := try(t, client, ext(server, watch, tlsext.WithPolicy(tlsext.RequireKeyExchange)))
	WantEqual(t, "refused", err != nil, true)
	if len(reports) != 1 {
		t.Fatalf("%d reports", len(reports))
	}
	r := <-reports
	WantEqual(t, "report", [4]string{r.Role, r.ServerName, string(r.WhyClassical), strings.Join(r.OfferedGroups, " ")}, [4]string{"server", "localhost", "peer_no_hybrid", "x25519"})
	WantEqual(t, "has the address and the policy", r.RemoteAddr != "" && strings.Contains(r.Error, "policy"), true)
}

// Early data is under the old session's key, whatever group follows it.
func TestEarlyDataUnderAClassicalTicket(t *testing.T) {
	needHook(t)
	client, server := configs(falconPKI())
	cache := newCache()
	client.ClientSessionCache, server.CurvePreferences = cache, []tls.CurveID{tls.X25519}
	server.SetSessionTicketKeys([][32]byte{{1}})
	url, _ := serveHTTP3(t, ext(server), nil)
	get(t, url, ext(client))
	cache.wait(t)

	watch, reports := observer()
	server.CurvePreferences = nil
	url, _ = serveHTTP3(t, ext(server, watch), nil)
	for _, r := range []tlsext.Report{get(t, url, ext(client)), <-reports} {
		WantEqual(t, "0-RTT before a hybrid", r.EarlyData && r.Group == "X25519MLKEM768", true)
		WantEqual(t, "post-quantum", r.PostQuantumKeyExchange, false)
		WantEqual(t, "reason", r.WhyClassical, report.ClassicalSession)
	}
}

func TestClientWithoutOurSignatureIsTheReason(t *testing.T) {
	needHook(t)
	client, server := configs(ecdsaPKI())
	_, s, _ := try(t, client, ext(server))
	WantEqual(t, "reason with ECDSA alone", quicext.Report(s).WhyClassicalAuthentication, report.OwnCertificate)
	server.Certificates = append(server.Certificates, falconPKI().Server)
	_, s, _ = try(t, client, ext(server))
	WantEqual(t, "reason with Falcon beside it", quicext.Report(s).WhyClassicalAuthentication, report.PeerNoSignature)
}

func TestRoleWithACertificateForAnyPurpose(t *testing.T) {
	client, server := configs(ecdsaPKI())
	template := &x509.Certificate{SerialNumber: big.NewInt(1), DNSNames: []string{"device"}, NotAfter: time.Now().Add(time.Hour)}
	client.Certificates = []tls.Certificate{Must(pki.Builtin().Issue(template, sig.Ed25519(), &ecdsaPKI().Root))}
	server.ClientAuth = tls.RequireAndVerifyClientCert
	c, s := connect(t, ext(client), ext(server))
	WantEqual(t, "roles", quicext.Report(c).Role+quicext.Report(s).Role, "clientserver")
	WantEqual(t, "client's signature", quicext.Report(s).ClientSignature, "ed25519")
}

// crypto/tls asks for approval of a chain before the peer has proved that it holds the key.
func TestStolenChainIsNoSuccess(t *testing.T) {
	for _, thief := range []string{"server", "client"} {
		watch, reports := observer()
		client, server := configs(ecdsaPKI())
		client.Certificates, server.ClientAuth = []tls.Certificate{ecdsaPKI().Client}, tls.RequireAndVerifyClientCert
		map[string]*tls.Config{"server": server, "client": client}[thief].Certificates[0].PrivateKey = ecdsaPKI().Root.PrivateKey
		if thief == "server" {
			client, server = Must(quicext.ClientConfig(client, watch)), Must(quicext.ServerConfig(server, watch))
		} else {
			server = Must(quicext.ServerConfig(server, watch))
		}
		if _, _, err := try(t, client, server); err == nil {
			t.Fatalf("the %s passes without its key", thief)
		}
		for len(reports) > 0 {
			if r := <-reports; r.Err == nil || r.PostQuantumKeyExchange {
				t.Errorf("the %s lacks its key, and the %s reports a success", thief, r.Role)
			}
		}
	}
}

func TestReportsNameTheTransport(t *testing.T) {
	watch, reports := observer()
	client, server := configs(ecdsaPKI())
	client, server = Must(quicext.ClientConfig(client, watch)), Must(quicext.ServerConfig(server, watch))
	connect(t, client, server)
	for _, r := range []tlsext.Report{<-reports, <-reports} {
		WantEqual(t, "transport and verdict of the "+r.Role, r.Transport == "quic" && r.PostQuantumKeyExchange, true)
	}
	listener := Must(tls.Listen("tcp", "127.0.0.1:0", server))
	defer listener.Close()
	go func() {
		conn := Must(listener.Accept())
		defer conn.Close()
		conn.Read(make([]byte, 1))
	}()
	conn := Must(tls.Dial("tcp", listener.Addr().String(), client))
	defer conn.Close()
	WantEqual(t, "transports", (<-reports).Transport+(<-reports).Transport, "tcptcp")
}

func TestRoleIsChecked(t *testing.T) {
	client, server := configs(ecdsaPKI())
	_, err := quicext.ServerConfig(client)
	WantEqual(t, "a server without certificates passes", err == nil, false)
	_, _, err = try(t, client, Must(quicext.ClientConfig(server)))
	WantEqual(t, "a client's config serves", err == nil, false)
}

// A card is a signer that has been taken out.
type card struct{ crypto.Signer }

func (card) Sign(io.Reader, []byte, crypto.SignerOpts) ([]byte, error) {
	return nil, errors.New("no card")
}

// crypto/tls gives its last sign before a client presents its certificate.
func TestClientThatFailsIsNoSuccess(t *testing.T) {
	for name, edit := range map[string]func(*tls.Config){
		"nothing": func(*tls.Config) {},
		"callback": func(c *tls.Config) {
			c.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return nil, errors.New("no card") }
		},
		"signer": func(c *tls.Config) { c.Certificates[0].PrivateKey = card{c.Certificates[0].PrivateKey.(crypto.Signer)} },
	} {
		watch, reports := observer()
		client, server := configs(ecdsaPKI())
		client.Certificates, server.ClientAuth = []tls.Certificate{ecdsaPKI().Client}, tls.RequireAndVerifyClientCert
		edit(client)
		_, _, err := try(t, Must(quicext.ClientConfig(client, watch)), server)
		WantEqual(t, name+" fails: the dial succeeds", err == nil, name == "nothing")
		WantEqual(t, name+" fails: post-quantum", (<-reports).PostQuantumKeyExchange, name == "nothing")
	}
}

// crypto/tls shows neither 0-RTT nor a ticket's past, so only a policy vouches for them.
func TestResumedKeyExchangeIsNotGuessed(t *testing.T) {
	unlessHooked := func(hooked report.Reason) report.Reason {
		return map[bool]report.Reason{true: hooked, false: report.Undetermined}[quicext.Hooked()]
	}
	classical := unlessHooked(report.ClassicalSession)
	for name, test := range map[string]struct {
		first  tls.CurveID
		early  bool
		policy tlsext.Policy
		want   [4]report.Reason // from the client's observer, the server's, Report and ReportOf
	}{
		"0-RTT":          {tls.X25519, true, tlsext.Prefer, [4]report.Reason{classical, classical, classical, classical}},
		"no 0-RTT":       {tls.X25519, false, tlsext.Prefer, [4]report.Reason{unlessHooked(""), "", "", unlessHooked("")}},
		"under a policy": {tls.X25519MLKEM768, true, tlsext.RequireKeyExchange, [4]report.Reason{"", "", unlessHooked(""), unlessHooked("")}},
	} {
		watchClient, ofClient := observer()
		watchServer, ofServer := observer()
		client, server := configs(ecdsaPKI())
		cache, policy, listening := newCache(), tlsext.WithPolicy(test.policy), socket(t)
		client.ClientSessionCache, client.CurvePreferences = cache, []tls.CurveID{test.first}
		echo(listening, ext(server, policy, watchServer), &quic.Config{Allow0RTT: test.early})
		Must(socket(t).Dial(t.Context(), listening.Conn.LocalAddr(), ext(client, policy), nil))
		cache.wait(t)
		<-ofServer

		client.CurvePreferences = nil
		conn := Must(socket(t).DialEarly(t.Context(), listening.Conn.LocalAddr(), ext(client, policy, watchClient), nil))
		<-conn.HandshakeComplete()
		state := conn.ConnectionState()
		WantEqual(t, name+": resumed, 0-RTT", [2]bool{state.TLS.DidResume, state.Used0RTT}, [2]bool{true, test.early})
		for i, r := range []tlsext.Report{<-ofClient, <-ofServer, quicext.Report(conn), quicext.ReportOf(&state.TLS)} {
			WantEqual(t, fmt.Sprint(name, ": reason in report ", i), r.WhyClassical, test.want[i])
			WantEqual(t, fmt.Sprint(name, ": verdict of report ", i), r.PostQuantumKeyExchange, test.want[i] == "")
		}
	}
}
