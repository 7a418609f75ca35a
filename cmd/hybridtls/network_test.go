package main

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testenv"
	"github.com/hybridtls/hybridtls/quicext"
	"github.com/hybridtls/hybridtls/tlsext"
)

// command runs a command line in this process.
func command(t *testing.T, stdin string, args ...string) (stdout, stderr string, status int) {
	var out, errs bytes.Buffer
	status = run(t.Context(), args, strings.NewReader(stdin), &out, &errs)
	return out.String(), errs.String(), status
}

// listen starts a listening command as a process, and returns its address.
func listen(t *testing.T, args ...string) (*testenv.Process, string) {
	t.Helper()
	p := testenv.Start(t, exec.Command("hybridtls", append(args, "--listen", "127.0.0.1:0")...))
	return p, p.Await(`(?m)^listening on (\S+)\n`)
}

// newPKI makes certificates, and returns the flags of each side for mutual TLS.
func newPKI(t *testing.T, scheme string, more ...string) (dir string, server, client []string) {
	dir = t.TempDir()
	if _, stderr, status := command(t, "", append([]string{"cert", "new", "--dir", dir, "--scheme", scheme}, more...)...); status != 0 {
		t.Fatal(stderr)
	}
	in := func(name string) string { return filepath.Join(dir, name) }
	return dir,
		[]string{"serve", "--cert", in("server.pem"), "--key", in("server.key"), "--client-ca", in("root.pem")},
		[]string{"connect", "--cert", in("client.pem"), "--key", in("client.key"), "--ca", in("root.pem")}
}

// transports calls test with the flags for each, and the best scheme that this build has there.
func transports(t *testing.T, test func(t *testing.T, flag, scheme string)) {
	t.Run("tcp", func(t *testing.T) { test(t, "--quic=false", "falcon512") })
	t.Run("quic", func(t *testing.T) {
		test(t, "--quic", map[bool]string{true: "falcon512", false: "ecdsa_secp256r1_sha256"}[quicext.Hooked()])
	})
}

func connectJSON(t *testing.T, args []string, more ...string) (r tlsext.Report) {
	t.Helper()
	stdout, stderr, status := command(t, "", append(append(args[:len(args):len(args)], "--json"), more...)...)
	if err := json.Unmarshal([]byte(stdout), &r); err != nil || status != 0 {
		t.Fatalf("status %d, %v\n%s%s", status, err, stdout, stderr)
	}
	return r
}

func TestHookedCommand(t *testing.T) {
	testenv.NeedAllBuilds(t)
	if quicext.Hooked() {
		t.Skip("is already hooked")
	}
	out := testenv.Go(t, ".", "tool", "hybridgo", "test", "-vet=off", "-count=1", "-v", "-run", "TestConnect|TestTunnel|TestDemo|TestProbeOverQUIC", ".")
	WantEqual(t, "Falcon ran over QUIC", strings.Contains(out, "demo over QUIC with Falcon: true"), true)
}

func TestDemo(t *testing.T) {
	stdout, stderr, status := command(t, "", "demo")
	rows := strings.Join(strings.Fields(stdout), " ")
	WantEqual(t, "status", status, 0)
	WantEqual(t, "SIKE row", strings.Contains(rows, "tcp x448_sikep434_compressed falcon512 no (broken) yes"), true)
	WantEqual(t, "warnings", strings.Count(stderr, "SIKE is broken"), 1)
	falconOverQUIC := strings.Contains(rows, "quic X25519MLKEM768 falcon512 yes yes")
	WantEqual(t, "Falcon over QUIC", falconOverQUIC, quicext.Hooked())
	WantEqual(t, "names the hook", strings.Contains(stderr, "go tool hybridgo"), !quicext.Hooked())
	t.Log("demo over QUIC with Falcon:", falconOverQUIC)
}

