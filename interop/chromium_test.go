package interop

import (
	"crypto/sha256"
	"encoding/base64"
	"os"
	"os/exec"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/sig"
)

func TestChromium(t *testing.T) {
	p := newPKI(t, sig.ECDSAP256())
	_, addr := startServe(t, p, "--quic")
	loadInChromium(t, addr, p)
}

// Chromium trusts only the chain that it must ask for, by one of the IDs that it sends.
func TestChromiumGetsTheChainOfItsTrustAnchor(t *testing.T) {
	usual, asked := newPKI(t, sig.ECDSAP256()), newPKI(t, sig.ECDSAP256())
	output(t, hybridtls(t, "cert", "anchor", asked.file("server.pem"), "--id", "11129.9.1", "--only-if-asked", "--out", asked.file("marked.pem")))
	server, addr := startServe(t, usual, "--quic", "--cert", asked.file("marked.pem"), "--key", asked.file("server.key"))
	loadInChromium(t, addr, asked)
	server.Await(`trust_anchor=(11129\.9\.1)`)
}

func loadInChromium(t *testing.T, addr string, trusted filePKI) {
	chromium := findPeer(t, "HYBRIDTLS_CHROMIUM", "chromium")
	pin := sha256.Sum256(trusted.Server.Leaf.RawSubjectPublicKeyInfo)
	for protocol, flag := range map[string]string{"HTTP/2.0": "--disable-quic", "HTTP/3.0": "--origin-to-force-quic-on=" + addr} {
		profile := Must(os.MkdirTemp(binaries, "profile"))
		args := []string{
			flag, "--headless", "--disable-gpu", "--no-first-run", "--user-data-dir=" + profile,
			"--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-proxy-server",
			"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", // it reaches nothing but our server
			"--ignore-certificate-errors-spki-list=" + base64.StdEncoding.EncodeToString(pin[:]),
			"--dump-dom", "https://" + addr,
		}
		if os.Geteuid() == 0 {
			args = append(args, "--no-sandbox")
		}
		contains(t, output(t, exec.Command(chromium, args...)), "X25519MLKEM768, post-quantum", protocol)
	}
}
