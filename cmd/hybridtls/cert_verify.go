package main

import (
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/hybridtls/hybridtls/internal/safetext"
	"github.com/hybridtls/hybridtls/pki"
)

type certVerifyFlags struct {
	cas, crls         []string
	host, purpose, at string
	crlAll            bool
	password          passwordFile
}

func newCertVerifyCommand() *cobra.Command {
	var f certVerifyFlags
	cmd := &cobra.Command{
		Use:   "verify CHAIN",
		Short: "Check a chain against trusted roots",
		Long: `Check a leaf and its intermediates, in any order in one file, as a TLS peer would.
A self-signed root's own signature is checked too.

Revocation lists in CHAIN or in a --ca file are used like those of --crl.`,
		Example: "  hybridtls cert verify server.pem --ca root.pem --host localhost",
		Args:    arguments("CHAIN"),
		RunE:    f.run,
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&f.cas, "ca", nil, "`FILE` of trusted roots; may be repeated (default the system's)")
	flags.StringVar(&f.host, "host", "", "DNS `NAME` or IP address that the leaf must have")
	flags.StringVar(&f.purpose, "purpose", "", "server, client or any (default server with --host, else any)")
	flags.StringVar(&f.at, "at", "", "`TIME` at which to check, such as 2030-01-02T15:04:05Z (default now)")
	flags.StringArrayVar(&f.crls, "crl", nil, "`FILE` of revocation lists; may be repeated")
	flags.BoolVar(&f.crlAll, "crl-all", false, "require a current revocation list for every certificate below the root")
	f.password.addFlag(cmd, "of a PKCS #12 file")
	return cmd
}

func (f *certVerifyFlags) options(cmd *cobra.Command) (opts pki.VerifyOptions, err error) {
	// An unset shell variable must not turn a check off.
	for _, name := range []string{"host", "purpose", "at"} {
		if flag := cmd.Flag(name); flag.Changed && flag.Value.String() == "" {
			return opts, usageErrorf("--%s is empty", name)
		}
	}
	opts.DNSName, opts.RequireCRLs = f.host, f.crlAll
	switch {
	case f.purpose != "":
		if opts.KeyUsages, err = lookupPurpose(f.purpose, purposeServer, purposeClient, purposeAny); err != nil {
			return opts, err
		}
	case f.host == "":
		opts.KeyUsages = purposeAny.usages
	}
	if f.at != "" {
		if opts.CurrentTime, err = time.Parse(time.RFC3339, f.at); err != nil || opts.CurrentTime.IsZero() {
			return opts, usageErrorf("--at is %q, want an RFC 3339 time such as 2030-01-02T15:04:05Z", f.at)
		}
	}
	trust, err := f.password.readTrust(cmd, f.cas, f.crls)
	opts.Roots, opts.CRLs = trust.Pool, trust.CRLs
	return opts, err
}

func (f *certVerifyFlags) run(cmd *cobra.Command, args []string) error {
	opts, err := f.options(cmd)
	if err != nil {
		return err
	}
	certs, crls, err := f.password.readChain(args[0])
	if err != nil {
		return err
	}
	opts.CRLs = append(opts.CRLs, crls...)
	opts.Intermediates = certs[1:]
	chains, err := pki.Verify(certs[0], opts)
	if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); unknown && opts.Roots == nil {
		return fmt.Errorf("%s: %w; the system's roots were used, so name a private root with --ca", args[0], err)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", args[0], err)
	}
	chains = slices.DeleteFunc(chains, func(chain []*x509.Certificate) bool {
		root := chain[len(chain)-1]
		if !pki.SelfIssued(root) {
			return false
		}
		fault := pki.Builtin().CheckSignature(root, root)
		if fault != nil {
			err = fmt.Errorf("%s: the root %q has a bad signature on itself: %w", args[0], pki.FormatName(root.RawSubject), fault)
		}
		return fault != nil
	})
	if len(chains) == 0 {
		return err
	}
	return printChain(cmd.OutOrStdout(), args[0], chains[max(0, slices.IndexFunc(chains, pki.Builtin().PostQuantumPath))])
}

func printChain(w io.Writer, name string, chain []*x509.Certificate) error {
	strength := "not post-quantum"
	if pki.Builtin().PostQuantumPath(chain) {
		strength = "post-quantum"
	}
	text := fmt.Sprintf("%s: OK, %s\n", safetext.Line(name), strength)
	for _, cert := range chain {
		text += fmt.Sprintf("  %s (%s, until %s)\n",
			safetext.Line(pki.FormatName(cert.RawSubject)), keyName(cert.PublicKey), until(cert.NotAfter))
	}
	_, err := io.WriteString(w, text)
	return err
}
