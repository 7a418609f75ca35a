package session

import (
	"crypto/rand"
	"crypto/tls"
	"time"

	"github.com/hybridtls/hybridtls/internal/engine/settings"
)

// Keys returns a config whose EncryptTicket and DecryptTicket use the ticket
// keys in force: those set on the config in use, or else the caller's original's.
// As in crypto/tls, automatic keys live in that original, so its clones have them.
func Keys(e settings.Endpoint, config *tls.Config) *tls.Config {
	if config != e.Origin {
		if keys := withOwnKeys(config); keys != nil {
			return keys
		}
	}
	if drawsSafely(e.Origin) && !e.Origin.SessionTicketsDisabled {
		return e.Origin
	}
	// The original would draw secrets from Rand, or has no keys to give.
	if keys := withOwnKeys(e.Origin); keys != nil {
		return keys
	}
	return &e.Memory().TicketKeys
}

func drawsSafely(config *tls.Config) bool { return config.Rand == nil || config.Rand == rand.Reader }

// WarmKeys makes the original config draw its automatic keys, as any handshake
// of crypto/tls's does, so that clones which are made from now on share them.
func WarmKeys(s *settings.Settings) {
	if drawsSafely(s.Origin) {
		s.Origin.DecryptTicket(nil, tls.ConnectionState{})
	}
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
	return Keys(s.Endpoint, s.Config).EncryptTicket(tls.ConnectionState{}, state)
}

// Open undoes [Seal]. It returns nil for a ticket that is not ours.
func Open(s *settings.Settings, connection func() tls.ConnectionState, ticket []byte) (*tls.SessionState, error) {
	if unwrap := s.Config.UnwrapSession; unwrap != nil {
		return unwrap(append([]byte(nil), ticket...), connection())
	}
	return Keys(s.Endpoint, s.Config).DecryptTicket(ticket, tls.ConnectionState{})
}
