package tlsext_test

import (
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"math/big"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testpki"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/report"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/falcon"
	"github.com/hybridtls/hybridtls/sig/mldsa"
	"github.com/hybridtls/hybridtls/tlsext"
)

// issueLeaf makes a certificate for localhost under h, after edit has had its way.
func issueLeaf(h *pki.Hierarchy, scheme sig.Scheme, edit func(*x509.Certificate)) (tls.Certificate, error) {
	template := &x509.Certificate{
		SerialNumber: big.NewInt(7), DNSNames: []string{"localhost"},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	if edit != nil {
		edit(template)
	}
	return pki.Builtin().Issue(template, scheme, h.Issuer())
}

func bulkyLeaf(usage x509.ExtKeyUsage, padding int) tls.Certificate {
	return Must(issueLeaf(falconPKI(), falcon.Falcon512(), func(c *x509.Certificate) {
		c.ExtKeyUsage = []x509.ExtKeyUsage{usage}
		c.ExtraExtensions = []pkix.Extension{{Id: asn1.ObjectIdentifier{2, 999, 2}, Value: make([]byte, padding)}}
	}))
}

func bothRoots() *x509.CertPool {
	pool := x509.NewCertPool()
	pki.AddCert(pool, ecdsaPKI().Root.Leaf)
	pki.AddCert(pool, falconPKI().Root.Leaf)
	return pool
}

func TestEveryScheme(t *testing.T) {
	for _, scheme := range pki.Builtin().Schemes() {
		if testpki.Slow(scheme) {
			continue
		}
		t.Run(scheme.Name(), func(t *testing.T) {
			keys := scheme
			if scheme == sig.RSAPSS384() || scheme == sig.RSAPSS512() {
				keys = sig.RSAPSS256() // the same keys, made sooner
			}
			cert := Must(issueLeaf(falconPKI(), keys, nil))
			cert.PrivateKey = opaqueSigner{cert.PrivateKey.(crypto.Signer), func() {}}
			client, server := mutualSides(falconPKI())
			for _, s := range []*side{client, server} {
				s.Certificates = []tls.Certificate{cert}
				s.with(tlsext.WithSchemes(scheme))
			}
			c, s := connect(t, client, server)
			for _, r := range []tlsext.Report{c.report(), s.report()} {
				WantEqual(t, "schemes", [2]string{r.Signature, r.ClientSignature}, [2]string{scheme.Name(), scheme.Name()})
				WantEqual(t, "post-quantum authentication", r.PostQuantumAuthentication, scheme.PostQuantum())
			}
		})
	}
}

func TestOpenSSLCertificates(t *testing.T) {
	roots := Must(filepath.Glob("../testdata/pki/*/root.pem"))
	WantEqual(t, "folders", len(roots), 9)
	for _, root := range roots {
		dir := filepath.Dir(root)
		t.Run(filepath.Base(dir), func(t *testing.T) {
			h := &pki.Hierarchy{Roots: x509.NewCertPool()}
			WantEqual(t, "adding the root", pki.AppendCertsFromPEM(h.Roots, Must(os.ReadFile(root))), nil)
			h.Server = Must(tlsext.LoadX509KeyPair(dir+"/server-chain.pem", dir+"/server.key"))
			h.Client = Must(tlsext.X509KeyPair(Must(os.ReadFile(dir+"/client-chain.pem")), Must(os.ReadFile(dir+"/client.key"))))
			client, server := mutualSides(h)
			c, s := connect(t, client, server)
			mixed := slices.Contains([]string{"ecdsa-root-falcon-leaf", "falcon-root-ecdsa-leaf"}, filepath.Base(dir))
			for _, e := range []end{c, s} {
				WantEqual(t, "length of the chain", len(e.ConnectionState().VerifiedChains[0]), 3)
				WantEqual(t, "post-quantum authentication", e.report().PostQuantumAuthentication, !mixed)
			}
			WantEqual(t, "host name", c.VerifyHostname("localhost"), nil)
		})
	}
}

func TestChainFaults(t *testing.T) {
	for name, h := range map[string]*pki.Hierarchy{"falcon": falconPKI(), "mixed": hierarchy(sig.ECDSAP256(), falcon.Falcon512())} {
		t.Run(name, func(t *testing.T) {
			client, server := sides(h)
			client.RootCAs = ecdsaPKI().Roots
			c, s := try(t, client, server)
			WantEqual(t, "unknown authority", errors.As(c.err, new(x509.UnknownAuthorityError)), true)
			wantIs(t, s.err, tls.AlertError(48))

			client.RootCAs, client.ServerName = h.Roots, "other.test"
			c, _ = try(t, client, server)
			WantEqual(t, "wrong name", errors.As(c.err, new(x509.HostnameError)), true)

			client.ServerName = "localhost"
			server.Certificates[0] = Must(issueLeaf(h, falcon.Falcon512(), func(c *x509.Certificate) { c.NotAfter = time.Now().Add(-time.Minute) }))
			c, s = try(t, client, server)
			WantError(t, c.err, "expired")
			wantIs(t, s.err, tls.AlertError(45))

			server.Certificates[0] = h.Server
			server.Certificates[0].PrivateKey = h.Client.PrivateKey
			c, s = try(t, client, server)
			WantError(t, c.err, "invalid signature")
			wantIs(t, s.err, tls.AlertError(51))
		})
	}
}

func TestRevocation(t *testing.T) {
	for _, version := range []uint16{tls.VersionTLS13, tls.VersionTLS12} {
		h := ecdsaPKI()
		crls := tlsext.WithCRLs(lists(h, h.Client.Leaf)...)
		client, server := mutualSides(h)
		client.MaxVersion, client.ClientSessionCache = version, tls.NewLRUClientSessionCache(1)
		client.with(crls)
		connect(t, client, server)
		server.with(crls)
		_, s := try(t, client, server)
		WantEqual(t, "revoked", errors.As(s.err, new(pki.RevokedError)), true)
	}
}

func TestChainSizes(t *testing.T) {
	client, server := sides(falconPKI())
	for _, size := range []int{20 << 10, 70 << 10, 120 << 10} {
		server.Certificates[0] = bulkyLeaf(x509.ExtKeyUsageServerAuth, size)
		connect(t, client, server)
	}

	// A staple brings the message to the limit exactly, and then a byte past it.
	const limit = 256 << 10
	cert := &server.Certificates[0]
	const framing = 1 + 3 + 2*(3+2) + 4 + 1 + 3
	cert.OCSPStaple = make([]byte, 60<<10)
	padding := limit - framing - len(cert.OCSPStaple) - 5000
	*cert = bulkyLeaf(x509.ExtKeyUsageServerAuth, padding)
	cert.OCSPStaple = make([]byte, limit-framing-len(cert.Certificate[0])-len(cert.Certificate[1]))
	connect(t, client, server)
	cert.OCSPStaple = append(cert.OCSPStaple, 0)
	c, _ := try(t, client, server)
	WantError(t, c.err, fmt.Sprintf("is %d bytes, over the limit of %d", limit+1, limit))
}

func TestEachClientGetsItsBestCertificate(t *testing.T) {
	falconLeaf := Must(issueLeaf(ecdsaPKI(), falcon.Falcon512(), nil))
	falconSigned := Must(issueLeaf(falconPKI(), sig.ECDSAP256(), nil))
	certs := []tls.Certificate{falconSigned, falconLeaf, ecdsaPKI().Server, falconPKI().Server}
	for range 2 {
		slices.Reverse(certs)
		client, server := sides(ecdsaPKI())
		client.RootCAs, server.Certificates = bothRoots(), certs
		gets := func(want tls.Certificate) {
			t.Helper()
			c, _ := connect(t, client, server)
			WantEqual(t, "the right certificate", c.ConnectionState().PeerCertificates[0].Equal(want.Leaf), true)
		}
		gets(falconPKI().Server)
		client.std = true
		gets(ecdsaPKI().Server) // not falconSigned, by signature_algorithms_cert
		client.MaxVersion = tls.VersionTLS12
		gets(ecdsaPKI().Server)

		client.std, client.MaxVersion, client.RootCAs = false, 0, nil // the system's
		_, s := try(t, client, server)
		WantEqual(t, "scheme", s.report().Signature, "ecdsa_secp256r1_sha256")
	}
}

func TestCertificateThatMayNotSignComesLast(t *testing.T) {
	client, server := sides(ecdsaPKI())
	agreeing := Must(issueLeaf(ecdsaPKI(), sig.ECDSAP256(), func(c *x509.Certificate) { c.KeyUsage = x509.KeyUsageKeyAgreement }))
	server.Certificates = []tls.Certificate{agreeing, ecdsaPKI().Server}
	c, _ := connect(t, client, server)
	WantEqual(t, "the signing certificate", c.ConnectionState().PeerCertificates[0].Equal(ecdsaPKI().Server.Leaf), true)
}

func TestFailedHandshakeExportsNothing(t *testing.T) {
	client, server := mutualSides(ecdsaPKI())
	client.Certificates = nil
	_, s := try(t, client, server)
	state := s.ConnectionState()
	_, err := state.ExportKeyingMaterial("label", nil, 16)
	WantError(t, err, "no keying material")
}

func TestRequireAll(t *testing.T) {
	falconLeaf := Must(issueLeaf(ecdsaPKI(), falcon.Falcon512(), nil))
	falconSigned := Must(issueLeaf(falconPKI(), sig.ECDSAP256(), nil))
	present := func(s *side, cert tls.Certificate) {
		s.Certificates = nil
		s.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return &cert, nil }
		s.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &cert, nil }
	}
	for _, test := range []struct {
		name           string
		set            func(client, server *side)
		client, server report.Reason
	}{
		{"all Falcon", func(_, _ *side) {}, "", ""},
		{"no client certificate", func(_, s *side) { s.ClientAuth = tls.NoClientCert }, "", ""},
		{"classical link at the server", func(_, s *side) { present(s, falconLeaf) }, report.PeerCertificate, report.OwnCertificate},
		{"classical key at the server", func(_, s *side) { present(s, falconSigned) }, report.PeerCertificate, report.OwnCertificate},
		{"classical link at the client", func(c, _ *side) { present(c, falconLeaf) }, report.OwnCertificate, report.PeerCertificate},
		{"classical key at the client", func(c, _ *side) { present(c, falconSigned) }, report.OwnCertificate, report.PeerCertificate},
		{"unverified server", func(c, _ *side) { c.InsecureSkipVerify = true }, report.PeerUnverified, ""},
		{"unverified client", func(_, s *side) { s.ClientAuth = tls.RequireAnyClientCert }, "", report.PeerUnverified},
	} {
		for _, strict := range []string{"nobody", "client", "server", "server's inner config"} {
			t.Run(test.name+"/"+strict, func(t *testing.T) {
				client, server := mutualSides(falconPKI())
				client.RootCAs, server.ClientCAs = bothRoots(), bothRoots()
				test.set(client, server)
				want := test.server
				switch strict {
				case "nobody":
					c, s := connect(t, client, server)
					WantEqual(t, "client's reason", c.report().WhyClassicalAuthentication, test.client)
					WantEqual(t, "server's reason", s.report().WhyClassicalAuthentication, test.server)
					WantEqual(t, "client's verdict", c.report().PostQuantumAuthentication, test.client == "")
					return
				case "client":
					client.with(tlsext.WithPolicy(tlsext.RequireAll))
					want = test.client
				case "server's inner config":
					inner := server.Config
					server.Config = &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return inner, nil }}
					fallthrough
				default:
					server.with(tlsext.WithPolicy(tlsext.RequireAll))
				}
				c, s := try(t, client, server)
				WantEqual(t, "client passes", c.err == nil, want == "")
				WantEqual(t, "server passes", s.err == nil, want == "")
			})
		}
	}
}

func TestPolicySeesANewIntermediate(t *testing.T) {
	fork := testpki.NewFork(mldsa.MLDSA44(), sig.ECDSAP256())
	leaf, crossed, middle := fork.Leaf.Certificate[0], fork.Leaf.Certificate[1], fork.Leaf.Certificate[2]
	other := testpki.Leaf("other.test", mldsa.MLDSA44(), fork.Good)
	client := &side{Config: &tls.Config{RootCAs: fork.Roots, ServerName: "localhost"}}
	server := &side{Config: &tls.Config{Certificates: []tls.Certificate{other, {Certificate: [][]byte{leaf, middle}, PrivateKey: fork.Leaf.PrivateKey}}}}
	server.with(tlsext.WithPolicy(tlsext.RequireAll))
	connect(t, client, server)
	server.Certificates[1] = tls.Certificate{Certificate: [][]byte{leaf, crossed}, PrivateKey: fork.Leaf.PrivateKey}
	if c, s := try(t, client, server); s.err == nil {
		t.Errorf("RequireAll presented a chain with an ECDSA signature; post-quantum by the server: %v, by the client: %v",
			s.report().PostQuantumAuthentication, c.report().PostQuantumAuthentication)
	}
}
