package tlsext_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/hybridtls/hybridtls/internal/pki/anchor"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testpki"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/mldsa"
	"github.com/hybridtls/hybridtls/tlsext"
)

// anchored returns three roots, and a chain under each. The last is post-quantum, and only for peers that ask.
func anchored() (roots []*tls.Certificate, chains []tls.Certificate) {
	for i, scheme := range []sig.Scheme{sig.ECDSAP256(), sig.ECDSAP256(), mldsa.MLDSA44()} {
		root := testpki.CA(fmt.Sprint("root ", i), scheme, nil)
		chain := testpki.Leaf("localhost", scheme, root)
		Succeed(tlsext.SetTrustAnchor(&chain, tlsext.TrustAnchor{ID: fmt.Sprint("32473.", i), Groups: []string{fmt.Sprintf("32473.9.{%d-}", 10-i)}, OnlyIfAsked: i == 2}))
		roots, chains = append(roots, root), append(chains, chain)
	}
	return roots, chains
}

func TestTrustAnchorsChooseTheChain(t *testing.T) {
	roots, chains := anchored()
	for _, test := range []struct {
		ids     []string
		chain   int
		matched string
	}{
		{nil, 0, ""}, {[]string{}, 0, ""}, {[]string{"32473.7"}, 0, ""},
		{[]string{"32473.1"}, 1, "32473.1"}, {[]string{"32473.0", "32473.2"}, 2, "32473.2"}, {[]string{"32473.9.8"}, 2, "32473.9.8"},
	} {
		client, server := sides(ecdsaPKI())
		client.Certificates, client.RootCAs = chains, testpki.Pool(roots...)
		server.Certificates, server.ClientCAs, server.ClientAuth = chains, client.RootCAs, tls.RequireAndVerifyClientCert
		if test.ids != nil {
			client.with(tlsext.WithTrustAnchors(test.ids...))
			server.with(tlsext.WithTrustAnchors(test.ids...))
		}
		c, s := connect(t, client, server)
		for _, e := range []end{c, s} {
			WantEqual(t, fmt.Sprint("the chain for ", test.ids), e.ConnectionState().PeerCertificates[0].Equal(chains[test.chain].Leaf), true)
			WantEqual(t, "the match", e.report().TrustAnchor, test.matched)
			WantEqual(t, "the server lists all, best first", fmt.Sprint(e.report().AvailableTrustAnchors) == "[32473.2 32473.0 32473.1]", test.ids != nil)
		}
	}
}

func TestAChainThatIsOnlyIfAskedIsWithheld(t *testing.T) {
	roots, chains := anchored()
	gated := chains[1]
	Succeed(tlsext.SetTrustAnchor(&gated, tlsext.TrustAnchor{ID: "32473.1", OnlyIfAsked: true}))
	for _, version := range []uint16{tls.VersionTLS13, tls.VersionTLS12} {
		for _, offer := range []func(*side){
			func(s *side) { s.Certificates = []tls.Certificate{gated, chains[0]} },
			func(s *side) { s.Certificates = []tls.Certificate{gated} },
			func(s *side) {
				s.Certificates, s.GetCertificate = nil, func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return &gated, nil }
			},
		} {
			client, server := sides(ecdsaPKI())
			client.std, client.MaxVersion, client.RootCAs = true, version, testpki.Pool(roots...)
			offer(server)
			c, _ := try(t, client, server)
			WantEqual(t, "connects", c.err == nil, len(server.Certificates) == 2)
			WantEqual(t, "gets the chain", slices.ContainsFunc(c.ConnectionState().PeerCertificates, gated.Leaf.Equal), false)
		}
	}
	_, err := tlsext.ServerConfig(&tls.Config{Certificates: []tls.Certificate{gated}})
	WantError(t, err, "trust anchor")
}

func TestDialAsksForAnotherAnchor(t *testing.T) {
	roots, chains := anchored()
	client, server := sides(ecdsaPKI())
	client.RootCAs, server.Certificates = testpki.Pool(roots[2]), chains
	addr := serve(t, server)
	for _, test := range []struct {
		option tlsext.Option
		dials  int
		passes bool
	}{
		{tlsext.WithSpareTrustAnchors("32473.2"), 2, true}, {tlsext.WithTrustAnchors("32473.2"), 1, true},
		{tlsext.WithSpareTrustAnchors("32473.1", "32473.2"), 2, true}, {tlsext.WithSpareTrustAnchors("32473.1"), 2, false},
		{tlsext.WithSpareTrustAnchors("32473.7"), 1, false}, {tlsext.WithTrustAnchors("32473.1"), 1, false},
	} {
		dials := 0
		conn, err := tlsext.Dial("tcp", addr, client.Config, test.option, tlsext.WithObserver(func(tlsext.Report) { dials++ }))
		if WantEqual(t, "dials, and success", fmt.Sprint(dials, err == nil), fmt.Sprint(test.dials, test.passes)); err == nil {
			conn.Close()
		}
	}
	WantError(t, tlsext.CheckClientConfig(client.Config, tlsext.WithTrustAnchors("root")), "not a trust anchor ID")
}

func TestDialDoesNotAskForTheChainThatHasJustFailed(t *testing.T) {
	roots, chains := anchored()
	lapse := func(c *x509.Certificate) { c.NotAfter = c.NotBefore.Add(time.Second) }
	for name, usual := range map[string]tls.Certificate{
		"certificate has expired": testpki.Leaf("localhost", sig.ECDSAP256(), roots[0], lapse),
		"not localhost":           testpki.Leaf("other.example", sig.ECDSAP256(), roots[0]),
	} {
		Succeed(tlsext.SetTrustAnchor(&usual, tlsext.TrustAnchor{ID: "32473.0"}))
		for trusted, wantDials := range map[int]int{0: 1, 2: 2} {
			client, server := sides(ecdsaPKI())
			client.RootCAs, server.Certificates = testpki.Pool(roots[trusted]), []tls.Certificate{usual, chains[2]}
			client.Time = func() time.Time { return time.Now().Add(time.Minute) }
			dials := 0
			conn, err := tlsext.Dial("tcp", serve(t, server), client.Config,
				tlsext.WithSpareTrustAnchors(fmt.Sprint("32473.", trusted)), tlsext.WithObserver(func(tlsext.Report) { dials++ }))
			if WantEqual(t, name+": dials", dials, wantDials); trusted == 0 {
				WantError(t, err, name)
			} else {
				Must(conn, err).Close()
			}
		}
	}
}

func TestRulesNameAnchors(t *testing.T) {
	client, server := sides(ecdsaPKI())
	f := withRules(t, `policy = "prefer"`)
	properties := Must(anchor.New("32473.5", nil, true))
	f.write("marked.pem", string(properties.PEM())+string(Must(os.ReadFile(filepath.Join(f.dir, "new-server.pem")))))
	f.write("rules.toml", "[[rule]]\nrole = 'server'\ncert = 'marked.pem'\n[[rule]]\nrole = 'client'\ntrust_anchors = ['32473.5']")
	Succeed(f.book.Reload())
	client.InsecureSkipVerify = true
	server.with(f.option)
	_, s := connect(t, client, server)
	WantEqual(t, "the scheme unasked", s.report().Signature, "ecdsa_secp256r1_sha256")
	client.with(f.option)
	_, s = connect(t, client, server)
	WantEqual(t, "the scheme", s.report().Signature, "falcon512")
}
