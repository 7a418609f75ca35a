package main

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"math/big"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/lockedfile"
	"github.com/spf13/cobra"

	"github.com/hybridtls/hybridtls/cmd/hybridtls/internal/outfile"
	"github.com/hybridtls/hybridtls/internal/pki/crl"
	"github.com/hybridtls/hybridtls/internal/pki/format"
	"github.com/hybridtls/hybridtls/pki"
)

// listFlags are what revoke and crl have in common.
type listFlags struct {
	issuer   issuerFlags
	lifetime lifetimeFlags
	path     string
	der      bool
}

func (f *listFlags) add(cmd *cobra.Command) {
	f.issuer.add(cmd)
	f.lifetime.add(cmd, "of the list (default that of the last one, or 7 days)")
	cmd.Flags().StringVar(&f.path, "crl", "", "`FILE` with the CA's revocation list, made if need be")
	cmd.Flags().BoolVar(&f.der, "der", false, "write DER, as for a --crl-url (default the file's own encoding, or PEM)")
}

func (f *listFlags) check(cmd *cobra.Command, inputs []string) (update pki.CRLUpdate, err error) {
	if f.path == "" {
		return update, usageErrorf("missing --crl, the file of the CA's revocation list")
	}
	if err := f.issuer.check("crl", f.path, inputs...); err != nil {
		return update, err
	}
	update.Validity, err = f.lifetime.get(cmd)
	return update, err
}

func newCertCRLCommand() *cobra.Command {
	var f listFlags
	cmd := &cobra.Command{
		Use:   "crl --ca FILE --ca-key FILE --crl FILE",
		Short: "Sign a CA's revocation list again, or make an empty one",
		Long: `Sign a CA's revocation list again with new dates, or make an empty one. Peers refuse all of a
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
	list    listFlags
	reason  string
	serials []string
}

func newCertRevokeCommand() *cobra.Command {
	var f certRevokeFlags
	cmd := &cobra.Command{
		Use:   "revoke CERT... --ca FILE --ca-key FILE --crl FILE",
		Short: "Add certificates to a CA's revocation list",
		Long: `Add the first certificate of each CERT to its CA's revocation list, and sign the list again.
The list is the only record of revocations, so keep it as you keep the CA's key.`,
		Example: `  hybridtls cert revoke laptop.pem --ca root.pem --ca-key root.key --crl root.crl --reason keyCompromise
  hybridtls cert revoke --serial 3F29A1 --ca root.pem --ca-key root.key --crl root.crl`,
		RunE: f.run,
	}
	f.list.add(cmd)
	cmd.Flags().StringVar(&f.reason, "reason", "unspecified", "`REASON`: "+orList(asStrings(crl.Reasons())))
	cmd.Flags().StringArrayVar(&f.serials, "serial", nil, "serial `NUMBER` in hexadecimal, in the place of a CERT; may be repeated")
	return cmd
}

func (f *certRevokeFlags) run(cmd *cobra.Command, names []string) error {
	if len(names)+len(f.serials) == 0 {
		return usageErrorf("missing the argument CERT, or --serial")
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
	return f.list.apply(cmd, update)
}

// apply holds a lock from reading the list until its successor is on disk. The lock
// is on a file of its own, since the list's is replaced, and a crash releases it.
func (f *listFlags) apply(cmd *cobra.Command, update pki.CRLUpdate) error {
	ca, err := f.issuer.load()
	if err != nil {
		return err
	}
	path, err := filepath.EvalSymlinks(f.path)
	if err != nil {
		path = f.path // absent, or a fault that reading will name
	}
	waiting := time.AfterFunc(time.Second, func() { notice(cmd, "waiting for another command that is changing %s", f.path) })
	lock, err := lockedfile.OpenFile(filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".lock"), os.O_RDWR|os.O_CREATE, outfile.PrivateMode)
	waiting.Stop()
	if err != nil {
		return outfile.Error(f.path, err)
	}
	defer lock.Close()
	return f.replace(cmd, path, ca, update)
}

func (f *listFlags) replace(cmd *cobra.Command, path string, ca *tls.Certificate, update pki.CRLUpdate) error {
	last, mode, wasDER, err := readList(path)
	if err != nil {
		return err
	}
	next, err := pki.Builtin().UpdateCRL(last, ca, update)
	if err != nil {
		return fmt.Errorf("%s was not changed: %w", f.path, err)
	}
	f.issuer.warnIfRunningOut(cmd, ca)
	content := next.Raw
	if asked := cmd.Flags().Changed("der"); asked && !f.der || !asked && !wasDER {
		content = pem.EncodeToMemory(&pem.Block{Type: "X509 CRL", Bytes: next.Raw})
	}
	if len(content) > format.MaxFileSize {
		return fmt.Errorf("%s was not changed: it would take %d bytes, over the limit of %d", f.path, len(content), format.MaxFileSize)
	}
	about := fmt.Sprintf("revocation list number %v, %d revoked, until %s", next.Number, len(next.RevokedCertificateEntries), until(next.NextUpdate))
	if err := outfile.Write(cmd.OutOrStdout(), []outfile.File{{Path: path, About: about, Content: content, Mode: mode}}, true); err != nil {
		return err
	}
	serials := update.Serials
	for _, cert := range update.Revoke {
		serials = append(serials, cert.SerialNumber)
	}
	for _, serial := range serials {
		if entry := crl.Find(last, serial); entry != nil {
			notice(cmd, "serial %X was already revoked on %s (%v), and that entry stays", serial,
				entry.RevocationTime.Format(time.RFC3339), pki.Reason(entry.ReasonCode))
		}
	}
	if last == nil {
		notice(cmd, "%s did not exist, so this is the CA's first list", f.path)
	}
	return nil
}

// readList returns no list if the file is absent.
func readList(path string) (crl *x509.RevocationList, mode fs.FileMode, isDER bool, err error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, outfile.PublicMode, false, nil
	}
	if err != nil {
		return nil, 0, false, err
	}
	if crl, err = readFile(path, (*format.File).OnlyCRL); err != nil {
		return nil, 0, false, err
	}
	// PEM is a third larger, and DER may have a line end after it.
	return crl, info.Mode().Perm(), info.Size() <= int64(len(crl.Raw)+2), nil
}
