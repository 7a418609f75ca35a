package pki

import (
	"crypto"
	"crypto/tls"
	"crypto/x509"

	"github.com/hybridtls/hybridtls/internal/pki/certpath"
	"github.com/hybridtls/hybridtls/sig"
)

// A Set is the schemes whose keys and signatures are understood. It never
// changes, and is safe for concurrent use. Keep it rather than make one for
// each use: it remembers the signatures between CAs that it has verified.
type Set struct{ inner *certpath.Set }

// Builtin returns the set of ML-DSA, Falcon, ECDSA with Falcon, composite
// ML-DSA, SLH-DSA, XMSS, the schemes of [sig.Classical], and Ed448.
func Builtin() *Set { return &Set{certpath.Builtin()} }

// With returns a set of the given schemes and the built-in ones. Those that
// are a [sig.X509Scheme] bring their encodings. Where two schemes have the same
// code point or OID, the one given first wins, and a built-in one loses.
func With(schemes ...sig.Scheme) *Set { return &Set{certpath.With(schemes...)} }

// Schemes returns the schemes of the set that can sign a handshake, the post-quantum ones first.
func (s *Set) Schemes() []sig.Scheme { return s.inner.Schemes() }

// SchemeOf returns the first scheme that accepts key, or nil.
func (s *Set) SchemeOf(key crypto.PublicKey) sig.Scheme { return s.inner.SchemeOf(key) }

// LoadKeyPair is [Set.LoadKeyPair] for the built-in schemes.
func LoadKeyPair(certFile, keyFile string) (tls.Certificate, error) {
	return Builtin().LoadKeyPair(certFile, keyFile)
}

// KeyPair is [Set.KeyPair] for the built-in schemes.
func KeyPair(certPEM, keyPEM []byte) (tls.Certificate, error) {
	return Builtin().KeyPair(certPEM, keyPEM)
}

// LoadPool is [Set.LoadPool] for the built-in schemes.
func LoadPool(files ...string) (*x509.CertPool, error) { return Builtin().LoadPool(files...) }

// LoadTrust is [Set.LoadTrust] for the built-in schemes.
func LoadTrust(files ...string) (*x509.CertPool, []*x509.RevocationList, error) {
	return Builtin().LoadTrust(files...)
}

// AppendCertsFromPEM is [Set.AppendCertsFromPEM] for the built-in schemes.
func AppendCertsFromPEM(pool *x509.CertPool, pem []byte) error {
	return Builtin().AppendCertsFromPEM(pool, pem)
}

// ParseCertificate is [Set.ParseCertificate] for the built-in schemes.
func ParseCertificate(der []byte) (*x509.Certificate, error) { return Builtin().ParseCertificate(der) }

// Verify is [Set.Verify] for the built-in schemes.
func Verify(leaf *x509.Certificate, opts VerifyOptions) ([][]*x509.Certificate, error) {
	return Builtin().Verify(leaf, opts)
}
