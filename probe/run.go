package probe

import (
	"cmp"
	"context"
	"crypto/tls"
	"math"
	"net/netip"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/internal/catalog"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/kex"
	"github.com/hybridtls/hybridtls/kex/classical"
	"github.com/hybridtls/hybridtls/kex/x25519kyber"
	"github.com/hybridtls/hybridtls/pki"
)

// A prober examines one target.
type prober struct {
	Options
	ctx     context.Context
	pace    *rate.Limiter
	target  target
	offered []hybrid.Group // all that a hello to this target can have, in our order

	address    string // the one that is probed, unless a proxy chooses
	ownSchemes bool   // the options have named them

	control  hello // a small one that the server accepts
	obstacle error // why the server is asked nothing more
	refused  bool  // nothing listens there

	connections int
	relented    int  // how often a large hello was dropped, and then accepted
	limited     bool // a control has failed

	groups map[tls.CurveID]bool // that it has chosen in TLS 1.3
	shown  []*shownChain        // the preferred one first

	met        []answer // those of an ordinary client
	identified []answer // the same, with a certificate
	mixed      []answer // to like hellos, which differ
	admits     []string // the weak clients that it has accepted

	result Result
}

func examineOne(ctx context.Context, t target, address string, opts Options, pace *rate.Limiter) *prober {
	p := &prober{
		Options: opts, ctx: ctx, pace: pace, target: t, address: address, ownSchemes: opts.Schemes != nil,
		groups: make(map[tls.CurveID]bool), result: newResult(t.label),
	}
	p.result.ServerName = opts.ServerName
	p.fillDefaults()
	switch err := noRoute(address); {
	case slices.ContainsFunc(p.ALPN, func(name string) bool { return name == "" || len(name) > math.MaxUint8 }):
		p.conclude(Inconclusive, "No hello could be written: an application protocol's name must have 1 to 255 bytes.", "Correct the list of protocols.")
	case p.Proxy != nil && t.quic:
		p.conclude(Inconclusive, "QUIC cannot go through a proxy.", "Probe it without one.")
	case p.Proxy == nil && err != nil:
		p.unfinished(err)
	case t.startTLS != nil && t.startTLS.Leave != nil && !p.Thorough:
		p.glance()
	default:
		p.run()
	}
	if ctx.Err() != nil {
		p.unfinished(ctx.Err())
	}
	if _, err := netip.ParseAddr(t.host); err != nil && p.Proxy != nil {
		p.find("The proxy has chosen among the name's addresses, so there may be others.")
	}
	p.rule()
	return p
}

const defaultTimeout = 10 * time.Second

func (p *prober) fillDefaults() {
	p.Timeout = cmp.Or(p.Timeout, defaultTimeout)
	host, _, _ := strings.Cut(p.target.host, "%")
	p.ServerName = cmp.Or(p.ServerName, host)
	if p.target.quic {
		p.result.Transport = "quic"
		if len(p.ALPN) == 0 {
			p.ALPN = []string{"h3"}
		}
	}
	if p.Groups == nil {
		if p.Groups = catalog.Groups(); !p.target.quic {
			p.Groups = append(p.Groups, otherGroups...)
		}
	}
	if p.Schemes == nil {
		p.Schemes = pki.Builtin().Schemes()
	}
	p.offered = settings.Filter(append(kex.All(), without(p.Groups, kex.All())...), p.canOffer)
}

func without(groups, unwanted []hybrid.Group) []hybrid.Group {
	return settings.Filter(groups, func(g hybrid.Group) bool { return settings.FindGroup(unwanted, g.ID) == nil })
}

func ofClass(groups []hybrid.Group, classes ...hybrid.Class) []hybrid.Group {
	return settings.Filter(groups, func(g hybrid.Group) bool { return slices.Contains(classes, g.Class) })
}

// small is a classical client's hello.
func (p *prober) small() hello {
	return hello{groups: ofClass(p.offered, hybrid.Classical), shares: []hybrid.Group{classical.X25519()}}
}

// large is a post-quantum client's hello, with these groups.
func large(groups []hybrid.Group) hello {
	return hello{groups: groups, shares: []hybrid.Group{x25519kyber.X25519MLKEM768(), classical.X25519()}}
}

