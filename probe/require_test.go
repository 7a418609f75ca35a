package probe_test

import (
	"bytes"
	"crypto/tls"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testenv"
	"github.com/hybridtls/hybridtls/internal/testing/testpki"
	"github.com/hybridtls/hybridtls/kex/classical"
	"github.com/hybridtls/hybridtls/kex/mlkem"
	"github.com/hybridtls/hybridtls/probe"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/mldsa"
	"github.com/hybridtls/hybridtls/tlsext"
)

// pool gives its connections to some servers in turn.
func pool(servers ...func(net.Conn)) func(net.Conn) {
	var turn atomic.Int64
	return func(conn net.Conn) { servers[int(turn.Add(1)-1)%len(servers)](conn) }
}

func TestRequirements(t *testing.T) {
	t.Parallel()
	const host = "localhost"
	p256, root, old, top := sig.ECDSAP256(), testpki.CA("root", mldsa.MLDSA44(), nil), testpki.CA("old", sig.ECDSAP256(), nil), testpki.CA("top", mldsa.MLDSA87(), nil)
	roots := testpki.Pool(root, old, top)
	strong, weak, best := testpki.Leaf(host, mldsa.MLDSA44(), root), testpki.Leaf(host, p256, old), testpki.Leaf(host, mldsa.MLDSA87(), top)
	expired, keyless := testpki.Leaf(host, p256, old, testpki.Expired), weak
	keyless.PrivateKey = expired.PrivateKey
	with := func(certs ...tls.Certificate) func(*tls.Config) {
		return func(c *tls.Config) { c.Certificates = certs }
	}
	mutual := func(c *tls.Config) {
		with(strong)(c)
		c.ClientAuth, c.ClientCAs = tls.RequireAndVerifyClientCert, roots
	}
	older := func(version uint16, cert tls.Certificate) func(net.Conn) {
		return std(func(c *tls.Config) { with(cert)(c); versions(version, version)(c) })
	}
	kex, all, cnsa2 := tlsext.RequireKeyExchange, tlsext.RequireAll, tlsext.RequireCNSA2
	lax, strict, onlyKex := ours(with(strong)), ours(with(strong), tlsext.WithPolicy(all)), ours(with(strong, weak), tlsext.WithPolicy(kex))
	curve := ours(with(strong), tlsext.WithGroups(classical.X25519()))
	router := func(conn net.Conn) { // which sends a hello that it cannot read at once to a default
		first, next := make([]byte, 1<<16), lax
		n, _ := conn.Read(first)
		if n < recordSize(first) {
			next = curve
		}
		next(replayed{io.MultiReader(bytes.NewReader(first[:n]), conn), inner{conn}})
	}
	type o = probe.Options
	var probes sync.WaitGroup
	defer probes.Wait()
	for name, test := range map[string]struct {
		server  func(net.Conn)
		options o
		want    string // the steps, and a part of why it is not met
	}{
		"offers":                 {lax, o{Require: all}, "offers enforces"},
		"a second chain":         {ours(with(strong, weak)), o{Require: all}, "offers offers"},
		"an expired second":      {ours(with(strong, expired)), o{Require: kex}, "offers offers expired"},
		"a classical chain":      {ours(with(weak)), o{Require: all}, "offers classical no post-quantum chain"},
		"a rare group":           {ours(with(strong), tlsext.WithGroups(mlkem.MLKEM1024(), classical.X25519())), o{Require: kex}, "offers enforces ordinary client"},
		"enforces":               {strict, o{Require: all, Enforced: true}, "enforces enforces"},
		"takes curves":           {lax, o{Enforced: true}, "offers enforces x25519"},
		"enforces only groups":   {onlyKex, o{Require: all, Enforced: true}, "enforces offers ecdsa"},
		"CNSA 2.0":               {ours(with(best), tlsext.WithPolicy(cnsa2)), o{Require: cnsa2, Enforced: true}, "enforces enforces"},
		"not CNSA 2.0":           {ours(with(strong, best), tlsext.WithGroups(mlkem.MLKEM1024())), o{Require: cnsa2, Enforced: true}, "enforces enforces mldsa44"},
		"a lax suite":            {ours(with(best), tlsext.WithGroups(mlkem.MLKEM1024())), o{Require: cnsa2, Enforced: true}, "enforces enforces cipher suite"},
		"a classical machine":    {pool(lax, lax, lax, curve), o{}, "classical offers verdict is classical"},
		"a machine of TLS 1.2":   {pool(lax, lax, lax, older(tls.VersionTLS12, weak)), o{}, "classical classical verdict is classical"},
		"an intolerant machine":  {pool(lax, closing(func(b []byte) bool { return recordSize(b) < 1400 }, lax)), o{}, "unknown enforces inconclusive"},
		"a machine's old chain":  {pool(lax, lax, ours(with(weak))), o{Require: all}, "offers classical peer_certificate"},
		"a lax machine":          {pool(strict, strict, strict, lax), o{Enforced: true}, "offers enforces always refuse"},
		"a router":               {router, o{}, "classical offers verdict is classical"},
		"an admitted client":     {ours(mutual, tlsext.WithPolicy(all)), o{Require: all, Enforced: true, Certificate: &strong}, "enforces enforces"},
		"a refused weak client":  {ours(mutual, tlsext.WithPolicy(all)), o{Require: all, Enforced: true, Certificate: &weak}, "enforces enforces"},
		"an admitted weak one":   {ours(mutual, tlsext.WithPolicy(kex)), o{Require: all, Enforced: true, Certificate: &weak}, "enforces enforces admits"},
		"a refused client":       {ours(mutual), o{Require: kex, Certificate: &expired}, "offers enforces does not take"},
		"a request for the weak": {ours(mutual, tlsext.WithPolicy(kex)), o{Require: all, Enforced: true, Certificate: &strong}, "enforces enforces cannot tell"},
		"no key in TLS 1.2":      {older(tls.VersionTLS12, keyless), o{Require: kex}, "classical classical not by that key"},
		"no key in TLS 1.0":      {older(tls.VersionTLS10, keyless), o{Require: kex}, "classical classical not by that key"},
	} {
		probes.Go(func() {
			test.options.Roots, test.options.ServerName, test.options.Timeout = roots, host, 20*time.Second
			r := probe.Probe(t.Context(), serve(t, test.server), test.options)
			want := append(strings.SplitN(test.want, " ", 3), "")
			if string(r.KeyExchangeStep) != want[0] || string(r.CertificateStep) != want[1] || r.Met != (want[2] == "") || !strings.Contains(strings.Join(r.Unmet, ""), want[2]) {
				t.Errorf("%s: %s %s %q\n%q", name, r.KeyExchangeStep, r.CertificateStep, r.Unmet, r.Findings)
			}
		})
	}
}

