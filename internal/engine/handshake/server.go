package handshake

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/internal/engine/alert"
	"github.com/hybridtls/hybridtls/internal/engine/identity"
	"github.com/hybridtls/hybridtls/internal/engine/keysched"
	"github.com/hybridtls/hybridtls/internal/engine/sealed"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/engine/wire"
)

// serverOrder is the server's order of messages (RFC 8446, Appendix A.2).
// Brackets mark what is optional, and a star what a resumed handshake leaves out.
// Dashes mark where one direction changes its keys (Section 7.1).
//
//	we receive                    we send
//	ClientHello
//	                              [HelloRetryRequest]
//	[ClientHello]
//	                              ServerHello
//	--- handshake keys ---        --- handshake keys ---
//	                              EncryptedExtensions
//	                              [CertificateRequest] *
//	                              Certificate *
//	                              CertificateVerify *
//	                              Finished
//	                              --- application keys ---
//	                              [NewSessionTicket], as a rule
//	[Certificate] *
//	[CertificateVerify] *
//	Finished
//	--- application keys ---
//	                              [NewSessionTicket], after a CertificateRequest or on QUIC
var serverOrder = order[*Server]{
	{awaitClientHello, wire.TypeClientHello, (*Server).onClientHello},
	{awaitSecondHello, wire.TypeClientHello, (*Server).onSecondHello},
	{awaitCertificate, wire.TypeCertificate, (*Server).onCertificate},
	{awaitCertificateVerify, wire.TypeCertificateVerify, (*Server).onCertificateVerify},
	{awaitFinished, wire.TypeFinished, (*Server).onFinished},
	{connected, wire.TypeKeyUpdate, (*Server).onKeyUpdate},
}

func (s *Server) expects(t wire.Type) bool { return serverOrder.handler(s.state, t) != nil }
func (s *Server) step(m wire.Message) (state, error) {
	return serverOrder.handler(s.state, m.Type())(s, m)
}

// A Server is the server's side of a handshake.
type Server struct {
	core
	endpoint settings.Endpoint
	base     *tls.Config // before GetConfigForClient has had its say

	// These last until our flight has been written.
	message  wire.Message // the latest hello; the inner one if we have decrypted one
	hello    wire.ClientHello
	ech      *sealed.Receiver // nil unless we have
	group    *hybrid.Group
	accepted *acceptedSession

	sharedKey, ciphertext []byte // our half of the key exchange

	// firstRound starts the transcript after a retry. It is a hash of the first
	// hello, and then our HelloRetryRequest (Section 4.4.1).
	firstRound []byte

	wantFinished keysched.Value // the client's, once the transcript before it is known
	helloSize    int            // without pre-shared keys, if the client can use a ticket
	hiddenName   bool           // we have answered an inner hello
	ticketSent   bool
}

// NewServer returns a server, or an error if no handshake could work with config.
// That check waits for the hello if GetConfigForClient may choose another config.
func NewServer(e settings.Endpoint, config *tls.Config, t Transport) (s *Server, err error) {
	s = &Server{endpoint: e, base: config}
	s.init(s, e, t)
	if config.GetConfigForClient != nil || e.Options.CheckAfterHello {
		return s, e.Check()
	}
	s.settings, err = identity.Resolve(e, config)
	return s, err
}

func (s *Server) Start(ctx context.Context) error {
	s.ctx, s.state = ctx, awaitClientHello
	return nil
}

func (s *Server) Abandon() { s.facts.ExporterSecret = keysched.Value{} }

// onClientHello takes the first ClientHello (Section 4.1.2), or the one that is encrypted
// within it. A hello that needs an earlier version is handed over to crypto/tls. For any
// other it settles the config, the cipher suite and the group, and asks
// for another hello if this one has no key share for that group.
func (s *Server) onClientHello(m wire.Message) (state, error) {
	if s.quic != nil {
		m = bytes.Clone(m) // accept pauses, and by then the caller has its bytes back
	}
	if err := s.hello.Parse(m); err != nil {
		return failed, s.unparsed(err)
	}
	s.noteOffer()
	m, err := s.openHello(m)
	if err != nil {
		return failed, err
	}
	if s.facts.ECHAccepted {
		s.noteOffer()
	}
	if err := s.settleVersionAndConfig(); err != nil {
		return failed, err
	}
	if err := s.checkHello(); err != nil {
		return failed, err
	}
	if err := s.negotiate(); err != nil {
		return failed, err
	}
	s.keys.clientRandom = [32]byte(s.hello.Random)
	if s.stream != nil && s.hello.EarlyData {
		s.stream.SkipEarlyData()
	}
	if s.hello.KeyShares.Find(s.group.ID) == nil {
		return awaitSecondHello, s.sendRetry(m)
	}
	return s.accept(m)
}

