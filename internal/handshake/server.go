package handshake

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/internal/alert"
	"github.com/hybridtls/hybridtls/internal/identity"
	"github.com/hybridtls/hybridtls/internal/keysched"
	"github.com/hybridtls/hybridtls/internal/outcome"
	"github.com/hybridtls/hybridtls/internal/settings"
	"github.com/hybridtls/hybridtls/internal/wire"
)

// A Server is the server's side of a handshake.
type Server struct {
	core
	config *tls.Config // before GetConfigForClient

	// These last until the server's flight has been written.
	hello    wire.ClientHello
	group    *hybrid.Group
	before   []byte // the transcript before a second hello
	accepted *acceptedSession

	wantFinished keysched.Value // the client's, once the transcript before it is known
	helloSize    int            // without pre-shared keys, if the client can use a ticket
	ticketSent   bool
}

// NewServer returns a server that works by config and o's options, which
// [CheckServer] has passed, and records in o.
func NewServer(o *outcome.Outcome, config *tls.Config, t Transport) *Server {
	s := &Server{config: config}
	s.init(o, t)
	s.role = s
	return s
}

// Abandon has nothing to undo on a server.
func (s *Server) Abandon() {}

// step is the server's state diagram (RFC 8446, Appendix A.2). The message is
// of a type that the state expects.
func (s *Server) step(m wire.Message) (next state, err error) {
	switch m.Type() {
	case wire.TypeClientHello:
		if s.state == awaitSecondHello {
			return s.onSecondHello(m)
		}
		return s.onClientHello(m)
	case wire.TypeFinished:
		return s.onFinished(m)
	case wire.TypeKeyUpdate:
		return s.onKeyUpdate(m)
	case wire.TypeCertificate:
		next, err = s.onCertificate(m)
	case wire.TypeCertificateVerify:
		next, err = s.onCertificateVerify(m)
	}
	if err == nil && next == awaitFinished {
		return s.expectFinished()
	}
	return next, err
}

// CheckServer fails if no handshake could work with config. It puts config in
// force, unless GetConfigForClient has yet to choose one.
func CheckServer(s *settings.Settings, config *tls.Config) error {
	if config.GetConfigForClient != nil {
		return s.CheckOptions()
	}
	return useForServer(s, config)
}

func useForServer(s *settings.Settings, config *tls.Config) error {
	if err := s.Use(config); err != nil {
		return err
	}
	return identity.CheckOwn(s)
}

func (s *Server) Start(ctx context.Context) error {
	s.ctx, s.state = ctx, awaitClientHello
	return nil
}

func (s *Server) onClientHello(m wire.Message) (state, error) {
	if s.quic != nil {
		m = bytes.Clone(m) // needed after the pause
	}
	if err := s.hello.Parse(m); err != nil {
		return failed, err
	}
	s.NoteOffer(&s.hello)
	if err := s.settleConfig(); err != nil {
		return failed, err
	}
	if err := s.checkHello(); err != nil {
		return failed, err
	}
	if err := s.negotiate(); err != nil {
		return failed, err
	}
	s.clientRandom = [32]byte(s.hello.Random)
	if s.quic != nil {
		s.quic.PeerParameters(s.hello.QUICParameters)
	} else if s.hello.EarlyData {
		s.stream.SkipEarlyData()
	}
	if s.hello.KeyShares.Find(s.Group) == nil {
		return awaitSecondHello, s.sendRetry(m)
	}
	return s.accept(m)
}

func (s *Server) sendRetry(m wire.Message) error {
	s.Retried = true
	if err := s.hello.Parse(bytes.Clone(m)); err != nil { // kept, to compare with the second
		return err
	}
	b, message := s.beginHello(wire.RetryRandom[:])
	extensions := b.Open(2)
	writeUint16Extension(b, wire.ExtVersions, tls.VersionTLS13)
	writeUint16Extension(b, wire.ExtKeyShare, uint16(s.Group))
	b.Close(extensions)
	retry := b.CloseMessage(message)
	s.NoteMessage(retry, true)
	s.before = append(messageHash(s.suite, m), retry...)
	return s.flushFirstHello()
}

// flushFirstHello follows our first message with the dummy record of RFC 8446,
// Appendix D.4. As in crypto/tls, a client need not ask for it.
func (s *Server) flushFirstHello() error {
	err := s.flush()
	if s.stream != nil {
		s.stream.ChangeCipherSpec(true)
	}
	return err
}

func (s *Server) onSecondHello(m wire.Message) (state, error) {
	if s.quic != nil {
		m = bytes.Clone(m)
	}
	first := s.hello
	if err := s.hello.Parse(m); err != nil {
		return failed, err
	}
	if err := s.checkHello(); err != nil {
		return failed, err
	}
	if err := checkSecondHello(&first, &s.hello, s.group); err != nil {
		return failed, err
	}
	return s.accept(m)
}

// accept goes on from a hello that has the key share that we want.
func (s *Server) accept(m wire.Message) (state, error) {
	if err := s.findSession(m); err != nil {
		return failed, err
	}
	s.transcript.Write(s.before)
	s.transcript.Write(m)
	return s.pause(s.sendFlight)
}

