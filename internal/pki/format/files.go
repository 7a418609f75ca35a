package format

import (
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
)

// MaxFileSize is the size of the largest file that is read.
const MaxFileSize = 64 << 20

func tooLarge(size int64) error {
	return fmt.Errorf("pki: at least %d bytes long, and the limit is %d (64 MiB)", size, MaxFileSize)
}

// A File is the certificates, keys, requests and revocation lists in one file,
// PEM, DER, PKCS #7 or PKCS #12. Each method decodes one kind of them, and fails if there is none.
// Errors begin with the name of the file.
type File struct {
	set    *Table
	Name   string
	path   string         // empty unless the content came from a regular file
	blocks func() []block // a function, because fmt cannot look inside one
}

// ReadFile reads a file of at most 64 MiB.
func (s *Table) ReadFile(name string) (*File, error) {
	f, err := os.Open(name)
	if err != nil {
		return nil, fmt.Errorf("pki: %w", err)
	}
	defer f.Close()
	info, err := f.Stat()
	if err == nil && info.Size() > MaxFileSize {
		return nil, Within(name, tooLarge(info.Size()))
	}
	regular := err == nil && info.Mode().IsRegular()
	data, err := io.ReadAll(io.LimitReader(f, MaxFileSize+1)) // a pipe has no size
	if err != nil {
		return nil, fmt.Errorf("pki: %w", err)
	}
	file, err := s.ParseFile(name, data)
	if err == nil && regular {
		file.path = name
	}
	return file, err
}

// ParseFile is [Table.ReadFile] for content in memory. The name is only for errors.
func (s *Table) ParseFile(name string, data []byte) (*File, error) {
	blocks, err := splitBlocks(data)
	if err == nil {
		blocks, err = unwrap(blocks)
	}
	if err != nil {
		return nil, Within(name, err)
	}
	return &File{s, name, "", func() []block { return blocks }}, nil
}

// A placedError says where an error arose, after the package's prefix.
type placedError struct {
	place string
	err   error
}

// Within says where err arose.
func Within(place string, err error) error { return &placedError{place, err} }

func (e *placedError) Error() string { return "pki: " + e.place + ": " + Unprefixed(e.err) }
func (e *placedError) Unwrap() error { return e.err }

// Unprefixed returns the text of err without "pki: ".
func Unprefixed(err error) string { return strings.TrimPrefix(err.Error(), "pki: ") }

// ErrNotInFile is what a method of [File] wraps when the file holds nothing of its kind.
var ErrNotInFile = errors.New("none found")

var kindNames = map[string]string{
	labelCertificate: "certificate",
	labelKey:         "private key",
	labelPublicKey:   "public key",
	labelRequest:     "certificate request",
	labelCRL:         "revocation list",
}

// Unlock returns the file with its PKCS #12 opened. Any other file, and one that
// has no password, needs no unlocking and is not harmed by it.
func (f *File) Unlock(password []byte) (*File, error) {
	if !f.has(labelPKCS12) {
		return f, nil
	}
	all := f.blocks()
	i := slices.IndexFunc(all, func(b block) bool { return b.label == labelPKCS12 })
	if slices.ContainsFunc(all[i+1:], func(b block) bool { return b.label == labelPKCS12 }) {
		return nil, Within(f.Name, errors.New("it is several PKCS #12 files joined together, and the limit is one"))
	}
	inner, err := openPKCS12(all[i].der, password)
	if err != nil {
		return nil, Within(f.Name, err)
	}
	blocks := slices.Concat(all[:i], inner, all[i+1:])
	return &File{f.set, f.Name, f.path, func() []block { return blocks }}, nil
}

func (f *File) has(kind string) bool {
	return slices.ContainsFunc(f.blocks(), func(b block) bool { return b.kind() == kind })
}

// decodeAll parses the blocks of one kind, of which there must be at least one.
func decodeAll[T any](f *File, kind string, parse func(block) (T, error)) ([]T, error) {
	f, err := f.Unlock(nil)
	if err != nil {
		return nil, err
	}
	var list []T
	for _, b := range f.blocks() {
		if b.kind() != kind {
			continue
		}
		v, err := parse(b)
		if err != nil {
			return nil, Within(f.Name, Within(fmt.Sprint(kindNames[kind], " ", len(list)+1), err))
		}
		list = append(list, v)
	}
	if len(list) == 0 {
		return nil, Within(f.Name, fmt.Errorf("want a %s, %w: %s", kindNames[kind], ErrNotInFile, f.summary()))
	}
	return list, nil
}

