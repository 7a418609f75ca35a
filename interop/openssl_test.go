package interop

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hybridtls/hybridtls/hybrid"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testenv"
	"github.com/hybridtls/hybridtls/kex"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/ed448"
	"github.com/hybridtls/hybridtls/sig/mldsa"
	"github.com/hybridtls/hybridtls/tlsext"
)

// findOpenSSL returns an OpenSSL that has ML-KEM.
func findOpenSSL(t *testing.T) string {
	path := findPeer(t, "HYBRIDTLS_OPENSSL", "openssl")
	if out, _ := exec.Command(path, "list", "-kem-algorithms").Output(); !strings.Contains(string(out), "MLKEM768") {
		missingPeer(t, "%s is older than 3.5; set HYBRIDTLS_OPENSSL", path)
	}
	return path
}

// An openSSL is a build of OpenSSL, with the arguments that each of its commands needs.
type openSSL struct {
	path string
	args []string
}

// start runs s_client or s_server with mutual TLS, and returns its stdin too.
func (o openSSL) start(t *testing.T, p filePKI, role string, args ...string) (*testenv.Process, io.Writer) {
	cmd := exec.Command(o.path, slices.Concat([]string{"s_" + role}, o.args, []string{
		"-cert", p.file(role + ".pem"), "-key", p.file(role + ".key"), "-CAfile", p.file("root.pem"), "-verify_return_error",
	}, args)...)
	stdin := Must(cmd.StdinPipe())
	return testenv.Start(t, cmd), stdin
}

func (o openSSL) server(t *testing.T, p filePKI, args ...string) (peer *testenv.Process, stdin io.Writer, addr string) {
	addr = freeAddr()
	peer, stdin = o.start(t, p, "server", append(args, "-accept", addr, "-Verify", "2")...)
	peer.Await("ACCEPT")
	return peer, stdin, addr
}

// accept has s_client connect to a server of ours.
func (o openSSL) accept(t *testing.T, p filePKI, config *tls.Config, options []tlsext.Option, args ...string) (*tlsext.Conn, *testenv.Process, io.Writer) {
	listener := Loopback(t)
	peer, stdin := o.start(t, p, "client", append(args, "-connect", listener.Addr().String())...)
	listener.SetDeadline(time.Now().Add(20 * time.Second))
	conn, err := listener.Accept()
	if err != nil {
		t.Fatalf("%v\n%s", err, peer.Output())
	}
	return tlsext.Server(conn, config, options...), peer, stdin
}

// chat passes a line each way.
func chat(t *testing.T, conn *tlsext.Conn, peer *testenv.Process, stdin io.Writer) {
	t.Helper()
	t.Cleanup(func() { conn.Close() })
	conn.SetDeadline(time.Now().Add(20 * time.Second))
	ours := fmt.Sprintf("ours %d\n", time.Now().UnixNano())
	if _, err := io.WriteString(conn, ours); err != nil {
		t.Fatalf("%v\n%s", err, peer.Output())
	}
	peer.Await(ours)
	io.WriteString(stdin, "theirs\n")
	if line, err := bufio.NewReader(conn).ReadString('\n'); line != "theirs\n" {
		t.Fatalf("read %q, %v\n%s", line, err, peer.Output())
	}
}

// bothRoles chats with s_server and then with s_client, and calls check after each.
func (o openSSL) bothRoles(t *testing.T, p filePKI, options []tlsext.Option, args []string, check func(*testing.T, *tlsext.Conn, *testenv.Process, io.Writer)) {
	client, server := p.configs()
	t.Run("our client", func(t *testing.T) {
		peer, stdin, addr := o.server(t, p, args...)
		conn := tlsext.Client(Must(net.Dial("tcp", addr)), client, options...)
		chat(t, conn, peer, stdin)
		check(t, conn, peer, stdin)
	})
	t.Run("our server", func(t *testing.T) {
		conn, peer, stdin := o.accept(t, p, server, options, args...)
		chat(t, conn, peer, stdin)
		check(t, conn, peer, stdin)
	})
}

func TestOpenSSLGroups(t *testing.T) {
	o, p := openSSL{path: findOpenSSL(t)}, newPKI(t, sig.ECDSAP256())
	for name := range strings.FieldsSeq("X25519MLKEM768 SecP256r1MLKEM768 SecP384r1MLKEM1024 MLKEM512 MLKEM768 MLKEM1024 x25519 x448 P-256 P-384 P-521") {
		group := kex.All()[slices.IndexFunc(kex.All(), func(g hybrid.Group) bool { return g.Name == name })]
		t.Run(name, func(t *testing.T) {
			// Without a share, our client is asked to retry.
			options := []tlsext.Option{tlsext.WithGroups(group), tlsext.WithKeyShares()}
			o.bothRoles(t, p, options, []string{"-groups", name}, func(t *testing.T, conn *tlsext.Conn, _ *testenv.Process, _ io.Writer) {
				WantEqual(t, "group", conn.Report().Group, name)
			})
		})
	}
}

func TestOpenSSLCertificates(t *testing.T) {
	o := openSSL{path: findOpenSSL(t)}
	for _, scheme := range []sig.Scheme{
		sig.ECDSAP256(), sig.ECDSAP384(), sig.ECDSAP521(), sig.Ed25519(), sig.RSAPSS256(), ed448.Ed448(), mldsa.MLDSA44(), mldsa.MLDSA65(), mldsa.MLDSA87(),
	} {
		t.Run(scheme.Name(), func(t *testing.T) {
			o.bothRoles(t, newPKI(t, scheme), []tlsext.Option{tlsext.WithSchemes(scheme)}, nil, func(t *testing.T, conn *tlsext.Conn, _ *testenv.Process, _ io.Writer) {
				r := conn.Report()
				WantEqual(t, "schemes", r.Signature+r.ClientSignature, scheme.Name()+scheme.Name())
			})
		})
	}
}

