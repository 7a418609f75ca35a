package render

import (
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"

	"github.com/hybridtls/hybridtls/internal/safetext"
	"github.com/hybridtls/hybridtls/probe"
)

//go:embed audit.html
var pageSource string

var page = template.Must(template.New("").Funcs(template.FuncMap{
	"line": safetext.Line, "key": keyOf, "time": timestamp, "chains": chains,
	"join":  func(items []string) string { return safetext.Line(strings.Join(items, "; ")) },
	"steps": func() []probe.Step { return []probe.Step{probe.StepClassical, probe.StepOffers, probe.StepEnforces} },
	"list":  func(items []string) string { return safetext.Line(strings.Join(items, ", ")) },
}).Parse(pageSource))

// short stands for the verdict of a post-quantum endpoint that does not meet what was required.
const short probe.Verdict = "falling-short"

// A section has the endpoints of one verdict.
type section struct {
	Verdict probe.Verdict
	Meaning string
	Results []probe.Result
}

// HTML writes one page that needs no other file. It gives the share of endpoints
// that meet the requirement, and then each endpoint with its next step, the worst first.
func HTML(w io.Writer, audit Audit) error {
	sections := []section{
		{Verdict: probe.Intolerant, Meaning: "Post-quantum clients cannot connect to these."},
		{Verdict: probe.Classical, Meaning: "Traffic to these can be recorded now, and read once a quantum computer exists."},
		{Verdict: short, Meaning: "These choose a post-quantum key exchange, and yet do not meet the requirement."},
		{Verdict: probe.Unreachable, Meaning: "Nothing speaks TLS at these addresses."},
		{Verdict: probe.Inconclusive, Meaning: "The probe could not judge these."},
		{Verdict: probe.PostQuantum, Meaning: "These choose a post-quantum key exchange, and meet the requirement."},
	}
	var postQuantum, authenticated, weaker int
	var requirements []string
	for _, r := range slices.SortedStableFunc(slices.Values(audit.Results), worstFirst) {
		verdict := r.Verdict
		if postQuantum += count(verdict == probe.PostQuantum); verdict == probe.PostQuantum && r.Required != "" && !r.Met {
			verdict = short
		}
		if !slices.Contains(requirements, r.Requirement()) {
			requirements = append(requirements, r.Requirement())
		}
		i := slices.IndexFunc(sections, func(s section) bool { return s.Verdict == verdict })
		if i < 0 {
			return fmt.Errorf("%q has the unknown verdict %q", r.Host, r.Verdict)
		}
		sections[i].Results = append(sections[i].Results, r)
		authenticated += count(r.Verdict == probe.PostQuantum && r.PostQuantumAuthentication && r.Trusted)
		weaker += count(becameWeaker(r))
	}
	met := len(sections[len(sections)-1].Results)
	began, version := audit.began()
	return page.Execute(w, map[string]any{
		"Total": len(audit.Results), "PostQuantum": postQuantum, "Authenticated": authenticated, "Weaker": weaker,
		"Percent": 100 * met / max(1, len(audit.Results)), // rounded down, so that 100 means all
		"Met":     met, "Requirements": requirements, "Skipped": audit.Skipped, "Began": began, "Version": version,
		"Sections": slices.DeleteFunc(sections, func(s section) bool { return len(s.Results) == 0 }),
	})
}

func becameWeaker(r probe.Result) bool {
	return slices.ContainsFunc(r.Changes, func(c probe.Change) bool { return c.Weaker })
}

// worstFirst orders the endpoints of one verdict.
func worstFirst(a, b probe.Result) int {
	return cmp.Or(
		count(becameWeaker(b))-count(becameWeaker(a)),
		strings.Compare(a.Version, b.Version),
		count(a.Trusted)-count(b.Trusted),
		count(a.PostQuantumAuthentication)-count(b.PostQuantumAuthentication),
		len(b.Findings)-len(a.Findings),
	)
}

func count(yes bool) int {
	if yes {
		return 1
	}
	return 0
}
