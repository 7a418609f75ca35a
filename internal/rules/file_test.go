package rules

import (
	"bytes"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/hybridtls/hybridtls/internal/judge"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
)

const stored = "../../testdata/stored/rules1.toml"

func TestStoredFileAsPeopleSaveIt(t *testing.T) {
	clean, dir := Must(os.ReadFile(stored)), t.TempDir()
	in := func(name string) string { return filepath.Join(dir, name) }
	notepad := bytes.ReplaceAll(clean, []byte("\n"), []byte("\r\n"))
	for name, data := range map[string][]byte{
		"clean": clean, "with a mark": append([]byte("\uFEFF"), notepad...),
		"UTF-16": Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(notepad)),
	} {
		f := Must(Parse(in("rules.toml"), data))
		got := []any{f.Rules.Policy, f.Report, f.Metrics, f.Rules.List, f.Files}
		want := []any{judge.RequireAll, in("tls.jsonl"), in("app.prom"), []judge.Rule{
			{Name: "payments", Role: judge.Client, Hosts: []string{"*.pay.example", "**.bank.example"}, Policy: judge.RequireKeyExchange, End: time.Date(2027, 7, 1, 0, 0, 0, 0, time.UTC)},
			{Name: "cluster", Addresses: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("2001:db8::1/128")}, Ports: []uint16{2379, 2380}, Policy: judge.RequireAll},
		}, []Files{{}, {Roots: []string{in("root.pem")}, CRLs: []string{in("lists/issuing.crl")}, PartialCRLs: true, Cert: in("node.pem"), Key: in("node.key"), digests: f.Files[1].digests}}}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
	}
}

// In these texts a semicolon ends a line.
func parse(text string) (*File, error) {
	return Parse("rules", []byte(strings.ReplaceAll(text, ";", "\n")))
}

func TestFaultsNameTheLineAndTheCure(t *testing.T) {
	for text, want := range map[string]string{
		``:                     `:1: the file is empty`,
		`# policy = "prefer"`:  `:1: the file is empty`,
		`;polcy = "prefer"`:    `:2: unknown key "polcy"; the keys of a file are metrics, policy, report`,
		`Policy = "prefer"`:    `:1: unknown key`,
		`policy = "all"`:       `:1: unknown policy "all"; the valid ones are prefer,`,
		`policy = require-all`: `as in policy = "require-kex"|must be TOML`,
		`policy = "prefer";policy = "require-all"`: `:2: `,
		`hosts = ["a"]`:                                                 `:1: hosts is for a rule`,
		`[[rule]];report = "log"`:                                       `:2: report is for the whole file`,
		`[rule]`:                                                        `:1: "rule" is not a table`,
		`[[rules]]`:                                                     `with the line [[rule]]`,
		`rule = [{name = "a"}]`:                                         `with the line [[rule]]`,
		`[[rule]];hosts = "a"`:                                          `:2: the value is of the wrong kind; write it once, as in hosts = [`,
		`[[rule]];hosts = ["a",;5]`:                                     `:3: the value is of the wrong kind; write it once, as in hosts = [`,
		`[[rule]];hosts = [["a"]]`:                                      `:2: the value is of the wrong kind`,
		`[[rule]];until = {Year = 2030}`:                                `:2: the value is of the wrong kind`,
		`[[rule]];until = 0000-12-31`:                                   `:2: 0000-12-31 is not a day`,
		`[[rule]];hosts = []`:                                           `:2: hosts is an empty list`,
		`[[rule]];hosts = ["a:443"]`:                                    `:2: "a:443" is not a host`,
		`[[rule]];hosts = ["a.*.b"]`:                                    `is not a host`,
		`[[rule]];hosts = ["a*b"]`:                                      `is not a host`,
		`[[rule]];hosts = ["*"]`:                                        `is not a host`,
		`[[rule]];role = "server";hosts = ["a"]`:                        `:3: hosts cannot match on a server`,
		`[[rule]];role = ""`:                                            `:2: unknown role`,
		`[[rule]];[[rule]];;addresses = ["a.test"]`:                     `:4: "a.test" is not an address`,
		`[[rule]];addresses = ["10.0.0.1/8"]`:                           `write 10.0.0.0/8 for the range`,
		`[[rule]];addresses = ["::ffff:1.2.3.4"]`:                       `write it as IPv4`,
		`[[rule]];ports = [65536]`:                                      `:2: 65536 is not a port`,
		`[[rule]];until = 2027-02-30`:                                   `:2: `,
		`[[rule]];until = 2027-01-01;crls = ["a"]`:                      `:2: until is for exceptions`,
		`[[rule]];key = "a"`:                                            `:2: key needs cert`,
		`[[rule]];roots = [""]`:                                         `:2: roots has an empty name`,
		`[[rule]];crl_partial = true`:                                   `:2: crl_partial needs crls`,
		`[[rule]];name = "a";[[rule]];name = "a"`:                       `:4: an earlier rule has the name`,
		`metrics = "a";[[rule]];cert = "a"`:                             `:1: metrics names a file that is in other use`,
		`policy = "require-all";[[rule]];ports = [1];policy = "prefer"`: `:4: this rule is weaker`,
		`policy = "require-all";[[rule]];addresses = ["::1", "10.0.0.1"];policy = "prefer"`:            `:4: this rule is weaker`,
		`[[rule]];addresses = ["10.0.0.1"];[[rule]];hosts = ["a"];policy = "require-all"`:              `:1: forged DNS`,
		`policy = "require-all";[[rule]];addresses = ["::1", "127.0.0.0/8"];policy = "prefer"`:         `<nil>`,
		`policy = "require-all";[[rule]];role = "server";addresses = ["::/0"];policy = "prefer"`:       `<nil>`,
		`[[rule]];addresses = ["10.0.0.1"];[[rule]];name = "rest";policy = "require-all"`:              `:1: forged DNS could lead a client into this rule instead of the stricter "rest"`,
		`[[rule]];addresses = ["10.0.0.1"];[[rule]];ports = [1];crls = ["a"]`:                          `:1: forged DNS`,
		`[[rule]];addresses = ["10.0.0.1"];[[rule]];hosts = ["a"];roots = ["a"]`:                       `:1: forged DNS`,
		`[[rule]];addresses = ["10.0.0.1"];roots = ["b"];[[rule]];hosts = ["a"];roots = ["a"]`:         `<nil>`,
		`[[rule]];addresses = ["10.0.0.1"];[[rule]];role = "server";policy = "require-all"`:            `<nil>`,
		`[[rule]];addresses = ["10.0.0.1"];[[rule]];addresses = ["10.0.0.0/8"];policy = "require-all"`: `<nil>`,
		`[[rule]];ports = [1];[[rule]];policy = "require-all"`:                                         `<nil>`,
		strings.Repeat(" ", MaxSize+1): `over the limit`,
	} {
		_, err := parse(text)
		if !slices.ContainsFunc(strings.Split(want, "|"), func(part string) bool { return strings.Contains(fmt.Sprint(err), part) }) {
			t.Errorf("%.80s: error is %v, want %s", text, err, want)
		}
	}
}

