package interop

import (
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/hybridtls/hybridtls/ech"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testenv"
	"github.com/hybridtls/hybridtls/internal/testing/testpki"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/mldsa"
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

// Only the policy makes Chromium trust this root, so it verifies each of the ML-DSA signatures.
func TestChromiumUnderAPrivateMLDSARoot(t *testing.T) {
	for _, scheme := range []sig.Scheme{mldsa.MLDSA44(), mldsa.MLDSA65(), mldsa.MLDSA87()} {
		t.Run(scheme.Name(), func(t *testing.T) {
			p := newPKI(t, scheme)
			_, addr := startServe(t, p)
			page := output(t, withPolicy(t, chromium(t, "https://"+addr), trusting(p)))
			WantText(t, page, "<td>"+scheme.Name()+", post-quantum")
		})
	}
	_, addr := startServe(t, newPKI(t, mldsa.MLDSA44()))
	page := output(t, withPolicy(t, chromium(t, "https://"+addr), trusting(newPKI(t, mldsa.MLDSA44()))))
	WantText(t, page, "ERR_CERT_AUTHORITY_INVALID")
}

const hiddenName = "hidden.example"

// Without this flag, Chromium goes on without an ECH config that comes a moment after the address.
const awaitECHConfig = "--enable-features=UseDnsHttpsSvcb:UseDnsHttpsSvcbEnforceSecureResponse/true"

// The DNS still has the config of a key that the server has lost.
func TestChromiumHidesTheNameAfterAChangeOfECHKeys(t *testing.T) {
	p := newPKI(t, sig.ECDSAP256())
	for _, name := range []string{hiddenName, testpki.PublicName} {
		p.write(name, testpki.Leaf(name, sig.ECDSAP256(), &p.Root))
	}
	for name, flags := range map[string][]string{"lost": nil, "default": nil, "xwing": {"--kem", "xwing"}} {
		output(t, hybridtls(t, append([]string{"ech", "new", testpki.PublicName, "--key-out", p.file(name + ".key"), "--out", p.file(name + ".pem")}, flags...)...))
	}
	policy := trusting(p)
	policy["DnsOverHttpsMode"], policy["DnsOverHttpsTemplates"] = "secure", serveDNS(t, p, Must(ech.LoadConfigList(p.file("lost.pem"))))

	// Chromium has no X-Wing. With only that key it gives ECH up, which proves that we would see the name.
	for key, hides := range map[string]bool{"default": true, "xwing": false} {
		t.Run(key, func(t *testing.T) {
			_, addr := startServe(t, p, "--ech-key", p.file(key+".key"),
				"--cert", p.file(hiddenName+".pem"), "--key", p.file(hiddenName+".key"),
				"--cert", p.file(testpki.PublicName+".pem"), "--key", p.file(testpki.PublicName+".key"))
			port, seen := tap(t, addr)
			page := output(t, withPolicy(t, chromium(t, fmt.Sprintf("https://%s:%d", hiddenName, port), awaitECHConfig), policy))
			WantText(t, page, "<td>"+hiddenName)
			WantEqual(t, "ECH is accepted", strings.Contains(page, "<th>encrypted hello</th><td>x25519"), hides)
			WantEqual(t, "the public name is shown", strings.Contains(seen(), testpki.PublicName), true)
			WantEqual(t, "the hidden name is shown", strings.Contains(seen(), hiddenName), !hides)
		})
	}
}

// serveDNS returns the URL of a resolver over HTTPS, which puts the hidden name on loopback and gives it an ECH config.
func serveDNS(t *testing.T, p filePKI, configs []byte) string {
	resolver := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var m dnsmessage.Message
		if query, _ := io.ReadAll(r.Body); m.Unpack(query) != nil || len(m.Questions) != 1 {
			http.Error(w, "not one question", http.StatusBadRequest)
			return
		}
		m.Response, m.Additionals = true, nil
		question := m.Questions[0]
		answer := dnsmessage.Resource{Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class, TTL: 60}}
		switch {
		case !strings.HasSuffix(question.Name.String(), hiddenName+"."):
		case question.Type == dnsmessage.TypeA:
			answer.Body = &dnsmessage.AResource{A: [4]byte{127, 0, 0, 1}}
		case question.Type == dnsmessage.TypeHTTPS:
			answer.Body = &dnsmessage.HTTPSResource{SVCBResource: dnsmessage.SVCBResource{
				Priority: 1, Target: dnsmessage.MustNewName(hiddenName + "."), Params: []dnsmessage.SVCParam{{Key: dnsmessage.SVCParamECH, Value: configs}},
			}}
		}
		if answer.Body != nil {
			m.Answers = append(m.Answers, answer)
		}
		w.Header().Set("Content-Type", "application/dns-message")
		w.Write(Must(m.Pack()))
	}))
	resolver.TLS, resolver.EnableHTTP2 = &tls.Config{Certificates: []tls.Certificate{p.Server}}, true
	resolver.StartTLS()
	t.Cleanup(resolver.Close)
	return resolver.URL + "/dns-query"
}

