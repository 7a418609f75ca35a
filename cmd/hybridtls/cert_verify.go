package main

import (
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/hybridtls/hybridtls/internal/judge"
	"github.com/hybridtls/hybridtls/internal/pki/certpath"
	"github.com/hybridtls/hybridtls/internal/pki/format"
	"github.com/hybridtls/hybridtls/internal/safetext"
	"github.com/hybridtls/hybridtls/pki"
)

type certVerifyFlags struct {
	cas, crls          []string
	host, purpose, at  string
	crlAll, crlPartial bool
	password           passwordFile
}

func newCertVerifyCommand() *cobra.Command {
	var f certVerifyFlags
	cmd := &cobra.Command{
		Use:   "verify CHAIN",
		Short: "Check a chain against trusted roots",
		Long: `Check a leaf and its intermediates, in any order in one file, as a TLS peer would.
A self-signed root's own signature is checked too.

Revocation lists in CHAIN or in a --ca file are used like those of --crl. Once there is
any list, every certificate below the root needs a current one.`,
		Example: "  hybridtls cert verify server.pem --ca root.pem --host localhost",
		Args:    arguments("CHAIN"),
		RunE:    f.run,
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&f.cas, "ca", nil, "`FILE` of trusted roots; may be repeated (default the system's)")
	flags.StringVar(&f.host, "host", "", "DNS `NAME` or IP address that the leaf must have")
	flags.StringVar(&f.purpose, "purpose", "", "server, client or any (default server with --host, else server or client)")
	flags.StringVar(&f.at, "at", "", "`TIME` at which to check, such as 2030-01-02T15:04:05Z (default now)")
	flags.StringArrayVar(&f.crls, "crl", nil, "`FILE` of revocation lists; may be repeated")
	flags.BoolVar(&f.crlAll, "crl-all", false, "make it an error to have no revocation list at all")
	flags.BoolVar(&f.crlPartial, "crl-partial", false, "accept a certificate that no revocation list covers")
	f.password.addFlag(cmd, "of a PKCS #12 file")
	return cmd
}

func (f *certVerifyFlags) options(cmd *cobra.Command) (opts certpath.VerifyOptions, err error) {
	// An unset shell variable must not turn a check off.
	for _, name := range []string{"host", "purpose", "at"} {
		if flag := cmd.Flag(name); flag.Changed && flag.Value.String() == "" {
			return opts, usageErrorf("--%s is empty", name)
		}
	}
	if f.crlAll && f.crlPartial {
		return opts, usageErrorf("--crl-all and --crl-partial contradict each other")
	}
	opts.DNSName, opts.RequireCRLs, opts.PartialCRLs = f.host, f.crlAll, f.crlPartial
	switch {
	case f.purpose != "":
		if opts.KeyUsages, err = lookupPurpose(f.purpose, purposeServer, purposeClient, purposeAny); err != nil {
			return opts, err
		}
	case f.host != "":
		opts.KeyUsages = purposeServer.usages
	default:
		opts.KeyUsages = purposeBoth.usages
	}
	if f.at != "" {
		if opts.CurrentTime, err = time.Parse(time.RFC3339, f.at); err != nil || opts.CurrentTime.IsZero() {
			return opts, usageErrorf("--at is %q, want an RFC 3339 time such as 2030-01-02T15:04:05Z", f.at)
		}
	}
	files := pki.TrustFiles{Roots: f.cas, CRLs: f.crls}
	if len(opts.KeyUsages) == 1 {
		files.Purpose = opts.KeyUsages[0]
	}
	trust, err := f.password.readTrust(cmd, files)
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
	chains, err := judgeChain(certs, opts)
	if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); unknown && opts.Roots == nil {
		return fmt.Errorf("%s: %w; the system's roots were used, so name a private root with --ca", args[0], err)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", args[0], err)
	}
	chains = slices.DeleteFunc(chains, func(chain []*x509.Certificate) bool {
		root := chain[len(chain)-1]
		if !format.SelfIssued(root) {
			return false
		}
		fault := format.Builtin().CheckSignature(root, root)
		if fault != nil {
			err = fmt.Errorf("%s: the root %q has a bad signature on itself: %w", args[0], format.Name(root.RawSubject), fault)
		}
		return fault != nil
	})
	if len(chains) == 0 {
		return err
	}
	chain := chains[max(0, slices.IndexFunc(chains, pki.Builtin().PostQuantumPath))]
	return printChain(cmd.OutOrStdout(), args[0], chain, revocationNote(certs, chain, opts))
}

func judgeChain(certs []*x509.Certificate, opts certpath.VerifyOptions) ([][]*x509.Certificate, error) {
	verdict := judge.Judge(&judge.Facts{Certificates: certs}, judge.Prefer, &judge.Trust{Set: certpath.Builtin(), VerifyOptions: opts})
	return verdict.Paths, verdict.Err
}

// revocationNote says what the lists have left unchecked in a chain that has passed.
func revocationNote(certs, chain []*x509.Certificate, opts certpath.VerifyOptions) string {
	switch {
	case len(opts.CRLs) == 0:
		return "Revocation was not checked, because no list was given with --crl.\n"
	case len(chain) == 1 && format.SelfIssued(chain[0]):
		return "Revocation was not checked, because the certificate is itself a root.\n"
	case opts.PartialCRLs:
		opts.PartialCRLs = false
		if _, err := judgeChain(certs, opts); err != nil {
			return "Revocation was not checked for every certificate, because of --crl-partial.\n"
		}
	}
	if top := certpath.Top(opts.Roots, chain[len(chain)-1]); !format.SelfIssued(top) {
		return fmt.Sprintf("Revocation was checked only below %q, because its issuer is not among the roots.\n", format.SubjectOf(top))
	}
	return ""
}

func printChain(w io.Writer, name string, chain []*x509.Certificate, note string) error {
	strength := "not post-quantum"
	if pki.Builtin().PostQuantumPath(chain) {
		strength = "post-quantum"
	}
	text := fmt.Sprintf("%s: OK, %s\n", safetext.Line(name), strength)
	for _, cert := range chain {
		text += fmt.Sprintf("  %s (%s, until %s)\n",
			safetext.Line(format.Name(cert.RawSubject)), keyName(cert.PublicKey), until(cert.NotAfter))
	}
	_, err := io.WriteString(w, text+note)
	return err
}
