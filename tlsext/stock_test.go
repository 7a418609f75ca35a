package tlsext_test

import (
	"crypto/tls"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/hybridtls/hybridtls/internal/stdtls/handover"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/kex/mlkem"
	"github.com/hybridtls/hybridtls/report"
	"github.com/hybridtls/hybridtls/sig/mldsa"
	"github.com/hybridtls/hybridtls/tlsext"
)

// onStock leaves the sides to crypto/tls, with configs that carry their options.
func onStock(client, server *side) (c, s *side) {
	return &side{Config: Must(tlsext.ClientConfig(client.Config, client.options...)), std: true},
		&side{Config: Must(tlsext.ServerConfig(server.Config, server.options...)), std: true}
}

func TestPolicyOnStockCryptoTLS(t *testing.T) {
	for name, weaken := range map[string]func(*side){
		"classical group": func(s *side) { s.CurvePreferences = []tls.CurveID{tls.X25519} },
		"TLS 1.2":         func(s *side) { s.MaxVersion = tls.VersionTLS12 },
	} {
		for _, strictClient := range []bool{false, true} {
			client, server := mutualSides(ecdsaPKI())
			strict, weak := server, client
			if strictClient {
				strict, weak = client, server
			}
			weaken(weak)
			c, s := onStock(client, server)
			connect(t, c, s)
			strict.with(tlsext.WithPolicy(tlsext.RequireKeyExchange))
			c, s = onStock(client, server)
			clientEnd, serverEnd := try(t, c, s)
			WantEqual(t, name+": connected", [2]bool{clientEnd.err == nil, serverEnd.err == nil}, [2]bool{})
		}
	}
}

func TestRevocationOnStockCryptoTLS(t *testing.T) {
	h := ecdsaPKI()
	client, server := mutualSides(h)
	server.with(tlsext.WithCRLs(lists(h, h.Client.Leaf)...))
	client, server = onStock(client, server)
	_, s := try(t, client, server)
	WantError(t, s.err, "revoked")
}

// The library is httptest, which takes nothing but a *tls.Config.
func TestReportsOnStockCryptoTLS(t *testing.T) {
	h, policy := ecdsaPKI(), tlsext.RequireKeyExchange
	if handover.HasScheme(mldsa.MLDSA44().CodePoint()) {
		h, policy = hierarchy(mldsa.MLDSA44(), nil), tlsext.RequireAll
	}
	var mu sync.Mutex
	reports := make(map[string]tlsext.Report)
	note := func(key string, r tlsext.Report) {
		mu.Lock()
		defer mu.Unlock()
		reports[key] = r
	}
	client, server := mutualSides(h)
	for _, s := range []*side{client, server} {
		s.with(tlsext.WithPolicy(policy), tlsext.WithObserver(func(r tlsext.Report) { note(r.Role, r) }))
	}
	client, server = onStock(client, server)
	web := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { note("request", tlsext.InferReport(r.TLS)) }))
	web.TLS = server.Config
	web.StartTLS()
	response := Must((&http.Client{Transport: &http.Transport{TLSClientConfig: client.Config}}).Get(web.URL))
	io.Copy(io.Discard, response.Body)
	web.Close()

	for _, key := range []string{"client", "request"} {
		r := reports[key]
		WantEqual(t, key, [4]any{r.Transport, r.Engine, r.PostQuantumKeyExchange, r.PostQuantumAuthentication}, [4]any{"tcp", "crypto/tls", true, policy == tlsext.RequireAll})
	}
	WantEqual(t, "the server's reason", reports["server"].WhyClassical, report.Unconfirmed)
}

func TestStockCryptoTLSLacks(t *testing.T) {
	client, server := sides(falconPKI())
	_, groupErr := tlsext.ClientConfig(client.Config, tlsext.WithGroups(mlkem.MLKEM512()))
	_, keyErr := tlsext.Config(server.Config)
	if slices.ContainsFunc([]error{groupErr, keyErr}, func(err error) bool { return err == nil || !strings.Contains(err.Error(), "hybridgo build -all") }) {
		t.Errorf("the errors are %v and %v", groupErr, keyErr)
	}
}
