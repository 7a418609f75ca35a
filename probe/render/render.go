// Package render writes the results of probes as evidence: a spreadsheet, a page
// and a cryptography bill of materials. A server's own text stays text in each.
package render

import (
	"encoding/csv"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/hybridtls/hybridtls/internal/safetext"
	"github.com/hybridtls/hybridtls/probe"
)

// An Audit is one run of probes.
type Audit struct {
	Results []probe.Result
	Skipped int // targets that have no result, as after an interruption
}

// began returns the time of the earliest probe, and the version that made it.
func (a Audit) began() (first time.Time, version string) {
	for _, r := range a.Results {
		if first.IsZero() || r.Time.Before(first) {
			first, version = r.Time, r.ToolVersion
		}
	}
	return first, version
}

// CSV writes a header, and one record for each result. Lists are joined by
// semicolons, and the columns of a certificate describe the leaf of the first chain.
// Text that a spreadsheet would take for a formula gets an apostrophe in front.
func CSV(w io.Writer, audit Audit) error {
	header, _ := record(probe.Result{})
	records := [][]string{header}
	for _, r := range audit.Results {
		_, values := record(r)
		records = append(records, values)
	}
	return csv.NewWriter(w).WriteAll(records)
}

func record(r probe.Result) (names, values []string) {
	add := func(name string, value any) {
		text := fmt.Sprint(value)
		switch value := value.(type) {
		case []string:
			text = strings.Join(value, "; ")
		case time.Time:
			text = timestamp(value)
		}
		names, values = append(names, name), append(values, safetext.Cell(text))
	}
	var leaf probe.Certificate
	if len(r.Chain) > 0 {
		leaf = r.Chain[0]
	}
	var others, changes []string
	for _, chain := range r.OtherChains {
		others = append(others, keyOf(chain[0])+" "+chain[0].SHA256)
	}
	for _, change := range r.Changes {
		changes = append(changes, change.String())
	}
	add("host", r.Host)
	add("transport", r.Transport)
	add("verdict", r.Verdict)
	add("summary", r.Summary)
	add("next_step", r.NextStep)
	add("version", r.Version)
	add("group", r.Group)
	add("signature", r.Signature)
	add("post_quantum_authentication", r.PostQuantumAuthentication)
	add("trusted", r.Trusted)
	add("client_certificate_requested", r.ClientCertificateRequested)
	add("versions", r.Versions)
	add("groups", r.Groups)
	add("signatures", r.Signatures)
	add("subject", leaf.Subject)
	add("issuer", leaf.Issuer)
	add("names", leaf.Names)
	add("key", keyOf(leaf))
	add("serial", leaf.Serial)
	add("sha256", leaf.SHA256)
	add("not_after", leaf.NotAfter)
	add("other_chains", others)
	add("findings", r.Findings)
	add("untested", r.Untested)
	add("changes", changes)
	add("address", r.Address)
	add("time", r.Time)
	add("tool_version", r.ToolVersion)
	add("addresses", r.Addresses)
	add("required", r.Required)
	add("enforcement_required", r.Enforced)
	add("met", r.Met)
	add("unmet", r.Unmet)
	add("key_exchange_step", r.KeyExchangeStep)
	add("certificate_step", r.CertificateStep)
	return names, values
}

func keyOf(c probe.Certificate) string {
	if c.Key == "RSA" {
		return fmt.Sprintf("RSA-%d", c.KeyBits)
	}
	return c.Key
}

func timestamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

// chains returns all that the server presented.
func chains(r probe.Result) [][]probe.Certificate {
	if len(r.Chain) == 0 {
		return r.OtherChains
	}
	return append([][]probe.Certificate{r.Chain}, r.OtherChains...)
}
