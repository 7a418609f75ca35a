package main

import (
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"math/big"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hybridtls/hybridtls/pki"
)

// rootWithList writes dir's root to bundle.pem, with a list that ends at that time and names the given leaves.
func rootWithList(t *testing.T, dir string, until time.Time, leaves ...string) string {
	t.Helper()
	in := func(name string) string { return filepath.Join(dir, name) }
	root := orPanic(pki.LoadKeyPair(in("root.pem"), in("root.key")))
	template := &x509.RevocationList{Number: big.NewInt(1), ThisUpdate: until.Add(-2 * time.Hour), NextUpdate: until}
	for _, name := range leaves {
		leaf := orPanic(readFile(in(name), (*pki.File).Certificates))[0]
		template.RevokedCertificateEntries = append(template.RevokedCertificateEntries,
			x509.RevocationListEntry{SerialNumber: leaf.SerialNumber, RevocationTime: template.ThisUpdate})
	}
	crl := orPanic(pki.Builtin().CreateCRL(template, root.Leaf, root.PrivateKey.(crypto.Signer)))
	bundle := append(pki.EncodeCertificates(root.Leaf.Raw), pem.EncodeToMemory(&pem.Block{Type: "X509 CRL", Bytes: crl.Raw})...)
	if err := os.WriteFile(in("bundle.pem"), bundle, 0o600); err != nil {
		t.Fatal(err)
	}
	return in("bundle.pem")
}

func expectFailure(t *testing.T, cause string, args ...string) {
	t.Helper()
	if _, stderr, status := command(t, "", args...); status != 1 || !strings.Contains(stderr, cause) {
		t.Errorf("status %d, want 1 and %q in\n%s", status, cause, stderr)
	}
}

func TestListsBesideRoots(t *testing.T) {
	soon := time.Now().Add(time.Hour)
	transports(t, func(t *testing.T, transport, scheme string) {
		dir, serverFlags, client := newPKI(t, scheme)
		_, addr := listen(t, append(serverFlags, transport, "--client-ca", rootWithList(t, dir, soon))...)
		connectJSON(t, client, addr, transport, "--ca", rootWithList(t, dir, soon, "client.pem"))
		expectFailure(t, "was revoked", append(client, addr, transport, "--json", "--ca", rootWithList(t, dir, soon, "server.pem"))...)

		server, addr := listen(t, append(serverFlags, transport, "--client-ca", rootWithList(t, dir, soon, "client.pem"))...)
		expectFailure(t, "certificate", append(client, addr, transport, "--json")...)
		if transport != "--quic" { // without the hook, an observer misses most failures
			server.Await("was revoked")
		}
	})
	dir, serverFlags, _ := newPKI(t, "ed25519")
	expectFailure(t, "not current", append(serverFlags, "--listen", "127.0.0.1:0", "--client-ca", rootWithList(t, dir, time.Now().Add(-time.Minute)))...)
}

func TestListsInOtherCommands(t *testing.T) {
	dir, _, _ := newPKI(t, "ed25519")
	in := func(name string) string { return filepath.Join(dir, name) }
	bundle := rootWithList(t, dir, time.Now().Add(time.Hour), "client.pem")
	_, stderr, status := command(t, "", "cert", "verify", in("server.pem"), "--ca", bundle, "--crl-all")
	expect(t, "status after "+stderr, status, 0)
	expectFailure(t, "was revoked", "cert", "verify", in("client.pem"), "--ca", bundle)

	chain := tempFile(t, append(orPanic(os.ReadFile(in("client.pem"))), orPanic(os.ReadFile(bundle))...))
	expectFailure(t, "was revoked", "cert", "verify", chain, "--ca", in("root.pem"))
	expectFailure(t, "was revoked", "serve", "--listen", "127.0.0.1:0", "--cert", chain, "--key", in("client.key"))

	_, addr := listen(t, "serve")
	expectFailure(t, "holds the revocation list", "probe", addr, "--ca", bundle)
}

func TestReloadOfLists(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs SIGHUP")
	}
	soon := time.Now().Add(time.Hour)
	dir, serverFlags, client := newPKI(t, "ed25519")
	server, addr := listen(t, append(serverFlags, "--client-ca", rootWithList(t, dir, soon))...)
	server.Process.Signal(syscall.SIGHUP)
	server.Await("reloaded")
	connectJSON(t, client, addr)

	rootWithList(t, dir, soon, "client.pem")
	server.Process.Signal(syscall.SIGHUP)
	server.Await("reload failed.*restart")
}
