package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/hybridtls/hybridtls/cmd/hybridtls/internal/outfile"
	"github.com/hybridtls/hybridtls/internal/pki/ca"
	"github.com/hybridtls/hybridtls/internal/pki/format"
	"github.com/hybridtls/hybridtls/pki"
)

type certRenewFlags struct {
	issuer        issuerFlags
	lifetime      lifetimeFlags
	out, from     string
	crls, crlURLs []string
	force         bool
}

func newCertRenewCommand() *cobra.Command {
	var f certRenewFlags
	cmd := &cobra.Command{
		Use:   "renew CERT --ca FILE --ca-key FILE --out FILE",
		Short: "Issue a new certificate for the same key and names",
		Long: `Issue a certificate with the key, names and extensions of CERT, and with new dates and a new
serial number. CERT's private key is not needed, and CERT stays valid until it ends or is revoked.
Give --crl so that a revoked certificate is not renewed.`,
		Example: `  hybridtls cert renew db.pem --ca root.pem --ca-key root.key --crl root.crl --out db-2.pem
  hybridtls cert renew db.pem --from old-ca.pem --ca new-ca.pem --ca-key new-ca.key --out db-2.pem`,
		Args: arguments("CERT"),
		RunE: f.run,
	}
	f.issuer.add(cmd)
	f.lifetime.add(cmd, "of the certificate, which ends with the CA's at the latest (default that of CERT)")
	cmd.Flags().StringVar(&f.out, "out", "", "`FILE` to write the chain to (default standard output)")
	cmd.Flags().StringVar(&f.from, "from", "", "`FILE` with the CA that issued CERT, if that is not --ca")
	cmd.Flags().StringArrayVar(&f.crls, "crl", nil, "`FILE` with a revocation list that must not name CERT; may be repeated")
	addCRLURLFlag(cmd, &f.crlURLs)
	addForceFlag(cmd, &f.force)
	return cmd
}

func (f *certRenewFlags) options(cmd *cobra.Command) (opts pki.RenewOptions, err error) {
	if err := f.issuer.checkOut(f.out, append(f.crls, f.from)...); err != nil {
		return opts, err
	}
	if opts.Validity, err = f.lifetime.get(cmd); err != nil {
		return opts, err
	}
	trust, err := f.issuer.password.readTrust(cmd, pki.TrustFiles{CRLs: f.crls})
	if err != nil {
		return opts, err
	}
	opts.CRLs, opts.CRLURLs = trust.CRLs, f.crlURLs
	if cmd.Flags().Changed("from") {
		opts.From, err = f.issuer.password.readFirst(f.from)
	}
	return opts, err
}

func (f *certRenewFlags) run(cmd *cobra.Command, args []string) error {
	opts, err := f.options(cmd)
	if err != nil {
		return err
	}
	old, err := f.issuer.password.readFirst(args[0])
	if err != nil {
		return err
	}
	if err := outfile.CheckEarly(f.out, f.force); err != nil {
		return err
	}
	issuer, err := f.issuer.load()
	if err != nil {
		return err
	}
	chain, err := pki.Builtin().Renew(old, issuer, opts)
	if errors.Is(err, ca.ErrOtherIssuer) && opts.From == nil {
		err = fmt.Errorf("%w; to move it to this CA, name the old one with --from", err)
	}
	if err != nil {
		return fmt.Errorf("renewing %s with %s: %w", args[0], f.issuer.ca, err)
	}
	if len(old.CRLDistributionPoints) > 0 && len(chain[0].CRLDistributionPoints) == 0 {
		notice(cmd, "left out the address of the old CA's revocation list; give the new one with --crl-url")
	}
	if len(opts.CRLs) == 0 && !format.SelfIssued(old) {
		notice(cmd, "did not check whether %s is revoked; give its CA's list with --crl", args[0])
	}
	f.issuer.warnIfRunningOut(cmd, issuer)
	return writeChain(cmd, f.out, f.force, chain, issuer)
}
