package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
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
)

func needSignals(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs signals")
	}
}

func TestTunnelThatIsCutShortDoesNotLookComplete(t *testing.T) {
	needSignals(t)
	_, serverFlags, clientFlags := newPKI(t, "falcon512")
	for _, victim := range []string{"far", "near"} {
		backend := Loopback(t)
		far, farAddr := listen(t, append(serverFlags, "--forward", backend.Addr().String(), "--drain", "1ms")...)
		near, nearAddr := listen(t, append(clientFlags, farAddr)...)
		local := Must(net.Dial("tcp", nearAddr))
		ends := []net.Conn{local, Must(backend.Accept())}
		for i, end := range ends {
			defer end.Close()
			end.SetDeadline(time.Now().Add(time.Minute))
			io.WriteString(ends[1-i], "x")
			Must(end.Read(make([]byte, 1)))
		}
		if victim == "far" {
			far.Process.Signal(syscall.SIGTERM)
		} else {
			near.Process.Kill()
		}
		for _, end := range ends {
			WantError(t, ErrorOf(io.ReadAll(end)), "reset")
		}
	}
}

func TestConnectFailsUnlessItsInputWasSent(t *testing.T) {
	needSignals(t)
	transports(t, func(t *testing.T, transport, scheme string) {
		backend := Loopback(t)
		dir, serverFlags, client := newPKI(t, scheme)
		_, addr := listen(t, append(serverFlags, transport, "--forward", backend.Addr().String())...)
		endless, feed, _ := os.Pipe()
		defer feed.Close()
		for _, input := range []*os.File{endless, Must(os.Open(dir))} {
			defer input.Close()
			cmd := exec.Command("hybridtls", append(client, addr, transport)...)
			cmd.Stdin = input
			p := testenv.Start(t, cmd)
			if input != endless {
				p.Await("reading the input")
			} else {
				io.WriteString(feed, "x")
				conn := Must(backend.Accept())
				defer conn.Close()
				Must(conn.Read(make([]byte, 1)))
				p.Process.Signal(syscall.SIGTERM)
				_, err := io.ReadAll(conn)
				WantEqual(t, "the backend was reset", err != nil, true)
			}
			WantEqual(t, "status", p.Status(), 1)
		}
	})
}

func TestConnectResetsIfStdoutIsClosed(t *testing.T) {
	needSignals(t)
	backend := Loopback(t)
	_, serverFlags, client := newPKI(t, "ed25519")
	_, addr := listen(t, append(serverFlags, "--quic", "--forward", backend.Addr().String())...)
	cmd := exec.Command("hybridtls", append(client, addr, "--quic")...)
	Must(cmd.StdinPipe())
	output := Must(cmd.StdoutPipe())
	WantEqual(t, "the start's error", cmd.Start(), nil)
	output.Close()
	conn := Must(backend.Accept())
	defer conn.Close()
	io.WriteString(conn, "x")
	cmd.Wait()
	WantEqual(t, "status", cmd.ProcessState.ExitCode(), 1)
	_, err := io.ReadAll(conn)
	WantEqual(t, "the backend was reset", err != nil, true)
}

func TestReloadDoesNotWaitForAFIFO(t *testing.T) {
	needSignals(t)
	dir, serverFlags, _ := newPKI(t, "ed25519")
	server, _ := listen(t, serverFlags...)
	key := filepath.Join(dir, "server.key")
	os.Remove(key)
	Must(exec.Command("mkfifo", key).Output())
	hangUp(t, server, "not a regular file")
	server.Process.Signal(syscall.SIGTERM)
	WantEqual(t, "status", server.Status(), 0)
}

func TestOperatorsFlags(t *testing.T) {
	needSignals(t)
	dir, serverFlags, client := newPKI(t, "ed25519")
	socket := filepath.Join(dir, "b")
	backend := Must(net.Listen("unix", socket))
	defer backend.Close()
	far := testenv.Start(t, exec.Command("hybridtls", append(serverFlags, "--listen", "127.0.0.1:0", "--forward", "unix:"+socket, "--allow", "client",
		"--proxy-protocol", "--max-conns", "1", "--idle-timeout", "1h", "--status", "127.0.0.1:0", "--log-format", "json", "--groups", "x25519,x448_sikep434")...))
	_, nearAddr := listen(t, append(client, far.Await(`listening on ([^"]+)"`), "--idle-timeout", "1h")...)
	defer Must(net.Dial("tcp", nearAddr)).Close()
	conn, header := Must(backend.Accept()), make([]byte, 12)
	defer conn.Close()
	io.ReadFull(conn, header)
	WantEqual(t, "the backend's first bytes", string(header), "\r\n\r\n\x00\r\nQUIT\n")
	if second, err := net.Dial("tcp", nearAddr); err == nil {
		defer second.Close()
	}
	far.Await("limit of 1 connections")

	response := Must(http.Get("http://" + far.Await(`status on ([^"]+)"`) + "/metrics"))
	defer response.Body.Close()
	WantEqual(t, "open connections", strings.Contains(string(Must(io.ReadAll(response.Body))), "\nhybridtls_connections_open 1\n"), true)
	for line := range strings.Lines(far.Output()) {
		WantEqual(t, line+" is JSON", json.Valid([]byte(line)), true)
	}

	server, addr := listen(t, append(serverFlags, "--allow", "*.example")...)
	expectFailure(t, "certificate", append(client, addr, "--json")...)
	server.Await("peer_names=.client.*allowed names")
}