// run asks first what decides the verdict, in case the server soon stops answering.
func (p *prober) run() {
	first, ok := p.open()
	if !ok {
		return
	}
	p.result.Hellos["small"] = true
	choice, working, fault := p.choice(first)
	if p.obstacle != nil {
		p.unfinished(p.obstacle)
		return
	}
	if p.result.Hellos["large"] && !p.target.quic {
		fault = p.trySplits(working, choice)
	}
	if choice.version == tls.VersionTLS13 {
		p.listGroups(choice, first)
		p.listSchemes(choice)
	}
	p.listVersions(choice)
	p.proveKeyTransport()
	p.challenge(choice)
	p.sample(choice)
	p.describe(choice)
	p.judge(choice, fault)
	p.worstOfPool()
}

// glance is for a server that counts unfinished handshakes against our address. It meets that as an ordinary client.
func (p *prober) glance() {
	h := p.ordinary()
	h.identify = p.Certificate != nil
	a := p.try(h)
	if a.fate == declined || a.fate == dropped && !a.timedOut() {
		a = p.try(hello{groups: p.small().groups, newest: tls.VersionTLS12, schemes: p.Schemes})
	}
	switch {
	case a.fate == ours:
		p.unfinished(a.err)
	case a.fate != accepted && !p.redirect(a):
		p.explain(a)
	}
	if a.fate != accepted {
		return
	}
	p.note(a)
	if p.met, p.result.Hellos["large"], p.groups[a.group] = []answer{a}, true, a.version == tls.VersionTLS13; h.identify {
		p.identified = p.met
	}
	p.describe(a)
	r := &p.result
	r.Versions = append(r.Versions, r.Version)
	if a.version == tls.VersionTLS13 {
		r.Groups = append(r.Groups, r.Group)
	}
	for version := a.version - 1; version >= versionSSL3; version-- {
		r.Untested = append(r.Untested, tls.VersionName(version))
	}
	for _, g := range p.Groups {
		r.Untested = append(r.Untested, g.Name)
	}
	for _, s := range p.Schemes {
		r.Untested = append(r.Untested, s.Name())
	}
	r.Untested = slices.DeleteFunc(r.Untested, func(name string) bool { return name == r.Group })
	p.find("It got only an ordinary client's hello, since it would block our address after 100 others. A thorough probe sends those.")
	p.judge(a, "")
}

// choice returns what the server picks when it is offered all that gets through,
// and the hello that did. A fault is what makes the server intolerant.
func (p *prober) choice(first answer) (a answer, working hello, fault string) {
	sound := ofClass(p.offered, hybrid.PostQuantum, hybrid.Classical)
	candidates := []hello{large(sound), large(settings.Filter(kex.Default(), p.canOffer))}
	if settings.FindGroup(sound, first.group) == nil && first.version == tls.VersionTLS13 { // it has only a broken one
		candidates = []hello{large(p.offered)}
	}
	if a, _ = p.insist(candidates[0]); a.fate == accepted {
		p.result.Hellos["large"] = true
		return a, candidates[0], ""
	}
	if last := candidates[len(candidates)-1]; p.obstacle == nil && !a.timedOut() { // perhaps it only minds a rare group
		if usual := p.try(last); usual.fate == accepted {
			p.result.Hellos["large"] = true
			p.find("A hello that offers every group fails: " + a.err.Error())
			return usual, last, ""
		}
	}
	if p.obstacle != nil {
		return first, working, ""
	}
	p.result.Hellos["large"] = false
	if p.control.newest != 0 {
		if small, _ := p.insist(p.small()); small.fate != accepted {
			p.find("It fails on any hello that offers TLS 1.3, so current clients cannot connect: " + a.err.Error())
			return first, working, ""
		}
	}
	return first, working, "A small hello gets through, and one with a post-quantum key share does not: " + a.err.Error()
}

// trySplits sends a large hello that has worked again, in pieces.
func (p *prober) trySplits(h hello, whole answer) (fault string) {
	fails := func(shape string, a answer, established bool) bool {
		if !established {
			p.result.Untested = append(p.result.Untested, shape)
			return false
		}
		if p.result.Hellos[shape] = a.fate == accepted; a.fate == accepted {
			p.note(a)
			p.differ(whole, a)
		}
		return a.fate != accepted
	}
	h.split = inSegments
	if a, established := p.insist(h); fails("split_segments", a, established) {
		fault = "A large hello gets through in one piece, and not when it is split over two TCP segments, as it is on most networks: " + a.err.Error()
	}
	h.split = inRecords
	if a, established := p.ask(h); fails("split_records", a, established) {
		p.find("A hello that is split over two TLS records fails: " + a.err.Error())
	}
	return fault
}
