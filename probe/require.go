package probe

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/judge"
	"github.com/hybridtls/hybridtls/report"
	"github.com/hybridtls/hybridtls/sig"
)

func (p *prober) policy() judge.Policy {
	if p.Enforced {
		return max(judge.Policy(p.Require), judge.RequireKeyExchange)
	}
	return judge.Policy(p.Require)
}

func (p *prober) fail(format string, args ...any) {
	if why := fmt.Sprintf(format, args...); !slices.Contains(p.result.Unmet, why) {
		p.result.Unmet = append(p.result.Unmet, why)
	}
	p.result.Met = false
}

func (p *prober) cannotTell(why string) {
	if p.policy() > judge.Prefer {
		p.fail("cannot tell, because %s", why)
	}
}

// challenge plays the clients that the server should refuse. The lists have shown
// what one machine takes, and these hellos are repeated in case there are more.
func (p *prober) challenge(choice answer) {
	policy := p.policy()
	if choice.version < tls.VersionTLS13 {
		return
	}
	if p.Certificate != nil {
		h := p.ordinary()
		h.identify = true
		p.identified = p.repeat(h, minRepeats)
	}
	if !p.Enforced {
		return
	}
	weak := map[string]hello{noSuchGroup: {groups: settings.Filter(p.offered, not(policy.AllowsGroup)), shares: p.small().shares}}
	if policy >= judge.RequireAll && p.canName() {
		weak[noSuchScheme] = hello{groups: p.usable(choice), schemes: p.usualFirst(settings.Filter(p.Schemes, not(policy.AllowsScheme)))}
	}
	if policy == judge.RequireCNSA2 && p.canName() {
		h := p.ordinary()
		h.suites = []uint16{tls.TLS_AES_128_GCM_SHA256, tls.TLS_CHACHA20_POLY1305_SHA256}
		weak["lacks its cipher suite"] = h
	}
	for _, kind := range slices.Sorted(maps.Keys(weak)) {
		if h := weak[kind]; len(h.groups) > 0 && slices.ContainsFunc(p.repeat(h, minRepeats), func(a answer) bool { return a.fate == accepted }) {
			p.admits = append(p.admits, kind)
		}
	}
}

func not[T any](test func(T) bool) func(T) bool { return func(v T) bool { return !test(v) } }

// rule says what was required, whether that is met, and how far the server has come.
func (p *prober) rule() {
	r, policy := &p.result, p.policy()
	r.Required, r.Enforced, r.Met = "verdict-only", p.Enforced, true
	r.KeyExchangeStep, r.CertificateStep = p.steps()
	if policy > judge.Prefer {
		r.Required = judge.PolicyNames[policy]
	}
	if r.Verdict != PostQuantum {
		p.fail("its verdict is %s", r.Verdict)
	}
	if policy == judge.Prefer || r.Version == "" {
		return
	}
	if p.obstacle != nil {
		p.cannotTell("the probe could not go on to its end")
	}
	for _, c := range p.shown {
		if c.fault != nil {
			p.fail("its chain with the %s key is not trusted: %v", c.key, c.fault)
		}
	}
	for _, a := range p.met {
		err := p.judgeClient(a)
		switch refusal, _ := errors.AsType[*judge.Refusal](err); {
		case err == nil || r.Verdict != PostQuantum:
		case refusal == nil:
			p.fail("an ordinary client fails: %v", err)
		case refusal.Authentication != "" && r.CertificateStep == StepClassical && !r.Mixed:
			p.fail("it has shown no post-quantum chain")
		default:
			why := refusal.KeyExchange + refusal.Authentication
			p.fail("an ordinary client does not get that level (%s)", why)
		}
	}
	if len(p.met) == 0 && r.Verdict == PostQuantum {
		p.cannotTell("no ordinary client has met it")
	}
	if p.Enforced {
		p.ruleOnEnforcement()
	}
	if p.Certificate != nil {
		p.ruleOnCertificate()
	}
	if !r.Met && r.NextStep == nothingToDo {
		r.NextStep = "Mend what keeps it from the requirement, and probe it again."
	}
}

// judgeClient gives a handshake of ours to the judge, as a client under the policy would.
func (p *prober) judgeClient(a answer) error {
	c := p.chainOf(a)
	if a.err != nil || c == nil {
		return cmp.Or(a.err, errors.New("it showed no chain"))
	}
	f := judge.Facts{
		IsClient: true, KeyExchange: judge.RateKeyExchange(a.version, settings.FindGroup(p.offered, a.group), a.suite),
		WhyClassical: report.PeerChoseClassical, Peer: c.strength,
	}
	if c.fault != nil { // which has been said
		f.Peer = judge.CNSA2
	}
	return judge.Judge(&f, p.policy(), nil).Err
}

