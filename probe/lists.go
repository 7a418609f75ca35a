package probe

import (
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"slices"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/pki/anchor"
	"github.com/hybridtls/hybridtls/sig"
)

// Each list is found by offering what is left, and removing what the server picks.

func (p *prober) listGroups(choice answer, first answer) {
	reachable := settings.Filter(p.Groups, p.canOffer)
	if p.target.quic && !p.result.Hellos["large"] { // where a hello always has a key
		reachable = ofClass(reachable, hybrid.Classical)
	}
	if first.version == tls.VersionTLS13 {
		p.groups[first.group] = true
	}
	p.groups[choice.group] = true
	unknown := func(g hybrid.Group) bool { return !p.groups[g.ID] }
	for left := settings.Filter(reachable, unknown); len(left) > 0; left = settings.Filter(left, unknown) {
		a, established := p.ask(hello{groups: left, oldest: tls.VersionTLS13})
		if !established || a.fate == accepted && a.group == 0 {
			reachable = without(reachable, left)
		}
		if a.fate != accepted || a.group == 0 || a.version != tls.VersionTLS13 {
			break
		}
		p.groups[a.group] = true
	}
	for _, g := range p.Groups {
		if p.groups[g.ID] {
			p.result.Groups = append(p.result.Groups, g.Name)
		} else if settings.FindGroup(reachable, g.ID) == nil {
			p.result.Untested = append(p.result.Untested, g.Name)
		}
	}
}

// listSchemes needs whole handshakes, since TLS 1.3 encrypts the chain.
func (p *prober) listSchemes(choice answer) {
	left := p.Schemes
	defer func() {
		for _, s := range left {
			p.result.Untested = append(p.result.Untested, s.Name())
		}
	}()
	if !p.canName() {
		p.note(choice)
		p.find("Without the QUIC hook, most algorithms cannot be offered. A build by go tool hybridgo has it.")
		return
	}
	groups := p.usable(choice)
	if len(groups) == 0 {
		p.find("Its chain is unknown, since we have none of the groups that get through to it.")
		return
	}
	used := make(map[tls.SignatureScheme]bool)
	for len(left) > 0 {
		a, established := p.ask(hello{groups: groups, schemes: left, anchors: []string{}})
		if left = p.usualFirst(left); established && a.fate != accepted && len(used) == 0 {
			a, established = p.ask(hello{groups: groups, schemes: left, anchors: []string{}})
		}
		p.note(a)
		p.fetchAnchors(groups, a.anchors)
		if established && a.fate != accepted && len(used) > 0 {
			left = nil
		} else if established && a.err != nil {
			p.find("Our client could not finish a handshake with it: " + a.err.Error())
		}
		if a.fate != accepted || a.err != nil || a.scheme == 0 {
			break
		}
		used[a.scheme] = true
		left = slices.DeleteFunc(slices.Clone(left), func(s sig.Scheme) bool { return used[s.CodePoint()] })
	}
	for _, s := range p.Schemes {
		if used[s.CodePoint()] {
			p.result.Signatures = append(p.result.Signatures, s.Name())
		}
	}
}

// fetchAnchors asks for the chain of each root that the server lists.
func (p *prober) fetchAnchors(groups []hybrid.Group, ids []string) {
	const most = 16
	for _, id := range ids {
		known := slices.ContainsFunc(p.result.TrustAnchors, func(a TrustAnchor) bool { return a.ID == id })
		if _, err := anchor.ParseID(id); err != nil || known || len(p.result.TrustAnchors) == most {
			continue
		}
		found := TrustAnchor{ID: id}
		if a, _ := p.ask(hello{groups: groups, schemes: p.Schemes, anchors: []string{id}}); len(a.chain) > 0 {
			p.note(a)
			found.SHA256 = fmt.Sprintf("%x", sha256.Sum256(a.chain[0]))
		}
		p.result.TrustAnchors = append(p.result.TrustAnchors, found)
	}
}

// usable returns one group with which we can finish a handshake, or none. It is the
// server's own choice where possible, so that a fault in that one shows.
func (p *prober) usable(choice answer) []hybrid.Group {
	groups := settings.Filter(p.offered, func(g hybrid.Group) bool {
		return p.groups[g.ID] && g.KEM != nil && (p.result.Hellos["large"] || g.Class == hybrid.Classical)
	})
	if chosen := settings.FindGroup(groups, choice.group); chosen != nil {
		return []hybrid.Group{*chosen}
	}
	return groups[:min(1, len(groups))]
}

// listVersions goes down from the server's choice. In the newest version before
// TLS 1.3, it also looks for a chain with the other kind of key.
func (p *prober) listVersions(choice answer) {
	r := &p.result
	r.Versions = append(r.Versions, tls.VersionName(choice.version))
	if p.target.quic {
		return
	}
	var newest answer
	if choice.version < tls.VersionTLS13 {
		newest = choice
		p.note(choice)
	}
	h := hello{groups: p.small().groups}
	for h.newest = choice.version - 1; h.newest >= versionSSL3; {
		a, established := p.ask(h)
		for v := h.newest; !established && v >= versionSSL3; v-- {
			r.Untested = append(r.Untested, tls.VersionName(v))
		}
		if a.fate != accepted || a.version > h.newest {
			break
		}
		p.note(a)
		if newest.version == 0 {
			newest = a
		}
		r.Versions, h.newest = append(r.Versions, tls.VersionName(a.version)), a.version-1
	}
	if h.newest, h.suites = newest.version, suitesECDSA; newest.version == 0 {
		return
	}
	if slices.Contains(suitesECDSA, newest.suite) {
		h.suites = suitesNotECDSA
	}
	a, established := p.ask(h)
	if p.note(a); !established {
		r.Untested = append(r.Untested, "other_chains")
	}
}

func (p *prober) names() *settings.Options {
	return &settings.Options{Groups: slices.Concat(p.offered, otherGroups), Schemes: p.Schemes}
}

func (p *prober) groupName(id tls.CurveID) string { return p.names().GroupName(id) }
