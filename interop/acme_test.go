package interop

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testenv"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/tlsext"
)

func untilItWorks(t *testing.T, try func() error) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(100 * time.Millisecond) {
		if err := try(); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

// startPebble leaves the CA's root in acme-root.pem, and dehydrated's settings in config. It returns the number of challenges so far.
func startPebble(t *testing.T, d desk) (challenges *atomic.Int64) {
	challenges, answers := new(atomic.Int64), t.TempDir()
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		challenges.Add(1)
		http.ServeFile(w, r, filepath.Join(answers, path.Base(r.URL.Path)))
	}))
	t.Cleanup(web.Close)
	addr, management := freeAddr(), freeAddr()
	d.run("cert new --scheme ecdsa_secp256r1_sha256")
	d.write("pebble.json", fmt.Sprintf(`{"pebble": {"listenAddress": %q, "managementListenAddress": %q, "certificate": "server.pem", "privateKey": "server.key",
		"httpPort": %d, "keyAlgorithm": "mldsa", "profiles": {"default": {"description": "a week", "validityPeriod": 604800}}}}`,
		addr, management, web.Listener.Addr().(*net.TCPAddr).Port))
	d.write("config", fmt.Sprintf("CA=https://%s/dir\nBASEDIR=%q\nWELLKNOWN=%q\nOPENSSL=./quiet-openssl\nCURL_OPTS='--cacert root.pem --noproxy 127.0.0.1'\n", addr, d.dir, answers))
	pebble := exec.Command(findPeer(t, "HYBRIDTLS_PEBBLE", "pebble"), "-config", "pebble.json")
	pebble.Dir, pebble.Env = d.dir, append(os.Environ(), "PEBBLE_VA_NOSLEEP=1", "PEBBLE_WFE_NONCEREJECT=0")
	testenv.Start(t, pebble).Await(`(ACME directory available)`)
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: Must(pki.LoadPool(filepath.Join(d.dir, "root.pem")))}}}
	untilItWorks(t, func() error {
		response, err := client.Get("https://" + management + "/roots/0")
		if err == nil {
			defer response.Body.Close()
			d.write("acme-root.pem", string(Must(io.ReadAll(response.Body))))
		}
		return err
	})
	return challenges
}

func TestACMEPage(t *testing.T) {
	d, dehydrated := newDesk(t), findPeer(t, "HYBRIDTLS_DEHYDRATED", "dehydrated")
	challenges := startPebble(t, d)
	page := strings.ReplaceAll(string(Must(os.ReadFile("../docs/acme.md"))), "db.example.com", "localhost")
	blocks := regexp.MustCompile("(?s)```(?:sh|toml)\n(.*?)```").FindAllStringSubmatch(page, -1)
	run := func(block int) {
		script := fmt.Sprintf("hybridtls() { %q \"$@\"; }\ndehydrated() { %q \"$@\"; }\n%s", hybridtls(t).Path, dehydrated, blocks[block][1])
		cmd := exec.Command("sh", "-ec", script)
		cmd.Dir, cmd.Env = d.dir, append(os.Environ(), "PATH="+filepath.Dir(findOpenSSL(t))+":"+os.Getenv("PATH"))
		output(t, cmd)
	}
	run(0)
	run(1)
	backend := Loopback(t)
	serve := hybridtls(t, "serve", "--listen", "127.0.0.1:0", "--cert", "db.pem", "--key", "db.key", "--forward", backend.Addr().String())
	serve.Dir = d.dir
	d.write("rules.toml", blocks[2][1])
	d.write("roots.pem", d.read("root.pem"))
	servers := map[string]string{
		"the tunnel":          testenv.Start(t, serve).Await(`listening on (\S+)\n`),
		"the rebuilt program": startUnmodified(t, filePKI{dir: d.dir}, "HYBRIDTLS_CONFIG=rules.toml", "grpchealth", "server", "127.0.0.1:0").Await(`listening on (\S+)\n`),
	}
	WantEqual(t, "the CA has fetched the answer to a challenge", challenges.Load() > 0, true)
	config := &tls.Config{ServerName: "localhost", RootCAs: Must(pki.LoadPool(filepath.Join(d.dir, "acme-root.pem")))}
	presentTheFile := func() (serial string) {
		issued := Must(pki.LoadKeyPair(filepath.Join(d.dir, "db.pem"), filepath.Join(d.dir, "db.key"))).Leaf
		for name, addr := range servers {
			untilItWorks(t, func() error {
				conn := Must(tlsext.Dial("tcp", addr, config))
				defer conn.Close()
				if chain := conn.ConnectionState().VerifiedChains[0]; !chain[0].Equal(issued) || !pki.Builtin().PostQuantumPath(chain) {
					return fmt.Errorf("%s presents serial number %X, and not the post-quantum %X", name, chain[0].SerialNumber, issued.SerialNumber)
				}
				return nil
			})
		}
		return issued.SerialNumber.String()
	}
	first := presentTheFile()
	run(1)
	WantEqual(t, "the certificate is still the first", presentTheFile() == first, false)
}
