package probe_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"net"
	"os"
	"slices"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/kex"
	"github.com/hybridtls/hybridtls/kex/classical"
	"github.com/hybridtls/hybridtls/kex/x25519kyber"
	"github.com/hybridtls/hybridtls/kex/x448sike"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/probe"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/tlsext"
)

func TestBaseline(t *testing.T) {
	if testing.Short() {
		t.Skip("makes hundreds of handshakes")
	}
	serving := func(h *pki.Hierarchy) func(*tls.Config) { return func(c *tls.Config) { c.Certificates[0] = h.Server } }
	issue := func(scheme sig.Scheme) *pki.Hierarchy {
		return Must(pki.NewHierarchy(pki.HierarchyOptions{Scheme: scheme}))
	}
	renewed, p384 := issue(sig.ECDSAP256()), issue(sig.ECDSAP384())
	roots := x509.NewCertPool()
	for _, h := range []*pki.Hierarchy{ecdsaPKI, falconPKI, renewed, p384} {
		pki.AddCert(roots, h.Root.Leaf)
	}
	edwards := issue(sig.Ed25519())
	pki.AddCert(roots, edwards.Root.Leaf)
	pki.AddCert(roots, rsaPKI().Root.Leaf)
	besideFalcon := func(h *pki.Hierarchy) func(net.Conn) {
		return ours(func(c *tls.Config) { c.Certificates = []tls.Certificate{falconPKI.Server, h.Server} })
	}
	servers := map[string]func(net.Conn){
		"usual": std(nil), "classical": std(curves(tls.X25519)), "strict": std(curves(tls.X25519MLKEM768)), "old versions": std(versions(tls.VersionTLS10, 0)),
		"renewed": std(serving(renewed)), "P-384": std(serving(p384)), "untrusted": std(serving(issue(sig.ECDSAP256()))),
		"mutual": std(func(c *tls.Config) { c.ClientAuth = tls.RequireAnyClientCert }), "gone": smtp(silent, "SSH-2.0"),
		"Ed25519": std(serving(edwards)), "RSA": std(serving(rsaPKI())),
		"two chains": besideFalcon(ecdsaPKI), "second on P-384": besideFalcon(p384), "second untrusted": besideFalcon(issue(sig.ECDSAP256())),
		"ours": ours(nil), "Falcon": ours(serving(falconPKI)), "SIKE": ours(nil, tlsext.WithGroups(append(kex.Default(), x448sike.All()[0])...)),
	}
	var names, addrs []string
	for name, server := range servers {
		names, addrs = append(names, name), append(addrs, serve(t, server))
	}
	results := make(map[string]probe.Result)
	probe.All(t.Context(), addrs, probe.Options{Roots: roots}, len(addrs), func(i int, r probe.Result) { results[names[i]] = r })

	for _, test := range []struct {
		before, after, field string
		weaker               bool // and going back is not
	}{
		{"usual", "classical", "verdict", true},
		{"usual", "gone", "verdict", true},
		{"classical", "gone", "verdict", true},
		{"strict", "usual", "groups", true},
		{"ours", "SIKE", "groups", true},
		{"usual", "old versions", "versions", true},
		{"usual", "renewed", "chain", false},
		{"P-384", "usual", "chain", true},
		{"P-384", "RSA", "chain", true},
		{"P-384", "Ed25519", "chain", true},
		{"second on P-384", "two chains", "other_chains", true},
		{"two chains", "second untrusted", "other_chains_trusted", true},
		{"usual", "untrusted", "trusted", true},
		{"mutual", "usual", "client_certificate_requested", true},
		{"Falcon", "ours", "post_quantum_authentication", true},
	} {
		compare := func(from, to string) ([]probe.Change, bool) {
			before, after := results[from], results[to]
			before.Host, after.Host = "Example.com:443", "https://example.com:443"
			weaker := Must(probe.ParseBaseline(Must(json.Marshal(before)))).Compare(&after)
			return after.Changes, weaker
		}
		changes, weaker := compare(test.before, test.after)
		if weaker != test.weaker || !slices.ContainsFunc(changes, func(c probe.Change) bool { return c.Field == test.field && c.Weaker == test.weaker }) {
			t.Errorf("%s to %s: %v", test.before, test.after, changes)
		}
		if changes, weaker := compare(test.after, test.before); weaker || len(changes) == 0 {
			t.Errorf("%s back to %s: %v", test.after, test.before, changes)
		}
		if changes, _ := compare(test.before, test.before); changes == nil || len(changes) > 0 {
			t.Errorf("%s to itself: %#v", test.before, changes)
		}
	}
}

// The stored runs are of a server with the stored Falcon certificate, and of one that was down.
func TestStoredBaselines(t *testing.T) {
	const folder = "../testdata/stored/1/falcon512/"
	stored := Must(pki.LoadKeyPair(folder+"server.pem", folder+"server.key"))
	options := probe.Options{Roots: Must(pki.LoadPool(folder + "root.pem"))}
	groups := tlsext.WithGroups(x25519kyber.X25519MLKEM768(), classical.X25519())
	same := probe.Probe(t.Context(), serve(t, ours(func(c *tls.Config) { c.Certificates[0] = stored }, groups)), options)
	replaced := probe.Probe(t.Context(), serve(t, ours(nil, groups)), options)
	same.Host, replaced.Host = "127.0.0.1:18443", "127.0.0.1:18443"
	same.Trusted = true // whatever the date

	for _, name := range []string{"probe1.jsonl", "probe2.jsonl"} {
		baseline := Must(probe.ParseBaseline(Must(os.ReadFile("../testdata/stored/" + name))))
		if baseline.Compare(&same) || len(same.Changes) > 0 {
			t.Errorf("%s, with the same server: %v", name, same.Changes)
		}
		if !baseline.Compare(&replaced) || !slices.ContainsFunc(replaced.Changes, func(c probe.Change) bool { return c.Field == "chain" }) {
			t.Errorf("%s, with a classical chain: %v", name, replaced.Changes)
		}
		if missing := baseline.Missing([]probe.Result{same}); !slices.Equal(missing, []string{"127.0.0.1:18444"}) {
			t.Errorf("%s: missing %v", name, missing)
		}
	}
}

func TestBadBaselines(t *testing.T) {
	for _, text := range []string{"", "host  a:1 over TCP", `{"transport":"tcp"}`, `{"host":"a:1","verdict":"classical"}` + "\n" + `{"host":"b:1","ver`} {
		if _, err := probe.ParseBaseline([]byte(text)); err == nil {
			t.Errorf("%q was taken for a baseline", text)
		}
	}
}
