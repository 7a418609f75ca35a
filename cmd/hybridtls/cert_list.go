package main

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hybridtls/hybridtls/internal/pki/record"
	"github.com/hybridtls/hybridtls/internal/safetext"
)

type certListFlags struct {
	issuer   issuerFlags
	expiring time.Duration
	asJSON   bool
	csv      string
}

func newCertListCommand() *cobra.Command {
	var f certListFlags
	cmd := &cobra.Command{
		Use:     "list --ca FILE --ca-key FILE",
		Short:   "List what a CA has issued and revoked",
		Long:    "List the certificates in a CA's record. The key is not opened: its name only says where the record is.",
		Example: "  hybridtls cert list --ca root.pem --ca-key root.key --expiring 720h",
		Args:    arguments(),
		RunE:    f.run,
	}
	f.issuer.add(cmd)
	cmd.Flags().DurationVar(&f.expiring, "expiring", 0, "list only what ends within this `DURATION`, and is neither revoked nor renewed")
	cmd.Flags().BoolVar(&f.asJSON, "json", false, "print one JSON object for each certificate")
	cmd.Flags().StringVar(&f.csv, "csv", "", "write CSV to `FILE`, or with - in place of the table")
	return cmd
}

func (f *certListFlags) run(cmd *cobra.Command, _ []string) error {
	if f.issuer.ca == "" || f.issuer.caKey == "" && f.issuer.record == "" {
		return usageErrorf("--ca is needed, with --ca-key or --record")
	}
	if cmd.Flags().Changed("expiring") && f.expiring <= 0 {
		return usageErrorf("--expiring is %v, want a positive duration", f.expiring)
	}
	if err := checkReports([]string{f.csv}, f.asJSON, []string{f.issuer.ca, f.issuer.caKey, f.issuer.password.name}); err != nil {
		return err
	}
	r, err := f.read()
	if err != nil {
		return err
	}
	certs, stdout := r.Certificates(), cmd.OutOrStdout()
	if f.expiring > 0 {
		certs = slices.DeleteFunc(certs, func(c record.Certificate) bool {
			return c.Status != "valid" || c.Renewed || time.Until(c.NotAfter) > f.expiring
		})
	}
	noticeLacks(cmd, r)
	if f.asJSON {
		for _, cert := range certs {
			if err := printJSON(stdout, cert); err != nil {
				return err
			}
		}
	} else if f.csv != "-" && len(certs) > 0 {
		err = printTable(stdout, certificateRows(certs))
	}
	return errors.Join(err, saveReport(stdout, f.csv, certificatesCSV, certs))
}

// read finds the CA among all the certificates of --ca, which may be a bundle.
func (f *certListFlags) read() (r *record.Record, err error) {
	path, _, err := f.issuer.recordPath()
	if err != nil {
		return nil, err
	}
	file, err := f.issuer.password.open(f.issuer.ca)
	if err != nil {
		return nil, err
	}
	certs, err := file.Certificates()
	for _, authority := range certs {
		if r, err = record.Read(path, authority); !errors.Is(err, record.ErrOtherCA) {
			break
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("the CA has no record at %s, so its earlier certificates are unknown; the next command that signs will start one", path)
	}
	return r, err
}

func dateOrNothing(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Format(time.RFC3339)
}

func certificateRows(certs []record.Certificate) [][]string {
	rows := [][]string{{"SERIAL", "UNTIL", "STATUS", "NAMES"}}
	for _, c := range certs {
		status := c.Status
		if c.Reason != "" {
			status += ", " + c.Reason
		} else if c.Renewed {
			status += ", renewed"
		}
		rows = append(rows, []string{c.Serial, dateOrNothing(c.NotAfter), status, holderOf(c)})
	}
	return rows
}

func holderOf(c record.Certificate) string { return cmp.Or(strings.Join(c.Names, ", "), c.Subject) }

func certificatesCSV(w io.Writer, certs []record.Certificate) error {
	rows := [][]string{{"serial", "status", "subject", "names", "key_id", "not_after", "renewed", "revoked", "reason"}}
	for _, c := range certs {
		rows = append(rows, []string{c.Serial, c.Status, safetext.Cell(c.Subject), safetext.Cell(strings.Join(c.Names, " ")), safetext.Cell(c.KeyID),
			dateOrNothing(c.NotAfter), strconv.FormatBool(c.Renewed), dateOrNothing(c.Revoked), c.Reason})
	}
	return csv.NewWriter(w).WriteAll(rows)
}
