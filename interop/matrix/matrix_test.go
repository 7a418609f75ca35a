package matrix

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"go/version"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testenv"
	"github.com/hybridtls/hybridtls/interop/matrix/internal/trial"
)

const usualSeeds = 69

var (
	seeds     = flag.Int("seeds", usualSeeds, "how many hierarchies to try")
	firstSeed = flag.Int("first", 0, "the seed of the first hierarchy")
)

func on(setup trial.Setup, stacks ...trial.Stack) (paths []trial.Path) {
	for _, stack := range stacks {
		paths = append(paths, trial.Path{Setup: setup, Stack: stack})
	}
	return paths
}

// A build is the program of the endpoints, made in one way.
type build struct {
	name    string
	command []string // after "go"
	paths   []trial.Path
	engine  []trial.Stack // those that our engine runs, which has every algorithm
}

var (
	plain = build{"plain", []string{"build"}, slices.Concat(
		on(trial.WithOptions, trial.Ours, trial.Ours12, trial.QUIC),
		on(trial.Guarded, trial.Ours, trial.Std, trial.Std12),
		on(trial.EitherRole, trial.Std, trial.Std12),
		on(trial.LostEarly, trial.Std, trial.Std12),
		on(trial.LostLate, trial.Std, trial.Std12),
		on(trial.Watched, trial.Ours, trial.Ours12, trial.Std, trial.Std12, trial.QUIC),
		on(trial.OnlyOurRoots, trial.Std),
	), []trial.Stack{trial.Ours}}
	hooked  = build{"hooked", []string{"tool", "hybridgo", "build"}, on(trial.WithOptions, trial.QUIC), []trial.Stack{trial.QUIC}}
	rebuilt = build{"rebuilt", []string{"tool", "hybridgo", "build", "-all"}, slices.Concat(
		on(trial.Unaware, trial.Std, trial.Std12, trial.QUIC),
		on(trial.Guarded, trial.Std),
		on(trial.Watched, trial.Std),
	), []trial.Stack{trial.Std, trial.QUIC}}
	ruled = build{"rebuilt, with HYBRIDTLS_CONFIG", nil, on(trial.UnderRules, trial.Std, trial.Std12, trial.QUIC), rebuilt.engine}
)

// knows reports whether a stack has the algorithms that a plan needs.
func (b *build) knows(stack trial.Stack, a algorithm) bool {
	old := stack == trial.Ours12 || stack == trial.Std12
	return a == classical || slices.Contains(b.engine, stack) || a == mlDSA && !old && version.Compare(runtime.Version(), "go1.27") >= 0
}

// endpoints starts a build, and returns the means to ask it about a plan.
func (b *build) endpoints(t *testing.T, program string, env ...string) func(*testing.T, *rendering) []trial.Result {
	cmd := exec.Command(program)
	cmd.Env, cmd.Stderr = env, t.Output()
	stdin, stdout := Must(cmd.StdinPipe()), json.NewDecoder(Must(cmd.StdoutPipe()))
	Succeed(cmd.Start())
	t.Cleanup(func() {
		stdin.Close()
		cmd.Wait()
	})
	return func(t *testing.T, r *rendering) (results []trial.Result) {
		err := json.NewEncoder(stdin).Encode(trial.Request{Dir: r.dir, Paths: b.paths, At: later, Options: r.Options})
		if err = cmp.Or(err, stdout.Decode(&results)); err != nil || len(results) != len(b.paths) {
			t.Fatalf("%s: %d results: %v", b.name, len(results), err)
		}
		return results
	}
}

func (r *rendering) rules() string {
	text := fmt.Sprintf("[[rule]]\nname = \"matrix\"\nrole = %q\n", map[bool]string{true: "client", false: "server"}[r.IsClient])
	if r.RulesVerify {
		text += fmt.Sprintf("roots = [%q]\n", trial.Roots)
	}
	if !r.noLists {
		text += fmt.Sprintf("crls = [%q]\ncrl_partial = %t\n", trial.Lists, r.PartialLists)
	}
	return r.write("rules.toml", []byte(text))
}

func findOpenSSL(t *testing.T) string {
	path := cmp.Or(os.Getenv("HYBRIDTLS_OPENSSL"), "openssl")
	if out, _ := exec.Command(path, "list", "-signature-algorithms").Output(); !strings.Contains(string(out), "ML-DSA-44") {
		stop := t.Skip
		if os.Getenv("HYBRIDTLS_REQUIRE_PEERS") != "" {
			stop = t.Fatal
		}
		stop("the oracle is OpenSSL 3.5 or later; set HYBRIDTLS_OPENSSL")
	}
	return path
}

// A matrix has the programs, and counts what the seeds have brought about.
type matrix struct {
	openssl, command, rebuilt string
	running                   map[*build]func(*testing.T, *rendering) []trial.Result
	seen                      map[string]int
}

func TestMatrix(t *testing.T) {
	bin := t.TempDir()
	m := &matrix{findOpenSSL(t), filepath.Join(bin, "hybridtls"), filepath.Join(bin, rebuilt.name), map[*build]func(*testing.T, *rendering) []trial.Result{}, map[string]int{}}
	testenv.Go(t, testenv.Root(), "tool", "hybridgo", "build", "-o", m.command, "./cmd/hybridtls")
	for _, b := range []*build{&plain, &hooked, &rebuilt} {
		program, verb := filepath.Join(bin, b.name), slices.Index(b.command, "build")+1
		testenv.Go(t, testenv.Root(), slices.Concat(b.command[:verb], []string{"-C", "interop"}, b.command[verb:], []string{"-o", program, "./matrix/internal/endpoints"})...)
		m.running[b] = b.endpoints(t, program)
	}
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { m.try(t, newPlan(seed)) })
	}
	for _, what := range slices.Sorted(maps.Keys(m.seen)) {
		t.Logf("%5d %s", m.seen[what], what)
	}
	if *firstSeed == 0 && m.seen["seeds"] >= usualSeeds {
		m.requireVariety(t)
	}
}

