package pki_test

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testpki"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/tlsext"
)

// A stack is the function pair of crypto/tls or of tlsext.
type stack struct {
	client, server func(net.Conn, *tls.Config) net.Conn
	version        uint16
}

func eachStack(t *testing.T, test func(*testing.T, stack)) {
	std := stack{
		client: func(c net.Conn, config *tls.Config) net.Conn { return tls.Client(c, config) },
		server: func(c net.Conn, config *tls.Config) net.Conn { return tls.Server(c, config) },
	}
	ours := stack{
		client: func(c net.Conn, config *tls.Config) net.Conn { return tlsext.Client(c, config) },
		server: func(c net.Conn, config *tls.Config) net.Conn { return tlsext.Server(c, config) },
	}
	for name, s := range map[string]stack{"tls": std, "tlsext": ours} {
		for _, s.version = range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
			t.Run(name+" "+tls.VersionName(s.version), func(t *testing.T) { test(t, s) })
		}
	}
}

// expect runs one connection, which must fail with the cause if there is one.
func (s stack) expect(t *testing.T, client, server *tls.Config, cause string) {
	t.Helper()
	listener := Loopback(t)
	far := make(chan error)
	go func() {
		conn := s.server(Must(listener.Accept()), server)
		_, err := conn.Write([]byte("hello"))
		conn.Close()
		far <- err
	}()
	conn := s.client(Must(net.Dial("tcp", listener.Addr().String())), client)
	defer conn.Close()
	_, err := io.ReadAll(conn)
	if err = errors.Join(err, <-far); (err == nil) != (cause == "") || err != nil && !strings.Contains(err.Error(), cause) {
		t.Errorf("got error %v, want %q", err, cause)
	}
}

func (s stack) template() *tls.Config {
	return &tls.Config{ServerName: "localhost", MaxVersion: s.version, ClientSessionCache: tls.NewLRUClientSessionCache(1)}
}

// watchTrust returns a Watcher of one file, and a function that replaces that file.
func watchTrust(t *testing.T, partial bool, blocks ...[]byte) (*pki.Watcher, func(...[]byte)) {
	name := filepath.Join(t.TempDir(), "trust")
	PutFile(name, slices.Concat(blocks...))
	w := Must(pki.Watch(t.Context(), pki.WatchOptions{Roots: []string{name}, PartialCRLs: partial, Warn: func(error) {}}))
	return w, func(blocks ...[]byte) {
		PutFile(name, slices.Concat(blocks...))
		Succeed(w.Reload())
	}
}

func TestWatchersClientLetsGoOfARoot(t *testing.T) {
	eachStack(t, func(t *testing.T, s stack) {
		old, next := testpki.CA("old", sig.ECDSAP256(), nil), testpki.CA("next", sig.ECDSAP256(), nil)
		under := func(ca *tls.Certificate) *tls.Config {
			return &tls.Config{Certificates: []tls.Certificate{testpki.Leaf("localhost", sig.ECDSAP256(), ca)}}
		}
		w, replace := watchTrust(t, false, old.Leaf.Raw, next.Leaf.Raw)
		kept, server := w.ClientConfig(s.template()), under(old)
		s.expect(t, kept, server, "")
		replace(next.Leaf.Raw)
		s.expect(t, kept, server, "unknown authority") // although it has a session
		s.expect(t, kept, under(next), "")
	})
}

func TestWatchersServerFollowsTheLists(t *testing.T) {
	eachStack(t, func(t *testing.T, s stack) {
		root := testpki.CA("root", sig.ECDSAP256(), nil)
		ca := testpki.CA("ca", sig.ECDSAP256(), root)
		w, replace := watchTrust(t, true, root.Leaf.Raw, testpki.CRL(ca, time.Hour).Raw)
		server := w.ServerConfig(&tls.Config{Certificates: []tls.Certificate{testpki.Leaf("localhost", sig.ECDSAP256(), root)}})
		own, client := testpki.Leaf("client", sig.ECDSAP256(), ca), s.template()
		client.RootCAs, client.GetClientCertificate = testpki.Pool(root), func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &own, nil }
		s.expect(t, client, server, "")

		// The client still has a session of the revoked certificate.
		revoked := own
		replace(root.Leaf.Raw, testpki.CRL(ca, time.Hour, revoked.Leaf).Raw)
		own = testpki.Leaf("client", sig.ECDSAP256(), ca)
		s.expect(t, client, server, "")

		replace(root.Leaf.Raw)
		s.expect(t, client, server, "taken away")
		replace(root.Leaf.Raw, testpki.CRL(ca, time.Hour).Raw)
		own, client.ClientSessionCache = revoked, nil
		s.expect(t, client, server, "was revoked")
	})
}
