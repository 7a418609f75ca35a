package identity

import (
	"cmp"
	"crypto/tls"
	"slices"
	"strings"

	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/engine/wire"
	"github.com/hybridtls/hybridtls/internal/judge"
)

// A fit is a set of merits, in which one outweighs all those before it.
type fit int

const (
	hasPostQuantumKey fit = 1 << iota
	isPostQuantum
	maySign
	fitsAuthorities
	fitsAnchors
	fitsChainSchemes
	isCurrent
	fitsPolicy
	fitsHost
)

func (f fit) when(condition bool) fit {
	if condition {
		return f
	}
	return 0
}

// A Candidate is one of the config's Certificates, rated for one peer.
type Candidate struct {
	Cert *tls.Certificate

	position int
	fit      fit
}

// Choose returns the one of the config's Certificates that best suits a peer,
// which may have named a host. The result's Scheme is nil if the peer could use none.
func Choose(s *settings.Settings, host string, peer *wire.Acceptable) (Own, error) {
	if list := s.Config.Certificates; len(list) == 1 && !s.IsClient && !Withheld(&list[0], peer) {
		return Use(s, &list[0], peer.Schemes)
	}
	candidates := Rank(s, host, peer)
	if len(candidates) == 0 && !s.IsClient {
		return Own{}, ErrNotAsked
	}
	var unusable error
	for _, candidate := range candidates {
		// As in crypto/tls, a client does not show a certificate from another CA.
		if s.IsClient && candidate.fit&fitsAuthorities == 0 {
			continue
		}
		own, err := Use(s, candidate.Cert, peer.Schemes) // the policy never rests on the index
		if own.Scheme != nil {
			return own, nil
		}
		unusable = cmp.Or(unusable, err)
	}
	return Own{}, unusable
}

// InOrder reports whether a choice among the config's Certificates is left to [First],
// because nothing in them or in the settings could make one stronger than another.
func InOrder(s *settings.Settings) bool {
	if !s.Options.FirstThatSuits || s.Policy >= judge.RequireAll || s.Options.Schemes != nil || len(s.Ruled().Chains) > 0 {
		return false
	}
	return len(s.Config.Certificates) == 0 || !indexOf(s).postQuantum && !indexOf(s).anchored
}

// First returns the first of the config's Certificates that a peer supports, or nil.
func First(config *tls.Config, supports func(*tls.Certificate) error) *tls.Certificate {
	for i := range config.Certificates {
		if supports(&config.Certificates[i]) == nil {
			return &config.Certificates[i]
		}
	}
	return nil
}

// Rank returns the best certificate of each kind for a peer, best first. Whether
// the peer can check the handshake's signature is left to the caller.
func Rank(s *settings.Settings, host string, peer *wire.Acceptable) []Candidate {
	if len(s.Config.Certificates) == 0 {
		return nil
	}
	x := indexOf(s)
	fits := x.rateEntries(s.Now().Unix(), host, peer)
	best := make([]Candidate, len(x.kinds))
	for i, f := range fits {
		switch cert := &s.Config.Certificates[i]; {
		case !x.anchored:
		case Anchor(cert, peer) != "":
			f |= fitsAnchors | fitsAuthorities
		case Withheld(cert, peer):
			continue
		}
		if s.IsClient && f&fitsAuthorities == 0 {
			f = 0 // so that it hides no other of its kind
		}
		if candidate := &best[x.entries[i].kind]; candidate.Cert == nil || f > candidate.fit {
			*candidate = Candidate{Cert: &s.Config.Certificates[i], position: i, fit: f}
		}
	}
	for i := range best {
		if best[i].Cert != nil {
			best[i].fit |= x.kinds[i].rate(s, best[i].Cert, peer)
		}
	}
	best = slices.DeleteFunc(best, func(c Candidate) bool { return c.Cert == nil })
	slices.SortFunc(best, bestFirst)
	return best
}

func bestFirst(a, b Candidate) int {
	return cmp.Or(cmp.Compare(b.fit, a.fit), cmp.Compare(a.position, b.position))
}

// rateEntries returns the merits in which chains of one kind can differ.
func (x *index) rateEntries(now int64, host string, peer *wire.Acceptable) []fit {
	trusted := make([]bool, len(x.issuers))
	for name := range peer.Authorities.All() {
		if number, known := x.issuers[string(name)]; known {
			trusted[number] = true
		}
	}
	fits := make([]fit, len(x.entries))
	for i := range x.entries {
		e := &x.entries[i]
		fits[i] = isCurrent.when(e.current(now)) |
			fitsAuthorities.when(peer.Authorities.Raw == nil || slices.ContainsFunc(e.issuers, func(n int) bool { return trusted[n] }))
	}
	if host == "" {
		return fits
	}
	name := strings.ToLower(host)
	for _, filed := range [][]int{x.byName[name], x.byName[wildcardFor(name)]} {
		for _, i := range filed {
			fits[i] |= fitsHost
		}
	}
	return fits
}

// rate returns the merits that all the chains of a kind share with cert.
func (k *kind) rate(s *settings.Settings, cert *tls.Certificate, peer *wire.Acceptable) fit {
	scheme := SchemeFor(s.Options.SigningSchemes(), PublicKey(cert))
	postQuantumKey := scheme != nil && scheme.PostQuantum()
	lacks := func(code tls.SignatureScheme) bool { return !peer.ChainSchemes().Has(uint16(code)) }
	return hasPostQuantumKey.when(postQuantumKey) |
		isPostQuantum.when(k.strength >= judge.PostQuantum) |
		maySign.when(k.maySign) |
		fitsChainSchemes.when(!slices.ContainsFunc(k.chainSchemes, lacks)) |
		fitsPolicy.when(s.Policy.AllowsChain(k.strength))
}

// Current returns a test of whether the chain at a position of the config's
// Certificates is within its dates.
func Current(s *settings.Settings) func(position int) bool {
	x, now := indexOf(s), s.Now().Unix()
	return func(i int) bool { return x.entries[i].current(now) }
}
