package main

import (
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"math/big"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hybridtls/hybridtls/cmd/hybridtls/internal/outfile"
	"github.com/hybridtls/hybridtls/internal/pki/crl"
	"github.com/hybridtls/hybridtls/internal/pki/format"
	"github.com/hybridtls/hybridtls/internal/pki/record"
	"github.com/hybridtls/hybridtls/pki"
)

// listFlags are what revoke and crl have in common.
type listFlags struct {
	issuer     issuerFlags
	lifetime   lifetimeFlags
	path       string
	der, first bool
}

func (f *listFlags) add(cmd *cobra.Command) {
	f.issuer.add(cmd)
	f.lifetime.add(cmd, "of the list (default that of the last one, or 7 days)")
	cmd.Flags().StringVar(&f.path, "crl", "", "`FILE` with the CA's revocation list, which is merged into the record and replaced")
	cmd.Flags().BoolVar(&f.der, "der", false, "write DER, as for a --crl-url (default the file's own encoding, or PEM)")
	cmd.Flags().BoolVar(&f.first, "new", false, "say that a CA without a record or a list has revoked nothing so far")
}

func (f *listFlags) check(cmd *cobra.Command, inputs []string) (update record.Update, err error) {
	if f.path == "" {
		return update, usageErrorf("missing --crl, the file of the CA's revocation list")
	}
	if err := f.issuer.check("crl", f.path, inputs...); err != nil {
		return update, err
	}
	update.First = f.first
	update.Validity, err = f.lifetime.get(cmd)
	return update, err
}

func newCertCRLCommand() *cobra.Command {
	var f listFlags
	cmd := &cobra.Command{
		Use:   "crl --ca FILE --ca-key FILE --crl FILE",
		Short: "Sign a CA's revocation list, from its record",
		Long: `Sign a new list of all that the CA's record has as revoked. Peers refuse all of a
CA's certificates once its list has expired, so run this on a timer.`,
		Example: "  hybridtls cert crl --ca root.pem --ca-key root.key --crl root.crl --valid 168h",
		Args:    arguments(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			update, err := f.check(cmd, nil)
			if err != nil {
				return err
			}
			return f.apply(cmd, update)
		},
	}
	f.add(cmd)
	return cmd
}

type certRevokeFlags struct {
	list           listFlags
	reason         string
	serials, names []string
}

func newCertRevokeCommand() *cobra.Command {
	var f certRevokeFlags
	cmd := &cobra.Command{
		Use:   "revoke CERT... --ca FILE --ca-key FILE --crl FILE",
		Short: "Add certificates to a CA's revocation list",
		Long: `Revoke the first certificate of each CERT, and sign the CA's list again. For keyCompromise and
cACompromise, all certificates of the same key are revoked, and that key is never certified again.`,
		Example: `  hybridtls cert revoke laptop.pem --ca root.pem --ca-key root.key --crl root.crl --reason keyCompromise
  hybridtls cert revoke --name ana@example.com --ca root.pem --ca-key root.key --crl root.crl`,
		RunE: f.run,
	}
	f.list.add(cmd)
	cmd.Flags().StringVar(&f.reason, "reason", "unspecified", "`REASON`: "+orList(asStrings(crl.Reasons())))
	cmd.Flags().StringArrayVar(&f.serials, "serial", nil, "serial `NUMBER` in hexadecimal, in the place of a CERT; may be repeated")
	cmd.Flags().StringArrayVar(&f.names, "name", nil, "revoke all certificates that have this alternative or common `NAME`; may be repeated")
	return cmd
}