func TestServerThatReadsFewSchemes(t *testing.T) {
	server := ours(func(c *tls.Config) {
		c.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			if !slices.Contains(hello.SignatureSchemes[:min(16, len(hello.SignatureSchemes))], tls.ECDSAWithP256AndSHA256) {
				return config(func(c *tls.Config) {
					c.Certificates[0] = rsaPKI().Server
					c.Certificates[0].SupportedSignatureAlgorithms = []tls.SignatureScheme{1}
				}), nil
			}
			return nil, nil
		}
	})
	if r := probe.Probe(t.Context(), serve(t, server), probe.Options{Roots: ecdsaPKI.Roots, Require: tlsext.RequireKeyExchange}); !r.Met || len(r.Signatures) != 1 {
		t.Errorf("%+v", r)
	}
}

func TestEveryAddress(t *testing.T) {
	newer := serve(t, std(nil))
	_, port, _ := net.SplitHostPort(newer)
	older, err := net.Listen("tcp", "127.0.0.2:"+port)
	if err != nil {
		t.Skip(err)
	}
	AcceptAll(t, older, std(versions(0, tls.VersionTLS12)))
	testenv.Resolve(t, map[string][]string{"fleet.test": {"127.0.0.1", "127.0.0.2"}, "half.test": {"127.0.0.3", "127.0.0.1"}})
	if r := probe.Probe(t.Context(), "fleet.test:"+port, probe.Options{}); r.Verdict != probe.Classical || len(r.Addresses) != 2 || !finds(r, "addresses differ") {
		t.Errorf("%+v", r)
	}
	r := probe.Probe(t.Context(), "half.test:"+port, probe.Options{Roots: ecdsaPKI.Roots, ServerName: "localhost", Require: tlsext.RequireKeyExchange})
	if !r.Met || !finds(r, "127.0.0.3") {
		t.Errorf("%+v", r)
	}
}