// checkHello applies the rules of Sections 4.1.2 and 9.2, and of RFC 9001, Section 8.
func (s *Server) checkHello() error {
	h := &s.hello
	missing := func(name string) error {
		return alert.Errorf(alert.MissingExtension, "client did not send %s", name)
	}
	switch {
	case len(h.Compression) != 1 || h.Compression[0] != 0:
		return alert.Errorf(alert.IllegalParameter, "TLS 1.3 client offered compression")
	case s.quic != nil && h.QUICParameters == nil:
		return missing("its QUIC transport parameters")
	case s.quic == nil && h.QUICParameters != nil:
		return wire.Unsolicited(wire.ExtQUICParameters, wire.TypeClientHello)
	case s.settings.Options.Quirks: // whatever is missing counts as an empty list
	case h.LegacyVersion <= 0x0300: // Appendix D.5
		return alert.Errorf(alert.ProtocolVersion, "client sent the legacy version of SSL")
	case h.Groups == nil && h.KeyShares == nil && h.PSKs != nil:
		return alert.Errorf(alert.HandshakeFailure, "client offers only to resume without a key exchange")
	case h.Groups == nil:
		return missing("supported_groups")
	case h.KeyShares == nil:
		return missing("key_share")
	case h.PSKs == nil && h.Schemes == nil:
		return missing("signature_algorithms")
	case h.PSKs != nil && h.PSKModes == nil:
		return missing("psk_key_exchange_modes")
	case s.quic != nil && len(h.SessionID) > 0:
		return alert.Errorf(alert.IllegalParameter, "client asked for compatibility mode on QUIC")
	}
	return nil
}

// sendRetry sends a HelloRetryRequest (Section 4.1.4) for the group that we chose.
func (s *Server) sendRetry(m wire.Message) error {
	s.facts.Retried = true
	if err := s.hello.Parse(bytes.Clone(m)); err != nil { // kept, to compare with the second
		return err
	}
	hello := s.serverHello()
	hello.Retry = true
	if s.hasInnerHello() {
		hello.ECH = make([]byte, wire.ConfirmationSize)
	}
	firstHash, retry := messageHash(s.keys.suite, m), hello.Append(s.builder())
	s.confirmInRetry(firstHash, retry)
	s.facts.Messages.Add(retry, false)
	s.firstRound = append(firstHash, retry...) // Section 4.4.1
	return s.flushFirstHello()
}

// serverHello returns what a ServerHello and a HelloRetryRequest have in common.
func (s *Server) serverHello() wire.ServerHello {
	return wire.ServerHello{
		LegacyVersion: tls.VersionTLS12,
		SessionID:     s.hello.SessionID,
		CipherSuite:   s.keys.suite.ID,
		Version:       tls.VersionTLS13,
		HasGroup:      true,
		Group:         s.group.ID,
	}
}

// flushFirstHello follows our first message with the dummy record of Appendix D.4.
// As in crypto/tls, a client need not ask for it.
func (s *Server) flushFirstHello() error {
	err := s.flush()
	if s.stream != nil {
		s.stream.SendChangeCipherSpec()
	}
	return err
}

// onSecondHello takes the ClientHello that answers our retry. It may differ from
// the first only as the retry calls for (Section 4.1.2).
func (s *Server) onSecondHello(m wire.Message) (state, error) {
	if s.quic != nil {
		m = bytes.Clone(m)
	}
	first, second := s.hello, &s.hello
	if err := second.Parse(m); err != nil {
		return failed, err
	}
	m, err := s.openSecondHello(m)
	if err != nil {
		return failed, err
	}
	if err := s.checkHello(); err != nil {
		return failed, err
	}
	const shareHeader = 2 + 2 // the group and the length (Section 4.2.8)
	switch share := second.KeyShares.Find(s.group.ID); {
	case share == nil || len(second.KeyShares) != shareHeader+len(share):
		return failed, alert.Errorf(alert.IllegalParameter, "second ClientHello does not have a key share for %s alone", s.group.Name)
	case second.EarlyData:
		return failed, alert.Errorf(alert.IllegalParameter, "second ClientHello offers early data")
	case !sameOffer(&first, second):
		return failed, alert.Errorf(alert.IllegalParameter, "second ClientHello differs from the first in more than a retry allows")
	}
	return s.accept(m)
}

