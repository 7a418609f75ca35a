package handshake

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"math"
	"strings"
	"time"

	"github.com/hybridtls/hybridtls/internal/alert"
	"github.com/hybridtls/hybridtls/internal/keysched"
	"github.com/hybridtls/hybridtls/internal/session"
	"github.com/hybridtls/hybridtls/internal/wire"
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
// quic-go buffers 16 KiB of handshake data.
func (c *core) helloLimit() int {
	if c.quic != nil {
		return 16 << 10
	}
	return wire.MaxMessage - 1
}

// An acceptedSession is a ticket whose binder has been checked.
type acceptedSession struct {
	*session.Session
	state *tls.SessionState
	index uint16
	age   uint32 // obfuscated
}

// findSession resumes the first offered session that would still pass.
func (s *Server) findSession(m wire.Message) error {
	if s.Config.SessionTicketsDisabled || !bytes.Contains(s.hello.PSKModes, []byte{wire.PSKWithKeyExchange}) {
		return nil
	}
	s.helloSize = len(m) - len(s.hello.Extensions.Find(wire.ExtPreSharedKey))
	for i, psk := range s.hello.PSKs[:min(len(s.hello.PSKs), maxTicketsTried)] {
		state, err := session.Open(&s.Settings, s.State, psk.Identity)
		if err != nil {
			return err
		}
		stored := session.From(s.Set(), state)
		if stored == nil || stored.Suite.HashSize != s.suite.HashSize ||
			!strings.EqualFold(stored.ServerName, s.ServerName) || !stored.Resumable(&s.Settings) {
			continue
		}
		early := s.suite.Start(stored.Key.Bytes())
		if !equalMAC(psk.Binder, binder(s.suite, early, s.before, m[:len(m)-s.hello.BindersSize])) {
			return alert.Errorf(alert.DecryptError, "invalid PSK binder")
		}
		private := *state // QUIC writes to it, and UnwrapSession may have kept it
		s.accepted = &acceptedSession{stored, &private, uint16(i), psk.Age}
		s.Resumed, s.Auth, s.schedule = true, stored.Auth, early
		if s.quic != nil {
			s.quic.ResumeSession(s.accepted.state)
		}
		break
	}
	return nil
}

// considerEarlyData accepts 0-RTT on QUIC if nothing has changed since the
// ticket was issued (RFC 8446, Section 4.2.10). The transcript holds just the hello.
func (s *Server) considerEarlyData() error {
	a := s.accepted
	if s.quic == nil || !s.hello.EarlyData || a == nil || !a.state.EarlyData ||
		a.index != 0 || a.Suite != s.suite || a.ALPN != s.ALPN {
		return nil
	}
	claimed := time.Duration(a.age-a.AgeAdd) * time.Millisecond
	if (s.Now().Sub(a.Issued) - claimed).Abs() > maxAgeError {
		return nil
	}
	s.EarlyData = true
	secret := s.schedule.Derive(keysched.ClientEarly, s.digest())
	if err := s.logSecret("CLIENT_EARLY_TRAFFIC_SECRET", secret); err != nil {
		return err
	}
	return s.transport.SetReadSecret(Early, s.suite, secret)
}

func (s *Server) issuesTickets() bool { return s.helloSize > 0 }

// SendTicket issues the one ticket of a QUIC connection, if the client can use one.
func (s *Server) SendTicket(earlyData bool, extra [][]byte) error {
	switch {
	case !s.Done():
		return alert.From(errors.New("tls: SendSessionTicket called before handshake completed"))
	case s.ticketSent:
		return alert.From(errors.New("tls: SendSessionTicket called multiple times"))
	}
	return s.run(func() (state, error) { return connected, s.sendTicket(earlyData, extra) })
}

func (s *Server) sendTicket(earlyData bool, extra [][]byte) error {
	s.ticketSent = true
	if !s.issuesTickets() {
		return nil
	}
	stored := session.New(s.Outcome)
	stored.Key = s.suite.TicketKey(s.resumption, nil) // one ticket needs no nonce
	s.resumption = keysched.Value{}
	if err := s.Random(s.scratch[:4]); err != nil {
		return err
	}
	stored.AgeAdd = binary.BigEndian.Uint32(s.scratch[:])
	state, err := stored.State(earlyData, extra)
	if err != nil {
		return err
	}
	ticket, err := session.Seal(&s.Settings, s.State, state)
	if err != nil {
		return err
	}
	if len(ticket) == 0 || len(ticket)+s.helloSize+helloAllowance > s.helloLimit() {
		return nil // it would break the next handshake
	}

	b, message := s.begin(wire.TypeNewSessionTicket)
	b.Uint32(uint32(stored.Lifetime / time.Second))
	b.Uint32(stored.AgeAdd)
	b.Bytes(1, nil)
	b.Bytes(2, ticket)
	extensions := b.Open(2)
	if earlyData {
		extension := b.OpenExtension(wire.ExtEarlyData)
		b.Uint32(math.MaxUint32)
		b.Close(extension)
	}
	b.Close(extensions, message)
	return nil
}