func TestOpenSSLSuitesExporterAndKeyUpdate(t *testing.T) {
	o, p := openSSL{path: findOpenSSL(t)}, newPKI(t, sig.ECDSAP256())
	for _, suite := range []string{"TLS_AES_128_GCM_SHA256", "TLS_AES_256_GCM_SHA384", "TLS_CHACHA20_POLY1305_SHA256"} {
		t.Run(suite, func(t *testing.T) {
			args := []string{"-ciphersuites", suite, "-keymatexport", "label", "-record_padding", "256", "-msg"}
			o.bothRoles(t, p, nil, args, func(t *testing.T, conn *tlsext.Conn, peer *testenv.Process, stdin io.Writer) {
				WantEqual(t, "suite", conn.Report().CipherSuite, suite)
				peer.Await(fmt.Sprintf("Keying material: %X", Must(conn.ExportKeyingMaterial("label", nil, 20))))
				io.WriteString(stdin, "K\n") // update, and ask for the same
				peer.Await(`>>> .*KeyUpdate`)
				chat(t, conn, peer, stdin)
				chat(t, conn, peer, stdin)
				peer.Await(`<<< .*KeyUpdate`)
			})
		})
	}
}

func TestOpenSSLResumption(t *testing.T) {
	o, p := openSSL{path: findOpenSSL(t)}, newPKI(t, sig.ECDSAP256())
	client, server := p.configs()
	client.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	peer, stdin, addr := o.server(t, p)
	for _, resumed := range []bool{false, true} {
		conn := Must(tlsext.Dial("tcp", addr, client))
		chat(t, conn, peer, stdin)
		conn.Close()
		WantEqual(t, "our client resumed", conn.Report().Resumed, resumed)
	}
	for flag := range strings.FieldsSeq("-sess_out -sess_in") {
		conn, peer, stdin := o.accept(t, p, server, nil, flag, p.file("session"))
		chat(t, conn, peer, stdin)
		WantEqual(t, "our server resumed", conn.Report().Resumed, flag == "-sess_in")
	}
}

func TestOpenSSLEarlyDataIsSkipped(t *testing.T) {
	o, p := openSSL{path: findOpenSSL(t)}, newPKI(t, sig.ECDSAP256())
	_, stdin, addr := o.server(t, p, "-early_data")
	first, _ := o.start(t, p, "client", "-connect", addr, "-sess_out", p.file("session"))
	first.Await("Verification: OK")
	io.WriteString(stdin, "after the tickets\n")
	first.Await("after the tickets")
	PutFile(p.file("early"), make([]byte, 16384))
	_, server := p.configs()
	for _, options := range [][]tlsext.Option{nil, {tlsext.WithGroups(kex.All()[5])}} { // the second retries
		conn, peer, stdin := o.accept(t, p, server, options, "-sess_in", p.file("session"), "-early_data", p.file("early"))
		chat(t, conn, peer, stdin)
		peer.Await("Early data was rejected")
		WantEqual(t, "early data was read", conn.Report().BytesReceived > 16384, true)
	}
}

func TestCommandWithOpenSSL(t *testing.T) {
	o, p := openSSL{path: findOpenSSL(t)}, newPKI(t, mldsa.MLDSA44())
	server, addr := startServe(t, p, "--quic")
	peer, stdin := o.start(t, p, "client", "-connect", addr, "-crlf")
	io.WriteString(stdin, "GET / HTTP/1.0\n\n")
	peer.Await(`"group":"X25519MLKEM768".*"signature":"mldsa44"`)

	peer, _ = o.start(t, p, "client", "-connect", addr, "-quic", "-alpn", "h3")
	peer.Await(`(?s)Peer signature type: mldsa44.*Protocol: QUICv1.*Verify return code: 0`)
	server.Await(`INFO .*transport=quic .*group=X25519MLKEM768`)

	connect := func(p filePKI, version string) string {
		_, _, addr := o.server(t, p, version)
		return output(t, hybridtls(t, "connect", addr, "--json", "--ca", p.file("root.pem"), "--cert", p.file("client.pem"), "--key", p.file("client.key")))
	}
	WantText(t, connect(p, "-tls1_3"), `"group":"X25519MLKEM768"`, `"post_quantum_authentication":true`)
	WantText(t, connect(newPKI(t, sig.ECDSAP256()), "-tls1_2"), `"why_classical":"peer_tls12"`)
}

// Behind one address, OpenSSL takes the client and sends several tickets, and then another server refuses it.
func TestConnectTakesNoEarlierTicketForAYes(t *testing.T) {
	p := newPKI(t, sig.ECDSAP256())
	_, _, first := openSSL{path: findOpenSSL(t)}.server(t, p, "-num_tickets", "4")
	_, second := p.configs()
	second.ClientAuth, second.VerifyConnection = tls.RequireAnyClientCert, func(tls.ConnectionState) error { return os.ErrPermission }
	front := Loopback(t)
	go func() {
		if conn, err := front.Accept(); err == nil {
			back := Must(net.Dial("tcp", first))
			go io.Copy(conn, back)
			io.Copy(back, conn)
			back.Close()
			conn.Close()
		}
		if conn, err := front.Accept(); err == nil {
			tls.Server(conn, second).Handshake()
			io.Copy(io.Discard, conn)
			conn.Close()
		}
	}()
	out, err := hybridtls(t, append(p.flags("client"), "connect", front.Addr().String(), "--json", "--reconnect")...).CombinedOutput()
	if err == nil || !strings.Contains(string(out), "bad certificate") {
		t.Errorf("%v\n%s", err, out)
	}
}
