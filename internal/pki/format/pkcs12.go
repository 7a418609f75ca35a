package format

import (
	"cmp"
	"errors"
	"fmt"

	"golang.org/x/crypto/cryptobyte/asn1"

	"github.com/hybridtls/hybridtls/internal/pki/asn"
)

// PKCS #12 (RFC 7292) is read here because the libraries for it give every key to
// crypto/x509, and so cannot carry a post-quantum one.

const (
	oidKeyBag         = "1.2.840.113549.1.12.10.1.1"
	oidShroudedKeyBag = "1.2.840.113549.1.12.10.1.2"
	oidCertBag        = "1.2.840.113549.1.12.10.1.3"
	oidCRLBag         = "1.2.840.113549.1.12.10.1.4"
	oidSecretBag      = "1.2.840.113549.1.12.10.1.5"
	oidX509InBag      = "1.2.840.113549.1.9.22.1"
	oidCRLInBag       = "1.2.840.113549.1.9.23.1"
)

// maxEncryptedParts bounds how often one file can make us derive a key.
const maxEncryptedParts = 16

// OpenSSL has retired the ciphers that we lack, hence -legacy.
const pkcs12Advice = "openssl pkcs12 -legacy -noenc -in FILE"

var (
	errMalformedPKCS12 = errors.New("pki: malformed PKCS #12")
	errDamagedPKCS12   = errors.New("pki: the PKCS #12 file is damaged: the password is right, but the integrity check fails")
)

// A passwordError is ErrPasswordNeeded or ErrWrongPassword, in words that suit a whole file.
type passwordError struct {
	text string
	kind error
}

func (e passwordError) Error() string { return "pki: " + e.text }
func (e passwordError) Unwrap() error { return e.kind }

// A pkcs12Reader collects the contents of one file.
type pkcs12Reader struct {
	password  []byte
	blocks    []block
	tried     int // encrypted parts
	decrypted int
}

// openPKCS12 returns the certificates, lists and keys in a file, all decrypted.
func openPKCS12(ber, password []byte) ([]block, error) {
	der, err := asn.ToDER(ber)
	if err != nil {
		return nil, err
	}
	f := asn.Fields(der)
	if !asn.Begins(f, asn1.INTEGER, asn1.SEQUENCE) || len(f) > 3 || string(f[0].Content()) != "\x03" {
		return nil, errMalformedPKCS12
	}
	oid, safe := typedValue(f[1])
	if oid != oidData || safe.Tag() != asn1.OCTET_STRING {
		return nil, errMalformedPKCS12
	}
	r := pkcs12Reader{password: password}
	intact := true
	if len(f) == 3 {
		if intact, err = checkMAC(f[2], safe.Content(), password); err != nil {
			return nil, err
		}
		// One password serves all the files of a command, and this one may have none.
		if !intact && len(password) > 0 {
			if intact, _ = checkMAC(f[2], safe.Content(), nil); intact {
				r.password = nil
			}
		}
	}
	err = r.readSafe(safe.Content())
	switch undecrypted := errors.Is(err, ErrWrongPassword) || errors.Is(err, ErrPasswordNeeded); {
	case intact && !undecrypted:
		return r.blocks, err
	case !intact && r.decrypted > 0:
		return nil, errDamagedPKCS12
	case len(password) == 0:
		return nil, passwordError{"the PKCS #12 file is protected and no password was given", ErrPasswordNeeded}
	case intact && len(f) == 3:
		return nil, passwordError{"the PKCS #12 file is intact, but a part of it has another password", ErrWrongPassword}
	case undecrypted && r.tried > 1 && r.decrypted == 0: // damage would have spared one of the parts
		return nil, passwordError{"wrong password for the PKCS #12 file", ErrWrongPassword}
	case errors.Is(err, asn.ErrMalformedBER) || errors.Is(err, errMalformedPKCS12):
		return nil, err
	}
	return nil, passwordError{"wrong password, or the PKCS #12 file is damaged", ErrWrongPassword}
}

// readEach goes on after a fault, since the other parts tell whether the password is right.
func readEach(ber []byte, read func(asn.Element) error) error {
	list, err := asn.ToDER(ber)
	if err != nil {
		return err
	}
	if list.Tag() != asn1.SEQUENCE {
		return errMalformedPKCS12
	}
	for _, e := range asn.Children(list) {
		err = cmp.Or(err, read(e))
	}
	return err
}

func (r *pkcs12Reader) readSafe(ber []byte) error { return readEach(ber, r.readContent) }

func (r *pkcs12Reader) readContent(info asn.Element) error {
	oid, value := typedValue(info)
	if oid == oidData && value.Tag() == asn1.OCTET_STRING {
		return readEach(value.Content(), r.readBag)
	}
	f := asn.Fields(value)
	if oid != oidEncryptedData || !asn.Begins(f, asn1.INTEGER, asn1.SEQUENCE) {
		return errMalformedPKCS12
	}
	if f = asn.Fields(f[1]); len(f) != 3 {
		return errMalformedPKCS12
	}
	ciphertext := f[2].Content()
	if f[2].Tag() == asn.Field0 { // in pieces, under an implicit tag
		ciphertext = nil
		for _, piece := range asn.Children(f[2]) {
			ciphertext = append(ciphertext, piece.Content()...)
		}
	}
	bags, err := r.decrypt(asn.Encode(asn1.SEQUENCE, f[1], asn.Encode(asn1.OCTET_STRING, ciphertext)))
	if err != nil {
		return err
	}
	return readEach(bags, r.readBag)
}

func (r *pkcs12Reader) decrypt(info asn.Element) ([]byte, error) {
	if r.tried++; r.tried > maxEncryptedParts {
		return nil, fmt.Errorf("pki: the PKCS #12 file is over the limit of %d encrypted parts", maxEncryptedParts)
	}
	plain, err := decrypt(info, r.password, func(plain []byte) bool {
		der, err := asn.ToDER(plain)
		return err == nil && der.Tag() == asn1.SEQUENCE
	})
	if unsupported, ok := errors.AsType[unsupportedEncryptionError](err); ok {
		unsupported.advice = pkcs12Advice
		return nil, unsupported
	}
	if err == nil {
		r.decrypted++
	}
	return plain, err
}

func (r *pkcs12Reader) readBag(bag asn.Element) (err error) {
	b := block{label: labelKey}
	switch oid, value := typedValue(bag); oid {
	case oidKeyBag:
		b.der = value
	case oidShroudedKeyBag:
		b.der, err = r.decrypt(value)
	case oidCertBag:
		b.label = labelCertificate
		b.der, err = bagContent(value, oidX509InBag)
	case oidCRLBag:
		b.label = labelCRL
		b.der, err = bagContent(value, oidCRLInBag)
	case oidSecretBag: // a symmetric key of Java's
		return nil
	case "":
		return errMalformedPKCS12
	default:
		return fmt.Errorf("pki: the PKCS #12 file has a bag of the unsupported type %s", oid)
	}
	r.blocks = append(r.blocks, b)
	return err
}

func bagContent(bag asn.Element, want string) ([]byte, error) {
	oid, value := typedValue(bag)
	if oid != want || value.Tag() != asn1.OCTET_STRING {
		return nil, errMalformedPKCS12
	}
	return value.Content(), nil
}
