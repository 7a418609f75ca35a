package main

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/hybridtls/hybridtls/internal/pki/format"
	"github.com/hybridtls/hybridtls/pki"
)

// A passwordFile is the value of --password-file. There is no flag for the
// password itself, since other users of the machine can read a command line.
type passwordFile struct {
	name  string
	piped []byte // a pipe can be read only once
}

func (p *passwordFile) addFlag(cmd *cobra.Command, use string) {
	cmd.Flags().StringVar(&p.name, "password-file", "", "`FILE` whose first line is the password "+use)
}

// read returns the password, or nil if the flag was not given.
func (p *passwordFile) read() ([]byte, error) {
	if p.name == "" || p.piped != nil {
		return p.piped, nil
	}
	password, err := pki.ReadPassword(p.name)
	if info, statErr := os.Stat(p.name); statErr == nil && !info.Mode().IsRegular() {
		p.piped = password
	}
	return password, err
}

// loadKeyPair reads a chain and its key, which this password may protect.
func (p *passwordFile) loadKeyPair(certFile, keyFile string) (tls.Certificate, error) {
	password, err := p.read()
	if err != nil {
		return tls.Certificate{}, err
	}
	pair, err := pki.Builtin().LoadKeyPairWithPassword(certFile, keyFile, password)
	return pair, withPasswordHint(err)
}

// readTrust gives a nil pool, for the system's roots, if there are no files of roots.
func (p *passwordFile) readTrust(cmd *cobra.Command, files pki.TrustFiles) (pki.Trust, error) {
	password, err := p.read()
	if err != nil {
		return pki.Trust{}, err
	}
	files.Password, files.Warn = password, warner(cmd)
	trust, err := pki.Builtin().ReadTrust(files)
	return trust, withPasswordHint(err)
}

// open reads a file that this password may protect.
func (p *passwordFile) open(name string) (*format.File, error) {
	password, err := p.read()
	if err != nil {
		return nil, err
	}
	file, err := format.Builtin().ReadFile(name)
	if err != nil {
		return nil, err
	}
	file, err = file.Unlock(password)
	return file, withPasswordHint(err)
}

// readChain returns a file's certificates with the leaf first, and its revocation lists if it
// has any. A file of two leaves is an error, since one of them would be passed over.
func (p *passwordFile) readChain(name string) ([]*x509.Certificate, []*x509.RevocationList, error) {
	file, err := p.open(name)
	if err != nil {
		return nil, nil, err
	}
	return chainIn(file)
}

func chainIn(file *format.File) ([]*x509.Certificate, []*x509.RevocationList, error) {
	certs, err := file.Certificates()
	if err != nil {
		return nil, nil, err
	}
	crls, err := file.CRLs()
	if err != nil && !errors.Is(err, pki.ErrNotInFile) {
		return nil, nil, err
	}
	chain, issued := format.SortChain(certs), make(map[string]bool)
	for _, cert := range chain {
		issued[string(cert.RawIssuer)] = issued[string(cert.RawIssuer)] || cert == chain[0] || !format.SelfIssued(cert)
	}
	for _, other := range chain[1:] {
		if other.KeyUsage == x509.KeyUsageCRLSign { // a CA's key for lists, which is no leaf
			continue
		}
		// Some tools mark every self-signed certificate as a CA's, so that mark is not enough.
		named := len(other.DNSNames)+len(other.IPAddresses)+len(other.EmailAddresses)+len(other.URIs) > 0
		if mayIssue := other.IsCA || other.Version < 3 || other.KeyUsage&x509.KeyUsageCRLSign != 0; !mayIssue ||
			!issued[string(other.RawSubject)] && (named || !other.IsCA || chain[0].IsCA) {
			return nil, nil, fmt.Errorf("%s holds more than one chain, for %q and for %q; give each in a file of its own",
				file.Name, format.Name(chain[0].RawSubject), format.Name(other.RawSubject))
		}
	}
	return chain, crls, nil
}

// readFirst returns the certificate whose chain a file holds.
func (p *passwordFile) readFirst(name string) (*x509.Certificate, error) {
	chain, _, err := p.readChain(name)
	if err != nil {
		return nil, err
	}
	return chain[0], nil
}

// readFile decodes one kind of content from the named file.
func readFile[T any](name string, decode func(*format.File) (T, error)) (T, error) {
	file, err := format.Builtin().ReadFile(name)
	if err != nil {
		return *new(T), err
	}
	return decode(file)
}

func withPasswordHint(err error) error {
	if errors.Is(err, pki.ErrPasswordNeeded) {
		return fmt.Errorf("%w; give it with --password-file", err)
	}
	return err
}
