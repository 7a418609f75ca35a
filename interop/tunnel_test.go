package interop

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testenv"
	"github.com/hybridtls/hybridtls/sig"
)

func (p filePKI) flags(role string) []string {
	return []string{"--cert", p.file(role + ".pem"), "--key", p.file(role + ".key"), map[string]string{"server": "--client-ca", "client": "--ca"}[role], p.file("root.pem")}
}

func startListener(t testing.TB, flags []string, args ...string) (*testenv.Process, string) {
	process := testenv.Start(t, hybridtls(t, append(append(args, flags...), "--listen", "127.0.0.1:0")...))
	return process, process.Await(`listening on (\S+)\n`)
}

func accept(t testing.TB, listener *net.TCPListener) *net.TCPConn {
	listener.SetDeadline(time.Now().Add(time.Minute))
	return own(t, Must(listener.Accept()))
}

func own(t testing.TB, conn net.Conn) *net.TCPConn {
	t.Cleanup(func() { conn.Close() })
	conn.SetDeadline(time.Now().Add(time.Minute))
	return conn.(*net.TCPConn)
}

// awaitPort waits for a peer to listen.
func awaitPort(t testing.TB, peer *testenv.Process, addr string) {
	for start := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		if conn, err := net.Dial("tcp", addr); err == nil {
			conn.Close()
			return
		} else if time.Since(start) > 20*time.Second {
			t.Fatal(peer.Output())
		}
	}
}

// The first section reads our header. The second writes HAProxy's own, for the same client.
const haproxyConfig = `defaults
	timeout connect 1m
	timeout client 1m
	timeout server 1m
frontend reader
	mode http
	bind %s accept-proxy
	http-request return status 200 content-type text/plain lf-string "%%[src]:%%[src_port] %%[dst]:%%[dst_port] %%[fc_pp_authority]"
listen writer
	bind %s ssl crt %s ca-file %s verify required ciphersuites TLS_AES_128_GCM_SHA256
	server backend %s send-proxy-v2-ssl-cn proxy-v2-options ssl-cipher
`

func TestProxyProtocolWithHAProxy(t *testing.T) {
	haproxy := findPeer(t, "HYBRIDTLS_HAPROXY", "haproxy")
	p, reader, writer, backend := newPKI(t, sig.ECDSAP256()), freeAddr(), freeAddr(), Loopback(t)
	PutFile(p.file("pair.pem"), append(Must(os.ReadFile(p.file("server.pem"))), Must(os.ReadFile(p.file("server.key")))...))
	PutFile(p.file("haproxy.cfg"), fmt.Appendf(nil, haproxyConfig, reader, writer, p.file("pair.pem"), p.file("root.pem"), backend.Addr()))
	awaitPort(t, testenv.Start(t, exec.Command(haproxy, "-db", "-f", p.file("haproxy.cfg"))), reader)

	const request = "GET / HTTP/1.0\r\n\r\n"
	server, addr := startListener(t, p.flags("server"), "serve", "--quic", "--proxy-protocol", "--forward", reader)
	for _, transport := range []string{"tcp", "quic"} {
		client := hybridtls(t, append(p.flags("client"), "connect", addr, "--servername", "localhost", fmt.Sprint("--quic=", transport == "quic"))...)
		client.Stdin = strings.NewReader(request)
		page := output(t, client)
		WantText(t, page, server.Await(`transport=`+transport+`.* remote_addr=(\S+)`)+" "+addr+" localhost")
	}

	_, addr = startListener(t, p.flags("server"), "serve", "--proxy-protocol", "--forward", backend.Addr().String())
	config, _ := p.configs()
	var headers [2][]byte
	for i, front := range []string{writer, addr} {
		conn := Must(tls.Dial("tcp", front, config))
		defer conn.Close()
		io.WriteString(conn, "~~~\n")
		for received := bufio.NewReader(accept(t, backend)); !bytes.HasSuffix(headers[i], []byte("~~~\n")); {
			headers[i] = append(headers[i], Must(received.ReadByte()))
		}
	}
	const addressesEnd = 16 + 12
	const groupAndScheme = "\x26\x00\x0eX25519MLKEM768\x27\x00\x16ecdsa_secp256r1_sha256" // which HAProxy 2.6 does not send
	theirs, ours := headers[0], headers[1]
	ssl := append(bytes.TrimSuffix(theirs[addressesEnd+3:], []byte("~~~\n")), groupAndScheme...)
	want := fmt.Appendf(nil, "%s%s~~~\n", []byte{theirs[addressesEnd], 0, byte(len(ssl))}, ssl)
	if !bytes.Equal(ours[:14], theirs[:14]) || !bytes.HasSuffix(ours, want) {
		t.Errorf("our header is\n%q, and does not end with HAProxy's fields and ours\n%q", ours, want)
	}
}
