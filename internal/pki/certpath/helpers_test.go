package certpath

import (
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/sig"
)

var (
	set      = Builtin()
	password = []byte("hybridtls-test")
)

// fixture returns the path of a file that OpenSSL's OQS provider made.
func fixture(name string) string { return filepath.Join("..", "..", "..", "testdata", "pki", name) }

func fixtureFolders() (folders []string) {
	for _, root := range Must(filepath.Glob(fixture("*/root.pem"))) {
		folders = append(folders, filepath.Base(filepath.Dir(root)))
	}
	if len(folders) == 0 {
		panic("no fixtures")
	}
	return folders
}

func read(name string) []byte                 { return Must(os.ReadFile(fixture(name))) }
func open(name string) *File                  { return Must(set.ReadFile(fixture(name))) }
func certsIn(name string) []*x509.Certificate { return Must(open(name).Certificates()) }
func derIn(name string) []byte                { return open(name).blocks()[0].der }

func pairIn(name string) *tls.Certificate {
	return new(Must(LoadKeyPair(fixture(name+".pem"), fixture(name+".key"))))
}

func signerOf(pair *tls.Certificate) crypto.Signer { return pair.PrivateKey.(crypto.Signer) }

func poolOf(roots ...*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, root := range roots {
		AddCert(pool, root)
	}
	return pool
}

func hierarchy(scheme sig.Scheme) *Hierarchy {
	return Must(NewHierarchy(HierarchyOptions{Scheme: scheme, Intermediate: true}))
}

func (h *Hierarchy) options() VerifyOptions {
	return VerifyOptions{Roots: h.Roots, Intermediates: []*x509.Certificate{h.Intermediate.Leaf}, DNSName: "localhost"}
}

// wantError checks that err's message has all the parts.
func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}

func second[T any](_ T, err error) error { return err }
