package main

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hybridtls/hybridtls/cmd/hybridtls/internal/outfile"
	"github.com/hybridtls/hybridtls/internal/pki/ca"
	"github.com/hybridtls/hybridtls/internal/pki/format"
	"github.com/hybridtls/hybridtls/internal/safetext"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/tlsext"
)

// issuerFlags name the CA of a command that signs.
type issuerFlags struct {
	ca, caKey, record string
	password          passwordFile
}

func (f *issuerFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.ca, "ca", "", "`FILE` with the issuing CA's certificate")
	cmd.Flags().StringVar(&f.caKey, "ca-key", "", "`FILE` with the issuing CA's private key")
	cmd.Flags().StringVar(&f.record, "record", "", "`FILE` of all that the CA has issued and revoked (default the key's name and .record)")
	f.password.addFlag(cmd, "of the CA's key")
}

// check refuses an output that is one of the CA's files, or one of the other inputs.
func (f *issuerFlags) check(flag, output string, inputs ...string) error {
	if f.ca == "" || f.caKey == "" {
		return usageErrorf("both --ca and --ca-key are needed")
	}
	return checkNotInput(flag, output, append(inputs, f.ca, f.caKey, f.password.name)...)
}

// fewSignatures is the number from which each command warns that a key is running out.
const fewSignatures = 100

// warnIfRunningOut is for a command that has just signed.
func (f *issuerFlags) warnIfRunningOut(cmd *cobra.Command, issuer *tls.Certificate) {
	if key, ok := issuer.PrivateKey.(sig.StatefulKey); ok {
		if left, err := key.SignaturesLeft(); err == nil && left <= fewSignatures {
			warner(cmd)(fmt.Errorf("%s has %d signatures left, and each revocation list takes one; replace this CA", f.caKey, left))
		}
	}
}

func checkNotInput(flag, output string, inputs ...string) error {
	for _, input := range inputs {
		if sameFile(output, input) {
			return usageErrorf("--%s would replace the input %s", flag, input)
		}
	}
	return nil
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

// lifetimeFlags are two ways to give one lifetime.
type lifetimeFlags struct {
	days  int
	valid time.Duration
}

func (f *lifetimeFlags) add(cmd *cobra.Command, usage string) {
	cmd.Flags().IntVar(&f.days, "days", 0, "lifetime "+usage)
	cmd.Flags().DurationVar(&f.valid, "valid", 0, "the same as --days, as a `DURATION` such as 6h")
}

// get returns zero if neither flag was given.
func (f *lifetimeFlags) get(cmd *cobra.Command) (time.Duration, error) {
	switch days, valid := cmd.Flags().Changed("days"), cmd.Flags().Changed("valid"); {
	case days && valid:
		return 0, usageErrorf("give --days or --valid, and not both")
	case days:
		return validity("days", f.days)
	case valid && (f.valid < time.Second || f.valid > maxDays*day):
		return 0, usageErrorf("--valid is %v, want 1s to %dh", f.valid, maxDays*24)
	}
	return f.valid, nil
}

func addCRLURLFlag(cmd *cobra.Command, urls *[]string) {
	cmd.Flags().StringArrayVar(urls, "crl-url", nil, "`URL` at which the issuing CA publishes its revocation list; may be repeated")
}

func addPermitFlag(cmd *cobra.Command, subtrees *[]string) {
	cmd.Flags().StringArrayVar(subtrees, "permit", nil, "let the new CA certify only this `DOMAIN` or IP range; may be repeated")
}

func checkPermit(subtrees []string) error {
	if err := ca.Permit(new(x509.Certificate), subtrees...); err != nil {
		return usageError{err}
	}
	return nil
}

func notice(cmd *cobra.Command, format string, args ...any) {
	fmt.Fprintln(cmd.ErrOrStderr(), "notice:", safetext.Line(fmt.Sprintf(format, args...)))
}

// noticeUnoffered tells the owner of a leaf whose key a default hello would not accept.
func noticeUnoffered(cmd *cobra.Command, leaf *x509.Certificate) {
	if scheme := pki.Builtin().SchemeOf(leaf.PublicKey); !leaf.IsCA && scheme != nil && !slices.Contains(tlsext.DefaultSchemes(), scheme) {
		notice(cmd, "peers accept a %s key only if they name that scheme, as with --schemes", scheme.Name())
	}
}

// warner returns a function that prints warnings for cmd.
func warner(cmd *cobra.Command) func(error) {
	return func(err error) { fmt.Fprintln(cmd.ErrOrStderr(), "warning:", safetext.Line(err.Error())) }
}

// until gives the time of day only for an end that is near.
func until(end time.Time) string {
	if time.Until(end) < 10*day {
		return end.Format(time.RFC3339)
	}
	return end.Format(time.DateOnly)
}

// writeChain writes what a CA has just issued, after the PEM block of its properties if it has any.
func writeChain(cmd *cobra.Command, path string, force bool, properties []byte, chain []*x509.Certificate, issuer *tls.Certificate) error {
	cert := chain[0]
	names := strings.Join(ca.AltNames(cert), ", ")
	if cert.IsCA {
		names = "a CA"
	}
	result := outfile.File{Path: path, Content: properties,
		About: fmt.Sprintf("certificate for %q (%s), serial %X, until %s", format.Name(cert.RawSubject), names, cert.SerialNumber, until(cert.NotAfter))}
	for _, cert := range chain {
		result.Content = append(result.Content, pki.EncodeCertificates(cert.Raw)...)
	}
	if err := writeResult(cmd, force, result); err != nil {
		return err
	}
	if path == "" {
		notice(cmd, "%s", result.About)
	}
	if cert.NotAfter.Equal(issuer.Leaf.NotAfter) && !format.SelfIssued(cert) {
		notice(cmd, "the certificate ends with its CA, on %s", until(cert.NotAfter))
	}
	return nil
}
