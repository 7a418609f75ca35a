package rebuilt_test

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
)

var (
	seeds     = flag.Int("seeds", 400, "how many scenarios TestSameTrace draws")
	firstSeed = flag.Int("seed", 0, "the first of them")
)

// An excuse is one row of the manual's table of differences.
type excuse struct {
	row string // its first cell

	// One of these is set. Both traces lose the entries that omits names, and allows passes a pair of entries.
	omits  func(s *scenario, e entry) bool
	allows func(key, ours, theirs string) bool
}

func endsIn(key string, suffixes ...string) bool {
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(key, suffix) })
}

var excuses = []excuse{
	{row: "Hellos", allows: func(key, ours, theirs string) bool {
		return endsIn(key, ".Extensions") || endsIn(key, ".SignatureSchemes", ".SupportedCurves") && strings.HasPrefix(ours, strings.TrimSuffix(theirs, "}"))
	}},
	{row: "Several chains", omits: func(s *scenario, _ entry) bool { return s.postQuantumChain }},
	{row: "VerifyConnection", omits: func(s *scenario, e entry) bool {
		return s.signerFails && strings.HasPrefix(e.key, "VerifyConnection.") || s.uselessChain && e.key == "VerifyPeerCertificate" ||
			e.key == "VerifyConnection.rejected.PeerCertificates"
	}},
	{row: "Padding", allows: func(key, ours, theirs string) bool {
		const reserved, head = "\x80\x00\x79\x33", 4 + 1 // the length, and the number of the try
		padding, ok := strings.CutPrefix(ours, theirs+reserved)
		return key == "parameters" && ok && len(padding) >= head && strings.Trim(padding[head:], "\x00") == ""
	}, omits: func(s *scenario, e entry) bool {
		return (e.key == "Sign" || e.key == "Sign.Rand") && s.quic && slices.Contains(s.choices, "client.EncryptedClientHelloConfigList")
	}},
	{row: "Panics", omits: func(s *scenario, _ entry) bool { return s.panicked }},
	{row: "Rand and Time", allows: func(key, _, _ string) bool { return endsIn(key, "Rand", "Time") }},
	{row: "Sessions", allows: func(key, ours, theirs string) bool {
		return endsIn(key, ".Extra") && strings.ReplaceAll(ours, ourEntry, "") == theirs
	}},
	{row: "Resumption", omits: func(s *scenario, e entry) bool { return s.lessTrustFrom > 0 && e.round >= s.lessTrustFrom }},
	{row: "Faults of crypto/tls", omits: func(s *scenario, e entry) bool { return s.stdFailsFrom > 0 && e.round >= s.stdFailsFrom }},
	{row: "Errors", allows: func(key, _, _ string) bool { return endsIn(key, ".text", ".AlertError") }},
	{row: "After an alert", omits: func(_ *scenario, e entry) bool { return e.afterAlert }},
	{row: "Secrets", omits: func(s *scenario, e entry) bool {
		return e.key == "KeyLog.CLIENT_EARLY_TRAFFIC_SECRET" || e.key == "before.TLSUnique" || e.key == "Exporter" && s.renegotiates
	}},
}

// compare returns the first difference that has no excuse, and counts the others in used.
func compare(s *scenario, ours, theirs []entry, used map[string]int) string {
	for _, x := range excuses {
		if x.omits == nil {
			continue
		}
		omitted := func(e entry) bool { return x.omits(s, e) }
		kept := func(e entry) bool { return !omitted(e) }
		differs := func(a, b entry) bool { return a.key != b.key || a.value != b.value && allowed(a, b) == "" }
		if !slices.EqualFunc(slices.DeleteFunc(slices.Clone(ours), kept), slices.DeleteFunc(slices.Clone(theirs), kept), func(a, b entry) bool { return !differs(a, b) }) {
			used[x.row]++
		}
		ours, theirs = slices.DeleteFunc(slices.Clone(ours), omitted), slices.DeleteFunc(slices.Clone(theirs), omitted)
	}
	end := []entry{{key: "the end"}}
	ours, theirs = slices.Concat(ours, end), slices.Concat(theirs, end)
	for i := range min(len(ours), len(theirs)) {
		if ours[i] == theirs[i] {
			continue
		}
		row := allowed(ours[i], theirs[i])
		if row == "" {
			return fmt.Sprintf("the engine has %v, and crypto/tls %v", ours[i], theirs[i])
		}
		used[row]++
	}
	return ""
}

func allowed(ours, theirs entry) (row string) {
	for _, x := range excuses {
		if x.allows != nil && ours.key == theirs.key && x.allows(ours.key, ours.value, theirs.value) {
			return x.row
		}
	}
	return ""
}

// differ runs a scenario on crypto/tls, and again with the engine on one side or both.
func differ(seed int, tamper func(*scenario), used map[string]int) string {
	theirs, ours := newScenario(seed), newScenario(seed)
	ours.client.onEngine, ours.server.onEngine = seed%3 != 0, seed%3 != 1
	tamper(ours)
	theirs.run()
	ours.run()
	ours.panicked, ours.stdFailsFrom = theirs.panicked, theirs.stdFailsFrom
	for _, sides := range [][2]*side{{ours.client, theirs.client}, {ours.server, theirs.server}} {
		if difference := compare(ours, sides[0].trace, sides[1].trace, used); difference != "" {
			return fmt.Sprintf("seed %d, %s: %s\n%s", seed, sides[0], difference, strings.Join(ours.choices, ", "))
		}
	}
	return ""
}

// With no variable set, a program sees of the engine what it would see of crypto/tls.
func TestSameTrace(t *testing.T) {
	needAll(t)
	used, failures := make(map[string]int), 0
	for seed := *firstSeed; seed < *firstSeed+*seeds && failures < 20; seed++ {
		if difference := differ(seed, func(*scenario) {}, used); difference != "" {
			t.Error(difference)
			failures++
		}
	}
	t.Log("excused:", used)
	for _, x := range excuses {
		if used[x.row] == 0 && *seeds >= 400 && failures == 0 {
			t.Errorf("nothing needs the excuse %q", x.row)
		}
	}
}

func TestSameTraceNoticesAChange(t *testing.T) {
	needAll(t)
	for name, tamper := range map[string]func(*scenario){
		"sizes of records": func(s *scenario) { s.client.config.DynamicRecordSizingDisabled = true },
		"no tickets":       func(s *scenario) { s.server.config.SessionTicketsDisabled = true },
		"a call less":      func(s *scenario) { s.server.config.VerifyPeerCertificate = nil },
		"a group less":     func(s *scenario) { s.client.config.CurvePreferences = groups[:5] },
	} {
		noticed := false
		for seed := 0; seed < 100 && !noticed; seed++ {
			noticed = differ(seed, tamper, make(map[string]int)) != ""
		}
		WantEqual(t, name+" is noticed", noticed, true)
	}
}

func TestExcusesAreTheManualsRows(t *testing.T) {
	_, section, _ := strings.Cut(string(Must(os.ReadFile("../../../docs/rebuild.md"))), "\n## What differs from crypto/tls\n")
	section, _, _ = strings.Cut(section, "\n## ")
	var rows, names []string
	for _, cell := range regexp.MustCompile(`(?m)^\| (.+?) \|`).FindAllStringSubmatch(section, -1) {
		rows = append(rows, strings.ReplaceAll(cell[1], "`", ""))
	}
	for _, x := range excuses {
		names = append(names, x.row)
	}
	WantEqual(t, "the table", strings.Join(rows, ", "), "Subject, "+strings.Join(names, ", "))
}
