package tlsext_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/hybridtls/hybridtls/internal/environment"
	"github.com/hybridtls/hybridtls/internal/stdtls/handover"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testpki"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/tlsext"
)

// patience bounds every wait, so that a hang fails its own test.
const patience = 60 * time.Second

func hierarchy(ca, leaf sig.Scheme) *pki.Hierarchy {
	return Must(pki.NewHierarchy(pki.HierarchyOptions{Scheme: ca, LeafScheme: leaf, Intermediate: true}))
}

var ecdsaPKI, falconPKI = testpki.ECDSA, testpki.Falcon

// A side is one end of a connection in a test.
type side struct {
	*tls.Config
	options []tlsext.Option
	std     bool // crypto/tls in place of tlsext
}

func (s *side) with(options ...tlsext.Option) { s.options = append(s.options, options...) }

// sides returns a client and a server that trust each other's CA.
func sides(h *pki.Hierarchy) (client, server *side) {
	return &side{Config: &tls.Config{RootCAs: h.Roots, ServerName: "localhost"}},
		&side{Config: &tls.Config{Certificates: []tls.Certificate{h.Server}, ClientCAs: h.Roots}}
}

func mutualSides(h *pki.Hierarchy) (client, server *side) {
	client, server = sides(h)
	client.Certificates, server.ClientAuth = []tls.Certificate{h.Client}, tls.RequireAndVerifyClientCert
	return client, server
}

// secured is what *tls.Conn and *tlsext.Conn have in common.
type secured interface {
	net.Conn
	CloseWrite() error
	ConnectionState() tls.ConnectionState
	Handshake() error
	HandshakeContext(context.Context) error
	NetConn() net.Conn
	OCSPResponse() []byte
	VerifyHostname(string) error
}

func (s *side) wrap(conn net.Conn, isClient bool) secured {
	switch {
	case s.std && isClient:
		return tls.Client(conn, s.Config)
	case s.std:
		return tls.Server(conn, s.Config)
	case isClient:
		return tlsext.Client(conn, s.Config, s.options...)
	}
	return tlsext.Server(conn, s.Config, s.options...)
}

// One port serves all of socketPair, since a client remembers servers by port.
var (
	loopback   = sync.OnceValue(func() net.Listener { return Must(net.Listen("tcp", "127.0.0.1:0")) })
	loopbackMu sync.Mutex
)

func socketPair(t testing.TB) (client, server net.Conn) {
	loopbackMu.Lock()
	defer loopbackMu.Unlock()
	client = Must(net.Dial("tcp", loopback().Addr().String()))
	server = Must(loopback().Accept())
	for _, conn := range []net.Conn{client, server} {
		conn.SetDeadline(time.Now().Add(patience))
		t.Cleanup(func() { conn.Close() })
	}
	return client, server
}

// An end is what became of one side.
type end struct {
	secured
	err error
}

func (e end) report() tlsext.Report { return e.secured.(*tlsext.Conn).Report() }

// try connects the two sides and passes a message each way.
func try(t testing.TB, client, server *side) (c, s end) {
	rawClient, rawServer := socketPair(t)
	return exchange(client.wrap(rawClient, true), server.wrap(rawServer, false))
}

func exchange(client, server secured) (c, s end) {
	done := make(chan error)
	go func() { done <- echoOnce(server) }()
	clientErr := ping(client)
	if clientErr != nil {
		client.Close()
	}
	return end{client, clientErr}, end{server, <-done}
}

func echoOnce(conn net.Conn) error {
	_, err := io.CopyN(conn, conn, 4)
	if half, ok := conn.(secured); ok && err != nil {
		if tcp, ok := half.NetConn().(*net.TCPConn); ok {
			tcp.CloseWrite() // a full close could reset the connection before the alert is read
		}
	}
	return err
}

func ping(conn net.Conn) error {
	if _, err := io.WriteString(conn, "ping"); err != nil {
		return err
	}
	reply := make([]byte, 4)
	if _, err := io.ReadFull(conn, reply); err != nil {
		return err
	}
	if string(reply) != "ping" {
		return errors.New("wrong echo")
	}
	return nil
}

// connect is try, for sides that must succeed.
func connect(t testing.TB, client, server *side) (c, s end) {
	t.Helper()
	c, s = try(t, client, server)
	if c.err != nil || s.err != nil {
		t.Fatalf("client: %v; server: %v", c.err, s.err)
	}
	return c, s
}

// serve echoes on every connection of a new listener, and returns its address.
func serve(t testing.TB, server *side) string {
	return AcceptAll(t, Loopback(t), func(raw net.Conn) {
		conn := server.wrap(raw, false)
		io.Copy(conn, conn)
	})
}

func wantIs(t testing.TB, err, target error) {
	t.Helper()
	if !errors.Is(err, target) {
		t.Errorf("error is %v, want %v", err, target)
	}
}

// forQUIC returns what quicext does in a hooked build, without the hook.
func forQUIC(role handover.Role, config *tls.Config, opts ...tlsext.Option) *tls.Config {
	return Must(handover.Shared{Options: environment.Options(opts), Role: role, QUIC: true}.Config(config))
}

// lists returns those of the root and the intermediate.
func lists(h *pki.Hierarchy, revoked ...*x509.Certificate) []*x509.RevocationList {
	return testpki.Lists([]*tls.Certificate{&h.Root, h.Issuer()}, revoked...)
}
