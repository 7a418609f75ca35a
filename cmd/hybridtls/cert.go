package main

import (
	"crypto/x509"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/hybridtls/hybridtls/internal/pki/ca"
	"github.com/hybridtls/hybridtls/internal/pki/format"
	"github.com/hybridtls/hybridtls/sig"
)

func newCertCommand() *cobra.Command {
	group := commandGroup("cert", "Run a CA, and show and verify certificates",
		newCertNewCommand(),
		newCertRequestCommand(),
		newCertSignCommand(),
		newCertRenewCommand(),
		newCertRevokeCommand(),
		newCertCRLCommand(),
		newCertAnchorCommand(),
		newCertListCommand(),
		newCertMoveCommand(),
		newCertExportCommand(),
		newCertShowCommand(),
		newCertVerifyCommand(),
	)
	for _, cmd := range group.Commands() {
		cmd.PreRunE = refuseEmptyValues
	}
	return group
}

// refuseEmptyValues keeps a shell's unset variable from choosing a default, such as no password.
func refuseEmptyValues(cmd *cobra.Command, _ []string) (err error) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		if len(values) == 0 || slices.Contains(values, "") {
			err = usageErrorf("--%s is empty", flag.Name)
		}
	})
	return err
}

// lookupScheme returns the built-in signature scheme of that name.
func lookupScheme(name string) (sig.Scheme, error) {
	return lookupName("signature scheme", name, format.Builtin().AllSchemes(), sig.Scheme.Name)
}

type purpose struct {
	name   string
	usages []x509.ExtKeyUsage
}

var (
	purposeServer = purpose{"server", []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}}
	purposeClient = purpose{"client", []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	purposeBoth   = purpose{"both", []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}}
	purposeCA     = purpose{"ca", nil}
	purposeAny    = purpose{"any", []x509.ExtKeyUsage{x509.ExtKeyUsageAny}}
)

func lookupPurpose(name string, choices ...purpose) ([]x509.ExtKeyUsage, error) {
	p, err := lookupName("purpose", name, choices, func(p purpose) string { return p.name })
	return p.usages, err
}

const (
	day     = 24 * time.Hour
	maxDays = 36500
)

// validity converts the value of a flag that counts days.
func validity(flag string, days int) (time.Duration, error) {
	if days < 1 || days > maxDays {
		return 0, usageErrorf("--%s is %d, want 1 to %d", flag, days, maxDays)
	}
	return time.Duration(days) * day, nil
}

// parseNames is ca.ParseNames for names from the command line.
func parseNames(names ...string) (*x509.CertificateRequest, error) {
	template, err := ca.ParseNames(names...)
	if err != nil {
		return nil, usageError{err}
	}
	return template, nil
}
