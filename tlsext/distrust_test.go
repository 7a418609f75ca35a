package tlsext_test

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"testing"

	"github.com/hybridtls/hybridtls/internal/pki/format"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/pkifixture"
	"github.com/hybridtls/hybridtls/internal/testing/testpki"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/tlsext"
)

// distrusting returns a clone of a pool that has root, and rejects ca.
// Only building a path meets those settings, and crypto/tls builds none for a session.
func distrusting(ca, root *tls.Certificate) *x509.CertPool {
	rejected, strict := pkifixture.AsPEM("TRUSTED CERTIFICATE", ca.Leaf.Raw, pkifixture.TrustSettings("", format.OIDAnyUsage)), x509.NewCertPool()
	Succeed(pki.AppendCertsFromPEM(strict, append(rejected, pki.EncodeCertificates(root.Leaf.Raw)...)))
	return strict.Clone()
}

func TestTLS12SessionThroughADistrustedCA(t *testing.T) {
	root := testpki.CA("root", sig.Ed25519(), nil)
	ca := testpki.CA("ca", sig.Ed25519(), root)
	strict := distrusting(ca, root)
	listener := Must(tls.Listen("tcp", "127.0.0.1:0", &tls.Config{
		Certificates: []tls.Certificate{testpki.Leaf("localhost", sig.Ed25519(), ca)}, MaxVersion: tls.VersionTLS12,
	}))
	AcceptAll(t, listener, func(conn net.Conn) { io.Copy(io.Discard, conn) })
	for _, newest := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		cache := tls.NewLRUClientSessionCache(1)
		dial := func(roots *x509.CertPool) (resumed bool, err error) {
			config := &tls.Config{RootCAs: roots, ServerName: "localhost", ClientSessionCache: cache, MaxVersion: newest}
			conn, err := tlsext.Dial("tcp", listener.Addr().String(), config)
			if err != nil {
				return false, err
			}
			defer conn.Close()
			return conn.ConnectionState().DidResume, nil
		}
		Must(dial(testpki.Pool(root)))
		if !Must(dial(testpki.Pool(root))) {
			t.Fatalf("up to %s there is no session", tls.VersionName(newest))
		}
		if resumed, err := dial(strict); !errors.As(err, new(x509.UnknownAuthorityError)) {
			t.Errorf("up to %s: resumed is %t, and the error is %v", tls.VersionName(newest), resumed, err)
		}
	}
}

// A cache or an UnwrapSession that is put into a guarded config takes the place of our own.
func TestDistrustOutlastsTheGuardOfSessions(t *testing.T) {
	root := testpki.CA("root", sig.Ed25519(), nil)
	ca := testpki.CA("ca", sig.Ed25519(), root)
	lenient, strict := testpki.Pool(root), distrusting(ca, root)
	chain := []tls.Certificate{testpki.Leaf("localhost", sig.Ed25519(), ca)}
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		for _, strictClient := range []bool{true, false} {
			cache, keys := tls.NewLRUClientSessionCache(1), new(tls.Config)
			meet := func(clientRoots, serverRoots *x509.CertPool) (resumed bool, err error) {
				client := Must(tlsext.ClientConfig(&tls.Config{Certificates: chain, RootCAs: clientRoots, ServerName: "localhost", MaxVersion: version}))
				server := Must(tlsext.ServerConfig(&tls.Config{Certificates: chain, ClientCAs: serverRoots, ClientAuth: tls.RequireAndVerifyClientCert}))
				client.ClientSessionCache, server.WrapSession, server.UnwrapSession = cache, keys.EncryptTicket, keys.DecryptTicket
				rawClient, rawServer := socketPair(t)
				conn := tls.Client(rawClient, client)
				c, s := exchange(conn, tls.Server(rawServer, server))
				return conn.ConnectionState().DidResume, errors.Join(c.err, s.err)
			}
			Must(meet(lenient, lenient))
			if !Must(meet(lenient, lenient)) {
				t.Fatalf("in %s there is no session", tls.VersionName(version))
			}
			clientRoots, serverRoots := lenient, strict
			if strictClient {
				clientRoots, serverRoots = strict, lenient
			}
			if _, err := meet(clientRoots, serverRoots); !errors.As(err, new(x509.UnknownAuthorityError)) {
				t.Errorf("in %s, where the client's being strict is %t, the error is %v", tls.VersionName(version), strictClient, err)
			}
		}
	}
}