// accept goes on from a hello that has the key share that we want. It answers that share,
// settles the application protocol, and resumes an offered session (Section 4.2.11) if
// that would still pass and its binder is right.
func (s *Server) accept(m wire.Message) (_ state, err error) {
	if s.sharedKey, s.ciphertext, err = encapsulate(s.group, s.hello.KeyShares.Find(s.group.ID)); err != nil {
		return failed, err
	}
	if err := s.chooseProtocol(); err != nil {
		return failed, err
	}
	if s.quic != nil {
		s.quic.PeerParameters(s.hello.QUICParameters)
	}
	if err := s.findSession(m); err != nil {
		return failed, err
	}
	s.keys.transcript.Write(s.firstRound)
	s.keys.transcript.Write(m)
	s.message, s.hiddenName = m, s.hasInnerHello()
	return s.after(s.accepted != nil && s.showsSession(s.accepted.state), s.startFlight)
}

// startFlight writes the ServerHello, once the policy has approved our chain. On
// QUIC the rest waits until the transport has given us its parameters.
func (s *Server) startFlight() (_ state, err error) {
	var own identity.Own
	if !s.facts.Resumed {
		if own, err = s.chooseCertificate(); err != nil {
			return failed, err
		}
		if err := s.approveOwnChain(own, &s.hello.Acceptable); err != nil {
			return failed, err
		}
	}
	if err := s.considerEarlyData(); err != nil {
		return failed, err
	}
	if err := s.sendServerHello(); err != nil {
		return failed, err
	}
	return s.after(s.lacksParameters(), func() (state, error) { return s.finishFlight(own) })
}

// finishFlight writes everything from EncryptedExtensions to Finished.
func (s *Server) finishFlight(own identity.Own) (state, error) {
	extensions, err := s.extensions(own)
	switch {
	case err != nil:
	case !s.padsFlight():
		err = s.sendFlight(own, extensions)
	case s.stream != nil:
		err = s.sendPaddedOnStream(own, extensions)
	default:
		err = s.sendPaddedOnQUIC(own, extensions)
	}
	if err != nil {
		return failed, err
	}
	s.deriveApplication()
	if err := s.writeWith(Application, &s.keys.application); err != nil {
		return failed, err
	}
	if err := s.logApplication(); err != nil {
		return failed, err
	}
	s.message, s.hello, s.ech, s.firstRound, s.accepted = nil, wire.ClientHello{}, nil, nil, nil
	if s.asks() {
		return awaitCertificate, nil
	}
	// Where another hidden site may ask for a certificate, an early ticket would show that this one has not.
	return awaitFinished, s.approveClient(!s.hiddenName || !s.sitesHaveConfigs() || s.settings.Options.TicketFirst)
}

func (s *Server) asks() bool { return !s.facts.Resumed && s.settings.ExpectsCertificate() }

// sendFlight writes our claims, and then their proofs.
func (s *Server) sendFlight(own identity.Own, extensions wire.EncryptedExtensions) error {
	if err := s.sendClaims(own, extensions); err != nil {
		return err
	}
	if !s.facts.Resumed {
		if err := s.sendCertificateVerify(own); err != nil { // Section 4.4.3
			return err
		}
	}
	s.sendFinished() // Section 4.4.4
	return nil
}

// sendClaims writes all that comes before the signature.
func (s *Server) sendClaims(own identity.Own, extensions wire.EncryptedExtensions) error {
	s.wrote(extensions.Append(s.builder()))
	if s.facts.Resumed {
		return nil
	}
	if s.asks() {
		s.sendCertificateRequest()
	}
	return s.sendCertificate(own, &s.hello.Acceptable) // Section 4.4.2
}

