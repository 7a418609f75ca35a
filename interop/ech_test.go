package interop

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/hybridtls/hybridtls/ech"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testenv"
	"github.com/hybridtls/hybridtls/internal/testing/testpki"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/mldsa"
	"github.com/hybridtls/hybridtls/tlsext"
)

// findOpenSSL4 returns an OpenSSL that has Encrypted Client Hello.
func findOpenSSL4(t *testing.T) string {
	path := findPeer(t, "HYBRIDTLS_OPENSSL4", "openssl")
	if exec.Command(path, "ech", "-help").Run() != nil {
		missingPeer(t, "%s is older than 4.0; set HYBRIDTLS_OPENSSL4", path)
	}
	return path
}

// newECHPKI returns a hierarchy whose server has the public name too.
func newECHPKI(t *testing.T) filePKI {
	p := newPKI(t, sig.ECDSAP256()) // a larger client's chain makes a ticket that is over OpenSSL's limit on an inner hello
	p.Server = testpki.Leaf("localhost", mldsa.MLDSA44(), &p.Root, func(c *x509.Certificate) { c.DNSNames = append(c.DNSNames, testpki.PublicName) })
	p.write("server", p.Server)
	return p
}

// Each side runs on a key file that the other's command has made.
func TestOpenSSLECH(t *testing.T) {
	o, p := openSSL{path: findOpenSSL4(t)}, newECHPKI(t)
	output(t, hybridtls(t, "ech", "new", testpki.PublicName, "--kem", "x25519", "--key-out", p.file("ours.key"), "--out", p.file("ours.pem")))
	output(t, exec.Command(o.path, "ech", "-public_name", testpki.PublicName, "-suite", "0x10,1,3", "-out", p.file("theirs.key")))
	ours, theirs := Must(ech.LoadConfigList(p.file("ours.pem"))), Must(ech.LoadConfigList(p.file("theirs.key")))

	for name, groups := range map[string]string{"at once": "X25519MLKEM768", "after a retry": "x25519:SecP256r1MLKEM768"} {
		client, server := p.configs()
		t.Run("our client, "+name, func(t *testing.T) {
			only := groups[strings.LastIndex(groups, ":")+1:]
			peer, stdin, addr := o.server(t, p, "-ech_key", p.file("ours.key"), "-groups", only)
			client.EncryptedClientHelloConfigList, client.ClientSessionCache = ours, tls.NewLRUClientSessionCache(1)
			for _, resumed := range []bool{false, true} {
				conn := tlsext.Client(Must(net.Dial("tcp", addr)), client.Clone())
				chat(t, conn, peer, stdin)
				r := conn.Report()
				WantEqual(t, "accepted, retried and resumed", [3]bool{r.ECHAccepted, r.Retried, r.Resumed}, [3]bool{true, only != groups, resumed})
				conn.Close()
			}

			addr = freeAddr() // of a server that wants no certificate, since a rejected client shows none
			peer, _ = o.start(t, p, "server", "-accept", addr, "-ech_key", p.file("ours.key"), "-groups", only)
			peer.Await("ACCEPT")
			_, err := tlsext.Dial("tcp", addr, &tls.Config{RootCAs: p.Roots, EncryptedClientHelloConfigList: theirs, ServerName: "localhost"})
			rejection, ok := errors.AsType[*tls.ECHRejectionError](err)
			WantEqual(t, "OpenSSL has sent its config", ok && string(rejection.RetryConfigList) == string(ours), true)
		})
		t.Run("our server, "+name, func(t *testing.T) {
			server.EncryptedClientHelloKeys = Must(ech.LoadKeys(p.file("theirs.key")))
			offering := func(list []byte) []string {
				// Without -tls1_3 its inner hello offers TLS 1.2, which a server must refuse.
				return []string{"-tls1_3", "-servername", "localhost", "-groups", groups, "-ech_config_list", base64.StdEncoding.EncodeToString(list)}
			}
			conn, peer, stdin := o.accept(t, p, server, nil, offering(theirs)...)
			chat(t, conn, peer, stdin)
			peer.Await("ECH: success")
			r := conn.Report()
			WantEqual(t, "report", [3]any{r.ECHKEM, r.ServerName, r.Retried}, [3]any{"P-256", "localhost", strings.Contains(groups, ":")})

			server.ClientAuth = tls.NoClientCert
			conn, peer, _ = o.accept(t, p, server, nil, offering(ours)...)
			_, err := io.ReadAll(conn)
			WantText(t, fmt.Sprint(err), "encrypted client hello required")
			peer.Await("ECH: Got 1 retry-configs")
		})
	}
}

