package rebuilt_test

import (
	"crypto"
	"crypto/tls"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testpki"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/sig/falcon"
)

// These are what the initialisation of our packages has left running, and open.
var goroutinesAtStart, filesAtStart = runtime.NumGoroutine() - 1, openFiles()

// openFiles finds none without /proc. It leaves out stdin, stdout, stderr, devices and the runtime's own.
func openFiles() (names []string) {
	links, _ := filepath.Glob("/proc/self/fd/*")
	for _, link := range links {
		name, _ := os.Readlink(link)
		info, err := os.Stat(link)
		if fd := filepath.Base(link); (len(fd) > 1 || fd > "2") && err == nil && info.Mode().IsRegular() &&
			filepath.IsAbs(name) && !strings.HasPrefix(name, "/sys/fs/cgroup") {
			names = append(names, name)
		}
	}
	return names
}

func rulesIn(t *testing.T, text string) string {
	name := filepath.Join(t.TempDir(), "rules.toml")
	PutFile(name, text)
	return "HYBRIDTLS_CONFIG=" + name
}

func TestNothingRunsUnlessAsked(t *testing.T) {
	t.Run("no variable", func(t *testing.T) {
		if inProcessWith(t) {
			WantEqual(t, "goroutines", goroutinesAtStart, 0)
			WantEqual(t, "files", strings.Join(filesAtStart, " "), "")
		}
	})
	t.Run("rules", func(t *testing.T) { // which shows that both would be seen
		if inProcessWith(t, rulesIn(t, `report = "log"`)) {
			WantEqual(t, "any goroutine", goroutinesAtStart > 0, true)
			WantEqual(t, "any file", filesAtStart != nil, runtime.GOOS == "linux")
		}
	})
}

func TestGODEBUGYieldsToARule(t *testing.T) {
	if inProcessWith(t, rulesIn(t, `policy = "require-kex"`), "GODEBUG=tlsmlkem=0") {
		client, server := configs(ecdsaPKI())
		c, _ := connect(t, tls.Client, client, tls.Server, server)
		WantEqual(t, "group", c.CurveID, tls.X25519MLKEM768)
	}
}

// The files of HYBRIDTLS_CONFIG are read before the program starts, and must be parsed as its own are.
func TestFilesOfTheRulesAtTheStart(t *testing.T) {
	h := falconPKI()
	file := filepath.Join(t.TempDir(), "root.pem")
	PutFile(file, pki.EncodeCertificates(h.Root.Leaf.Raw))
	pair := filepath.Join(t.TempDir(), "pair.pem")
	leaf := testpki.Leaf("localhost", falcon.Falcon512(), h.Issuer())
	PutFile(pair, append(pki.EncodeCertificates(leaf.Certificate...), Must(pki.Builtin().EncodePrivateKey(leaf.PrivateKey.(crypto.Signer), nil))...))
	if inProcessWith(t, rulesIn(t, fmt.Sprintf("policy = 'require-all'\n[[rule]]\nroots = [%q]\ncert = %q", file, pair))) {
		client, server := configs(ecdsaPKI())
		client.InsecureSkipVerify, server.ClientAuth, server.ClientCAs = true, tls.RequireAnyClientCert, nil
		_, s := connect(t, tls.Client, client, tls.Server, server)
		r := s.report()
		WantEqual(t, "report", [3]any{r.Signature, r.ClientSignature, r.PostQuantumAuthentication}, [3]any{"falcon512", "falcon512", true})
	}
}