// decodeOne is decodeAll for a kind of which a second would be ambiguous.
func decodeOne[T any](f *File, kind string, parse func(block) (T, error)) (T, error) {
	seen := false
	list, err := decodeAll(f, kind, func(b block) (zero T, _ error) {
		if seen {
			return zero, fmt.Errorf("want only one %s in the file", kindNames[kind])
		}
		seen = true
		return parse(b)
	})
	if err != nil {
		return *new(T), err
	}
	return list[0], nil
}

func (f *File) summary() string {
	blocks := f.blocks()
	if len(blocks) == 0 {
		return "it holds neither PEM nor DER"
	}
	if name, ok := kindNames[blocks[0].kind()]; ok {
		return "it holds a " + name
	}
	return fmt.Sprintf("it holds %q", blocks[0].label)
}

// Certificates returns the certificates in the file's order. One whose key is
// of no scheme in the table is an error that names the OID. It drops the settings of
// TRUSTED CERTIFICATE blocks, so read roots with package certpath.
func (f *File) Certificates() ([]*x509.Certificate, error) {
	return decodeAll(f, labelCertificate, func(b block) (*x509.Certificate, error) { return f.set.UsableCertificate(b.der) })
}

// PrivateKey returns the file's one private key: PKCS #8, plain or encrypted
// with PBES2, or PKCS #1, SEC 1 or PKCS #12. The password may be nil. A key that
// has a state signs only if the state is beside the file; see [StateSuffix].
func (f *File) PrivateKey(password []byte) (crypto.Signer, error) {
	f, err := f.Unlock(password)
	if err != nil {
		return nil, err
	}
	return decodeOne(f, labelKey, func(b block) (crypto.Signer, error) { return f.privateKey(b, password) })
}

// PublicKey returns the file's one SubjectPublicKeyInfo.
func (f *File) PublicKey() (crypto.PublicKey, error) {
	return decodeOne(f, labelPublicKey, func(b block) (crypto.PublicKey, error) { return f.set.ParsePKIXPublicKey(b.der) })
}

// Request returns the file's one certificate request, with its signature checked.
func (f *File) Request() (*x509.CertificateRequest, error) {
	return decodeOne(f, labelRequest, func(b block) (*x509.CertificateRequest, error) { return f.set.ParseRequest(b.der) })
}

// CRLs returns the revocation lists. package certpath checks their signatures.
func (f *File) CRLs() ([]*x509.RevocationList, error) {
	return decodeAll(f, labelCRL, func(b block) (*x509.RevocationList, error) { return ParseCRL(b.der) })
}

// RawCRLs returns the DER of any revocation lists, without the cost of parsing them.
func (f *File) RawCRLs() (lists [][]byte) {
	for _, b := range f.blocks() {
		if b.kind() == labelCRL {
			lists = append(lists, b.der)
		}
	}
	return lists
}

// OnlyCRL returns the DER of the list in a file that is to be replaced by the list's
// successor. Anything else in it would be lost, and so is an error.
func (f *File) OnlyCRL() ([]byte, error) {
	der, err := decodeOne(f, labelCRL, func(b block) ([]byte, error) { return b.der, nil })
	if err == nil && (len(f.blocks()) > 1 || !f.has(labelCRL)) {
		return nil, Within(f.Name, errors.New("want one revocation list, and nothing else in the file"))
	}
	return der, err
}

// HasKey reports whether the file has a private key outside of PKCS #12, whether or not it can be read.
func (f *File) HasKey() bool { return f.has(labelKey) }

// IsStore reports whether the file is PKCS #12.
func (f *File) IsStore() bool { return f.has(labelPKCS12) }

// AnyCRLs is [File.CRLs] for a file that need not have any.
func (f *File) AnyCRLs() ([]*x509.RevocationList, error) {
	if !f.has(labelCRL) {
		return nil, nil
	}
	return f.CRLs()
}

// EncodeCertificates returns DER certificates, such as the chain of a tls.Certificate, as PEM.
func EncodeCertificates(chain ...[]byte) (text []byte) {
	for _, der := range chain {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: labelCertificate, Bytes: der})...)
	}
	return text
}

// EncodeCRLs returns revocation lists as PEM.
func EncodeCRLs(lists ...*x509.RevocationList) (text []byte) {
	for _, list := range lists {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: labelCRL, Bytes: list.Raw})...)
	}
	return text
}

// OnlyCertificates returns the file without its other blocks, which may be large.
func (f *File) OnlyCertificates() *File {
	blocks := slices.DeleteFunc(slices.Clone(f.blocks()), func(b block) bool { return b.kind() != labelCertificate })
	return &File{f.set, f.Name, f.path, func() []block { return blocks }}
}