func TestConnect(t *testing.T) {
	transports(t, func(t *testing.T, transport, scheme string) {
		dir, serverFlags, client := newPKI(t, scheme)
		server, addr := listen(t, append(serverFlags, transport, "--groups", "secp256r1mlkem768,x25519")...)
		client = append(client, addr, transport)
		for _, test := range []struct {
			flags            []string
			group            string
			retried, resumed bool
		}{
			{[]string{"--groups", "X25519"}, "x25519", false, false},
			{nil, "SecP256r1MLKEM768", true, false},
			{[]string{"--groups", "SecP256r1MLKEM768", "--reconnect"}, "SecP256r1MLKEM768", false, true},
			{[]string{"--groups", "SecP256r1MLKEM768", "--reconnect", "--require", "kex"}, "SecP256r1MLKEM768", false, true},
		} {
			r := connectJSON(t, client, test.flags...)
			WantEqual(t, "report", fmt.Sprint(r.Group, r.Signature, r.Retried, r.Resumed), fmt.Sprint(test.group, scheme, test.retried, test.resumed))
			WantEqual(t, "post-quantum", r.PostQuantumKeyExchange, test.group != "x25519")
			WantEqual(t, "counts", r.BytesSent > 0 && r.BytesReceived > 0 && r.DurationMS > 0, true)
			server.Await(fmt.Sprintf(`transport=%s .* group=%s .* resumed=%v retried=%v`, r.Transport, test.group, test.resumed, test.retried))
		}

		stdout, stderr, status := command(t, "GET / HTTP/1.0\r\n\r\n", client...)
		if transport == "--quic" {
			WantEqual(t, "input for HTTP/3 is an error", status == 1 && strings.Contains(stderr, "was not sent"), true)
			stdout, stderr, status = command(t, "", client...)
		}
		WantEqual(t, "status", status, 0)
		WantEqual(t, "page has the group", strings.Contains(stdout, `"group":"SecP256r1MLKEM768"`), true)
		WantEqual(t, "summary has the group", strings.Contains(stderr, "SecP256r1MLKEM768, post-quantum"), true)

		stdout, stderr, _ = command(t, "", append(client[:len(client):len(client)], "--json", "--groups", "X25519MLKEM768", "--require", "kex")...)
		WantEqual(t, "a refusal has a report and a cause", strings.Contains(stdout, `"error":`) && strings.Contains(stderr, "turned down our"), true)

		_, _, stranger := newPKI(t, scheme)
		trusting := []string{"connect", addr, transport, "--json", "--ca", filepath.Join(dir, "root.pem")}
		for want, args := range map[string][]string{
			"certificate required":          trusting,
			"unknown certificate authority": append(trusting[:6:6], stranger[1:5]...),
			"unknown authority":             append(stranger, addr, transport),
			"policy requires":               append(client[:len(client):len(client)], "--groups", "X25519", "--require", "kex"),
		} {
			if _, stderr, status := command(t, "", args...); status != 1 || !strings.Contains(stderr, want) {
				t.Errorf("want status 1 and %q, got %d and %s", want, status, stderr)
			}
		}
	})
}

func TestConnectWithSIKE(t *testing.T) {
	server, addr := listen(t, "serve", "--groups", "x448_sikep434_compressed,x448_sikep610")
	stdout, stderr, _ := command(t, "", "connect", addr, "--insecure", "--json", "--groups", "X448_SIKEP610,x448_sikep434")
	WantEqual(t, "report", strings.Contains(stdout, `"post_quantum_key_exchange":false,"why_classical":"broken_group"`), true)
	WantEqual(t, "warnings", strings.Count(stderr+server.Output(), "SIKE is broken"), 2)
	_, _, status := command(t, "", "connect", addr, "--insecure", "--json")
	WantEqual(t, "status of a default client", status, 1)
}

func TestPeerTextStaysText(t *testing.T) {
	server, addr := listen(t, "serve", "--quic")
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true, ServerName: "<b>\x1b[2J\nforged\u202e"}}}
	defer client.CloseIdleConnections()
	for _, accept := range []string{"text/html", "*/*"} {
		request := Must(http.NewRequest("GET", "https://"+addr, nil))
		request.Header.Set("Accept", accept)
		response := Must(client.Do(request))
		page := string(Must(io.ReadAll(response.Body)))
		WantEqual(t, "Alt-Svc", strings.HasPrefix(response.Header.Get("Alt-Svc"), `h3=":`), true)
		WantEqual(t, "page has the name", strings.Contains(page, "forged") && strings.Contains(page, "X25519MLKEM768"), true)
		WantEqual(t, "page has it raw", strings.ContainsAny(page, "\x1b\u202e") || strings.Contains(page, "<b>"), false)
	}
	server.Await("forged")
	WantEqual(t, "log has it raw", strings.ContainsAny(server.Output(), "\x1b\u202e") || strings.Contains(server.Output(), "\nforged"), false)
}

// startBackend speaks first, and answers only once the client has closed its side.
func startBackend(t *testing.T) net.Listener {
	listener := Loopback(t)
	AcceptAll(t, listener, func(conn net.Conn) {
		io.WriteString(conn, "hi ")
		request, _ := io.ReadAll(conn)
		conn.Write(bytes.ToUpper(request))
	})
	return listener
}

