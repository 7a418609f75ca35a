package handover

import (
	"bytes"
	"crypto/tls"
	"fmt"

	"github.com/hybridtls/hybridtls/internal/engine/facts"
	"github.com/hybridtls/hybridtls/internal/engine/identity"
	"github.com/hybridtls/hybridtls/internal/engine/outcome"
	"github.com/hybridtls/hybridtls/internal/engine/session"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/judge"
	"github.com/hybridtls/hybridtls/internal/pki/certpath"
)

// metPrefix starts the entry of Extra whose last byte is the strictest policy
// that a session of crypto/tls's met.
const metPrefix = "hybridtls met "

// A sessionGuard keeps a session that we would refuse from being resumed. To refuse
// it in VerifyConnection would be too late. A client has sent its 0-RTT data by then,
// and a server may have issued a new ticket, with which its client would try again.
type sessionGuard struct {
	settings *settings.Settings
	narrowed bool

	// everyChain is set if the connection would show all the session's chains,
	// because we could not take out those that fail.
	everyChain bool
}

// isStricter reports whether we may ask more of a session than crypto/tls does.
func (g sessionGuard) isStricter() bool {
	s := g.settings
	return s.Policy != judge.Prefer || s.NeedsVerifiedChain() || s.Options.Schemes != nil || certpath.AnyTrustSettings()
}

// guardCache holds a client's sessions to the settings. If those ask no more, it
// leaves the cache to crypto/tls, which also drops what is stale.
func (g sessionGuard) guardCache(guarded *tls.Config) {
	if guarded.ClientSessionCache != nil && g.isStricter() {
		guarded.ClientSessionCache = &shelves{guard: g, cache: guarded.ClientSessionCache}
	}
}

// guardTickets holds a server's sessions to the settings, and lets a copy of a
// config share the original's ticket keys.
func (g sessionGuard) guardTickets(guarded *tls.Config) {
	s := g.settings
	wrap, unwrap := guarded.WrapSession, guarded.UnwrapSession
	if wrap == nil {
		wrap = func(state tls.ConnectionState, stored *tls.SessionState) ([]byte, error) {
			return session.Keys(s.Endpoint, guarded).EncryptTicket(state, stored)
		}
	}
	if unwrap == nil {
		unwrap = func(ticket []byte, state tls.ConnectionState) (*tls.SessionState, error) {
			return session.Keys(s.Endpoint, guarded).DecryptTicket(ticket, state)
		}
	}
	guarded.WrapSession = func(state tls.ConnectionState, stored *tls.SessionState) ([]byte, error) {
		if met := g.policyMet(state); met != judge.Prefer {
			stored.Extra = append(stored.Extra, append([]byte(metPrefix), byte(met)))
		}
		return wrap(state, stored)
	}
	guarded.UnwrapSession = func(ticket []byte, state tls.ConnectionState) (*tls.SessionState, error) {
		stored, err := unwrap(ticket, state)
		if err != nil || stored == nil || !g.acceptsTicket(stored, outcome.Of(&state)) {
			return nil, err
		}
		return stored, nil
	}
}

// policyMet judges a server's handshake for its ticket, which crypto/tls may issue
// before VerifyConnection has had its say.
func (g sessionGuard) policyMet(state tls.ConnectionState) judge.Policy {
	if outcome.Of(&state) != nil {
		return judge.Prefer // our own sessions need no mark
	}
	s, err := settle(g.settings, false, "")
	if err != nil || s.Policy == judge.Prefer || approve(s, new(facts.Handshake), &state, g.narrowed) != nil {
		return judge.Prefer
	}
	return s.Policy
}

// acceptsTicket judges a server's session. ran is nil if crypto/tls runs the handshake.
func (g sessionGuard) acceptsTicket(stored *tls.SessionState, ran *outcome.Outcome) bool {
	if ran != nil && ran.Endpoint.Options == g.settings.Options {
		return true // the engine is about to judge it
	}
	s, err := settle(g.settings, false, "")
	return err == nil && (ran != nil || met(stored) >= s.Policy) && g.passes(s, stored)
}

func met(stored *tls.SessionState) judge.Policy {
	for _, entry := range stored.Extra {
		if policy, ok := bytes.CutPrefix(entry, []byte(metPrefix)); ok && len(policy) == 1 {
			return judge.Policy(policy[0])
		}
	}
	return judge.Prefer
}

// passes reports whether a session, of our engine's or of crypto/tls's, would pass under s now.
func (g sessionGuard) passes(s *settings.Settings, stored *tls.SessionState) bool {
	var known judge.Facts
	if ours := session.From(s, stored); ours != nil {
		known = ours.ForJudge(s)
	} else if peer, chains, ok := peerOf(s.Options.Set(), stored); ok && !session.IsCarrier(*stored) {
		known = chainAlone(s, peer, chains) // its shelf or its mark vouches for the rest
	} else {
		return false
	}
	if s.Verifies() && len(known.Certificates) > 0 && len(known.Paths) == 0 {
		return false
	}
	verdict := identity.Judge(s, known)
	if verdict.Err != nil || checkNamedScheme(s, known.Certificates) != nil {
		return false
	}
	// The judge may have found other paths, but the connection would have the session's.
	passed := identity.CountAmong(known.Paths, verdict.Paths)
	return verdict.Paths == nil || passed == len(known.Paths) || passed > 0 && !g.everyChain
}

// shelves divide a client's cache by policy, since a session of crypto/tls's does not tell which it has met.
type shelves struct {
	guard sessionGuard
	cache tls.ClientSessionCache
}

// find returns the settings for a server, and its key on their shelf. They are nil if no handshake could pass.
func (c *shelves) find(key string) (*settings.Settings, string) {
	s, err := settle(c.guard.settings, true, key)
	if err != nil || s.Policy == judge.Prefer {
		return s, key
	}
	return s, fmt.Sprintf("%s%d %s", metPrefix, s.Policy, key)
}

func (c *shelves) Put(key string, cached *tls.ClientSessionState) {
	_, key = c.find(key)
	c.cache.Put(key, cached)
}

func (c *shelves) Get(key string) (*tls.ClientSessionState, bool) {
	s, key := c.find(key)
	cached, ok := c.cache.Get(key)
	if !ok || cached == nil || s == nil {
		return nil, false
	}
	if _, stored, err := cached.ResumptionState(); err != nil || stored == nil || !c.guard.passes(s, stored) {
		return nil, false
	}
	return cached, true
}
