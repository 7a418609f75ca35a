package main

import (
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hybridtls/hybridtls/cmd/hybridtls/internal/outfile"
	"github.com/hybridtls/hybridtls/internal/pki/anchor"
	"github.com/hybridtls/hybridtls/internal/pki/ca"
	"github.com/hybridtls/hybridtls/internal/pki/format"
	"github.com/hybridtls/hybridtls/internal/pki/record"
	"github.com/hybridtls/hybridtls/pki"
)

type certRenewFlags struct {
	issuer                issuerFlags
	lifetime              lifetimeFlags
	out, from, fromRecord string
	crls, crlURLs         []string
	force                 bool
}

func newCertRenewCommand() *cobra.Command {
	var f certRenewFlags
	cmd := &cobra.Command{
		Use:   "renew CERT --ca FILE --ca-key FILE --out FILE",
		Short: "Issue a new certificate for the same key and names",
		Long: `Issue a certificate with the key, names and extensions of CERT, and with new dates and a new
serial number. CERT's private key is not needed, and CERT stays valid until it ends or is revoked.
What the CA's record has as revoked is not renewed, and nor is a compromised key.`,
		Example: `  hybridtls cert renew db.pem --ca root.pem --ca-key root.key --out db-2.pem
  hybridtls cert renew db.pem --from old-ca.pem --crl old-ca.crl --ca new-ca.pem --ca-key new-ca.key --out db-2.pem`,
		Args: arguments("CERT"),
		RunE: f.run,
	}
	f.issuer.add(cmd)
	f.lifetime.add(cmd, "of the certificate, which ends with the CA's at the latest (default that which CERT was meant to have)")
	cmd.Flags().StringVar(&f.out, "out", "", "`FILE` to write the chain to (default standard output)")
	cmd.Flags().StringVar(&f.from, "from", "", "`FILE` with the CA that issued CERT, if that is not --ca")
	cmd.Flags().StringVar(&f.fromRecord, "from-record", "", "`FILE` with the record of that CA (default NAME.key.record for --from NAME.pem)")
	cmd.Flags().StringArrayVar(&f.crls, "crl", nil, "`FILE` with a revocation list of CERT's issuer, if its record lacks that; may be repeated")
	addCRLURLFlag(cmd, &f.crlURLs)
	addForceFlag(cmd, &f.force)
	return cmd
}

func (f *certRenewFlags) options(cmd *cobra.Command) (opts pki.RenewOptions, err error) {
	if err := f.issuer.check("out", f.out, append(f.crls, f.from)...); err != nil {
		return opts, err
	}
	if f.fromRecord != "" && f.from == "" {
		return opts, usageErrorf("--from-record needs --from")
	}
	if opts.Validity, err = f.lifetime.get(cmd); err != nil {
		return opts, err
	}
	if opts.CRLURLs = f.crlURLs; f.from != "" {
		opts.From, err = f.issuer.password.readFirst(f.from)
	}
	return opts, err
}

// oldRecord returns nil if there is no old CA, or if its record is not in the usual place.
func (f *certRenewFlags) oldRecord(from *x509.Certificate) (*record.Record, error) {
	if from == nil {
		return nil, nil
	}
	if f.fromRecord != "" {
		return record.Read(f.fromRecord, from)
	}
	key := strings.TrimSuffix(f.from, filepath.Ext(f.from)) + ".key"
	path, err := record.Beside(key)
	if err != nil {
		path = key + record.Suffix
	}
	r, err := record.Read(path, from)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, record.ErrOtherCA) {
		return nil, nil
	}
	return r, err
}

// lists merges the CA's own, and returns those that must answer for the certificate in its place.
func (f *certRenewFlags) lists(issuer *record.CA, from *x509.Certificate, certFile string) (lists []*x509.RevocationList, err error) {
	bundled, err := f.issuer.merge(issuer, regularFiles(certFile, f.from, f.issuer.ca)...)
	if err != nil {
		return nil, err
	}
	var given [][]byte
	own := false
	for _, name := range f.crls {
		file, err := f.issuer.password.open(name)
		if err != nil {
			return nil, err
		}
		if len(file.RawCRLs()) == 0 {
			return file.CRLs() // for its error
		}
		others, err := mergeLists(issuer, file)
		if err != nil {
			return nil, err
		}
		given, own = append(given, others...), own || len(others) < len(file.RawCRLs())
	}
	moving := from != nil && !format.SameCA(from, issuer.Pair.Leaf)
	if own && !moving {
		return nil, nil
	}
	for i, der := range append(given, bundled...) {
		list, err := format.ParseCRL(der)
		if err != nil {
			return nil, err
		}
		if i < len(given) || moving && format.SameName(list.Issuer, from.Subject) {
			lists = append(lists, list)
		}
	}
	return lists, nil
}

// withRenewalHint names the flag that cures err.
func withRenewalHint(err error, moving bool) error {
	switch {
	case errors.Is(err, ca.ErrOtherIssuer) && !moving:
		return fmt.Errorf("%w; to move it to this CA, name the old one with --from", err)
	case errors.Is(err, ca.ErrCutShort):
		return fmt.Errorf("%w; give --days or --valid", err)
	case errors.Is(err, record.ErrUnknownRevocations) && moving:
		return fmt.Errorf("%w; give its list with --crl, or its record with --from-record", err)
	case errors.Is(err, record.ErrUnknownRevocations):
		return fmt.Errorf("%w; give its list with --crl, or make its first with cert crl --new", err)
	}
	return err
}

// readOld returns the certificate to renew, and the properties of its chain if it has any.
func (f *certRenewFlags) readOld(name string) (*x509.Certificate, *anchor.Properties, error) {
	file, err := f.issuer.password.open(name)
	if err != nil {
		return nil, nil, err
	}
	chain, _, err := chainIn(file)
	if err != nil {
		return nil, nil, err
	}
	properties, err := file.Properties()
	return chain[0], properties, err
}

func (f *certRenewFlags) run(cmd *cobra.Command, args []string) error {
	opts, err := f.options(cmd)
	if err != nil {
		return err
	}
	old, properties, err := f.readOld(args[0])
	if err != nil {
		return err
	}
	if err := outfile.CheckEarly(f.out, outfile.Plain, f.force); err != nil {
		return err
	}
	from, err := f.oldRecord(opts.From) // first, so that no command waits for one lock while it holds another
	if err != nil {
		return err
	}
	issuer, err := f.issuer.open(cmd, f.out)
	if err != nil {
		return err
	}
	defer issuer.Close()
	if opts.CRLs, err = f.lists(issuer, opts.From, args[0]); err != nil {
		return err
	}
	chain, err := issuer.Renew(old, from, opts)
	if err != nil {
		return fmt.Errorf("renewing %s with %s: %w", args[0], f.issuer.ca, withRenewalHint(err, opts.From != nil))
	}
	if len(old.CRLDistributionPoints) > 0 && len(chain[0].CRLDistributionPoints) == 0 {
		notice(cmd, "left out the address of the old CA's revocation list; give the new one with --crl-url")
	}
	if properties != nil && opts.From != nil && !format.SameCA(opts.From, issuer.Pair.Leaf) {
		properties = nil
		notice(cmd, "left out the trust anchor ID of the old CA's root, so any peer may get this chain; mark it with cert anchor")
	}
	f.issuer.warnIfRunningOut(cmd, issuer.Pair)
	return writeChain(cmd, f.out, f.force, properties.PEM(), chain, issuer.Pair)
}