func (m *matrix) try(t *testing.T, p *plan) {
	t.Log(p)
	ask := func(at time.Time, wideHosts bool) verdict {
		return oracle{p.render(t.TempDir(), variant{noFalcon: true, wideHosts: wideHosts}), t, m.openssl, at}.verdict()
	}
	want := ask(later, false)
	atAdmission, withWideHosts := want, want
	if p.has(expired, staleList) {
		atAdmission = ask(start, false)
	}
	if p.has(narrowMail, narrowURI) {
		withWideHosts = ask(later, true)
	}
	m.note(p, want)
	check := func(path string, got trial.Outcome, want verdict) {
		if got.Admitted != want.admits {
			t.Errorf("%s: admitted is %t (resumed: %t), want %+v\n%s", path, got.Admitted, got.Resumed, want, got.Err)
		}
		m.seen[fmt.Sprintf("%s: admitted is %t", path, got.Admitted)]++
		if got.Resumed {
			m.seen[path+": resumed"]++
		}
	}

	r := p.render(t.TempDir(), variant{})
	check("cert verify", r.certVerify(t, m.command), want)
	open, next := r.tunnel(t, m.command)
	if check("a new tunnel", next, atAdmission); open != nil {
		check("an open tunnel", *open, atAdmission)
	}
	m.running[&ruled] = ruled.endpoints(t, m.rebuilt, "HYBRIDTLS_CONFIG="+r.rules())
	for b, run := range m.running {
		for i, result := range run(t, r) {
			path, want := b.paths[i], want
			switch {
			case path.Setup == trial.OnlyOurRoots: // which has no judge, and shows that the test can tell
				if result.Fresh.Admitted && !want.admits {
					m.seen[controlFails]++
				}
				continue
			case path.Setup == trial.Unaware && (!p.noLists || p.has(distrusted, trustedOnlyFor, distrustedFor)):
				continue // such a program cannot be told of those
			case path.Setup == trial.Unaware:
				if want = withWideHosts; want.admits && !atAdmission.admits {
					m.seen[onlyWide]++
				}
			}
			// crypto/tls puts each chain whole into a ticket, and with ML-DSA that can outgrow quic-go's buffer.
			if !slices.Contains(b.engine, path.Stack) && strings.Contains(result.Returning.Err, "CRYPTO_BUFFER_EXCEEDED") {
				result.Returning = result.Fresh
			}
			if b.knows(path.Stack, p.needs()) || !want.admits { // what lacks an algorithm must still refuse
				check(b.describe(path), result.Fresh, want)
				check(b.describe(path)+", returning", result.Returning, want)
			}
		}
	}
}

func (b *build) describe(path trial.Path) string {
	return fmt.Sprintf("%s: %s on %s", b.name, path.Setup, path.Stack)
}

const (
	controlFails = "a config without the judge admits a peer that it should not"
	onlyWide     = "only wide hosts admit the peer"
)

// note counts the causes of refusals, and the features of hierarchies that pass.
func (m *matrix) note(p *plan, v verdict) {
	m.seen["seeds"]++
	for _, reason := range v.reasons {
		m.seen["refused: "+reason]++
	}
	for feature, has := range p.features() {
		if has {
			m.seen[fmt.Sprintf("%s: admitted is %t", feature, v.admits)]++
		}
	}
}

func (p *plan) features() map[string]bool {
	some := func(is func(*certificate) bool) bool { return slices.ContainsFunc(p.certs, is) }
	return map[string]bool{
		"a client": p.IsClient, "a server": !p.IsClient,
		"classical": p.needs() == classical, "ML-DSA": p.needs() == mlDSA, "Falcon": p.needs() == falconDSA,
		"no lists": p.noLists, "partial lists": !p.noLists && p.PartialLists, "a missing list": !p.noLists && p.has(missingList),
		"a list signer":       !p.noLists && some(p.signsLists),
		"a cross-certificate": some(func(c *certificate) bool { return c.issuer.name == "other root" }),
		"a trusted CA below":  some(func(c *certificate) bool { return c.trusted && !c.selfSigned() && slices.Contains(p.cas, c.subject) }),
	}
}

// requireVariety fails if the seeds have left a part of the matrix empty.
func (m *matrix) requireVariety(t *testing.T) {
	wanted, both := []string{controlFails, onlyWide}, []string{"cert verify", "a new tunnel", "an open tunnel"}
	for _, reason := range []string{
		"certificate revoked", "certificate rejected", "certificate has expired", "CRL has expired", "unable to get certificate CRL",
		"unable to get local issuer certificate", "unsuitable certificate purpose", "hostname mismatch",
		"excluded subtree violation", "permitted subtree violation", "path length constraint exceeded",
	} {
		wanted = append(wanted, "refused: "+reason)
	}
	both = slices.AppendSeq(both, maps.Keys(new(plan).features()))
	for b := range m.running {
		for _, path := range b.paths {
			if name := b.describe(path); path.Setup != trial.OnlyOurRoots {
				both, wanted = append(both, name, name+", returning"), append(wanted, name+", returning: resumed")
			}
		}
	}
	for _, what := range both {
		wanted = append(wanted, what+": admitted is true", what+": admitted is false")
	}
	for _, what := range wanted {
		if m.seen[what] == 0 {
			t.Errorf("no seed has brought about %q", what)
		}
	}
}
