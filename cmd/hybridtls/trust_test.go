package main

import (
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"math/big"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hybridtls/hybridtls/internal/pki/format"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testenv"
	"github.com/hybridtls/hybridtls/internal/testing/testpki"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/quicext"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/falcon"
)

// rootWithList writes dir's root to bundle.pem, with a list that ends at that time and names the given leaves.
func rootWithList(t *testing.T, dir string, until time.Time, leaves ...string) string {
	t.Helper()
	in := func(name string) string { return filepath.Join(dir, name) }
	root := Must(pki.LoadKeyPair(in("root.pem"), in("root.key")))
	template := &x509.RevocationList{Number: big.NewInt(1), ThisUpdate: until.Add(-2 * time.Hour), NextUpdate: until}
	for _, name := range leaves {
		leaf := Must(readFile(in(name), (*format.File).Certificates))[0]
		template.RevokedCertificateEntries = append(template.RevokedCertificateEntries,
			x509.RevocationListEntry{SerialNumber: leaf.SerialNumber, RevocationTime: template.ThisUpdate})
	}
	crl := Must(pki.Builtin().CreateCRL(template, root.Leaf, root.PrivateKey.(crypto.Signer)))
	bundle := append(pki.EncodeCertificates(root.Leaf.Raw), format.EncodeCRLs(crl)...)
	PutFile(in("bundle.pem"), bundle)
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
		server.Await(`remote_addr=127.* peer_names=.client.* peer_serial=.*was revoked`)
	})
	dir, serverFlags, _ := newPKI(t, "ed25519")
	expectFailure(t, "not current", append(serverFlags, "--listen", "127.0.0.1:0", "--client-ca", rootWithList(t, dir, time.Now().Add(-time.Minute)))...)
}

func TestListsInOtherCommands(t *testing.T) {
	dir, _, _ := newPKI(t, "ed25519")
	in := func(name string) string { return filepath.Join(dir, name) }
	bundle := rootWithList(t, dir, time.Now().Add(time.Hour), "client.pem")
	_, stderr, status := command(t, "", "cert", "verify", in("server.pem"), "--ca", bundle, "--crl-all")
	WantEqual(t, "status after "+stderr, status, 0)
	expectFailure(t, "was revoked", "cert", "verify", in("client.pem"), "--ca", bundle)

	chain := TempFile(t, "file", append(Must(os.ReadFile(in("client.pem"))), Must(os.ReadFile(bundle))...))
	expectFailure(t, "was revoked", "cert", "verify", chain, "--ca", in("root.pem"))
	expectFailure(t, "was revoked", "serve", "--listen", "127.0.0.1:0", "--cert", chain, "--key", in("client.key"))

	_, addr := listen(t, "serve", "--cert", in("server.pem"), "--key", in("server.key"))
	bench := []string{"bench", "--groups", "x25519", "--handshakes", "1"}
	for _, args := range [][]string{
		{"probe", addr},
		append(bench, "--connect", addr, "--transport", "tcp"),
		append(bench, "--cert", in("server.pem"), "--key", in("server.key")),
	} {
		for _, revoked := range []string{"client.pem", "server.pem"} {
			stdout, stderr, status := command(t, "", append(args, "--ca", rootWithList(t, dir, time.Now().Add(time.Hour), revoked))...)
			if ours := revoked == "server.pem"; strings.Contains(stdout+stderr, "was revoked") != ours || !ours && status != 0 {
				t.Errorf("%q with %s revoked has status %d:\n%s%s", args, revoked, status, stdout, stderr)
			}
		}
	}
}

// hangUp sends SIGHUP, and waits for a new line of the log that matches pattern.
func hangUp(t *testing.T, p *testenv.Process, pattern string) {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("needs SIGHUP")
	}
	lines := strings.Count(p.Output(), "\n")
	p.Process.Signal(syscall.SIGHUP)
	p.Await(fmt.Sprintf(`^(?:.*\n){%d,}.*%s`, lines, pattern))
}

func TestReloadOfLists(t *testing.T) {
	soon := time.Now().Add(time.Hour)
	transports(t, func(t *testing.T, transport, scheme string) {
		for _, startsWithList := range []bool{true, false} {
			dir, serverFlags, client := newPKI(t, scheme)
			bundle := rootWithList(t, dir, soon)
			dropList := func() { os.WriteFile(bundle, Must(os.ReadFile(filepath.Join(dir, "root.pem"))), 0o600) }
			if !startsWithList {
				dropList()
			}
			server, addr := listen(t, append(serverFlags, transport, "--client-ca", bundle)...)
			client = append(client, addr, transport)
			connectJSON(t, client)

			rootWithList(t, dir, soon, "client.pem")
			hangUp(t, server, "reloaded")
			expectFailure(t, "certificate", append(client, "--json")...)
			server.Await("was revoked")

			rootWithList(t, dir, soon)
			hangUp(t, server, "reloaded")
			rootWithList(t, dir, soon.Add(-time.Minute))
			hangUp(t, server, "reload failed.*is older")
			expectFailure(t, "certificate", append(client, "--json")...)
			dropList()
			hangUp(t, server, "taken away")
			expectFailure(t, "certificate", append(client, "--json")...)
		}
	})
}

