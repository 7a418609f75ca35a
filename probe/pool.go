package probe

import (
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"slices"
	"strings"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/judge"
	"github.com/hybridtls/hybridtls/kex"
	"github.com/hybridtls/hybridtls/report"
)

// One address may stand for several machines, as behind a balancer or a router that looks at
// the first packet. Only the same hello, sent again and again, can show that they differ.
const (
	budget     = 30 // connections to one address, of which the repeats take what is left
	minRepeats = 4
)

// ordinary is the hello of our own client with its defaults, under the policy that is required.
func (p *prober) ordinary() hello {
	h := large(settings.Filter(kex.Default(), p.canOffer))
	h.schemes = p.usualFirst(p.Schemes)
	if !p.ownSchemes {
		h.schemes = settings.DefaultSchemes()
	}
	if p.policy() == judge.RequireCNSA2 && p.canName() {
		h.groups, h.schemes = settings.Filter(p.offered, p.policy().AllowsGroup), settings.Filter(h.schemes, p.policy().AllowsScheme)
		h.shares, h.suites = h.groups, []uint16{judge.CNSA2Suite}
	}
	return h
}

// sample meets the server as an ordinary client, for as long as the budget lasts.
func (p *prober) sample(choice answer) {
	h := p.ordinary()
	if choice.version < tls.VersionTLS13 && p.result.Hellos["large"] {
		h = large(settings.Filter(kex.Default(), p.canOffer))
	} else if !p.result.Hellos["large"] {
		return
	}
	p.met = p.repeat(h, max(minRepeats, budget-p.connections))
	if p.differ(p.met...) && slices.ContainsFunc(p.met, answer.saysNo) && h.schemes != nil { // find out what the one that refuses can do
		p.differ(p.repeat(large(settings.Filter(kex.Default(), p.canOffer)), 2*minRepeats)...)
	}
}

// repeat returns the answers that are established. It sends the second hello in segments.
func (p *prober) repeat(h hello, times int) (answers []answer) {
	for i, start := 0, p.connections; i < times && (i < minRepeats || p.connections < start+times); i++ {
		if h.split = nil; i == 1 && p.result.Hellos["split_segments"] {
			h.split = inSegments
		}
		a, established := p.ask(h)
		if !established {
			break
		}
		p.note(a)
		if answers = append(answers, a); a.timedOut() {
			break
		}
	}
	return answers
}

// differ takes the answers to like hellos. Unless they are all the same, it says so and keeps them for the verdict.
func (p *prober) differ(answers ...answer) bool {
	var kinds []string
	for _, a := range answers {
		if kind := p.outline(a); !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
		}
	}
	if len(kinds) < 2 {
		return false
	}
	p.result.Mixed, p.mixed = true, append(p.mixed, answers...)
	p.find("Its answers to the same hello differ, as those of a mixed pool or a router do, and the worst decides: " + strings.Join(kinds, "; ") + ".")
	return true
}

func (p *prober) outline(a answer) string {
	if a.fate != accepted {
		return "a refusal"
	}
	parts := []string{tls.VersionName(a.version)}
	if a.group != 0 {
		parts = append(parts, p.groupName(a.group))
	}
	if len(a.chain) > 0 {
		parts = append(parts, fmt.Sprintf("the certificate %.8x", sha256.Sum256(a.chain[0])), fmt.Sprint(len(a.chain), " in its chain"))
	}
	if a.asksForCertificate {
		parts = append(parts, "a request for a certificate")
	}
	if a.err != nil {
		parts = append(parts, "a failure")
	}
	return strings.Join(parts, ", ")
}

// worstOfPool lowers a post-quantum verdict to that of the worst machine that has been met.
func (p *prober) worstOfPool() {
	isClassical := func(a answer) bool {
		group := settings.FindGroup(p.offered, a.group)
		return a.fate == accepted && (a.version < tls.VersionTLS13 || group != nil && group.Class != hybrid.PostQuantum)
	}
	const findIt = "Find the machine behind this address that differs from the others, and upgrade it."
	switch {
	case p.result.Verdict != PostQuantum:
	case slices.ContainsFunc(p.mixed, isClassical):
		p.result.WhyClassical = report.PeerChoseClassical
		p.conclude(Classical, "Some of its answers are post-quantum, and some are classical.", findIt)
	case slices.ContainsFunc(p.mixed, func(a answer) bool { return a.fate != accepted }):
		p.conclude(Inconclusive, "It turns down some of the hellos that it otherwise accepts.", findIt)
	case p.relented > 1 && !p.limited:
		p.conclude(Inconclusive, "It has dropped several large hellos, and no small one.", findIt)
	}
}
