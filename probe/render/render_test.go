package render_test

import (
	"encoding/csv"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/xeipuuv/gojsonschema"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/probe"
	"github.com/hybridtls/hybridtls/probe/render"
)

const hostile = "=cmd|<script>alert(1)</script>\n\u202e\"x"

func audit() render.Audit {
	when := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	cert := probe.Certificate{
		Subject: hostile, Issuer: hostile, Names: []string{hostile}, Key: "RSA", KeyBits: 2048, Signature: "rsa_pkcs1_sha256",
		Serial: "0A", SHA256: strings.Repeat("ab", 32), NotBefore: when, NotAfter: when,
	}
	result := func(host string, verdict probe.Verdict, version, group string) probe.Result {
		r := probe.Result{Host: host, Transport: "tcp", Verdict: verdict, Summary: hostile, NextStep: "Mend " + host, Time: when, ToolVersion: "v1", Version: version, Group: group}
		if version != "" {
			r.Versions, r.Chain, r.Findings = []string{version}, []probe.Certificate{cert}, []string{hostile}
			r.OtherChains, r.Changes = [][]probe.Certificate{{cert}}, []probe.Change{{Field: "chain", Before: hostile, After: hostile}}
		}
		return r
	}
	return render.Audit{Skipped: 7, Results: []probe.Result{
		result("fifth:1", probe.PostQuantum, "TLS 1.3", "X25519MLKEM768"),
		result("third:1", probe.Classical, "TLS 1.3", "x25519"),
		result("fourth:1", probe.Unreachable, "", ""),
		result("second:1", probe.Classical, "TLS 1.0", "rsa"),
		result("first:1", probe.Intolerant, "TLS 1.3", "x25519"),
		result("fifth:1", probe.PostQuantum, "TLS 1.3", "X25519MLKEM768"),
	}}
}

func write(t *testing.T, format func(io.Writer, render.Audit) error, audit render.Audit) string {
	t.Helper()
	var out strings.Builder
	Succeed(format(&out, audit))
	if strings.Contains(out.String(), "\u202e") {
		t.Error("a server can reverse the text")
	}
	return out.String()
}

func TestCSVSplitAtSemicolons(t *testing.T) {
	leaf := probe.Certificate{Subject: `CN=a\;=1+1`, Issuer: `b;"@SUM(1)`, Names: []string{"c", "-2+3", "d;+4"}}
	text := write(t, render.CSV, render.Audit{Results: []probe.Result{{Chain: []probe.Certificate{leaf}}}})
	cells := strings.Split(text, ";")
	if len(cells) != 6 {
		t.Errorf("a semicolon was lost in %q", text)
	}
	for _, cell := range cells {
		if strings.IndexAny(strings.TrimLeft(cell, `" `), "=+-@") == 0 {
			t.Errorf("the cell %q", cell)
		}
	}
}

func TestCSV(t *testing.T) {
	records, err := csv.NewReader(strings.NewReader(write(t, render.CSV, audit()))).ReadAll()
	if err != nil || len(records) != 7 {
		t.Fatalf("%d records, and %v", len(records), err)
	}
	for column, want := range map[string]string{"verdict": "post-quantum", "key": "RSA-2048", "time": "2026-01-02T03:04:05Z", "sha256": strings.Repeat("ab", 32)} {
		if got := records[1][slices.Index(records[0], column)]; got != want {
			t.Errorf("%s is %q", column, got)
		}
	}
	for _, cell := range slices.Concat(records...) {
		if strings.HasPrefix(cell, "=") || strings.Contains(cell, "\n") {
			t.Errorf("the cell %q", cell)
		}
	}
}

func TestHTML(t *testing.T) {
	page := write(t, render.HTML, audit())
	rest := page
	for _, text := range []string{"33% of endpoints", "incomplete: 7", "Mend first", "Mend second", "Mend third", "Mend fourth", "Mend fifth"} {
		var found bool
		if _, rest, found = strings.Cut(rest, text); !found {
			t.Fatalf("%q is missing, or out of order", text)
		}
	}
	if strings.Contains(page, "<script") || !strings.Contains(page, "&lt;script") || regexp.MustCompile(`src=|href="[^#]|url\(`).MatchString(page) {
		t.Error("the page runs or loads something")
	}
}

// The schema is the copy in the module that writes the format.
func TestCBOMValidates(t *testing.T) {
	if testing.Short() {
		t.Skip("runs the go command")
	}
	folder := Must(exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/CycloneDX/cyclonedx-go").Output())
	load := func(name string) gojsonschema.JSONLoader {
		schema := Must(os.ReadFile(filepath.Join(strings.TrimSpace(string(folder)), "schema", name)))
		return gojsonschema.NewBytesLoader(schema)
	}
	schemas := gojsonschema.NewSchemaLoader()
	Succeed(schemas.AddSchemas(load("spdx.schema.json"), load("jsf-0.82.schemax.json")))
	schema := Must(schemas.Compile(load("bom-1.6.schema.json")))
	bill := write(t, render.CBOM, audit())
	for document, want := range map[string]bool{bill: true, write(t, render.CBOM, render.Audit{}): true, strings.ReplaceAll(bill, `"kem"`, `"other kem"`): false} {
		if result, err := schema.Validate(gojsonschema.NewStringLoader(document)); err != nil || result.Valid() != want {
			t.Errorf("want valid: %v, got %v and %v", want, result, err)
		}
	}

	for _, ref := range regexp.MustCompile(`"(?:algorithm|certificate|protocol|related-crypto-material|endpoint)/[^"]*"`).FindAllString(bill, -1) {
		if n := strings.Count(bill, `"bom-ref": `+ref); n != 1 {
			t.Errorf("%s is defined %d times", ref, n)
		}
	}
	if !regexp.MustCompile(`(?s)"name": "X25519MLKEM768",[^}]*"nistQuantumSecurityLevel": 3`).MatchString(bill) {
		t.Error("the group or its category is missing")
	}
}