func TestNearEndKeepsAPostQuantumRetryConfig(t *testing.T) {
	dir, serverFlags, client := newPKI(t, "ed25519", "--host", "public.example", "--host", "127.0.0.1", "--host", "hidden.example")
	newKey := func(name, kem string) string {
		command(t, "", "ech", "new", "public.example", "--kem", kem, "--key-out", filepath.Join(dir, name), "--out", filepath.Join(dir, name+".pem"))
		return filepath.Join(dir, name)
	}
	far, farAddr := listen(t, append(serverFlags, "--forward", startBackend(t).Addr().String(), "--ech-key", newKey("a", "x25519"), "--ech-key", newKey("b", "xwing"))...)
	_, near := listen(t, append(client, farAddr, "--servername", "hidden.example", "--ech-config", newKey("old", "xwing")+".pem")...)
	for range 3 {
		finishTalking(t, Must(greeted(near)))
	}
	far.Await(`(?s)(ech_kem=X-Wing.*){3}()`)
	WantEqual(t, "handshakes under the public name", strings.Count(far.Output(), "server_name=public.example"), 1)
}

func TestAnotherTrustAnchorAfterAChangeOfECHKeys(t *testing.T) {
	old, server, _ := newPKI(t, "ed25519", "--host", "hidden.example")
	fresh, _, _ := newPKI(t, "mldsa44", "--host", "hidden.example")
	public, _, _ := newPKI(t, "ed25519", "--host", "public.example")
	in := filepath.Join
	command(t, "", "cert", "anchor", in(fresh, "server.pem"), "--id", "32473.1", "--only-if-asked", "--out", in(fresh, "marked.pem"))
	for _, dir := range []string{old, fresh} {
		command(t, "", "ech", "new", "public.example", "--key-out", in(dir, "ech.key"), "--out", in(dir, "ech.pem"))
	}
	transport := fmt.Sprint("--quic=", quicext.Hooked())
	_, addr := listen(t, append(server[:5], transport, "--ech-key", in(fresh, "ech.key"),
		"--cert", in(public, "server.pem"), "--key", in(public, "server.key"), "--cert", in(fresh, "marked.pem"), "--key", in(fresh, "server.key"))...)
	r := connectJSON(t, []string{"connect", addr, transport, "--servername", "hidden.example", "--ech-config", in(old, "ech.pem"),
		"--ca", in(public, "root.pem"), "--ca", in(fresh, "root.pem"), "--spare-trust-anchor", "32473.1"})
	WantEqual(t, "hidden, and matched", fmt.Sprint(r.ECHAccepted, " ", r.TrustAnchor), "true 32473.1")
}

func TestTrustAnchorsInTheCommand(t *testing.T) {
	old, server, _ := newPKI(t, "ed25519")
	fresh, _, _ := newPKI(t, "mldsa44")
	marked := filepath.Join(fresh, "marked.pem")
	command(t, "", "cert", "anchor", filepath.Join(fresh, "server.pem"), "--id", "32473.1", "--only-if-asked", "--out", marked)
	transport := fmt.Sprint("--quic=", quicext.Hooked())
	_, addr := listen(t, append(server[:5], transport, "--cert", marked, "--key", filepath.Join(fresh, "server.key"))...)
	trusting := func(dir string) []string {
		return []string{"connect", addr, transport, "--ca", filepath.Join(dir, "root.pem")}
	}
	WantEqual(t, "unasked", connectJSON(t, trusting(old)).Signature, "ed25519")
	WantEqual(t, "on a second dial", connectJSON(t, trusting(fresh), "--spare-trust-anchor", "32473.1").TrustAnchor, "32473.1")
	stdout, _, _ := command(t, "", "probe", addr)
	WantEqual(t, "the probe has the chain", strings.Contains(stdout, "32473.1, for SHA-256") && strings.Contains(stdout, "mldsa44 key"), true)
}
