package handover

import (
	"bytes"
	"crypto/tls"
	"fmt"

	"github.com/hybridtls/hybridtls/internal/outcome"
	"github.com/hybridtls/hybridtls/internal/session"
	"github.com/hybridtls/hybridtls/internal/settings"
)

// metPrefix starts the entry of Extra whose last byte is the strictest policy
// that a session of crypto/tls's met.
const metPrefix = "hybridtls met "

// guardSessions keeps crypto/tls from resuming a session that falls short of
// the policy, and lets a config for one connection share ticket keys with the rest.
func (g Guard) guardSessions(s settings.Settings, config *tls.Config) {
	if cache := config.ClientSessionCache; cache != nil && s.Policy != settings.Prefer {
		config.ClientSessionCache = shelf{cache, fmt.Sprintf("%s%d ", metPrefix, s.Policy)}
	}
	if config == s.Origin && s.Policy == settings.Prefer { // it lasts, and so do its automatic keys
		return
	}
	s.IsClient = false // the rest is called only on a server
	keys := s
	keys.Config = config
	wrap, unwrap := config.WrapSession, config.UnwrapSession
	if wrap == nil {
		wrap = func(state tls.ConnectionState, stored *tls.SessionState) ([]byte, error) {
			return session.Keys(&keys).EncryptTicket(state, stored)
		}
	}
	if unwrap == nil {
		unwrap = func(ticket []byte, state tls.ConnectionState) (*tls.SessionState, error) {
			return session.Keys(&keys).DecryptTicket(ticket, state)
		}
	}
	config.WrapSession, config.UnwrapSession = wrap, unwrap
	if s.Policy == settings.Prefer {
		return
	}
	config.WrapSession = func(state tls.ConnectionState, stored *tls.SessionState) ([]byte, error) {
		// crypto/tls may issue its ticket before VerifyConnection has had its say.
		if outcome.Of(&state) == nil && g.approve(&outcome.Outcome{Settings: s}, &state) == nil {
			stored.Extra = append(stored.Extra, append([]byte(metPrefix), byte(s.Policy)))
		}
		return wrap(state, stored)
	}
	config.UnwrapSession = func(ticket []byte, state tls.ConnectionState) (*tls.SessionState, error) {
		stored, err := unwrap(ticket, state)
		if err != nil || stored == nil || outcome.Of(&state) != nil || met(stored) >= s.Policy {
			return stored, err
		}
		return nil, nil
	}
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
