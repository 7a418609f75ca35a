package tlsext_test

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"testing"

	"github.com/hybridtls/hybridtls/internal/pki/format"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/pkifixture"
	"github.com/hybridtls/hybridtls/internal/testing/testpki"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/tlsext"
)

// Only building a path meets the trust settings in a clone of a pool, and crypto/tls builds none for a session.
func TestTLS12SessionThroughADistrustedCA(t *testing.T) {
	root := testpki.CA("root", sig.Ed25519(), nil)
	ca := testpki.CA("ca", sig.Ed25519(), root)
	rejected, strict := pkifixture.AsPEM("TRUSTED CERTIFICATE", ca.Leaf.Raw, pkifixture.TrustSettings("", format.OIDAnyUsage)), x509.NewCertPool()
	Must(0, pki.AppendCertsFromPEM(strict, append(rejected, pki.EncodeCertificates(root.Leaf.Raw)...)))
	listener := Must(tls.Listen("tcp", "127.0.0.1:0", &tls.Config{
		Certificates: []tls.Certificate{testpki.Leaf("localhost", sig.Ed25519(), ca)}, MaxVersion: tls.VersionTLS12,
	}))
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			io.Copy(io.Discard, conn)
			conn.Close()
		}
	}()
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
		if resumed, err := dial(strict.Clone()); !errors.As(err, new(x509.UnknownAuthorityError)) {
			t.Errorf("up to %s: resumed is %t, and the error is %v", tls.VersionName(newest), resumed, err)
		}
	}
}
