// Package pkifixture has what the tests of certificates and revocation lists share.
package pkifixture

import (
	"bytes"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"math/big"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/cryptobyte/asn1"

	"github.com/hybridtls/hybridtls/internal/pemfile"
	"github.com/hybridtls/hybridtls/internal/pki/asn"
	"github.com/hybridtls/hybridtls/internal/pki/ca"
	"github.com/hybridtls/hybridtls/internal/pki/certpath"
	"github.com/hybridtls/hybridtls/internal/pki/format"
	"github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/falcon"
)

func FromOpenSSL(name string) []byte {
	return must.Must(os.ReadFile("../format/testdata/openssl/" + name))
}

func AsPEM(label string, der ...[]byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: label, Bytes: slices.Concat(der...)})
}

type Lists = []*x509.RevocationList

// ListBy returns a current and empty list of ca's, after the changes.
func ListBy(ca *tls.Certificate, changes ...func(*x509.RevocationList)) *x509.RevocationList {
	template := CRLTemplate()
	for _, change := range changes {
		change(template)
	}
	return must.Must(Algorithms.CreateCRL(template, ca.Leaf, SignerOf(ca)))
}

func Expired(crl *x509.RevocationList) { crl.NextUpdate = time.Now().Add(-time.Minute) }

func Naming(certs ...*x509.Certificate) func(*x509.RevocationList) {
	return func(crl *x509.RevocationList) {
		crl.RevokedCertificateEntries = append(crl.RevokedCertificateEntries, CRLTemplate(certs...).RevokedCertificateEntries...)
	}
}

func Early(crl *x509.RevocationList) { crl.ThisUpdate = time.Now().Add(time.Minute) }

func LimitedTo(fields ...asn.Element) func(*x509.RevocationList) {
	return func(crl *x509.RevocationList) {
		crl.ExtraExtensions = []pkix.Extension{{Id: []int{2, 5, 29, 28}, Critical: true, Value: asn.Encode(asn1.SEQUENCE, fields...)}}
	}
}

// A CountingScheme counts the signatures that it verifies, on certificates and on lists.
type CountingScheme struct {
	sig.X509Scheme
	Certs, CRLs *atomic.Int64
}

func NewCountingScheme() CountingScheme {
	return CountingScheme{falcon.Falcon512(), new(atomic.Int64), new(atomic.Int64)}
}

func (s CountingScheme) Verify(key crypto.PublicKey, message, signature []byte) error {
	if asn.Begins(asn.Fields(message), asn.Field0) {
		s.Certs.Add(1)
	} else {
		s.CRLs.Add(1)
	}
	return s.X509Scheme.Verify(key, message, signature)
}

// WithOID changes falcon512's OID to another under 1.3.9999.3.
func WithOID(der []byte, last byte) []byte {
	return bytes.ReplaceAll(der, []byte{6, 5, 0x2b, 0xce, 0x0f, 3, 11}, []byte{6, 5, 0x2b, 0xce, 0x0f, 3, last})
}

var (
	Algorithms = ca.Builtin()
	EveryUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageAny}
	Password   = []byte("hybridtls-test")
)

// Fixture returns the path of a file that OpenSSL's OQS provider made.
func Fixture(name string) string { return filepath.Join("..", "..", "..", "testdata", "pki", name) }

func FixtureFolders() (folders []string) {
	for _, root := range must.Must(filepath.Glob(Fixture("*/root.pem"))) {
		folders = append(folders, filepath.Base(filepath.Dir(root)))
	}
	if len(folders) == 0 {
		panic("no fixtures")
	}
	return folders
}

func Read(name string) []byte                 { return must.Must(os.ReadFile(Fixture(name))) }
func Open(name string) *format.File           { return must.Must(Algorithms.ReadFile(Fixture(name))) }
func CertsIn(name string) []*x509.Certificate { return must.Must(Open(name).Certificates()) }
func DERIn(name string) []byte                { return must.Must(pemfile.Blocks(Read(name)))[0].Bytes }

func PairIn(name string) *tls.Certificate {
	return new(must.Must(Algorithms.LoadKeyPair(Fixture(name+".pem"), Fixture(name+".key"), nil)))
}

func SignerOf(pair *tls.Certificate) crypto.Signer { return pair.PrivateKey.(crypto.Signer) }

func PoolOf(roots ...*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, root := range roots {
		certpath.AddCert(pool, root)
	}
	return pool
}

func NewChains(scheme sig.Scheme) *ca.Hierarchy {
	return must.Must(ca.NewHierarchy(ca.HierarchyOptions{Scheme: scheme, Intermediate: true}))
}

func OptionsOf(h *ca.Hierarchy) certpath.VerifyOptions {
	return certpath.VerifyOptions{Roots: h.Roots, Intermediates: []*x509.Certificate{h.Intermediate.Leaf}, DNSName: "localhost"}
}

var Null = asn.Element{5, 0}

func SamePublicKey(a, b crypto.PublicKey) bool {
	return bytes.Equal(must.Must(Algorithms.MarshalPKIXPublicKey(a)), must.Must(Algorithms.MarshalPKIXPublicKey(b)))
}

func ListIn(der []byte) *x509.RevocationList {
	return must.Must(must.Must(Algorithms.ParseFile("list", der)).CRLs())[0]
}

func CRLTemplate(revoked ...*x509.Certificate) *x509.RevocationList {
	crl := &x509.RevocationList{Number: big.NewInt(1), ThisUpdate: time.Now().Add(-time.Hour), NextUpdate: time.Now().Add(time.Hour)}
	for _, cert := range revoked {
		crl.RevokedCertificateEntries = append(crl.RevokedCertificateEntries,
			x509.RevocationListEntry{SerialNumber: cert.SerialNumber, RevocationTime: crl.ThisUpdate})
	}
	return crl
}

// NewCA returns a CA of that name, which is a root if parent is nil.
func NewCA(name string, scheme sig.Scheme, parent *tls.Certificate) *tls.Certificate {
	return new(must.Must(Algorithms.Issue(ca.CATemplate(name, 24*time.Hour), scheme, parent)))
}

func NewLeaf(scheme sig.Scheme, issuer *tls.Certificate) *x509.Certificate {
	template := ca.LeafTemplate(must.Must(ca.ParseNames("localhost")), issuer.Leaf, 0, x509.ExtKeyUsageServerAuth)
	return must.Must(Algorithms.Issue(template, scheme, issuer)).Leaf
}

// TrustSettings takes at most one OID for each list.
func TrustSettings(trusted, rejected string) asn.Element {
	var lists []asn.Element
	if trusted != "" {
		lists = append(lists, asn.Encode(asn1.SEQUENCE, asn.EncodeOID(trusted)))
	}
	if rejected != "" {
		lists = append(lists, asn.Encode(asn.Field0, asn.EncodeOID(rejected)))
	}
	return asn.Encode(asn1.SEQUENCE, append(lists, asn.Encode(asn1.UTF8String, asn.Element("alias")))...)
}
