package interop

import (
	"crypto/x509"
	"fmt"
	"net/url"
	"strings"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testpki"
	"github.com/hybridtls/hybridtls/sig/mldsa"
)

// issueSVID adds svid.pem and svid.key, whose only name is the ID.
func (p filePKI) issueSVID(id string) {
	p.write("svid", testpki.Leaf("", p.scheme(), p.Issuer(), func(c *x509.Certificate) {
		c.DNSNames, c.URIs = nil, []*url.URL{Must(url.Parse(id))}
		c.KeyUsage, c.ExtKeyUsage = x509.KeyUsageDigitalSignature, []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}
	}))
}

// go-spiffe turns off crypto/tls's verification on both sides, and does its own in a callback.
func TestUnmodifiedSPIFFE(t *testing.T) {
	const id = "spiffe://example.org/workload"
	scheme := mldsa.MLDSA65()
	postQuantum, classical := newSites(t, scheme)
	postQuantum.issueSVID(id)
	classical.issueSVID(id)
	// The rule trusts both roots, so only its policy can keep a classical peer out.
	start := func(t *testing.T, p filePKI, policy, role, addr string) unmodified {
		return startUnmodified(t, p, p.withRules(fmt.Sprintf(`
			[[rule]]
			name = "mesh"
			roots = ["roots.pem"]
			policy = %q`, strings.TrimPrefix(policy, "HYBRIDTLS_POLICY="))), "spiffeecho", role, addr)
	}
	serve := func(t *testing.T, p filePKI, policy string) (unmodified, string) {
		server := start(t, p, policy, "server", "127.0.0.1:0")
		return server, server.Await(`listening on (\S+)\n`)
	}

	server, addr := serve(t, postQuantum, requireAll)
	client := start(t, postQuantum, requireAll, "client", addr)
	client.succeeds(t, id)
	for role, side := range map[string]unmodified{"client": client, "server": server} {
		side.wasPostQuantum(t, role, 1, scheme)
		judgedBy(t, side.reports(t, role, 1)[0], "mesh", "require-all")
	}

	// go-spiffe's client gives up when it is asked for a certificate of a kind that it lacks.
	eachPolicy(t, "classical client", func(t *testing.T, policy string) {
		server, addr := serve(t, postQuantum, policy)
		client := start(t, classical, prefer, "client", addr)
		client.ends(t, policy, id)
		r := server.reports(t, "server", 1)[0]
		WantEqual(t, "passed", r.Error == "", policy == prefer)
		WantEqual(t, "post-quantum authentication", r.PostQuantumAuthentication, false)
	})
	eachPolicy(t, "classical server", func(t *testing.T, policy string) {
		_, addr := serve(t, classical, prefer)
		client := start(t, postQuantum, policy, "client", addr)
		client.ends(t, policy, id)
		client.judged(t, "client", policy)
	})
	t.Run("its own check still counts", func(t *testing.T) {
		postQuantum.issueSVID("spiffe://other.example/workload")
		start(t, postQuantum, requireAll, "client", addr).Status()
		WantText(t, server.reports(t, "server", 2)[1].Error, "other.example")
	})
}