// sendFlight writes everything from ServerHello to Finished.
func (s *Server) sendFlight() (state, error) {
	var own identity.Own
	if !s.Resumed {
		var err error
		if own, err = s.chooseCertificate(); err != nil {
			return failed, err
		}
	}
	if err := s.considerEarlyData(); err != nil {
		return failed, err
	}
	if err := s.sendServerHello(); err != nil {
		return failed, err
	}
	s.sendExtensions()
	asks := !s.Resumed && s.ExpectsCertificate()
	if asks {
		s.sendCertificateRequest()
	}
	if !s.Resumed {
		if err := s.sendCertificate(own, &s.hello.Wishes); err != nil {
			return failed, err
		}
	}
	s.sendFinished(s.serverHandshake)
	if err := s.deriveApplication(); err != nil {
		return failed, err
	}
	if err := s.writeWith(Application, s.serverApplication); err != nil {
		return failed, err
	}
	s.hello, s.before, s.accepted = wire.ClientHello{}, nil, nil
	if asks {
		return awaitCertificate, nil
	}
	return s.expectFinished()
}

func (s *Server) beginHello(random []byte) (*wire.Builder, wire.Vector) {
	b, message := s.begin(wire.TypeServerHello)
	b.Uint16(tls.VersionTLS12)
	b.Raw(random)
	b.Bytes(1, s.hello.SessionID)
	b.Uint16(s.CipherSuite)
	b.Uint8(0) // no compression
	return b, message
}

func writeUint16Extension(b *wire.Builder, t wire.Extension, value uint16) {
	b.Extension(t, []byte{byte(value >> 8), byte(value)})
}

func (s *Server) sendServerHello() error {
	sharedKey, ciphertext, err := encapsulate(s.group, s.hello.KeyShares.Find(s.Group))
	if err != nil {
		return err
	}
	random := s.scratch[:32]
	if err := s.Random(random); err != nil {
		return err
	}
	b, message := s.beginHello(random)
	extensions := b.Open(2)
	writeUint16Extension(b, wire.ExtVersions, tls.VersionTLS13)
	share := b.OpenExtension(wire.ExtKeyShare)
	b.Uint16(uint16(s.Group))
	b.Bytes(2, ciphertext)
	b.Close(share)
	if s.Resumed {
		writeUint16Extension(b, wire.ExtPreSharedKey, s.accepted.index)
	}
	b.Close(extensions)
	s.end(message)
	if !s.Retried {
		if err := s.flushFirstHello(); err != nil {
			return err
		}
	}
	return s.enterHandshake(sharedKey)
}

func encapsulate(group *hybrid.Group, share []byte) (sharedKey, ciphertext []byte, err error) {
	if want := group.KEM.PublicKeySize(); len(share) != want {
		return nil, nil, alert.Errorf(alert.IllegalParameter, "invalid client key share for %s: %d bytes, want %d", group.Name, len(share), want)
	}
	if sharedKey, ciphertext, err = group.KEM.Encapsulate(share); err != nil {
		return nil, nil, alert.Errorf(alert.IllegalParameter, "invalid client key share for %s: %w", group.Name, err)
	}
	if want := group.KEM.CiphertextSize(); len(ciphertext) != want {
		return nil, nil, fmt.Errorf("tls: group %s gave a ciphertext of %d bytes, and promised %d", group.Name, len(ciphertext), want)
	}
	return sharedKey, ciphertext, nil
}

func (s *Server) sendExtensions() {
	b, message := s.begin(wire.TypeEncryptedExtensions)
	extensions := b.Open(2)
	if s.ServerName != "" && !s.Resumed {
		b.Extension(wire.ExtServerName, nil)
	}
	if s.ALPN != "" {
		writeALPN(b, s.ALPN)
	}
	if s.quic != nil {
		b.Extension(wire.ExtQUICParameters, s.quic.Parameters())
	}
	if s.EarlyData {
		b.Extension(wire.ExtEarlyData, nil)
	}
	b.Close(extensions)
	s.end(message)
}

func (s *Server) sendCertificateRequest() {
	b, message := s.begin(wire.TypeCertificateRequest)
	b.Uint8(0) // no request context
	extensions := b.Open(2)
	s.writeSchemes(b)
	writeStapleRequests(b, nil)
	if pool := s.Config.ClientCAs; pool != nil {
		//lint:ignore SA1019 It leaves out only the system's roots, which we would not list.
		if names := pool.Subjects(); len(names) > 0 {
			list, extension := b.OpenList(wire.ExtAuthorities)
			for _, name := range names {
				b.Bytes(2, name)
			}
			b.Close(list, extension)
		}
	}
	b.Close(extensions)
	s.end(message)
}

// expectFinished runs once the client has nothing left to send but Finished.
// That message follows from the transcript, so a ticket can be issued without
// waiting for it, and the client need not read again to get one.
func (s *Server) expectFinished() (state, error) {
	if err := s.approve(); err != nil {
		return failed, err
	}
	s.wantFinished = s.suite.Finished(s.clientHandshake, s.digest())
	if !s.issuesTickets() {
		return awaitFinished, nil
	}
	finished := append(s.scratch[:0], byte(wire.TypeFinished), 0, 0, byte(s.suite.HashSize))
	s.transcript.Write(append(finished, s.wantFinished.Bytes()...))
	s.resumption = s.schedule.Derive(keysched.Resumption, s.digest())
	if s.quic != nil || s.state == awaitCertificate || s.state == awaitCertificateVerify {
		return awaitFinished, nil // QUIC asks for its ticket; a stream's follows Finished
	}
	return awaitFinished, s.sendTicket(false, nil)
}

func (s *Server) onFinished(m wire.Message) (state, error) {
	if err := checkFinished(m, s.wantFinished); err != nil {
		return failed, err
	}
	if s.stream != nil && !s.ticketSent {
		if err := s.sendTicket(false, nil); err != nil {
			return failed, err
		}
	}
	return s.connect()
}
