package tlsext_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"flag"
	"fmt"
	"go/version"
	"runtime"
	"testing"

	"github.com/hybridtls/hybridtls/internal/engine/wire"
	"github.com/hybridtls/hybridtls/internal/stdtls/handover"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testpki"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/falcon"
	"github.com/hybridtls/hybridtls/sig/mldsa"
	"github.com/hybridtls/hybridtls/tlsext"
)

func helloOf(t testing.TB, client *side) (hello wire.ClientHello) {
	rawClient, rawServer := socketPair(t)
	rawServer.Close()
	sent := &tap{Conn: rawClient}
	client.wrap(sent, true).Handshake()
	Succeed(hello.Parse(sent.firstMessage()))
	return hello
}

// Every public server sees these lists, so they change only on purpose.
func TestDefaultHello(t *testing.T) {
	const (
		mlDSA     = "090409050906"
		falcons   = "fed7fedafedcfedffed8fedbfeddfee0"
		classical = "0403080408070805080605030603" + "040105010601"
	)
	onSystemRoots := classical
	if version.Compare(runtime.Version(), "go1.27") >= 0 {
		onSystemRoots = mlDSA + classical
	}
	for roots, schemes := range map[*x509.CertPool]string{nil: onSystemRoots, ecdsaPKI().Roots: mlDSA + falcons + classical} {
		hello := helloOf(t, &side{Config: &tls.Config{ServerName: "localhost", RootCAs: roots}})
		var extensions, shares []uint16
		for t := range hello.Extensions.All() {
			extensions = append(extensions, uint16(t))
		}
		for group := range hello.KeyShares.All() {
			shares = append(shares, uint16(group))
		}
		WantEqual(t, "signature schemes", fmt.Sprintf("%x", hello.Schemes), schemes)
		WantEqual(t, "groups", fmt.Sprintf("%x", hello.Groups), "11ec11eb11ed6399001d001700180019")
		WantEqual(t, "key shares", fmt.Sprintf("%x", shares), "[11ec 1d]")
		WantEqual(t, "extensions", fmt.Sprint(extensions), "[0 43 13 5 18 10 51]")
	}
}

// Some firewalls reset a hello that has ML-DSA in signature_algorithms_cert.
func TestListForChainsIsSentOnlyWhereItMatters(t *testing.T) {
	p256, lattice := sig.ECDSAP256(), mldsa.MLDSA44()
	ca, latticeCA := testpki.CA("classical", p256, nil), testpki.CA("lattice", mldsa.MLDSA87(), nil)
	server := &side{Config: &tls.Config{Certificates: []tls.Certificate{testpki.Leaf("localhost", p256, ca), testpki.Leaf("localhost", lattice, latticeCA)}}}
	for name, test := range map[string]struct {
		schemes         []sig.Scheme
		sent, isLattice bool
	}{
		"classical":    {[]sig.Scheme{p256}, false, false},
		"post-quantum": {[]sig.Scheme{lattice, falcon.Falcon512()}, false, true},
		"all":          {tlsext.DefaultSchemes(), false, true},
		"a choice":     {[]sig.Scheme{lattice, p256}, true, true},
	} {
		client := &side{Config: &tls.Config{ServerName: "localhost", RootCAs: testpki.Pool(ca, latticeCA)}}
		client.with(tlsext.WithSchemes(test.schemes...))
		WantEqual(t, name+": sent", helloOf(t, client).CertSchemes != nil, test.sent)
		c, _ := connect(t, client, server)
		WantEqual(t, name+": post-quantum", c.report().PostQuantumAuthentication, test.isLattice)
	}
}

func TestPolicyAsText(t *testing.T) {
	for policy, name := range map[tlsext.Policy]string{tlsext.Prefer: "prefer", tlsext.RequireKeyExchange: "require-kex", tlsext.RequireAll: "require-all", tlsext.RequireCNSA2: "require-cnsa2"} {
		WantEqual(t, "name", policy.String(), name)
		got := [2]tlsext.Policy{9, 9}
		flags := flag.NewFlagSet("", flag.ContinueOnError)
		flags.TextVar(&got[0], "policy", tlsext.Prefer, "")
		Succeed(flags.Parse([]string{"-policy", name}))
		Succeed(json.Unmarshal(fmt.Appendf(nil, "%q", name), &got[1]))
		WantEqual(t, "read", got, [2]tlsext.Policy{policy, policy})
		WantEqual(t, "JSON", string(Must(json.Marshal(policy))), fmt.Sprintf("%q", name))
	}
	WantError(t, new(tlsext.Policy).UnmarshalText([]byte("all")), "prefer, require-kex, require-all")
	WantError(t, new(tlsext.Policy).UnmarshalText([]byte("2")), "unknown policy")
}

func TestCheckClientConfig(t *testing.T) {
	WantEqual(t, "a nil config", tlsext.CheckClientConfig(nil), nil)
	wantIs(t, tlsext.CheckClientConfig(&tls.Config{MaxVersion: tls.VersionTLS12}, tlsext.WithPolicy(tlsext.RequireKeyExchange)), tlsext.ErrPolicy)
}

func TestNamedSchemeKeepsThePostQuantumChain(t *testing.T) {
	key := Must(rsa.GenerateKey(rand.Reader, 2048))
	template := *testpki.CA("rsa", sig.ECDSAP256(), nil).Leaf
	template.SignatureAlgorithm, template.PublicKey = x509.SHA256WithRSA, key.Public()
	rsaCA := Must(x509.ParseCertificate(Must(x509.CreateCertificate(rand.Reader, &template, &template, key.Public(), key))))
	latticeCA := testpki.CA("lattice", mldsa.MLDSA87(), nil)
	best := testpki.Leaf("localhost", mldsa.MLDSA65(), latticeCA)
	mixed := testpki.Leaf("localhost", mldsa.MLDSA65(), &tls.Certificate{Certificate: [][]byte{rsaCA.Raw}, Leaf: rsaCA, PrivateKey: key})
	roots := testpki.Pool(latticeCA)
	roots.AddCert(rsaCA)
	client := &side{Config: &tls.Config{RootCAs: roots, ServerName: "localhost"}, options: []tlsext.Option{tlsext.WithSchemes(mldsa.MLDSA65())}}
	WantEqual(t, "the list for chains is sent", helloOf(t, client).CertSchemes != nil, false)
	config := &tls.Config{Certificates: []tls.Certificate{mixed, best}}
	servers := []*side{{Config: config}}
	if handover.HasScheme(mldsa.MLDSA65().CodePoint()) {
		servers = append(servers, &side{Config: Must(tlsext.ServerConfig(config)), std: true})
	}
	for _, server := range servers {
		c, _ := connect(t, client, server)
		WantEqual(t, "post-quantum authentication", c.report().PostQuantumAuthentication, true)
	}
	c, _ := connect(t, client, &side{Config: &tls.Config{Certificates: []tls.Certificate{mixed}}})
	WantEqual(t, "the other chain serves by itself", c.ConnectionState().PeerCertificates[0].Equal(mixed.Leaf), true)
}