func TestOpenSSLUnderCNSA2(t *testing.T) {
	o, p := openSSL{path: findOpenSSL(t)}, newPKI(t, mldsa.MLDSA87())
	cnsa2 := []tlsext.Option{tlsext.WithPolicy(tlsext.RequireCNSA2)}
	o.bothRoles(t, p, cnsa2, []string{"-groups", "X25519MLKEM768:MLKEM1024"}, func(t *testing.T, conn *tlsext.Conn, _ *testenv.Process, _ io.Writer) {
		r := conn.Report()
		WantEqual(t, "report", [4]string{r.Group, r.Signature, r.ClientSignature, r.CipherSuite}, [4]string{"MLKEM1024", "mldsa87", "mldsa87", "TLS_AES_256_GCM_SHA384"})
	})
	_, server := p.configs()
	conn, _, _ := o.accept(t, p, server, cnsa2, "-groups", "X25519MLKEM768")
	WantEqual(t, "refused by the policy", errors.Is(conn.Handshake(), tlsext.ErrPolicy), true)
}

// OpenSSL lists the names of an intermediate that it does not have, and gets our announcement.
func TestOpenSSLAndAnnouncedCAs(t *testing.T) {
	o := openSSL{path: findOpenSSL(t)}
	p := filePKI{Must(pki.NewHierarchy(pki.HierarchyOptions{Scheme: sig.ECDSAP256(), Intermediate: true})), t.TempDir()}
	for name, cert := range map[string]tls.Certificate{"root": p.Root, "middle": *p.Intermediate, "server": p.Server, "client": p.Client} {
		p.write(name, cert)
	}
	options := []tlsext.Option{tlsext.WithAnnouncedCAs(p.Root.Leaf, p.Intermediate.Leaf)}
	args := []string{"-cert_chain", p.file("middle.pem")}
	o.bothRoles(t, p, options, args, func(t *testing.T, conn *tlsext.Conn, _ *testenv.Process, _ io.Writer) {
		WantEqual(t, "certificates", len(conn.ConnectionState().PeerCertificates), 2)
	})

	_, server := p.configs()
	server.Certificates = []tls.Certificate{newPKI(t, mldsa.MLDSA44()).Server, p.Server}
	conn, peer, stdin := o.accept(t, p, server, options, append(args, "-requestCAfile", p.file("middle.pem"))...)
	chat(t, conn, peer, stdin)
	WantEqual(t, "the chain from the named CA", conn.Report().Signature, "ecdsa_secp256r1_sha256")
}

// The near end has a config that is out of date, and learns the new one from the far end.
func TestCommandsWithEverySaving(t *testing.T) {
	p := filePKI{Must(pki.NewHierarchy(pki.HierarchyOptions{Scheme: mldsa.MLDSA87(), Intermediate: true, Hosts: []string{"localhost", testpki.PublicName}})), t.TempDir()}
	for name, cert := range map[string]tls.Certificate{"root": p.Root, "middle": *p.Intermediate, "server": p.Server, "client": p.Client} {
		p.write(name, cert)
	}
	for _, name := range []string{"lost", "old", "new"} {
		output(t, hybridtls(t, "ech", "new", testpki.PublicName, "--key-out", p.file(name+".key"), "--out", p.file(name+".pem")))
	}
	common := []string{"--require", "cnsa2", "--announce-ca"}
	_, addr := startServe(t, p, append(common, "--quic", "--ech-key", p.file("new.key"), "--ech-key", p.file("old.key"),
		"--client-ca", p.file("root.pem"), "--client-ca", p.file("middle.pem"))...)
	for _, config := range []string{"lost", "old", "new"} {
		for _, transport := range [][]string{nil, {"--quic", "--hello-size", "6000"}} {
			var r tlsext.Report
			out := output(t, hybridtls(t, slices.Concat([]string{
				"connect", addr, "--servername", "localhost", "--json", "--ech-config", p.file(config + ".pem"),
				"--ca", p.file("root.pem"), "--ca", p.file("middle.pem"), "--cert", p.file("client.pem"), "--key", p.file("client.key"),
			}, common, transport)...))
			if err := json.Unmarshal([]byte(out[strings.Index(out, "{"):]), &r); err != nil { // after a warning of the chain's size
				t.Fatal(err, out)
			}
			WantEqual(t, "report", [4]any{r.ECHKEM, r.PostQuantumECH, r.Group, r.PostQuantumAuthentication}, [4]any{"X-Wing", true, "MLKEM1024", true})
			for _, m := range r.Messages {
				WantEqual(t, "an intermediate was sent", m.Name == "Certificate" && m.Bytes > 8000, false)
			}
			WantEqual(t, "padded", r.Messages[0].Bytes == 6000, transport != nil)
		}
	}
}