func (f *certRevokeFlags) run(cmd *cobra.Command, names []string) error {
	if len(names)+len(f.serials)+len(f.names) == 0 {
		return usageErrorf("missing the argument CERT, --serial or --name")
	}
	update, err := f.list.check(cmd, names)
	if err != nil {
		return err
	}
	if update.Reason, err = lookupName("reason", punctuation.Replace(f.reason), crl.Reasons(), pki.Reason.String); err != nil {
		return err
	}
	for _, text := range f.serials {
		serial, ok := new(big.Int).SetString(strings.NewReplacer(":", "", " ", "").Replace(strings.TrimPrefix(text, "0x")), 16)
		if !ok || serial.Sign() < 0 || serial.BitLen() > 160 {
			return usageErrorf("--serial is %q, want up to 40 hexadecimal digits", text)
		}
		update.Serials = append(update.Serials, serial)
	}
	for _, name := range names {
		cert, err := f.list.issuer.password.readFirst(name)
		if err != nil {
			return err
		}
		update.Revoke = append(update.Revoke, cert)
	}
	update.Names = f.names
	return f.list.apply(cmd, update)
}

// apply holds the record's lock from reading the list until its successor is on disk.
func (f *listFlags) apply(cmd *cobra.Command, update record.Update) error {
	path, err := filepath.EvalSymlinks(f.path)
	if err != nil {
		path = f.path // absent, or a fault that reading will name
	}
	if err := outfile.CheckEarly(path, outfile.List, true); err != nil {
		return err
	}
	issuer, err := f.issuer.open(cmd, path)
	if err != nil {
		return err
	}
	defer issuer.Close()
	der := f.der
	if info, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		if update.Replaces, err = readFile(path, (*format.File).OnlyCRL); err != nil {
			return err
		}
		// PEM is a third larger, and DER may have a line end after it.
		der = der || !cmd.Flags().Changed("der") && info != nil && info.Size() <= int64(len(update.Replaces)+2)
	}
	outcome, err := issuer.List(update)
	searched := len(update.Names) > 0 || update.Reason == pki.KeyCompromise || update.Reason == pki.CACompromise
	if errors.Is(err, record.ErrUnknownRevocations) {
		err = fmt.Errorf("%w, since it has no record or list here; give its last list as --crl, or --new if it never had one", err)
	} else if searched {
		noticeLacks(cmd, issuer.Record)
	}
	if err != nil {
		return fmt.Errorf("%s was not changed: %w", f.path, err)
	}
	f.issuer.warnIfRunningOut(cmd, issuer.Pair)
	if err := writeList(cmd, path, outcome.List, der); err != nil {
		return fmt.Errorf("%w; the record is up to date, and cert crl writes the list from it", err)
	}
	noticeOutcome(cmd, outcome)
	return nil
}

func writeList(cmd *cobra.Command, path string, list *x509.RevocationList, der bool) error {
	file := outfile.File{Path: path, Content: list.Raw, Kind: outfile.List,
		About: fmt.Sprintf("revocation list number %v, %d revoked, until %s", list.Number, len(list.RevokedCertificateEntries), until(list.NextUpdate))}
	if !der {
		file.Content = format.EncodeCRLs(list)
	}
	if len(file.Content) > format.MaxFileSize {
		return fmt.Errorf("%s would take %d bytes, over the limit of %d", path, len(file.Content), format.MaxFileSize)
	}
	return outfile.Write(cmd.OutOrStdout(), []outfile.File{file}, true)
}

func noticeOutcome(cmd *cobra.Command, outcome record.Outcome) {
	for _, c := range outcome.Found {
		notice(cmd, "revoked serial %s (%s) for %s", c.Serial, holderOf(c), c.Reason)
	}
	for _, c := range outcome.Already {
		notice(cmd, "serial %s was already revoked on %s (%s), and that entry stays", c.Serial, c.Revoked.Format(time.RFC3339), c.Reason)
	}
	for _, serial := range outcome.Unknown {
		notice(cmd, "serial %s is now on the list, but the record has no such certificate, and so knows no key of it", serial)
	}
	for _, c := range outcome.Spared {
		notice(cmd, "serial %s (%s) has the same key, and stays valid", c.Serial, holderOf(c))
	}
}
