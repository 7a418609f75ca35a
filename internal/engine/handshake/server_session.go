package handshake

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"math"
	"strings"
	"time"

	"github.com/hybridtls/hybridtls/internal/engine/alert"
	"github.com/hybridtls/hybridtls/internal/engine/keysched"
	"github.com/hybridtls/hybridtls/internal/engine/session"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/engine/wire"
)

const (
	// maxTicketsTried bounds the work that one hello can ask for.
	maxTicketsTried = 5

	// helloAllowance is the room that the next hello may need beyond this one,
	// for a larger key share and the extensions of resumption.
	helloAllowance = 2 << 10

	// maxAgeError is how far a client's idea of a ticket's age may be from ours
	// for its early data to count as fresh (RFC 8446, Section 8.3).
	maxAgeError = time.Minute
)

// helloLimit is the largest hello that a server can be expected to take.
func (c *core) helloLimit() int {
	if c.quic != nil {
		return settings.MaxQUICHello
	}
	return wire.MaxMessage - 1
}

// An acceptedSession is a ticket whose binder has been checked.
type acceptedSession struct {
	session *session.Session
	state   *tls.SessionState
	index   uint16
	age     uint32 // obfuscated
}

// findSession resumes the first offered session that would still pass.
func (s *Server) findSession(m wire.Message) error {
	if s.settings.Config.SessionTicketsDisabled {
		return nil
	}
	if !bytes.Contains(s.hello.PSKModes, []byte{wire.PSKWithKeyExchange}) {
		session.WarmKeys(s.settings)
		return nil
	}
	s.helloSize = len(m) - len(s.hello.Extensions.Find(wire.ExtPreSharedKey)) - len(s.hello.Padding)
	suite := s.keys.suite
	for i, psk := range s.hello.PSKs[:min(len(s.hello.PSKs), maxTicketsTried)] {
		state, err := session.Open(s.settings, s.transport.ConnectionState, psk.Identity)
		if err != nil {
			return s.callbackFailed(err)
		}
		stored := session.From(s.settings, state)
		if stored == nil || stored.Suite.HashSize != suite.HashSize || !strings.EqualFold(unpadName(stored.ServerName), s.facts.ServerName) {
			continue
		}
		auth, ok := stored.Resume(s.settings)
		if !ok {
			continue
		}
		early := suite.Start(stored.Key.Bytes())
		if !equalMAC(psk.Binder, binder(suite, early, s.firstRound, m[:len(m)-s.hello.BindersSize])) {
			return alert.Errorf(alert.DecryptError, "invalid PSK binder")
		}
		private := *state // QUIC writes to it, and UnwrapSession may have kept it
		s.accepted = &acceptedSession{stored, &private, uint16(i), psk.Age}
		s.resumeWith(auth, early)
		break
	}
	return nil
}

// considerEarlyData accepts 0-RTT on QUIC if nothing has changed since the
// ticket was issued (RFC 8446, Section 4.2.10). The transcript holds just the hello.
func (s *Server) considerEarlyData() error {
	a := s.accepted
	if s.quic == nil || !s.hello.EarlyData || a == nil || !a.state.EarlyData || !s.settings.Policy.AllowsEarlyData() ||
		a.index != 0 || a.session.Suite != s.keys.suite || a.session.ALPN != s.facts.ALPN {
		return nil
	}
	claimed := time.Duration(a.age-a.session.AgeAdd) * time.Millisecond
	if (s.settings.Now().Sub(a.session.Issued) - claimed).Abs() > maxAgeError {
		return nil
	}
	s.facts.EarlyData = true
	secret := s.keys.schedule.Derive(keysched.ClientEarly, s.digest())
	if err := s.logSecret("CLIENT_EARLY_TRAFFIC_SECRET", secret); err != nil {
		return err
	}
	return s.transport.SetReadSecret(Early, s.keys.suite, secret)
}

// issuesTickets holds on QUIC even for a client that cannot use one. crypto/tls
// always gives a ticket there, and quic-go before 0.56 panics without it.
func (s *Server) issuesTickets() bool {
	return s.helloSize > 0 || s.quic != nil && !s.settings.Config.SessionTicketsDisabled
}

// SendTicket issues the one ticket of a QUIC connection.
func (s *Server) SendTicket(earlyData bool, extra [][]byte) error {
	switch {
	case s.settings != nil && s.settings.Config.SessionTicketsDisabled:
		return nil
	case !s.Done():
		return alert.From(errors.New("tls: SendSessionTicket called before handshake completed"))
	case s.ticketSent:
		return alert.From(errors.New("tls: SendSessionTicket called multiple times"))
	}
	return s.run(func() (state, error) { return connected, s.sendTicket(earlyData, extra) })
}

// sendTicketOnStream issues a stream's one ticket, unless that has been done. QUIC asks for its own.
func (s *Server) sendTicketOnStream() error {
	if s.stream == nil || s.ticketSent {
		return nil
	}
	return s.sendTicket(false, nil)
}

// sendTicket writes a NewSessionTicket (Section 4.6.1).
func (s *Server) sendTicket(earlyData bool, extra [][]byte) error {
	s.ticketSent = true
	if !s.issuesTickets() {
		return nil
	}
	earlyData = earlyData && s.settings.Policy.AllowsEarlyData()
	stored := session.New(s.settings, &s.facts)
	stored.Key = s.keys.suite.TicketKey(s.keys.resumption, nil) // one ticket needs no nonce
	s.keys.resumption = keysched.Value{}
	if err := s.settings.Random(s.scratch[:4]); err != nil {
		return err
	}
	stored.AgeAdd = binary.BigEndian.Uint32(s.scratch[:])
	state, err := stored.State(earlyData, extra)
	if err == nil && s.hiddenName {
		state, err = s.padTicket(&stored, state, extra)
	}
	if err != nil {
		return err
	}
	sealed, err := session.Seal(s.settings, s.transport.ConnectionState, state)
	if err != nil {
		return s.callbackFailed(err)
	}
	ticket := wire.NewSessionTicket{
		Lifetime: uint32(stored.Lifetime / time.Second), AgeAdd: stored.AgeAdd, Ticket: sealed,
		EarlyData: earlyData, MaxEarlyData: math.MaxUint32,
	}
	if len(sealed) == 0 || len(sealed)+s.helloSize+helloAllowance > s.helloLimit() { // it would break the next handshake
		if s.stream != nil {
			return nil
		}
		ticket = wire.NewSessionTicket{Ticket: []byte{0}} // without a lifetime, so the client drops it
	}
	ticket.Append(s.builder())
	return nil
}