// greeted connects to a tunnel, and waits for the backend's first words.
func greeted(addr string) (*net.TCPConn, error) {
	conn, err := net.Dial("tcp", addr)
	if err != nil { // a reset can come before the dial returns
		return nil, err
	}
	conn.SetDeadline(time.Now().Add(time.Minute))
	if _, err := io.ReadFull(conn, make([]byte, 3)); err != nil {
		conn.Close()
		return nil, err
	}
	return conn.(*net.TCPConn), nil
}

func finishTalking(t *testing.T, conn *net.TCPConn) {
	t.Helper()
	defer conn.Close()
	request := strings.Repeat("half-close ", 100_000)
	io.WriteString(conn, request)
	conn.CloseWrite()
	reply, err := io.ReadAll(conn)
	WantEqual(t, "whole reply", err == nil && string(reply) == strings.ToUpper(request), true)
}

func TestTunnel(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs signals")
	}
	transports(t, func(t *testing.T, transport, scheme string) {
		backend := startBackend(t)
		_, serverFlags, clientFlags := newPKI(t, scheme)
		far, farAddr := listen(t, append(serverFlags, transport, "--forward", backend.Addr().String(), "--require", "kex")...)
		near, nearAddr := listen(t, append(clientFlags, transport, farAddr)...)
		finishTalking(t, Must(greeted(nearAddr)))
		stdout, _, _ := command(t, "pipe", append(clientFlags, transport, farAddr)...)
		WantEqual(t, "output of connect", stdout, "hi PIPE")

		open := Must(greeted(nearAddr))
		backend.Close()
		_, err := greeted(nearAddr)
		WantEqual(t, "a dead backend is an error, not an end", err != nil && err != io.EOF, true)
		far.Await("forwarding failed.*refused")

		for _, p := range []*testenv.Process{far, near} {
			p.Process.Signal(syscall.SIGTERM)
			p.Await("draining")
		}
		finishTalking(t, open)
		WantEqual(t, "statuses", far.Status()+near.Status(), 0)
		WantEqual(t, "connections in the log", strings.Count(far.Output(), "msg=connection"), 4)
	})
}

func TestReload(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs signals")
	}
	dir, serverFlags, client := newPKI(t, "falcon512")
	server, addr := listen(t, serverFlags...)
	PutFile(filepath.Join(dir, "server.key"), "half a key")
	server.Process.Signal(syscall.SIGHUP)
	server.Await(`old certificates stay.*server\.key`)
	WantEqual(t, "signature", connectJSON(t, client, addr).Signature, "falcon512")

	command(t, "", "cert", "new", "--dir", dir, "--scheme", "mldsa44", "--force")
	server.Process.Signal(syscall.SIGHUP)
	server.Await("reloaded")
	WantEqual(t, "signature", connectJSON(t, client, addr).Signature, "mldsa44")
}

func TestSlowClientsLeaveDescriptorsForAReload(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs a shell")
	}
	for _, mode := range []string{"", "--forward " + startBackend(t).Addr().String()} {
		dir, serverFlags, client := newPKI(t, "ed25519")
		bundle := rootWithList(t, dir, time.Now().Add(time.Hour))
		server := testenv.Start(t, exec.Command("sh", append([]string{"-c", `ulimit -n 24 && exec hybridtls "$@" --listen 127.0.0.1:0 --timeout 1s ` + mode, "sh"}, append(serverFlags, "--crl", bundle)...)...))
		addr := server.Await(`listening on (\S+)\n`)
		var slow []net.Conn
		for range 30 {
			if conn, err := net.Dial("tcp", addr); err == nil {
				defer conn.Close()
				slow = append(slow, conn)
			}
		}
		server.Await("limit of 6 connections")
		rootWithList(t, dir, time.Now().Add(time.Hour), "client.pem")
		hangUp(t, server, "reloaded")
		for _, conn := range slow {
			io.Copy(io.Discard, conn) // until the server gives up on it
			conn.Close()
		}
		expectFailure(t, "certificate", append(client, addr, "--json")...)
		server.Await("was revoked")
	}
}

func TestResearchSuites(t *testing.T) {
	_, addr := listen(t, "serve", "--suites", "TLS_LEA_256_GCM_SHA384,TLS_CHAM_128_GCM_SHA256")
	for _, suite := range []string{"TLS_LEA_256_GCM_SHA384", "TLS_CHAM_128_GCM_SHA256"} {
		if stdout, stderr, status := command(t, "", "connect", addr, "--insecure", "--json", "--suites", suite); status != 0 || !strings.Contains(stdout, suite) {
			t.Errorf("%s gives the status %d:\n%s%s", suite, status, stdout, stderr)
		}
	}
	if _, _, status := command(t, "", "connect", addr, "--insecure"); status != 1 {
		t.Errorf("a default client has the status %d", status)
	}
}
