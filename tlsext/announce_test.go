package tlsext_test

import (
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"slices"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testpki"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/tlsext"
)

// chainBytes returns the sizes of the server's Certificate message and of the client's.
func chainBytes(r tlsext.Report) (sizes []int) {
	for _, m := range r.Messages {
		if m.Name == "Certificate" {
			sizes = append(sizes, m.Bytes)
		}
	}
	return sizes
}

func TestAnnouncedCertificatesAreLeftOut(t *testing.T) {
	h := falconPKI()
	client, server := mutualSides(h)
	server.Certificates[0].Certificate = append(slices.Clone(h.Server.Certificate), h.Root.Leaf.Raw)
	client.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	var shown [][]byte
	client.VerifyPeerCertificate = func(raw [][]byte, _ [][]*x509.Certificate) error { shown = raw; return nil }
	for _, s := range []*side{client, server} {
		s.with(tlsext.WithAnnouncedCAs(h.Root.Leaf, h.Intermediate.Leaf), tlsext.WithPolicy(tlsext.RequireAll))
	}
	c, s := connect(t, client, server)
	for _, size := range chainBytes(c.report()) {
		WantEqual(t, "only a leaf was sent", size < len(h.Server.Leaf.Raw)+200, true)
	}
	WantEqual(t, "the chain that the callback saw", fmt.Sprint(shown), fmt.Sprint(server.Certificates[0].Certificate))
	WantEqual(t, "the client's path", len(s.ConnectionState().VerifiedChains[0]), 3)
	wantResumed(t, client, server, true)

	client.ClientSessionCache = nil
	client.with(tlsext.WithCRLs(lists(h, h.Intermediate.Leaf)...))
	c, _ = try(t, client, server)
	WantError(t, c.err, "revoked")
}

func TestAnnouncingDoesNotTrust(t *testing.T) {
	client, server := sides(falconPKI())
	client.RootCAs = ecdsaPKI().Roots
	client.with(tlsext.WithAnnouncedCAs(falconPKI().Root.Leaf, falconPKI().Intermediate.Leaf))
	c, _ := try(t, client, server)
	WantError(t, c.err, "unknown authority")
}

func TestAnnouncingGetsAChainThatIsTrusted(t *testing.T) {
	client, server := sides(ecdsaPKI())
	server.Certificates = append(server.Certificates, falconPKI().Server)
	c, _ := try(t, client, server)
	WantError(t, c.err, "unknown authority")
	client.with(tlsext.WithAnnouncedCAs(ecdsaPKI().Root.Leaf))
	connect(t, client, server)
}

// Each side announces a CA of the right name, whose certificate is not the one in the other's chain.
func TestAnnouncingBreaksNobody(t *testing.T) {
	root := testpki.CA("root", sig.ECDSAP256(), nil)
	middle := testpki.CA("middle", sig.ECDSAP256(), root)
	expired := *middle.Leaf
	testpki.Expired(&expired)
	for name, announced := range map[string]*x509.Certificate{
		"another key": testpki.CA("middle", sig.ECDSAP256(), root).Leaf,
		"expired":     Must(pki.Builtin().CreateCertificate(&expired, root.Leaf, expired.PublicKey, root.PrivateKey.(crypto.Signer))),
		"the same":    middle.Leaf,
	} {
		t.Run(name, func(t *testing.T) {
			leaf := testpki.Leaf("localhost", sig.ECDSAP256(), middle)
			eachPairing(t, func(t *testing.T, client, server *side) {
				client.RootCAs, server.ClientCAs = testpki.Pool(root), testpki.Pool(root, &tls.Certificate{Leaf: announced})
				for _, s := range []*side{client, server} {
					s.Certificates = []tls.Certificate{leaf}
					s.with(tlsext.WithAnnouncedCAs(root.Leaf, announced))
				}
				c, s := connect(t, client, server)
				WantEqual(t, "certificates", [2]int{len(c.ConnectionState().PeerCertificates), len(s.ConnectionState().PeerCertificates)}, [2]int{2, 2})
			})
		})
	}
}

func TestTooManyToAnnounce(t *testing.T) {
	var cas []*x509.Certificate
	for i := range 200 {
		name := fmt.Appendf(nil, "%50d", i)
		cas = append(cas, &x509.Certificate{Raw: name, RawSubject: name})
	}
	WantError(t, tlsext.CheckClientConfig(nil, tlsext.WithAnnouncedCAs(cas...)), "200 CAs takes 12000 bytes, over the limit of 8192")
}