func TestCRLFlags(t *testing.T) {
	soon := time.Now().Add(time.Hour)
	dir, serverFlags, client := newPKI(t, "ed25519")
	_, addr := listen(t, append(serverFlags, "--crl", rootWithList(t, dir, soon), "--crl-all")...)
	client = append(client, addr, "--json")
	connectJSON(t, client, "--crl", rootWithList(t, dir, soon), "--crl-all")
	expectFailure(t, "was revoked", append(client, "--crl", rootWithList(t, dir, soon, "server.pem"))...)
	expectFailure(t, "lists are required", append(client, "--crl-all")...)
	expectFailure(t, "lists are required", append(serverFlags, "--listen", "127.0.0.1:0", "--crl-all")...)
}

func TestPartialLists(t *testing.T) {
	dir, serverFlags, client := newPKI(t, "ed25519")
	other, _, _ := newPKI(t, "ed25519")
	in := func(name string) string { return filepath.Join(dir, name) }
	foreign := rootWithList(t, other, time.Now().Add(time.Hour))
	_, addr := listen(t, append(serverFlags, "--crl", foreign, "--crl-partial")...)
	_, open := listen(t, "serve", "--cert", in("server.pem"), "--key", in("server.key"))
	trust, bench := []string{"--ca", in("root.pem"), "--ca", foreign}, []string{"bench", "--groups", "x25519", "--handshakes", "1"}
	for _, args := range [][]string{
		append(client, addr, "--json"),
		{"probe", open},
		append(bench, "--connect", open, "--transport", "tcp"),
		append(bench, "--cert", in("server.pem"), "--key", in("server.key")),
	} {
		for _, partial := range []bool{false, true} {
			stdout, stderr, status := command(t, "", slices.Concat(args, trust, []string{fmt.Sprint("--crl-partial=", partial)})...)
			if strings.Contains(stdout+stderr, "--crl-partial") == partial || partial && status != 0 {
				t.Errorf("%q with partial lists %v has status %d:\n%s%s", args, partial, status, stdout, stderr)
			}
		}
	}
	_, _, status := command(t, "", append(client, addr, "--crl-partial", "--crl-all")...)
	WantEqual(t, "status with both flags", status, 2)
}

// pairFile writes a chain and its key to one file.
func pairFile(t *testing.T, cert tls.Certificate) string {
	key := Must(pki.Builtin().EncodePrivateKey(cert.PrivateKey.(crypto.Signer), nil))
	return TempFile(t, "file", append(pki.EncodeCertificates(cert.Certificate...), key...))
}

func TestExpiredChainAtTheStart(t *testing.T) {
	ca := testpki.CA("root", sig.ECDSAP256(), nil)
	valid := pairFile(t, testpki.Leaf("localhost", sig.ECDSAP256(), ca))
	expired := pairFile(t, testpki.Leaf("localhost", falcon.Falcon512(), ca, testpki.Expired))
	expectFailure(t, "expired on", "serve", "--listen", "127.0.0.1:0", "--cert", expired)

	server, addr := listen(t, "serve", "--cert", valid, "--cert", expired)
	server.Await(`WARN msg="has expired".*` + regexp.QuoteMeta(expired) + `(?s:.*)listening on`)
	r := connectJSON(t, []string{"connect", addr, "--servername", "localhost", "--ca", TempFile(t, "file", pki.EncodeCertificates(ca.Leaf.Raw))})
	WantEqual(t, "signature", r.Signature, "ecdsa_secp256r1_sha256")
	hangUp(t, server, "reloaded")
}

func TestRootsTooManyToName(t *testing.T) {
	var roots [][]byte
	for i := range 80 {
		roots = append(roots, testpki.CA(fmt.Sprint(i, strings.Repeat("long name ", 100)), sig.ECDSAP256(), nil).Leaf.Raw)
	}
	transports(t, func(t *testing.T, transport, scheme string) {
		_, serverFlags, client := newPKI(t, scheme)
		more := TempFile(t, "file", pki.EncodeCertificates(roots[0]))
		server, addr := listen(t, append(serverFlags, transport, "--client-ca", more)...)
		PutFile(more, pki.EncodeCertificates(roots...))
		if strings.HasSuffix(t.Name(), "quic") && !quicext.Hooked() { // crypto/tls cannot leave the names out
			hangUp(t, server, "reload failed.*over the limit")
		} else {
			hangUp(t, server, "reloaded")
		}
		connectJSON(t, client, addr, transport)
		server.Await("INFO msg=connection.*peer_names=.client")
	})
}