// sendServerHello sends our key share (Sections 4.1.3 and 4.2.8), and moves to the handshake's keys.
func (s *Server) sendServerHello() error {
	hello, sharedKey := s.serverHello(), s.sharedKey
	hello.Random, hello.Share = s.scratch[:32], s.ciphertext
	s.sharedKey, s.ciphertext = nil, nil
	if err := s.settings.Random(hello.Random); err != nil {
		return err
	}
	if s.accepted != nil {
		hello.HasPSK, hello.PSK = true, s.accepted.index
	}
	m := hello.Append(s.builder())
	s.confirmInServerHello(m)
	s.wrote(m)
	if !s.facts.Retried {
		if err := s.flushFirstHello(); err != nil {
			return err
		}
	}
	return s.enterHandshake(sharedKey)
}

// extensions returns our EncryptedExtensions (Section 4.3.1).
func (s *Server) extensions(own identity.Own) (extensions wire.EncryptedExtensions, err error) {
	extensions = wire.EncryptedExtensions{
		ServerName: s.facts.ServerName != "" && !s.facts.Resumed,
		ALPN:       []byte(s.facts.ALPN),
		EarlyData:  s.facts.EarlyData,
	}
	if s.quic != nil {
		extensions.QUICParameters = s.quic.Parameters()
	}
	s.listAnchors(own, &extensions)
	extensions.RetryConfigs, err = s.retryConfigs()
	return extensions, err
}

// sendCertificateRequest asks for the client's chain (Section 4.3.2).
func (s *Server) sendCertificateRequest() {
	request := wire.CertificateRequest{Acceptable: s.acceptable(nil)}
	request.Authorities = s.authorities(len(request.Held)) // all of them, since a client withholds a chain from any other CA
	s.wrote(request.Append(s.builder()))
}

// onCertificate takes the client's chain (Section 4.4.2), which may be empty if
// the config allows that. It must lead to a root for client authentication, and
// pass the revocation lists, the policy and VerifyPeerCertificate.
func (s *Server) onCertificate(m wire.Message) (state, error) {
	certificate := wire.Certificate{Tolerant: s.settings.Options.Quirks}
	if err := certificate.Parse(m); err != nil {
		return failed, err
	}
	s.keys.transcript.Write(m)
	if len(certificate.Chain) > 0 {
		return awaitCertificateVerify, s.checkChain(&certificate)
	}
	if s.settings.NeedsCertificate() {
		return failed, alert.Errorf(alert.CertificateRequired, "client didn't provide a certificate")
	}
	s.facts.Auth.Peer = []*x509.Certificate{} // which crypto/tls tells from the nil of a client that was not asked
	if err := identity.AskCaller(s.settings, nil, nil); err != nil {
		return failed, err
	}
	return awaitFinished, s.approveClient(false)
}

// onCertificateVerify takes the client's signature (Section 4.4.3).
func (s *Server) onCertificateVerify(m wire.Message) (state, error) {
	if err := s.checkProof(m); err != nil {
		return failed, err
	}
	return awaitFinished, s.approveClient(false)
}

// approveClient lets the policy and VerifyConnection judge the client, once that has
// nothing left to send but Finished. That message follows from the transcript, so a
// ticket need not wait for it (Section 4.6.1), nor the client read again to get one.
func (s *Server) approveClient(withTicket bool) error {
	if err := s.approve(); err != nil {
		return err
	}
	s.wantFinished = s.finishedMAC(s.keys.handshake.client)
	if s.issuesTickets() {
		s.keys.transcript.Write(wire.AppendFinished(&wire.Builder{Buf: s.scratch[:0]}, s.wantFinished.Bytes()))
		s.deriveResumption()
	}
	if !withTicket {
		return s.askCaller()
	}
	if s.settings.Options.TicketFirst {
		if err := s.sendTicketOnStream(); err != nil {
			return err
		}
		if err := s.flush(); err != nil {
			return err
		}
		return s.askCaller()
	}
	if err := s.askCaller(); err != nil {
		return err
	}
	return s.sendTicketOnStream()
}

// onFinished checks the client's MAC of the transcript (Section 4.4.4). A client
// that was asked for a certificate gets its ticket (Section 4.6.1) only now.
func (s *Server) onFinished(m wire.Message) (state, error) {
	if err := checkFinished(m, s.wantFinished); err != nil {
		return failed, err
	}
	if err := s.sendTicketOnStream(); err != nil {
		return failed, err
	}
	return s.connect()
}
