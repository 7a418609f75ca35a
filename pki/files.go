package pki

import (
	"crypto"
	"crypto/tls"
	"crypto/x509"

	"github.com/hybridtls/hybridtls/internal/pki/format"
	"github.com/hybridtls/hybridtls/sig"
)

// The errors of loading wrap these.
var (
	ErrPasswordNeeded = format.ErrPasswordNeeded
	ErrWrongPassword  = format.ErrWrongPassword
	ErrNotInFile      = format.ErrNotInFile // the file holds nothing of the kind that was asked for
)

// LoadKeyPair reads a chain and its private key, which may be in the same file. The
// certificate that matches the key becomes Leaf and goes first, and its issuers follow in order.
// If a revocation list in either file names one of them, the error is a [RevokedError].
func (s *Set) LoadKeyPair(certFile, keyFile string) (tls.Certificate, error) {
	return s.inner.LoadKeyPair(certFile, keyFile, nil)
}

// LoadKeyPairWithPassword is [Set.LoadKeyPair] for a key that may be encrypted.
func (s *Set) LoadKeyPairWithPassword(certFile, keyFile string, password []byte) (tls.Certificate, error) {
	return s.inner.LoadKeyPair(certFile, keyFile, password)
}

// KeyPair is [Set.LoadKeyPair] for content in memory.
func (s *Set) KeyPair(certPEM, keyPEM []byte) (tls.Certificate, error) {
	return s.inner.KeyPair(certPEM, keyPEM, nil)
}

// ReadPassword returns the first line of a file, as the password of an encrypted key.
func ReadPassword(name string) ([]byte, error) { return format.ReadPassword(name) }

// ParseCertificate is x509.ParseCertificate that also fills in PublicKey for
// every scheme of the set. PublicKey is nil if the key's OID is unknown.
func (s *Set) ParseCertificate(der []byte) (*x509.Certificate, error) {
	return s.inner.ParseCertificate(der)
}

// A File is the content of one file. Each method decodes one kind of object, and fails if there is none.
type File struct{ inner *format.File }

// ReadFile reads a file of at most 64 MiB.
func (s *Set) ReadFile(name string) (*File, error) { return fileOf(s.inner.ReadFile(name)) }

// Unlock returns the file with its PKCS #12 opened. Any other file is returned as it is.
func (f *File) Unlock(password []byte) (*File, error) { return fileOf(f.inner.Unlock(password)) }

func fileOf(inner *format.File, err error) (*File, error) {
	if err != nil {
		return nil, err
	}
	return &File{inner}, nil
}

// Certificates returns the certificates in the file's order. It drops the settings
// of TRUSTED CERTIFICATE blocks, so read roots with [Set.ReadTrust].
func (f *File) Certificates() ([]*x509.Certificate, error) { return f.inner.Certificates() }

// PrivateKey returns the file's one private key. The password may be nil.
func (f *File) PrivateKey(password []byte) (crypto.Signer, error) {
	return f.inner.PrivateKey(password)
}

// PublicKey returns the file's one public key.
func (f *File) PublicKey() (crypto.PublicKey, error) { return f.inner.PublicKey() }

// Request returns the file's one certificate request, with its signature checked.
func (f *File) Request() (*x509.CertificateRequest, error) { return f.inner.Request() }

// CRLs returns the revocation lists. [Set.Verify] checks their signatures.
func (f *File) CRLs() ([]*x509.RevocationList, error) { return f.inner.CRLs() }

// EncodeCertificates returns DER certificates, such as the chain of a tls.Certificate, as PEM.
func EncodeCertificates(chain ...[]byte) []byte { return format.EncodeCertificates(chain...) }

// EncodePrivateKey returns key as PKCS #8 in PEM, which is encrypted unless the password is empty.
func (s *Set) EncodePrivateKey(key crypto.Signer, password []byte) ([]byte, error) {
	return s.inner.EncodePrivateKey(key, password)
}

// StateSuffix, added to the name of the file of a [sig.StatefulKey], names the file of its state.
const StateSuffix = format.StateSuffix

// EncodeStatefulKey is [Set.EncodePrivateKey] for a new key that has a state. It also
// returns the content of the state's file; see [StateSuffix]. Write that to one
// place only. The key that was passed can no longer sign, so load it from its file.
func (s *Set) EncodeStatefulKey(key sig.StatefulKey, password []byte) (keyPEM, stateFile []byte, err error) {
	return s.inner.EncodeStatefulKey(key, password)
}

// EncodePKCS12 returns a chain and its key as a PKCS #12 file. The alias is the entry's name in a key store.
func (s *Set) EncodePKCS12(pair tls.Certificate, alias string, password []byte) ([]byte, error) {
	return s.inner.EncodePKCS12(pair, alias, password)
}
