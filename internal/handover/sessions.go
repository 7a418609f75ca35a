package handover

import (
	"bytes"
	"crypto/tls"
	"fmt"

	"github.com/hybridtls/hybridtls/internal/facts"
	"github.com/hybridtls/hybridtls/internal/outcome"
	"github.com/hybridtls/hybridtls/internal/session"
	"github.com/hybridtls/hybridtls/internal/settings"
)

// metPrefix starts the entry of Extra whose last byte is the strictest policy
// that a session of crypto/tls's met.
const metPrefix = "hybridtls met "

// shelveSessions keeps a client from resuming a session that a laxer policy has stored.
func shelveSessions(s *settings.Settings, guarded *tls.Config) {
	if cache := guarded.ClientSessionCache; cache != nil && s.Policy != settings.Prefer {
		guarded.ClientSessionCache = shelf{cache, fmt.Sprintf("%s%d ", metPrefix, s.Policy)}
	}
}

// guardTickets keeps a server from resuming a session that falls short of the
// policy, and lets a copy of a config share the original's ticket keys.
func guardTickets(s *settings.Settings, guarded *tls.Config, narrowed bool) {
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
	guarded.WrapSession, guarded.UnwrapSession = wrap, unwrap
	if s.Policy == settings.Prefer {
		return
	}
	guarded.WrapSession = func(state tls.ConnectionState, stored *tls.SessionState) ([]byte, error) {
		if outcome.Of(&state) == nil && wouldPass(s, state, narrowed) {
			stored.Extra = append(stored.Extra, append([]byte(metPrefix), byte(s.Policy)))
		}
		return wrap(state, stored)
	}
	guarded.UnwrapSession = func(ticket []byte, state tls.ConnectionState) (*tls.SessionState, error) {
		stored, err := unwrap(ticket, state)
		if err != nil || stored == nil || outcome.Of(&state) != nil || met(stored) >= s.Policy {
			return stored, err
		}
		return nil, nil
	}
}

// wouldPass judges a server's handshake for its ticket, which crypto/tls may issue
// before VerifyConnection has had its say.
func wouldPass(s *settings.Settings, state tls.ConnectionState, narrowed bool) bool {
	s, err := inRole(s, false)
	return err == nil && approve(s, new(facts.Handshake), &state, narrowed) == nil
}

func met(stored *tls.SessionState) settings.Policy {
	for _, entry := range stored.Extra {
		if policy, ok := bytes.CutPrefix(entry, []byte(metPrefix)); ok && len(policy) == 1 {
			return settings.Policy(policy[0])
		}
	}
	return settings.Prefer
}

// A shelf is the part of a client's cache that holds the sessions of one policy.
type shelf struct {
	cache  tls.ClientSessionCache
	prefix string
}

func (s shelf) Get(key string) (*tls.ClientSessionState, bool) { return s.cache.Get(s.prefix + key) }
func (s shelf) Put(key string, cs *tls.ClientSessionState)     { s.cache.Put(s.prefix+key, cs) }