// tap forwards a port of its own to addr. seen returns all that clients have sent so far.
func tap(t *testing.T, addr string) (port int, seen func() string) {
	listener := Loopback(t)
	log := new(testenv.Process) // for its buffer, which has a lock
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			server, err := net.Dial("tcp", addr)
			if err != nil {
				client.Close()
				continue
			}
			go func() { io.Copy(client, server); client.Close() }()
			go func() { io.Copy(server, io.TeeReader(client, log)); server.Close() }()
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port, log.Output
}

func loadInChromium(t *testing.T, addr string, trusted filePKI) {
	pin := sha256.Sum256(trusted.Server.Leaf.RawSubjectPublicKeyInfo)
	for protocol, flag := range map[string]string{"HTTP/2.0": "--disable-quic", "HTTP/3.0": "--origin-to-force-quic-on=" + addr} {
		browser := chromium(t, "https://"+addr, flag, "--ignore-certificate-errors-spki-list="+base64.StdEncoding.EncodeToString(pin[:]))
		WantText(t, output(t, browser), "X25519MLKEM768, post-quantum", protocol)
	}
}

// chromium returns a command that prints the page at url.
func chromium(t *testing.T, url string, flags ...string) *exec.Cmd {
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox")
	}
	return exec.Command(findPeer(t, "HYBRIDTLS_CHROMIUM", "chromium"), append(flags,
		"--headless", "--disable-gpu", "--no-first-run", "--user-data-dir="+Must(os.MkdirTemp(binaries, "profile")),
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-proxy-server",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE "+hiddenName, // it reaches nothing but our servers
		"--dump-dom", url)...)
}

func trusting(p filePKI) map[string]any {
	return map[string]any{"CACertificates": [][]byte{p.Root.Leaf.Raw}}
}

// withPolicy has a browser run under a policy. Chromium reads those only from /etc, so it gets mounts of its own.
func withPolicy(t *testing.T, browser *exec.Cmd, policy map[string]any) *exec.Cmd {
	dir := t.TempDir()
	managed := filepath.Join(dir, "policies", "managed")
	Succeed(os.MkdirAll(managed, 0o700))
	PutFile(filepath.Join(managed, "test.json"), Must(json.Marshal(policy)))
	unshare := []string{"--map-root-user", "--mount", "sh", "-c", `mount --bind "$0" /etc/chromium && exec "$@"`, dir}
	if out, err := exec.Command("unshare", append(unshare, "true")...).CombinedOutput(); err != nil {
		t.Skipf("Chromium cannot be given a policy here: %v: %s", err, out)
	}
	return exec.Command("unshare", slices.Concat(unshare, browser.Args, []string{"--no-sandbox"})...)
}
