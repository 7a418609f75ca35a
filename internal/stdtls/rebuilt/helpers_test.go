package rebuilt_test

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/hybridtls/hybridtls/internal/pki/ca"
	"github.com/hybridtls/hybridtls/internal/stdtls/stock"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testenv"
	"github.com/hybridtls/hybridtls/internal/testing/testpki"
	"github.com/hybridtls/hybridtls/tlsext"
)

// TestUnderAll runs the tests of this package again, built by hybridgo -all.
func TestUnderAll(t *testing.T) {
	if testing.Short() || stock.Rebuilt() {
		t.Skip("builds everything again")
	}
	out := testenv.Go(t, ".", "tool", "hybridgo", "test", "-all", "-vet=off", "-count=1", "-v", ".")
	if !strings.Contains(out, "--- PASS: TestNothingGoesRoundThePolicy") {
		t.Fatal(out)
	}
}

func needAll(t testing.TB) {
	if !stock.Rebuilt() {
		t.Skip("runs under TestUnderAll")
	}
}

// inProcessWith reports whether this process is the one that has been started with the
// variables. If it is not, it runs the calling test in such a process.
func inProcessWith(t *testing.T, variables ...string) bool {
	needAll(t)
	const marker = "HYBRIDTLS_TEST_CHILD"
	if os.Getenv(marker) != "" {
		return true
	}
	cmd := exec.Command(os.Args[0], "-test.v", "-test.run", "^"+strings.ReplaceAll(t.Name(), "/", "$/^")+"$")
	cmd.Env = append(append(os.Environ(), marker+"=1"), variables...)
	if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()) {
		t.Errorf("%v\n%s", err, out)
	}
	return false
}

var ecdsaPKI, falconPKI = testpki.ECDSA, testpki.Falcon

// configs returns those of a client and a server that ask for each other's certificates.
func configs(h *ca.Hierarchy) (client, server *tls.Config) {
	protocols := []string{"test"}
	return &tls.Config{Certificates: []tls.Certificate{h.Client}, NextProtos: protocols, RootCAs: h.Roots, ServerName: "localhost"},
		&tls.Config{Certificates: []tls.Certificate{h.Server}, NextProtos: protocols, ClientCAs: h.Roots, ClientAuth: tls.RequireAndVerifyClientCert}
}

// A wrapper is tls.Client or tls.Server, or the unpatched original of one.
type wrapper func(net.Conn, *tls.Config) *tls.Conn

func stockClient(conn net.Conn, config *tls.Config) *tls.Conn { return stock.Conn(conn, config, true) }
func stockServer(conn net.Conn, config *tls.Config) *tls.Conn { return stock.Conn(conn, config, false) }

const patience = time.Minute

func socketPair() (client, server net.Conn) {
	listener := Must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	client = Must(net.Dial("tcp", listener.Addr().String()))
	server = Must(listener.Accept())
	client.SetDeadline(time.Now().Add(patience))
	server.SetDeadline(time.Now().Add(patience))
	return client, server
}

// An end is what became of one side.
type end struct {
	tls.ConnectionState
	err error
}

func (e end) report() tlsext.Report {
	r, _ := tlsext.ReportOf(&e.ConnectionState)
	return r
}

// try makes one connection, on which the server sends a byte.
func try(asClient wrapper, client *tls.Config, asServer wrapper, server *tls.Config) (c, s end) {
	rawClient, rawServer := socketPair()
	defer rawServer.Close()
	done := make(chan end)
	go func() {
		conn := asServer(rawServer, server)
		_, err := conn.Write([]byte{1})
		rawServer.(*net.TCPConn).CloseWrite()
		done <- end{conn.ConnectionState(), err}
	}()
	conn := asClient(rawClient, client)
	_, err := io.ReadFull(conn, []byte{0})
	rawClient.Close()
	return end{conn.ConnectionState(), err}, <-done
}

func connect(t testing.TB, asClient wrapper, client *tls.Config, asServer wrapper, server *tls.Config) (c, s end) {
	t.Helper()
	if c, s = try(asClient, client, asServer, server); c.err != nil || s.err != nil {
		t.Fatalf("client: %v; server: %v", c.err, s.err)
	}
	return c, s
}

// tryQUIC makes one connection with the unmodified quic-go, and returns the client's end.
func tryQUIC(t testing.TB, client, server *tls.Config) end {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	listener := Must(quic.ListenAddr("127.0.0.1:0", server, nil))
	defer listener.Close()
	conn, err := quic.DialAddr(ctx, listener.Addr().String(), client, nil)
	if err != nil {
		return end{err: err}
	}
	// The server closes only now, because a dial may return the close in place of the connection.
	if accepted, err := listener.Accept(conn.Context()); err == nil {
		accepted.CloseWithError(0, "accepted")
	}
	<-conn.Context().Done()
	if err = context.Cause(conn.Context()); strings.Contains(err.Error(), "accepted") {
		err = nil
	}
	return end{conn.ConnectionState().TLS, err}
}
