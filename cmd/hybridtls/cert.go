package main

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/sig"
)

func newCertCommand() *cobra.Command {
	return commandGroup("cert", "Make, sign, show and verify certificates",
		newCertNewCommand(),
		newCertRequestCommand(),
		newCertSignCommand(),
		newCertShowCommand(),
		newCertVerifyCommand(),
	)
}

// lookupScheme returns the built-in signature scheme of that name.
func lookupScheme(name string) (sig.Scheme, error) {
	return lookupName("signature scheme", name, pki.Builtin().AllSchemes(), sig.Scheme.Name)
}

type purpose struct {
	name   string
	usages []x509.ExtKeyUsage
}

var (
	purposeServer = purpose{"server", []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}}
	purposeClient = purpose{"client", []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	purposeBoth   = purpose{"both", []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}}
	purposeAny    = purpose{"any", []x509.ExtKeyUsage{x509.ExtKeyUsageAny}}
)

func lookupPurpose(name string, choices ...purpose) ([]x509.ExtKeyUsage, error) {
	p, err := lookupName("purpose", name, choices, func(p purpose) string { return p.name })
	return p.usages, err
}

// validity converts the value of a flag that counts days.
func validity(flag string, days int) (time.Duration, error) {
	const maxDays = 36500
	if days < 1 || days > maxDays {
		return 0, usageErrorf("--%s is %d, want 1 to %d", flag, days, maxDays)
	}
	return time.Duration(days) * 24 * time.Hour, nil
}

// parseNames is pki.ParseNames for names from the command line.
func parseNames(names ...string) (*x509.CertificateRequest, error) {
	template, err := pki.ParseNames(names...)
	if err != nil {
		return nil, usageError{err}
	}
	return template, nil
}

// A passwordFile is the value of --password-file. There is no flag for the
// password itself, since other users of the machine can read a command line.
type passwordFile string

func (p *passwordFile) addFlag(cmd *cobra.Command, use string) {
	cmd.Flags().StringVar((*string)(p), "password-file", "", "`FILE` whose first line is the password "+use)
}

// read returns the password, or nil if the flag was not given.
func (p passwordFile) read() ([]byte, error) {
	if p == "" {
		return nil, nil
	}
	return pki.ReadPassword(string(p))
}

// loadKeyPair reads a chain and its key, which this password may protect.
func (p passwordFile) loadKeyPair(certFile, keyFile string) (tls.Certificate, error) {
	password, err := p.read()
	if err != nil {
		return tls.Certificate{}, err
	}
	pair, err := pki.Builtin().LoadKeyPairWithPassword(certFile, keyFile, password)
	return pair, withPasswordHint(err)
}

func withPasswordHint(err error) error {
	if errors.Is(err, pki.ErrPasswordNeeded) {
		return fmt.Errorf("%w; give it with --password-file", err)
	}
	return err
}
