package probe

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"slices"
	"time"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/internal/catalog"
	"github.com/hybridtls/hybridtls/internal/settings"
	"github.com/hybridtls/hybridtls/kex"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/quicext"
	"github.com/hybridtls/hybridtls/tlsext"
)

// perHost is how many handshakes one server sees at once.
const perHost = 4

type prober struct {
	Options
	ctx    context.Context
	addr   string
	result Result
}

func newProber(ctx context.Context, addr string, opts Options) *prober {
	p := &prober{Options: opts, ctx: ctx, addr: addr}
	p.result = Result{
		Host: addr, Transport: "tcp", Hellos: make(map[string]bool),
		Groups: []string{}, Signatures: []string{}, Chain: []Certificate{}, Findings: []string{},
	}
	p.Timeout = cmp.Or(p.Timeout, 10*time.Second)
	if p.ServerName == "" {
		p.ServerName, _, _ = net.SplitHostPort(addr)
	}
	if p.QUIC {
		p.result.Transport = "quic"
		if len(p.ALPN) == 0 {
			p.ALPN = []string{"h3"}
		}
	}
	if p.Groups == nil {
		p.Groups = catalog.Groups()
	}
	if p.Schemes == nil {
		p.Schemes = pki.Builtin().Schemes()
	}
	return p
}

// canName reports whether hellos may name what crypto/tls lacks.
func (p *prober) canName() bool { return !p.QUIC || quicext.Hooked() }

// anyScheme offers every signature scheme that it can, and then the given options.
func (p *prober) anyScheme(options ...tlsext.Option) []tlsext.Option {
	if !p.canName() {
		return options
	}
	return append([]tlsext.Option{tlsext.WithSchemes(p.Schemes...)}, options...)
}

// everything offers every sound group, with the usual key shares.
func (p *prober) everything() hello {
	if !p.canName() {
		return hello{}
	}
	groups := kex.All()
	for _, g := range p.Groups {
		if g.Class != hybrid.Broken && settings.FindGroup(groups, g.ID) == nil {
			groups = append(groups, g)
		}
	}
	return hello{options: p.anyScheme(tlsext.WithGroups(groups...))}
}

func (p *prober) tryAll(hellos ...hello) []answer {
	answers := make([]answer, len(hellos))
	each(len(hellos), perHost, func(i int) { answers[i] = p.try(hellos[i]) })
	return answers
}

func (p *prober) run() Result {
	// Sent together, these take one timeout to tell a dead host from an intolerant one.
	classical := []tls.CurveID{tls.X25519, tls.CurveP256, tls.CurveP384, tls.CurveP521}
	first := p.tryAll(p.everything(), hello{}, hello{curves: classical})
	full, usual, small := first[0], first[1], first[2]
	if !full.ok && !usual.ok && !small.ok && !p.QUIC && spoke(small) {
		small = p.try(hello{curves: classical, maxVersion: tls.VersionTLS12})
	}
	large := usual
	if full.ok {
		large = full
	}
	p.result.Hellos["small"], p.result.Hellos["large"] = small.ok || alerted(small) && large.ok, large.ok

	switch {
	case !large.ok && small.ok:
		p.describe(small)
		p.scan(false)
		p.intolerant("A small hello gets through, and one with a post-quantum key share does not: " + large.err.Error())
	case !large.ok && !alerted(usual):
		p.unreachable(usual.err)
	case !large.ok:
		if alone, ok := p.scan(true); ok { // a server that has only groups which no client offers unasked
			p.judge(alone)
		} else {
			p.refused(usual.err)
		}
	default:
		p.scan(true)
		p.judge(large)
		if p.result.Verdict == PostQuantum && usual.ok && usual.report.WhyClassical != "" {
			p.find("A client with the default groups gets " + usual.report.Group + ", which is classical.")
			p.result.NextStep = "Enable X25519MLKEM768 on the server too: it is the one that most clients have."
		}
		p.trySplits(full.ok)
	}
	if p.ctx.Err() != nil {
		p.unreachable(p.ctx.Err()) // an unfinished probe must not pass for a verdict
	}
	return p.result
}

// scan tries each group and scheme alone. It returns an answer that succeeded, if any did.
func (p *prober) scan(largePasses bool) (best answer, ok bool) {
	groups := p.Groups
	if !largePasses {
		groups = settings.Filter(groups, func(g hybrid.Group) bool { return g.Class == hybrid.Classical })
		for _, g := range p.Groups {
			if g.Class != hybrid.Classical {
				p.result.Untested = append(p.result.Untested, g.Name)
			}
		}
	}
	var hellos []hello
	for _, g := range groups {
		hellos = append(hellos, hello{options: p.anyScheme(tlsext.WithGroups(g))})
	}
	var working hybrid.Group
	for i, a := range p.tryAll(hellos...) {
		if a.untested {
			p.result.Untested = append(p.result.Untested, groups[i].Name)
		} else if a.ok && a.report.Version == "TLS 1.3" {
			p.result.Groups = append(p.result.Groups, groups[i].Name)
			if !ok {
				best, working, ok = a, groups[i], true
			}
		}
	}
	if ok {
		p.scanSchemes(working)
	}
	return best, ok
}

func (p *prober) scanSchemes(group hybrid.Group) {
	var hellos []hello
	for _, s := range p.Schemes {
		if p.canName() {
			hellos = append(hellos, hello{options: []tlsext.Option{tlsext.WithGroups(group), tlsext.WithSchemes(s)}})
		} else {
			p.result.Untested = append(p.result.Untested, s.Name())
		}
	}
	for i, a := range p.tryAll(hellos...) {
		if a.ok {
			p.result.Signatures = append(p.result.Signatures, p.Schemes[i].Name())
		}
	}
}

// trySplits sends the large hello that has worked again, in pieces.
func (p *prober) trySplits(offerEverything bool) {
	if p.QUIC {
		return
	}
	var segments hello
	if offerEverything {
		segments = p.everything()
	}
	records := segments
	segments.split, records.split = inSegments, inRecords
	answers := p.tryAll(segments, records)
	p.result.Hellos["split_segments"], p.result.Hellos["split_records"] = answers[0].ok, answers[1].ok
	if !answers[1].ok {
		p.find("A hello that is split over two TLS records fails: " + answers[1].err.Error())
	}
	if !answers[0].ok {
		p.intolerant("A large hello gets through in one piece, and not when it is split over two TCP segments, as it is on most networks: " + answers[0].err.Error())
	}
}

// accepted returns the names of the accepted groups of one class.
func (p *prober) accepted(class hybrid.Class) (names []string) {
	for _, g := range p.Groups {
		if g.Class == class && slices.Contains(p.result.Groups, g.Name) {
			names = append(names, g.Name)
		}
	}
	return names
}
