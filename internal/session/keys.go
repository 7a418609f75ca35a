package session

import (
	"crypto/rand"
	"crypto/tls"
	"time"

	"github.com/hybridtls/hybridtls/internal/settings"
)

// Keys returns a config whose EncryptTicket and DecryptTicket use the ticket
// keys in force: those set on the config in use, else those set on the caller's
// original, else automatic ones. It is never the caller's config itself, because
// those methods write to their receiver.
func Keys(s *settings.Settings) *tls.Config {
	if keys := withOwnKeys(s.Config); keys != nil {
		return keys
	}
	if s.Origin != s.Config {
		if keys := withOwnKeys(s.Origin); keys != nil {
			return keys
		}
	}
	memory := s.Memory()
	memory.AutoKeysOnce.Do(func() { memory.AutoKeys = &tls.Config{Time: s.Origin.Time} })
	return memory.AutoKeys
}

// withOwnKeys returns a copy of config if the caller has given it ticket keys,
// and otherwise nil. crypto/tls does not say which holds, but it shows: only
// automatic keys are drawn afresh after a year has passed.
func withOwnKeys(config *tls.Config) *tls.Config {
	probe := &keyProbe{clock: time.Now()}
	keys := config.Clone()
	keys.Rand, keys.Time, keys.SessionTicketsDisabled = probe, probe.yearLater, false
	keys.DecryptTicket(nil, tls.ConnectionState{}) // settles the SessionTicketKey field
	probe.drawn = false
	keys.DecryptTicket(nil, tls.ConnectionState{})
	if probe.drawn {
		return nil
	}
	keys.Rand, keys.Time = nil, config.Time
	return keys
}

type keyProbe struct {
	clock time.Time
	drawn bool
}

func (p *keyProbe) Read(b []byte) (int, error) {
	p.drawn = true
	return rand.Read(b)
}

func (p *keyProbe) yearLater() time.Time {
	p.clock = p.clock.Add(365 * 24 * time.Hour)
	return p.clock
}

// Seal turns state into a ticket, with the config's WrapSession if it has one.
func Seal(s *settings.Settings, connection func() tls.ConnectionState, state *tls.SessionState) ([]byte, error) {
	if wrap := s.Config.WrapSession; wrap != nil {
		return wrap(connection(), state)
	}
	return Keys(s).EncryptTicket(tls.ConnectionState{}, state)
}

// Open undoes [Seal]. It returns nil for a ticket that is not ours.
func Open(s *settings.Settings, connection func() tls.ConnectionState, ticket []byte) (*tls.SessionState, error) {
	if unwrap := s.Config.UnwrapSession; unwrap != nil {
		return unwrap(append([]byte(nil), ticket...), connection())
	}
	return Keys(s).DecryptTicket(ticket, tls.ConnectionState{})
}
