package tlsext_test

import (
	"cmp"
	"crypto/tls"
	"sync"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testpki"
	"github.com/hybridtls/hybridtls/kex/mlkem"
	"github.com/hybridtls/hybridtls/kex/x25519kyber"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/report"
	"github.com/hybridtls/hybridtls/sig/mldsa"
	"github.com/hybridtls/hybridtls/tlsext"
)

var (
	cnsa2    = tlsext.WithPolicy(tlsext.RequireCNSA2)
	cnsa2PKI = sync.OnceValue(func() *pki.Hierarchy { return hierarchy(mldsa.MLDSA87(), nil) })
)

func TestCipherSuites(t *testing.T) {
	const aes256, chacha = tls.TLS_AES_256_GCM_SHA384, tls.TLS_CHACHA20_POLY1305_SHA256
	for _, suite := range []uint16{aes256, chacha} {
		eachPairing(t, func(t *testing.T, client, server *side) {
			client.with(tlsext.WithCipherSuites(suite))
			server.with(tlsext.WithCipherSuites(suite, tls.TLS_AES_128_GCM_SHA256))
			if c, _ := connect(t, client, server); !client.std || !server.std {
				WantEqual(t, "suite", c.ConnectionState().CipherSuite, suite)
			}
		})
	}
	client, server := sides(ecdsaPKI())
	client.with(tlsext.WithCipherSuites(aes256))
	server.with(tlsext.WithCipherSuites(chacha))
	_, s := try(t, client, server)
	WantError(t, s.err, "no cipher suite")

	_, err := tlsext.ClientConfig(nil, client.options...)
	WantError(t, err, "does not have a choice of TLS 1.3 cipher suites")
}

func TestCNSA2(t *testing.T) {
	client, server := mutualSides(cnsa2PKI())
	client.with(cnsa2)
	server.with(cnsa2)
	server.Certificates = []tls.Certificate{falconPKI().Server, hierarchy(mldsa.MLDSA65(), mldsa.MLDSA87()).Server, cnsa2PKI().Server}
	client.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	for _, resumed := range []bool{false, true, true} {
		_, s := wantResumed(t, client, server, resumed)
		r := s.report()
		WantEqual(t, "report", [4]string{r.Group, r.Signature, r.ClientSignature, r.CipherSuite}, [4]string{"MLKEM1024", "mldsa87", "mldsa87", "TLS_AES_256_GCM_SHA384"})
	}
}

func TestCNSA2Refuses(t *testing.T) {
	present := func(s *side, h *pki.Hierarchy) {
		cert := testpki.Leaf("localhost", pki.Builtin().SchemeOf(h.Server.Leaf.PublicKey), h.Issuer())
		s.Certificates = nil
		s.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return &cert, nil }
		s.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &cert, nil }
	}
	weakCA, weakLeaf := hierarchy(mldsa.MLDSA65(), mldsa.MLDSA87()), hierarchy(mldsa.MLDSA87(), mldsa.MLDSA65())
	for name, weaken := range map[string]func(strict, other *side){
		"nothing":         func(_, _ *side) {},
		"group":           func(_, other *side) { other.with(tlsext.WithGroups(x25519kyber.X25519MLKEM768(), mlkem.MLKEM768())) },
		"suite":           func(_, other *side) { other.with(tlsext.WithCipherSuites(tls.TLS_AES_128_GCM_SHA256)) },
		"TLS 1.2":         func(_, other *side) { other.MaxVersion = tls.VersionTLS12 },
		"the peer's CA":   func(_, other *side) { present(other, weakCA) },
		"the peer's leaf": func(_, other *side) { present(other, weakLeaf) },
		"our CA":          func(strict, _ *side) { present(strict, weakCA) },
		"our leaf":        func(strict, _ *side) { present(strict, weakLeaf) },
	} {
		for _, strictClient := range []bool{false, true} {
			client, server := mutualSides(cnsa2PKI())
			client.RootCAs = testpki.Pool(&cnsa2PKI().Root, &weakCA.Root, &weakLeaf.Root)
			server.ClientCAs = client.RootCAs
			strict, other := server, client
			if strictClient {
				strict, other = client, server
			}
			strict.with(cnsa2)
			other.with(tlsext.WithGroups(mlkem.MLKEM1024()))
			weaken(strict, other)
			c, s := try(t, client, server)
			WantEqual(t, name+": connected", c.err == nil || s.err == nil, name == "nothing")
			if r := s.report(); !strictClient && name != "nothing" && name != "TLS 1.2" && name != "the peer's leaf" {
				wantIs(t, s.err, tlsext.ErrPolicy)
				WantEqual(t, name+": reason", cmp.Or(r.WhyClassicalAuthentication, r.WhyClassical), report.NotCNSA2)
			}
		}
	}
}

// The session's key comes from a group that the policy forbids.
func TestCNSA2ResumesOnlyItsOwnSessions(t *testing.T) {
	for _, strictClient := range []bool{false, true} {
		client, server := sides(cnsa2PKI())
		client.ClientSessionCache = tls.NewLRUClientSessionCache(1)
		lax := []tlsext.Option{
			tlsext.WithGroups(x25519kyber.X25519MLKEM768(), mlkem.MLKEM1024()), tlsext.WithCipherSuites(tls.TLS_AES_256_GCM_SHA384), tlsext.WithPolicy(tlsext.RequireAll),
		}
		client.options, server.options = lax, lax
		strict := map[bool]*side{true: client, false: server}[strictClient]
		for _, step := range []struct{ strict, resumed bool }{{false, false}, {true, false}, {true, true}, {false, true}, {true, false}} {
			strict.options = lax
			if step.strict {
				strict.options = []tlsext.Option{cnsa2}
			}
			wantResumed(t, client, server, step.resumed)
		}
	}
}

func TestCNSA2Configs(t *testing.T) {
	_, falconServer := sides(falconPKI())
	client, _ := sides(cnsa2PKI())
	curves := client.Clone()
	curves.CurvePreferences = []tls.CurveID{tls.X25519MLKEM768}
	for _, err := range []error{
		tlsext.CheckServerConfig(falconServer.Config, cnsa2),
		tlsext.CheckClientConfig(curves, cnsa2),
		tlsext.CheckClientConfig(client.Config, cnsa2, tlsext.WithSchemes(mldsa.MLDSA65())),
		tlsext.CheckClientConfig(client.Config, cnsa2, tlsext.WithCipherSuites(tls.TLS_AES_128_GCM_SHA256)),
	} {
		wantIs(t, err, tlsext.ErrPolicy)
		WantError(t, err, "not_cnsa2")
	}
	_, err := tlsext.ClientConfig(client.Config, cnsa2)
	WantError(t, err, "crypto/tls does not have")
}
