package tlsext

import (
	"crypto/tls"
	"net"

	"github.com/hybridtls/hybridtls/internal/engine/handshake"
	"github.com/hybridtls/hybridtls/internal/engine/keysched"
	"github.com/hybridtls/hybridtls/internal/engine/record"
)

// A stream is a Conn as the handshake sees it: a [handshake.Stream].
type stream Conn

func (s *stream) Send(level handshake.Level, messages []byte) {
	if level == handshake.Handshake && s.padding > 0 {
		s.out.AddPadded(record.Handshake, messages, s.padding)
		s.padding = 0
		return
	}
	before := s.out.Produced
	s.out.Add(record.Handshake, messages, record.MaxPlaintext)
	if level == handshake.Application {
		s.ticketBytes += s.out.Produced - before
	}
}

func (s *stream) SetReadSecret(_ handshake.Level, suite *keysched.Suite, secret keysched.Value) error {
	return s.in.SetSecret(suite, secret)
}

func (s *stream) SetWriteSecret(_ handshake.Level, suite *keysched.Suite, secret keysched.Value) error {
	return s.out.SetSecret(suite, secret)
}

func (s *stream) NetConn() net.Conn                    { return s.outcome.Conn }
func (s *stream) ConnectionState() tls.ConnectionState { return s.outcome.State() }

func (s *stream) PadFlight(size int)     { s.padding = size }
func (s *stream) SendChangeCipherSpec()  { s.out.AddChangeCipherSpec() }
func (s *stream) DeferChangeCipherSpec() { s.out.DeferChangeCipherSpec() }
func (s *stream) SkipEarlyData()         { s.in.SkipEarlyData() }
func (s *stream) PostHandshake() error   { return (*Conn)(s).countUseless() }

// UpdateReadKey leaves the answer to the next Write, as RFC 8446, Section 4.6.3,
// allows. A reader therefore never waits for a writer.
func (s *stream) UpdateReadKey(requested bool) error {
	if requested {
		s.owesUpdate.Store(true)
	}
	return s.in.Update()
}
