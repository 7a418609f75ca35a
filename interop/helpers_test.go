package interop

import (
	"crypto"
	"crypto/tls"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testenv"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/sig"
)

// A filePKI is a hierarchy that is also on disk, as NAME.pem and NAME.key.
type filePKI struct {
	*pki.Hierarchy
	dir string
}

func newPKI(t testing.TB, scheme sig.Scheme) filePKI {
	p := filePKI{Must(pki.NewHierarchy(pki.HierarchyOptions{Scheme: scheme})), t.TempDir()}
	for name, cert := range map[string]tls.Certificate{"root": p.Root, "server": p.Server, "client": p.Client} {
		p.write(name, cert)
	}
	return p
}

func (p filePKI) write(name string, cert tls.Certificate) {
	PutFile(p.file(name+".pem"), pki.EncodeCertificates(cert.Certificate...))
	PutFile(p.file(name+".key"), Must(pki.Builtin().EncodePrivateKey(cert.PrivateKey.(crypto.Signer), nil)))
}

func (p filePKI) file(name string) string { return filepath.Join(p.dir, name) }

// configs returns a client and a server for mutual TLS.
func (p filePKI) configs() (client, server *tls.Config) {
	return &tls.Config{RootCAs: p.Roots, ServerName: "localhost", Certificates: []tls.Certificate{p.Client}},
		&tls.Config{ClientCAs: p.Roots, ClientAuth: tls.RequireAndVerifyClientCert, Certificates: []tls.Certificate{p.Server}}
}

var binaries string // a directory that lasts as long as the tests

func TestMain(m *testing.M) {
	binaries = Must(os.MkdirTemp("", "hybridtls-interop"))
	defer os.RemoveAll(binaries)
	m.Run()
}

// hybridtls returns the command, built with the hook.
func hybridtls(t testing.TB, args ...string) *exec.Cmd {
	path := filepath.Join(binaries, "hybridtls")
	if _, err := os.Stat(path); err != nil {
		testenv.Go(t, testenv.Root(), "tool", "hybridgo", "build", "-o", path, "./cmd/hybridtls")
	}
	return exec.Command(path, args...)
}

// startServe runs hybridtls serve, and returns its address.
func startServe(t *testing.T, p filePKI, args ...string) (*testenv.Process, string) {
	server := testenv.Start(t, hybridtls(t, append([]string{"serve", "--listen", "127.0.0.1:0", "--cert", p.file("server.pem"), "--key", p.file("server.key")}, args...)...))
	return server, server.Await(`listening on (\S+)\n`)
}

// output runs cmd to its end, which must be a success.
func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	p := testenv.Start(t, cmd)
	if status := p.Status(); status != 0 {
		t.Errorf("%q has status %d:\n%s", cmd.Args, status, p.Output())
	}
	return p.Output()
}

// freeAddr returns a loopback address for a peer that cannot pick its own.
func freeAddr() string {
	listener := Must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return listener.Addr().String()
}
