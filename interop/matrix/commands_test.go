package matrix

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testenv"
	"github.com/hybridtls/hybridtls/interop/matrix/internal/trial"
	"github.com/hybridtls/hybridtls/tlsext"
)

func (r *rendering) withPartial(args ...string) []string {
	if r.PartialLists {
		return append(args, "--crl-partial")
	}
	return args
}

func (r *rendering) certVerify(t *testing.T, command string) trial.Outcome {
	args := r.withPartial("cert", "verify", r.file(trial.Peer), "--ca", r.file(trial.Roots), "--at", later.Format(time.RFC3339))
	if !r.noLists {
		args = append(args, "--crl", r.file(trial.Lists))
	}
	if r.IsClient {
		args = append(args, "--host", trial.Host)
	} else {
		args = append(args, "--purpose", "client")
	}
	cmd := exec.Command(command, args...)
	out, err := cmd.CombinedOutput()
	if err != nil && cmd.ProcessState.ExitCode() != 1 {
		t.Fatalf("%q: %v\n%s", args, err, out)
	}
	return trial.Outcome{Admitted: err == nil, Err: string(out)}
}

func echo(t *testing.T, listener net.Listener) string {
	return AcceptAll(t, listener, func(conn net.Conn) { io.Copy(conn, conn) })
}

// tunnel opens one under the laxer roots, and then has the plan's files loaded. It returns what
// becomes of that tunnel, which is nil if it was never open, and of a new one.
func (r *rendering) tunnel(t *testing.T, command string) (open *trial.Outcome, next trial.Outcome) {
	pair := &tls.Certificate{PrivateKey: r.key(r.certs[0].subject)}
	for _, c := range r.certs {
		if c.sent {
			pair.Certificate = append(pair.Certificate, r.encoded[c].Raw)
		}
	}
	peer := &tls.Config{
		ServerName: trial.Host, InsecureSkipVerify: true, ClientSessionCache: tls.NewLRUClientSessionCache(1),
		GetCertificate:       func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return pair, nil },
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return pair, nil },
	}
	const loopback = "127.0.0.1:0"
	trust, listener := r.write("tunnel.pem", r.read(trial.LaxRoots)), Must(net.Listen("tcp", loopback))
	var args []string
	if r.IsClient {
		args = []string{"connect", echo(t, tlsext.NewListener(listener, peer)), "--ca", trust, "--servername", trial.Host}
	} else {
		args = []string{"serve", "--forward", echo(t, listener), "--client-ca", trust, "--cert", r.file(trial.Own), "--key", r.file(trial.Own)}
	}
	process := testenv.Start(t, exec.Command(command, r.withPartial(append(args, "--listen", loopback)...)...))
	addr := process.Await(`listening on (\S+)\n`)
	dial := func() net.Conn {
		conn, err := net.Dial("tcp", addr)
		if errors.Is(err, syscall.ECONNRESET) { // the near end can refuse that quickly
			return nil
		}
		Succeed(err)
		t.Cleanup(func() { conn.Close() })
		if conn.SetDeadline(time.Now().Add(time.Minute)); r.IsClient {
			return conn
		}
		return tlsext.Client(conn, peer)
	}
	ping := func(conn net.Conn) trial.Outcome {
		if conn == nil {
			return trial.Outcome{Err: process.Output()}
		}
		_, err := conn.Write([]byte{1})
		if err == nil {
			_, err = io.ReadFull(conn, make([]byte, 1))
		}
		if errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatalf("the tunnel hangs:\n%s", process.Output())
		}
		return trial.Outcome{Admitted: err == nil, Err: fmt.Sprintln(err, process.Output())}
	}

	first := dial()
	wasOpen := ping(first).Admitted
	Succeed(os.Rename(r.write("tunnel.new", r.read(trial.Roots), r.read(trial.Lists)), trust))
	Succeed(process.Process.Signal(syscall.SIGHUP))
	if process.Await(`reloaded the|reload failed`) == "reload failed" {
		t.Fatal(process.Output())
	}
	if wasOpen {
		open = new(ping(first))
	}
	return open, ping(dial())
}
