package rules

import (
	"slices"
	"sync"
	"time"

	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/judge"
	"github.com/hybridtls/hybridtls/internal/pki/anchor"
	"github.com/hybridtls/hybridtls/report"
)

// NeedSocket is that of [settings.Rules].
func (b *Book) NeedSocket() bool { return b.current.Load().Rules.NeedSocket() }

// Apply is that of [settings.Rules].
func (b *Book) Apply(r *settings.Ruling, place judge.Place) {
	g := b.current.Load().gistFor(place, time.Now())
	r.Policy, r.Uncertain = max(r.Policy, g.Policy), r.Uncertain || g.Uncertain
	r.Files.Trust, r.Files.Chain = r.Files.Trust+g.digests.Trust, r.Files.Chain+g.digests.Chain
	if r.Names == nil {
		r.Names = slices.Clip(g.names)
	} else {
		r.Names = append(r.Names, g.names...)
	}
	r.Anchors = append(r.Anchors, g.anchors...)
	for _, c := range g.checks {
		r.Checks = append(r.Checks, c.shelf.check(c.partial))
	}
	for _, pair := range g.pairs {
		chain := pair.Current().Chains[0]
		r.Chains = append(r.Chains, settings.Chain{Pair: chain.Pair, Certs: chain.Certs})
	}
}

// A gist is what the rules of a match ask together, with no file in it twice.
type gist struct {
	judge.Match
	names   []string
	digests report.RuleFiles
	checks  []check
	pairs   []*shelf
	anchors []anchor.ID
}

type check struct {
	shelf   *shelf
	partial bool
}

// A memo keeps the gists of places with an unknown condition, where every rule has to be looked at.
type memo struct {
	sync.Mutex
	day   time.Time // on which they hold, since rules end only at midnight
	gists map[judge.Place]gist
}

const maxGists = 256

func (e *edition) gistFor(place judge.Place, now time.Time) gist {
	if !place.AddressUnknown && !place.HostUnknown {
		return e.gistOf(place, now)
	}
	m, day := &e.unsure, now.Truncate(24*time.Hour)
	m.Lock()
	defer m.Unlock()
	g, known := m.gists[place]
	if stale := !day.Equal(m.day); stale || !known {
		if stale || len(m.gists) == maxGists {
			m.day, m.gists = day, make(map[judge.Place]gist)
		}
		g = e.gistOf(place, now)
		m.gists[place] = g
	}
	return g
}

func (e *edition) gistOf(place judge.Place, now time.Time) gist {
	g := gist{Match: e.Rules.Match(place, now)}
	g.digests = e.AddDigests(g.digests, g.Match)
	for _, i := range g.Rules {
		g.names = append(g.names, e.Rules.List[i].Name)
		if c := (check{e.trust[i], e.Files[i].PartialCRLs}); c.shelf != nil && !slices.Contains(g.checks, c) {
			g.checks = append(g.checks, c)
		}
		// A client shows who it is only to the servers that the rule is meant for.
		if pair := e.pair[i]; pair != nil && (place.Role == judge.Server || !g.Uncertain) && !slices.Contains(g.pairs, pair) {
			g.pairs = append(g.pairs, pair)
		}
		if place.Role == judge.Server || !g.Uncertain { // a client's travel in the clear
			g.anchors = append(g.anchors, e.Files[i].Anchors...)
		}
	}
	return g
}
