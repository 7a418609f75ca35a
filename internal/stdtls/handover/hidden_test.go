package handover

import (
	"crypto/tls"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/hybridtls/hybridtls/internal/engine/facts"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testpki"
	"github.com/hybridtls/hybridtls/sig"
)

// longCA returns a CA whose name does not fit a CertificateRequest.
func longCA() *tls.Certificate {
	return testpki.CA(strings.Repeat("long", 1<<14), sig.ECDSAP256(), nil)
}

// clientsOf returns a server that trusts only ca, and a client whose certificate issuer has signed.
func clientsOf(ca, issuer *tls.Certificate, version uint16) (client, server *tls.Config) {
	cert := testpki.Leaf("client", sig.ECDSAP256(), issuer)
	client = &tls.Config{
		InsecureSkipVerify: true, ServerName: "localhost", MaxVersion: version,
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &cert, nil },
	}
	return client, &tls.Config{
		Certificates: []tls.Certificate{testpki.Leaf("localhost", sig.ECDSAP256(), nil)},
		ClientCAs:    testpki.Pool(ca), ClientAuth: tls.RequireAndVerifyClientCert,
	}
}

func forOneConnection(config *tls.Config) *tls.Config {
	return Must(NewServer(settings.Endpoint{Options: new(settings.Options), Origin: config}, nil, new(facts.Handshake)).Config(config))
}

func TestStrangerIsRefusedIfRootsChangeAfterHiding(t *testing.T) {
	client, server := clientsOf(longCA(), nil, tls.VersionTLS12)
	guarded := forOneConnection(server)
	server.ClientCAs = testpki.Pool(testpki.CA("short", sig.ECDSAP256(), nil))
	if _, s := try(client, guarded); !errors.As(s.err, new(*tls.CertificateVerificationError)) {
		t.Errorf("error is %v", s.err)
	}
}

// A library may wrap GetConfigForClient, and put its own callback into the config that it gets.
func TestStrangerIsRefusedIfALibraryReplacesOurCallback(t *testing.T) {
	for _, quic := range []bool{false, true} {
		client, server := clientsOf(longCA(), nil, tls.VersionTLS13)
		choosing := &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return server, nil }}
		guarded := Must(Shared{Options: new(settings.Options), Role: Server, QUIC: quic, Lacks: errors.New}.Config(choosing))
		chosen := Must(guarded.GetConfigForClient(new(tls.ClientHelloInfo)))
		chosen.VerifyConnection = func(tls.ConnectionState) error { return nil }
		if _, s := try(client, chosen); s.err == nil {
			t.Errorf("a stranger has got in; QUIC is %v", quic)
		}
		if !quic && chosen.ClientAuth != server.ClientAuth {
			t.Errorf("a config for any library has %v", chosen.ClientAuth)
		}
	}
}

// As with crypto/tls, a session that would fail leads to a full handshake, and not to an error.
func TestSessionsUnderHiddenRoots(t *testing.T) {
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		t.Run(tls.VersionName(version), func(t *testing.T) {
			ca := testpki.CA("short", sig.ECDSAP256(), nil)
			client, server := clientsOf(ca, ca, version)
			server.ClientCAs.AddCert(longCA().Leaf)
			client.ClientSessionCache = tls.NewLRUClientSessionCache(1)
			var got []string
			for i := range 3 {
				if i == 2 {
					ca = testpki.CA("next", sig.ECDSAP256(), nil)
					renewed, _ := clientsOf(ca, ca, version)
					client.GetClientCertificate, server.ClientCAs = renewed.GetClientCertificate, testpki.Pool(ca, longCA())
				}
				_, s := try(client, forOneConnection(server))
				got = append(got, fmt.Sprint(s.DidResume, s.err))
			}
			if got, want := strings.Join(got, ", "), "false <nil>, true <nil>, false <nil>"; got != want {
				t.Errorf("resumed: %s, want %s", got, want)
			}
		})
	}
}
