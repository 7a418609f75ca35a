package handover

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"slices"

	"github.com/hybridtls/hybridtls/internal/engine/facts"
	"github.com/hybridtls/hybridtls/internal/engine/identity"
	"github.com/hybridtls/hybridtls/internal/engine/outcome"
	"github.com/hybridtls/hybridtls/internal/engine/session"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/judge"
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

// guardCache holds a client's sessions to the settings.
func (g sessionGuard) guardCache(guarded *tls.Config) {
	s := g.settings
	if guarded.ClientSessionCache == nil {
		return
	}
	shelf := &shelf{guard: g, cache: guarded.ClientSessionCache}
	if s.Policy != judge.Prefer {
		shelf.prefix = fmt.Sprintf("%s%d ", metPrefix, s.Policy)
	}
	guarded.ClientSessionCache = shelf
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
	guarded.WrapSession = wrap
	if s.Policy != judge.Prefer {
		guarded.WrapSession = func(state tls.ConnectionState, stored *tls.SessionState) ([]byte, error) {
			if outcome.Of(&state) == nil && g.wouldPass(state) {
				stored.Extra = append(stored.Extra, append([]byte(metPrefix), byte(s.Policy)))
			}
			return wrap(state, stored)
		}
	}
	guarded.UnwrapSession = func(ticket []byte, state tls.ConnectionState) (*tls.SessionState, error) {
		stored, err := unwrap(ticket, state)
		if err != nil || stored == nil || !g.acceptsTicket(stored, outcome.Of(&state)) {
			return nil, err
		}
		return stored, nil
	}
}

// wouldPass judges a server's handshake for its ticket, which crypto/tls may issue
// before VerifyConnection has had its say.
func (g sessionGuard) wouldPass(state tls.ConnectionState) bool {
	s, err := inRole(g.settings, false)
	return err == nil && approve(s, new(facts.Handshake), &state, g.narrowed) == nil
}

// acceptsTicket judges a server's session. ran is nil if crypto/tls runs the handshake.
func (g sessionGuard) acceptsTicket(stored *tls.SessionState, ran *outcome.Outcome) bool {
	switch {
	case ran != nil && ran.Endpoint.Options == g.settings.Options:
		return true // the engine is about to judge it
	case ran == nil && met(stored) < g.settings.Policy:
		return false
	}
	s, err := inRole(g.settings, false)
	return err == nil && g.passes(s, stored)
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
	if ours := session.From(s.Options.Set(), stored); ours != nil {
		known = ours.ForJudge(s)
	} else if peer, chains, ok := peerOf(s.Options.Set(), stored); ok {
		known = chainAlone(s, peer, chains) // its shelf or its mark vouches for the rest
	} else {
		return false
	}
	verdict := identity.Judge(s, known)
	if verdict.Err != nil || checkNamedScheme(s, known.Certificates) != nil {
		return false
	}
	// The judge may have found other paths, but the connection would have the session's.
	passed := countAmong(known.Paths, verdict.Paths)
	return verdict.Paths == nil || passed == len(known.Paths) || passed > 0 && !g.everyChain
}

// countAmong returns how many of paths are in the other list too.
func countAmong(paths, other [][]*x509.Certificate) (n int) {
	for _, path := range paths {
		if slices.ContainsFunc(other, func(o []*x509.Certificate) bool { return slices.EqualFunc(path, o, (*x509.Certificate).Equal) }) {
			n++
		}
	}
	return n
}

// A shelf is the part of a client's cache that holds the sessions of one policy,
// since a session of crypto/tls's does not tell which policy it has met.
type shelf struct {
	guard  sessionGuard
	cache  tls.ClientSessionCache
	prefix string
}

func (c *shelf) Put(key string, cached *tls.ClientSessionState) { c.cache.Put(c.prefix+key, cached) }

func (c *shelf) Get(key string) (*tls.ClientSessionState, bool) {
	cached, ok := c.cache.Get(c.prefix + key)
	if !ok || cached == nil {
		return nil, false
	}
	_, stored, err := cached.ResumptionState()
	if err != nil || stored == nil {
		return nil, false
	}
	s, err := inRole(c.guard.settings, true)
	if err != nil || !c.guard.passes(s, stored) {
		return nil, false
	}
	return cached, true
}