// below returns what the server is known to accept that a policy forbids, and what such has not been tried.
func (p *prober) below(policy judge.Policy) (groups, schemes, unknown []string) {
	r := &p.result
	sort := func(list *[]string, accepted []string, name string, allowed bool) {
		if !allowed && slices.Contains(accepted, name) {
			*list = append(*list, name)
		} else if !allowed && slices.Contains(r.Untested, name) {
			unknown = append(unknown, name)
		}
	}
	for version := uint16(tls.VersionTLS12); version >= versionSSL3; version-- {
		sort(&groups, r.Versions, tls.VersionName(version), false)
	}
	for _, g := range p.Groups {
		sort(&groups, r.Groups, g.Name, policy.AllowsGroup(g))
	}
	for _, s := range p.Schemes {
		sort(&schemes, r.Signatures, s.Name(), policy.AllowsScheme(s))
	}
	for _, c := range p.shown {
		if !policy.AllowsChain(c.strength) {
			schemes = append(schemes, "a chain with the "+c.key+" key")
		}
	}
	return groups, schemes, unknown
}

func (p *prober) ruleOnEnforcement() {
	groups, schemes, unknown := p.below(p.policy())
	switch weak := slices.Concat(groups, schemes); {
	case len(weak) > 0:
		p.fail("it does not refuse clients below that: it accepts %s", strings.Join(weak, ", "))
	case len(p.admits) > 0:
		p.fail("it does not always refuse a client that %s", strings.Join(p.admits, ", or that "))
	case len(unknown) > 0:
		p.cannotTell(fmt.Sprintf("%d weaker algorithms or versions are untested, such as %s", len(unknown), unknown[0]))
	}
	if p.policy() >= judge.RequireAll && p.result.ClientCertificateRequested && p.Certificate == nil {
		p.result.Untested = append(p.result.Untested, "client_certificates")
		p.find("It asks for a client certificate, and which kinds it refuses is untested without one.")
	}
}

// ruleOnCertificate wants a certificate that meets the policy to be admitted, and a weaker one to be refused.
func (p *prober) ruleOnCertificate() {
	policy, own := p.policy(), p.rateOwn()
	isWeak := func(code tls.SignatureScheme) bool {
		scheme := settings.FindScheme(p.Schemes, code)
		return scheme != nil && !policy.AllowsScheme(scheme)
	}
	if len(p.identified) == 0 {
		p.cannotTell("the client certificate could not be tried")
	}
	for _, a := range p.identified {
		switch taken := a.identity == admitted; {
		case !a.asksForCertificate:
			p.find("It asks for no client certificate.")
		case a.identity == unanswered:
			p.cannotTell("it closed the connection without a word on the client certificate")
		case !policy.AllowsChain(own) && p.Enforced:
			if taken {
				p.fail("it admits the client certificate, which is below that")
			}
		case !taken:
			p.fail("it does not take the client certificate")
		case !policy.AllowsChain(own):
			p.fail("the client certificate is below that")
		case p.Enforced && slices.ContainsFunc(a.requested, isWeak):
			p.cannotTell("its request for a certificate lists weaker schemes; try such a certificate from a CA that it trusts")
		}
	}
}

// steps tell how far the server has come with its key exchange, and with its certificates.
func (p *prober) steps() (keyExchange, certificates Step) {
	r := &p.result
	if r.Version == "" {
		return StepUnknown, StepUnknown
	}
	groups, _, untestedGroups := p.below(judge.RequireKeyExchange)
	_, schemes, untested := p.below(judge.RequireAll)
	refuses := func(kind string) bool { // CNSA 2.0's weak clients are not classical
		return p.obstacle == nil && !r.Mixed && (!slices.Contains(p.admits, kind) || p.policy() == judge.RequireCNSA2)
	}
	switch keyExchange = StepOffers; {
	case r.Verdict == Inconclusive:
		keyExchange = StepUnknown
	case r.Verdict != PostQuantum:
		keyExchange = StepClassical
	case len(groups)+len(untestedGroups) == 0 && refuses(noSuchGroup):
		keyExchange = StepEnforces
	}
	isPostQuantum := func(c *shownChain) bool { return c.proved && c.strength >= judge.PostQuantum }
	switch certificates = StepOffers; {
	case !slices.ContainsFunc(p.shown, isPostQuantum) && (len(p.shown) == 0 || r.Version == "TLS 1.3" && len(r.Signatures) == 0):
		certificates = StepUnknown
	case !slices.ContainsFunc(p.shown, isPostQuantum), r.Mixed && !r.PostQuantumAuthentication:
		certificates = StepClassical
	case len(schemes) == 0 && len(untested) == 0 && refuses(noSuchScheme):
		certificates = StepEnforces
	}
	return keyExchange, certificates
}

const noSuchGroup, noSuchScheme = "has no such group", "knows no such signature"

// usualFirst puts the schemes that clients usually offer before the others, for a server that reads only the start of a list.
func (p *prober) usualFirst(schemes []sig.Scheme) []sig.Scheme {
	usual := func(s sig.Scheme) bool { return settings.FindScheme(settings.DefaultSchemes(), s.CodePoint()) != nil }
	return slices.Concat(settings.Filter(settings.DefaultSchemes(), func(s sig.Scheme) bool { return settings.FindScheme(schemes, s.CodePoint()) != nil }),
		settings.Filter(schemes, not(usual)))
}
