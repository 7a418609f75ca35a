package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/hybridtls/hybridtls/probe"
	"github.com/hybridtls/hybridtls/probe/render"
)

// probeOutput says where the results of probe go.
type probeOutput struct {
	asJSON          bool
	csv, html, cbom string
}

func (o *probeOutput) add(flags *pflag.FlagSet) {
	flags.BoolVar(&o.asJSON, "json", false, "print one JSON object for each host, one to a line")
	flags.StringVar(&o.csv, "csv", "", "write CSV to `FILE`, or with - in place of the table")
	flags.StringVar(&o.html, "html", "", "write a page to `FILE`, or with - in place of the table")
	flags.StringVar(&o.cbom, "cbom", "", "write a CycloneDX bill of materials to `FILE`, or with - in place of the table")
}

func (o *probeOutput) files() []string { return []string{o.csv, o.html, o.cbom} }

func (o *probeOutput) writesAFile() bool {
	return slices.ContainsFunc(o.files(), func(name string) bool { return name != "" && name != "-" })
}

// save tries every file, so that one failure does not lose the results. An
// audit without any leaves the earlier files alone.
func (o *probeOutput) save(cmd *cobra.Command, audit render.Audit) error {
	if len(audit.Results) == 0 {
		return nil
	}
	stdout := cmd.OutOrStdout()
	return errors.Join(
		saveReport(stdout, o.csv, render.CSV, audit),
		saveReport(stdout, o.html, render.HTML, audit),
		saveReport(stdout, o.cbom, render.CBOM, audit))
}

func (o *probeOutput) print(w io.Writer, r *probe.Result, separate bool) error {
	if o.asJSON {
		return printJSON(w, r)
	}
	if slices.Contains(o.files(), "-") {
		return nil
	}
	var rows [][]string
	if separate {
		rows = append(rows, nil)
	}
	add := func(label string, values ...string) {
		if values = slices.DeleteFunc(slices.Clone(values), func(v string) bool { return v == "" }); len(values) > 0 {
			rows = append(rows, []string{label, strings.Join(values, ", ")})
		}
	}
	addChain := func(label string, chain []probe.Certificate) {
		for _, c := range chain {
			add(label, fmt.Sprintf("%s: %s key, signed with %s, %d bytes, SHA-256 %.16s", c.Subject, c.Key, c.Signature, c.Bytes, c.SHA256))
			label = "  under"
		}
	}
	add("host", r.Host+" over "+strings.ToUpper(r.Transport))
	add("verdict", string(r.Verdict)+". "+r.Summary)
	if r.Required != "verdict-only" {
		add("required", r.Requirement())
		add("met", yesNo(r.Met))
		for _, why := range r.Unmet {
			add("  because", why)
		}
	}
	add("next step", r.NextStep)
	add("addresses", r.Addresses...)
	if r.Version != "" {
		add("steps", "key exchange "+string(r.KeyExchangeStep), "certificates "+string(r.CertificateStep))
	}
	add("chooses", r.Version, r.Group, r.Signature)
	add("versions", r.Versions...)
	add("groups", r.Groups...)
	add("signatures", r.Signatures...)
	addChain("certificate", r.Chain)
	for _, chain := range r.OtherChains {
		addChain("also has", chain)
	}
	for _, a := range r.TrustAnchors {
		add("trust anchor", fmt.Sprintf("%s, for SHA-256 %.16s", a.ID, a.SHA256))
	}
	if r.ClientCertificateRequested {
		add("asks for", "a client certificate")
	}
	for _, finding := range r.Findings {
		add("finding", finding)
	}
	const few = 4
	if n := len(r.Untested); n > few {
		add("untested", fmt.Sprintf("%s and %d more, which --json lists", strings.Join(r.Untested[:few], ", "), n-few))
	} else {
		add("untested", r.Untested...)
	}
	for _, change := range r.Changes {
		add("change", change.String())
	}
	if r.Changes != nil && len(r.Changes) == 0 {
		add("change", "none")
	}
	return printTable(w, rows)
}
