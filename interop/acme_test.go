package interop

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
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

// startPebble leaves the CA's root in acme-root.pem, and dehydrated's settings in config.
func startPebble(t *testing.T, d desk) {
	addr, management := freeAddr(), freeAddr()
	d.run("cert new --scheme ecdsa_secp256r1_sha256")
	d.write("pebble.json", fmt.Sprintf(`{"pebble": {"listenAddress": %q, "managementListenAddress": %q, "certificate": "server.pem", "privateKey": "server.key",
		"keyAlgorithm": "mldsa", "profiles": {"default": {"description": "a week", "validityPeriod": 604800}}}}`, addr, management))
	d.write("config", fmt.Sprintf("CA=https://%s/dir\nBASEDIR=%q\nWELLKNOWN=%[2]q\nOPENSSL=./quiet-openssl\nCURL_OPTS='--cacert root.pem --noproxy 127.0.0.1'\n", addr, d.dir))
	pebble := exec.Command(findPeer(t, "HYBRIDTLS_PEBBLE", "pebble"), "-config", "pebble.json")
	pebble.Dir, pebble.Env = d.dir, append(os.Environ(), "PEBBLE_VA_ALWAYS_VALID=1", "PEBBLE_VA_NOSLEEP=1", "PEBBLE_WFE_NONCEREJECT=0")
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
}

func TestACMEPage(t *testing.T) {
	d, dehydrated := newDesk(t), findPeer(t, "HYBRIDTLS_DEHYDRATED", "dehydrated")
	startPebble(t, d)
	blocks := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(Must(os.ReadFile("../docs/acme.md"))), -1)
	run := func(block int) {
		script := fmt.Sprintf("hybridtls() { %q \"$@\"; }\ndehydrated() { %q \"$@\"; }\n%s", hybridtls(t).Path, dehydrated, blocks[block][1])
		cmd := exec.Command("sh", "-ec", script)
		cmd.Dir, cmd.Env = d.dir, append(os.Environ(), "PATH="+filepath.Dir(findOpenSSL(t))+":"+os.Getenv("PATH"))
		output(t, cmd)
	}
	run(0)
	run(1)
	backend := Must(net.Listen("tcp", "127.0.0.1:0"))
	defer backend.Close()
	serve := hybridtls(t, "serve", "--listen", "127.0.0.1:0", "--cert", "db.pem", "--key", "db.key", "--forward", backend.Addr().String())
	serve.Dir = d.dir
	addr := testenv.Start(t, serve).Await(`listening on (\S+)\n`)
	config := &tls.Config{ServerName: "db.example.com", RootCAs: Must(pki.LoadPool(filepath.Join(d.dir, "acme-root.pem")))}
	presented := func() string {
		conn := Must(tlsext.Dial("tcp", addr, config))
		defer conn.Close()
		chain := conn.ConnectionState().VerifiedChains[0]
		equal(t, "the chain is post-quantum", pki.Builtin().PostQuantumPath(chain), true)
		return chain[0].SerialNumber.String()
	}
	first := presented()
	run(1)
	untilItWorks(t, func() error {
		if presented() == first {
			return fmt.Errorf("the tunnel still presents serial number %s", first)
		}
		return nil
	})
}
