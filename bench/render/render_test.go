package render_test

import (
	"bytes"
	"encoding/csv"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/html"

	"github.com/hybridtls/hybridtls/bench"
	"github.com/hybridtls/hybridtls/bench/render"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
)

const hostile = "=1+</text></svg><script>alert(\"x\")</script>,\n\x1b[2J\u202e"

func stored(t testing.TB) []byte {
	text := Must(os.ReadFile("../testdata/format1.json"))
	return text
}

// output renders the stored results with hostile text wherever a user's can go.
func output(t *testing.T, format func(io.Writer, *bench.Results) error) string {
	results := Must(bench.ReadResults(bytes.NewReader(stored(t))))
	results.Environment.Command = []string{hostile}
	results.Primitives[0].Algorithm = hostile
	results.Bulk = []bench.Bulk{{Suite: hostile, Seal: 1, Error: hostile}}
	for i := range results.Rows {
		r := &results.Rows[i]
		r.Suite = hostile
		r.Group, r.Certificate, r.Network.Name, r.FailureCauses = hostile+r.Group, hostile, hostile, map[string]int{hostile: 1}
	}
	var text strings.Builder
	Succeed(format(&text, results))
	return text.String()
}

func TestText(t *testing.T) {
	for _, text := range []string{output(t, render.Table), output(t, render.Details)} {
		lines := strings.Split(text, "\n")
		if strings.Contains(text, "\x1b") || !strings.Contains(text, "<script>") || len(lines[1]) != len(lines[2]) {
			t.Errorf("names are not escaped, or columns not aligned:\n%q", text)
		}
	}
}

func TestCSV(t *testing.T) {
	records, err := csv.NewReader(strings.NewReader(output(t, render.CSV))).ReadAll()
	if err != nil || len(records) < 2 {
		t.Fatal(records, err)
	}
	for _, record := range records {
		if i := slices.IndexFunc(record, func(field string) bool { return strings.HasPrefix(field, "=") }); i >= 0 {
			t.Errorf("%s is a formula: %q", records[0][i], record[i])
		}
	}
	for name, want := range map[string]string{"transport": "tcp", "round_trips": "2", "rtt_ms": "20", "limit": "tcp-initial-window", "format": "1"} {
		if got := records[1][slices.Index(records[0], name)]; got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
}

func TestHTML(t *testing.T) {
	text := output(t, render.HTML)
	if i := strings.IndexAny(text, "\x1b\u202e"); i >= 0 {
		t.Errorf("the page has a control character after %q", text[i-80:i])
	}
	page := Must(html.Parse(strings.NewReader(text)))
	plots, shown := make(map[string]int), make(map[string]bool)
	chapter := ""
	for node := range page.Descendants() {
		switch {
		case node.Type == html.TextNode && strings.Contains(node.Data, "<script>"):
			shown[node.Parent.Data] = true
		case node.Type != html.ElementNode:
		case node.Data == "h2":
			chapter = node.FirstChild.Data
		case node.Data == "svg":
			plots[chapter]++
		case node.Data == "script" || slices.ContainsFunc(node.Attr, func(a html.Attribute) bool { return a.Key == "src" || a.Key == "href" }):
			t.Errorf("the page has an element %s with %v", node.Data, node.Attr)
		}
	}
	if len(plots) != 4 || !shown["td"] || !shown["text"] || !shown["p"] {
		t.Errorf("the plots are %v, and names are text in %v", plots, shown)
	}
}

func TestOneNetworkGivesLabelledBars(t *testing.T) {
	page := func(rtts ...time.Duration) string {
		var results bench.Results
		for i, rtt := range rtts {
			results.Rows = append(results.Rows, bench.Row{Network: &bench.Network{RTT: rtt}, Latency: bench.Latency{P50: 41.7 + float64(i)}})
		}
		var text strings.Builder
		Succeed(render.HTML(&text, &results))
		return text.String()
	}
	const label, axis = ">41.7</text>", ">round-trip time (ms)</text>"
	if one := page(time.Second); !strings.Contains(one, label) || strings.Contains(one, axis) {
		t.Error("one round-trip time is not drawn as a labelled bar")
	}
	if !strings.Contains(page(time.Second, 2*time.Second), axis) {
		t.Error("two round-trip times are not drawn as a line")
	}
}

// Whatever ReadResults accepts can be shown.
func FuzzStoredResults(f *testing.F) {
	f.Add(stored(f))
	f.Add([]byte(`{"format":1}`))
	f.Add([]byte(`{"format":1,"rows":[{},{"network":{"loss":-1},"p95_ms":-1,"messages":[{"bytes":-5}]}]}`))
	f.Add([]byte(`{"format":1,"rows":[{"network":{"loss":1e308},"p50_ms":1.79e308,"client_cpu_ms":1e308,"bytes_sent":1}]}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		results, err := bench.ReadResults(bytes.NewReader(text))
		if err != nil {
			return
		}
		for _, format := range []func(io.Writer, *bench.Results) error{render.Table, render.Details, render.CSV, render.HTML} {
			if err := format(io.Discard, results); err != nil {
				t.Error(err)
			}
		}
	})
}