func TestRuleThatCannotMatch(t *testing.T) {
	for text, want := range map[string]string{
		`[[rule]];cert = "a";[[rule]];roots = ["b"]`:                             `:3: the rule "rule 2" has no effect, because "rule 1" comes first`,
		`[[rule]];role = "client";[[rule]];hosts = ["a"]`:                        `:3: the rule "rule 2" has no effect`,
		`[[rule]];role = "client";[[rule]];role = "server";[[rule]];ports = [1]`: `:5: the rule "rule 3" has no effect`,
		`[[rule]];role = "client";[[rule]]`:                                      `<nil>`,
		`[[rule]];until = 2030-01-01;[[rule]];ports = [1];[[rule]]`:              `<nil>`,
	} {
		if err := Must(parse(text)).unreachable(); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: error is %v, want %s", text, err, want)
		}
	}
}

func TestUnknownPlaceAcrossMidnight(t *testing.T) {
	shared := new(shelf)
	e := &edition{trust: []*shelf{nil, shared, shared}, pair: make([]*shelf, 3), File: Must(parse(
		`policy = "require-all";[[rule]];role = "server";policy = "prefer";until = 2030-06-30;[[rule]];ports = [1];[[rule]];ports = [2]`))}
	place, midnight := judge.Place{Role: judge.Server, AddressUnknown: true}, time.Date(2030, 7, 1, 0, 0, 0, 0, time.UTC)
	before, after := e.gistFor(place, midnight.Add(-1)), e.gistFor(place, midnight.In(time.FixedZone("west", -3600)))
	if before.Policy != judge.Prefer || after.Policy != judge.RequireAll || len(after.names) != 2 || len(after.checks) != 1 {
		t.Errorf("before %+v, and after %+v", before, after)
	}
}

func TestWeakenings(t *testing.T) {
	const (
		strict    = `policy = "require-all";`
		exception = `[[rule]];name = "x";hosts = ["a"];policy = "prefer";`
		checked   = `[[rule]];name = "c";roots = ["r"];`
	)
	for _, test := range []struct{ before, after, want string }{
		{strict + exception + checked, strict + exception + checked, ""},
		{`policy = "prefer"`, strict, ""},
		{strict + exception, strict, ""},
		{strict + exception, strict + exception + `until = 2030-01-01`, ""},
		{checked, checked + `crls = ["l"]`, ""},
		{strict, `policy = "require-kex"`, "from require-all to require-kex"},
		{strict, strict + exception, `"x" takes new connections`},
		{strict + exception, strict + strings.Replace(exception, `"a"`, `"a", "b"`, 1), `"x" takes new connections`},
		{strict + exception + `until = 2030-01-01`, strict + exception + `until = 2031-01-01`, "lasts longer"},
		{strict + checked, strict, `"c" no longer takes`},
		{checked, `[[rule]];name = "c"`, "other roots"},
		{checked + `crls = ["l"]`, checked + `crls = ["l"];crl_partial = true`, "less of revocation"},
		{strict + checked + exception, strict + exception + checked, "now comes after"},
		{strict + `report = "log"`, strict, "turned off"},
	} {
		got := strings.Join(Must(parse(test.after)).weakenings(Must(parse(test.before))), "; ")
		if (got == "") != (test.want == "") || !strings.Contains(got, test.want) {
			t.Errorf("from %s to %s: got %q, want %q", test.before, test.after, got, test.want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(Must(os.ReadFile(stored)))
	f.Fuzz(func(t *testing.T, data []byte) {
		if file, err := Parse("rules", data); err == nil && len(file.weakenings(file)) > 0 {
			t.Errorf("it is weaker than itself: %q", file.weakenings(file))
		}
	})
}
