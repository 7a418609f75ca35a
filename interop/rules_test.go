package interop

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/report"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/mldsa"
	"github.com/hybridtls/hybridtls/tlsext"
)

// withRules adds a file of rules, and returns the environment that names it.
func (p filePKI) withRules(text string) string {
	file := Must(os.CreateTemp(p.dir, "*.toml"))
	defer file.Close()
	Must(file.WriteString(text))
	return "HYBRIDTLS_CONFIG=" + filepath.Base(file.Name())
}

func (p filePKI) scheme() sig.Scheme { return pki.Builtin().SchemeOf(p.Server.Leaf.PublicKey) }

func judgedBy(t *testing.T, r report.Report, rule, policy string) {
	t.Helper()
	WantEqual(t, "rule", r.Rule, rule)
	WantEqual(t, "policy", r.Policy, policy)
}

func refused(t *testing.T, r report.Report) {
	t.Helper()
	if !refusal.MatchString(r.Error) {
		t.Errorf("the %s's handshake ended with the error %q, want a refusal", r.Role, r.Error)
	}
}

// answerWith serves HTTP until the test ends, and returns the URL.
func answerWith(t *testing.T, listener net.Listener, answer string) string {
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { io.WriteString(w, answer) })}
	server.ErrorLog = log.New(io.Discard, "", 0)
	go server.Serve(listener)
	t.Cleanup(func() { server.Close() })
	return "https://" + listener.Addr().String()
}

func TestExceptionForOneClassicalServer(t *testing.T) {
	scheme := mldsa.MLDSA65()
	postQuantum, classical := newSites(t, scheme)
	_, mutual := postQuantum.configs()
	inside := answerWith(t, Must(tlsext.Listen("tcp", "127.0.0.1:0", mutual)), "inside, ")
	byAddress := answerWith(t, Must(tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: []tls.Certificate{classical.Server}})), "outside")
	byName := strings.Replace(byAddress, "127.0.0.1", "localhost", 1)
	until := func(lastDay string) string {
		return postQuantum.withRules(fmt.Sprintf(`
			policy = "require-all"

			[[rule]]
			name = "payments"
			hosts = ["localhost"]
			policy = "require-kex"
			until = %s`, lastDay))
	}

	// The same server gets no exception under another name.
	program := startUnmodified(t, postQuantum, until("2999-12-31"), "fetch", inside, byName, byAddress)
	WantEqual(t, "status", program.Status(), 1)
	WantText(t, program.Output(), "inside, outside")
	reports := program.reports(t, "client", 3)
	judgedBy(t, reports[0], "", "require-all")
	WantEqual(t, "signatures inside", reports[0].Signature+" "+reports[0].ClientSignature, scheme.Name()+" "+scheme.Name())
	WantEqual(t, "post-quantum authentication inside", reports[0].PostQuantumAuthentication, true)
	judgedBy(t, reports[1], "payments", "require-kex")
	WantEqual(t, "post-quantum key exchange outside", reports[1].PostQuantumKeyExchange, true)
	WantEqual(t, "post-quantum authentication outside", reports[1].PostQuantumAuthentication, false)
	judgedBy(t, reports[2], "", "require-all")
	refused(t, reports[2])

	lapsed := startUnmodified(t, postQuantum, until("2020-01-01"), "fetch", byName)
	WantEqual(t, "status after the last day", lapsed.Status(), 1)
	refused(t, lapsed.reports(t, "client", 1)[0])
}
