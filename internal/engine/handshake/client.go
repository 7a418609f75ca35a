package handshake

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"slices"

	"github.com/hybridtls/hybridtls/internal/engine/alert"
	"github.com/hybridtls/hybridtls/internal/engine/identity"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/engine/wire"
)

// clientOrder is the client's order of messages (RFC 8446, Appendix A.1).
// Brackets mark what is optional, and a star what a resumed handshake leaves out.
// Dashes mark where one direction changes its keys (Section 7.1).
//
//	we send                       we receive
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
//	[Certificate] *
//	[CertificateVerify] *
//	Finished
//	--- application keys ---
//	                              [NewSessionTicket]
var clientOrder = order[*Client]{
	{awaitServerHello, wire.TypeServerHello, (*Client).onServerHello}, // a retry has the same type
	{awaitExtensions, wire.TypeEncryptedExtensions, (*Client).onExtensions},
	{awaitCertificateOrRequest, wire.TypeCertificateRequest, (*Client).onCertificateRequest},
	{awaitCertificateOrRequest, wire.TypeCertificate, (*Client).onCertificate},
	{awaitCertificate, wire.TypeCertificate, (*Client).onCertificate},
	{awaitCertificateVerify, wire.TypeCertificateVerify, (*Client).onCertificateVerify},
	{awaitFinished, wire.TypeFinished, (*Client).onFinished},
	{connected, wire.TypeNewSessionTicket, (*Client).onTicket},
	{connected, wire.TypeKeyUpdate, (*Client).onKeyUpdate},
}

func (c *Client) expects(t wire.Type) bool { return clientOrder.handler(c.state, t) != nil }
func (c *Client) step(m wire.Message) (state, error) {
	return clientOrder.handler(c.state, m.Type())(c, m)
}

// A Client is the client's side of a handshake.
type Client struct {
	core

	// These last until the ServerHello.
	older     *wire.ClientHello // what we offer for earlier versions, if anything
	sessionID []byte
	shares    []keyShare
	cookie    []byte
	hello     wire.Message // our latest

	// firstRound starts the transcript after a retry. It is a hash of our first
	// hello, and then the HelloRetryRequest (Section 4.4.1).
	firstRound []byte

	ech        *echOffer // nil unless we encrypt our hello
	padding    int       // the size of that extension in our first hello
	offer      *offer    // the session that we ask to resume
	request    *wire.CertificateRequest
	askedShare bool // the server asked for another key share
	tickets    int64

	cache   tls.ClientSessionCache // nil until it has been asked
	key     string
	cached  *tls.ClientSessionState // its answer
	offered bool                    // a hello has had that session, even if a later one has not
}

// ResolveClient returns a client's settings, and fails if no handshake could work with them.
func ResolveClient(e settings.Endpoint, config *tls.Config) (*settings.Settings, error) {
	s, err := identity.Resolve(e, config)
	switch {
	case err != nil:
		return nil, err
	case e.Host == "" && !config.InsecureSkipVerify:
		return nil, alert.Errorf(alert.InternalError, "either ServerName or InsecureSkipVerify must be specified in the tls.Config")
	case len(s.Groups) == 0 && !s.CappedBelowTLS13():
		return nil, alert.Errorf(alert.InternalError, "CurvePreferences has no group that can be used")
	}
	return s, nil
}

// NewClient returns a client that works by the result of [ResolveClient].
func NewClient(s *settings.Settings, t Transport) *Client {
	c := new(Client)
	c.init(c, s.Endpoint, t)
	c.settings = s
	return c
}

// AlsoOffer adds to our hello what older has for the versions before TLS 1.3. If
// the server takes one of those, the handshake ends in a [HandOver].
func (c *Client) AlsoOffer(older *wire.ClientHello) {
	c.older, c.offered = older, len(older.Extensions.Find(wire.ExtSessionTicket)) > 0
}

// Start sends the first ClientHello (Section 4.1.2), with fresh key shares and a
// stored session if there is one that would still pass. On QUIC the hello waits
// until the transport has given us its parameters.
func (c *Client) Start(ctx context.Context) error {
	return c.run(func() (state, error) {
		if c.needsProtocol() && len(c.settings.Config.NextProtos) == 0 {
			return failed, alert.Errorf(alert.NoApplicationProtocol, "QUIC needs an application protocol in NextProtos")
		}
		c.ctx, c.facts.ServerName = ctx, serverNameIndication(c.settings.Host)
		if err := c.drawRandoms(); err != nil {
			return failed, err
		}
		if err := c.generateShares(c.firstShares()); err != nil {
			return failed, err
		}
		return c.after(c.lacksParameters(), c.prepareOffers)
	})
}

func (c *Client) prepareOffers() (state, error) {
	c.loadSession()
	if err := c.offerECH(); err != nil {
		return failed, err
	}
	return c.after(c.offer != nil && c.showsSession(c.offer.state), c.sendFirstHello)
}

func (c *Client) sendFirstHello() (state, error) {
	c.considerEarlyData()
	if err := c.sendHello(); err != nil {
		return failed, err
	}
	return awaitServerHello, c.startEarlyData()
}

// onServerHello takes a HelloRetryRequest or the ServerHello (Section 4.1.3). If we
// have encrypted our hello, either one shows whether the server could read it.
func (c *Client) onServerHello(m wire.Message) (state, error) {
	hello := wire.ServerHello{Tolerant: c.settings.Options.Quirks}
	if err := hello.Parse(m); err != nil {
		return failed, err
	}
	if err := c.checkServerHello(&hello); err != nil {
		return failed, err
	}
	if !c.facts.Retried {
		c.facts.Version = tls.VersionTLS13
		c.setSuite(c.settings.Suite(hello.CipherSuite))
		if c.stream != nil {
			c.stream.DeferChangeCipherSpec() // it goes out with our next message (Appendix D.4)
		}
	}
	if err := c.settleECH(m, &hello); err != nil {
		return failed, err
	}
	if hello.Retry {
		return c.onRetry(m, &hello)
	}
	return c.onKeyExchange(m, &hello)
}

// checkServerHello checks what a ServerHello and a HelloRetryRequest have in common.
func (c *Client) checkServerHello(hello *wire.ServerHello) error {
	retried := c.facts.Retried
	switch {
	case hello.Version == 0 && hello.Downgraded():
		return alert.Errorf(alert.IllegalParameter, "server has TLS 1.3 and selected version %x, so our hello was changed on its way", hello.LegacyVersion)
	case hello.Version == 0 && !retried && c.older != nil:
		c.offered = c.offer != nil // crypto/tls sees to a session of its own
		return &HandOver{Config: c.settings.Config, Hello: c.hello}
	case hello.Version == 0 && !retried:
		return alert.Errorf(alert.ProtocolVersion, "%w %x", ErrOldServer, hello.LegacyVersion)
	case hello.Version != tls.VersionTLS13:
		return alert.Errorf(alert.IllegalParameter, "server selected version %x, which we did not offer", hello.Version)
	case hello.LegacyVersion != tls.VersionTLS12:
		return alert.Errorf(alert.ProtocolVersion, "server sent the wrong legacy version %x", hello.LegacyVersion)
	case hello.Retry && retried:
		return alert.Errorf(alert.UnexpectedMessage, "server sent a second HelloRetryRequest")
	case !bytes.Equal(hello.SessionID, c.sessionID):
		return alert.Errorf(alert.IllegalParameter, "server did not echo the legacy session ID")
	case hello.Compression != 0:
		return alert.Errorf(alert.DecodeError, "server selected a compression method")
	case c.settings.Suite(hello.CipherSuite) == nil:
		return alert.Errorf(alert.IllegalParameter, "server selected cipher suite %#04x, which we did not offer", hello.CipherSuite)
	case retried && hello.CipherSuite != c.facts.CipherSuite:
		return alert.Errorf(alert.IllegalParameter, "server changed cipher suite after its HelloRetryRequest")
	}
	return nil
}

// onRetry answers a HelloRetryRequest (Section 4.1.4) with the second ClientHello.
func (c *Client) onRetry(m wire.Message, retry *wire.ServerHello) (state, error) {
	c.facts.Retried = true
	switch {
	case !retry.HasGroup && retry.Cookie == nil:
		return failed, alert.Errorf(alert.IllegalParameter, "server sent a HelloRetryRequest that asks for no change")
	case !retry.HasGroup:
	case settings.FindGroup(c.settings.Groups, retry.Group) == nil:
		return failed, alert.Errorf(alert.IllegalParameter, "server asked for %s, which we did not offer", c.settings.Options.GroupName(retry.Group))
	case c.shareFor(retry.Group) != nil:
		return failed, alert.Errorf(alert.IllegalParameter, "server asked again for a key share for %s", c.settings.Options.GroupName(retry.Group))
	default:
		c.askedShare = true
		if err := c.generateShares([]tls.CurveID{retry.Group}); err != nil {
			return failed, err
		}
	}
	c.cookie = bytes.Clone(retry.Cookie)
	c.firstRound = append(messageHash(c.keys.suite, c.hello), m...) // Section 4.4.1
	c.abandonEarlyData()                                            // Section 4.2.10

	// The retry has fixed the cipher suite, and a session's key works only with
	// the hash of its own (Section 4.2.11). Any other offer would be in vain.
	if c.offer != nil && c.offer.session.Suite.HashSize != c.keys.suite.HashSize {
		c.offer = nil
	}
	return awaitServerHello, c.sendHello()
}

// onKeyExchange takes the ServerHello's key share (Section 4.2.8) and its choice
// of a session (Section 4.2.11), and moves to the handshake's keys.
func (c *Client) onKeyExchange(m wire.Message, hello *wire.ServerHello) (state, error) {
	share := c.shareFor(hello.Group)
	switch {
	case !hello.HasGroup && hello.HasPSK:
		return failed, alert.Errorf(alert.IllegalParameter, "server resumed, but did not send a key share")
	case !hello.HasGroup:
		return failed, alert.Errorf(alert.MissingExtension, "server did not send a key share")
	case share == nil:
		return failed, alert.Errorf(alert.IllegalParameter, "server selected %s, for which we sent no key share", c.settings.Options.GroupName(hello.Group))
	}
	sharedKey, err := share.decapsulate(hello.Share)
	if err != nil {
		return failed, err
	}
	c.facts.Group = hello.Group
	if hello.HasPSK {
		if err := c.resumeSession(hello.PSK); err != nil {
			return failed, err
		}
	}
	c.keys.transcript.Write(c.firstRound)
	c.keys.transcript.Write(c.hello)
	c.keys.transcript.Write(m)
	c.older, c.sessionID, c.shares, c.cookie, c.hello, c.firstRound = nil, nil, nil, nil, nil, nil
	return awaitExtensions, c.enterHandshake(sharedKey)
}

// onExtensions takes EncryptedExtensions (Section 4.3.1), which may answer only what we asked.
func (c *Client) onExtensions(m wire.Message) (state, error) {
	extensions := wire.EncryptedExtensions{Tolerant: c.settings.Options.Quirks}
	if err := extensions.Parse(m); err != nil {
		return failed, err
	}
	switch {
	case extensions.ServerName && c.facts.ServerName == "" && !extensions.Tolerant:
		return failed, wire.Unsolicited(wire.ExtServerName, m.Type())
	case extensions.ALPN != nil && len(c.settings.Config.NextProtos) == 0 && !c.settings.Options.CoarseAlerts:
		return failed, wire.Unsolicited(wire.ExtALPN, m.Type())
	case extensions.QUICParameters != nil && c.quic == nil:
		return failed, wire.Unsolicited(wire.ExtQUICParameters, m.Type())
	case extensions.QUICParameters == nil && c.quic != nil:
		return failed, alert.Errorf(alert.MissingExtension, "server did not send its QUIC transport parameters")
	}
	if err := cmp.Or(c.takeRetryConfigs(extensions.RetryConfigs), c.takeAnchors(&extensions)); err != nil {
		return failed, err
	}
	if err := c.settleProtocol(extensions.ALPN); err != nil {
		return failed, err
	}
	if c.quic != nil {
		c.quic.PeerParameters(extensions.QUICParameters)
	}
	if err := c.settleEarlyData(extensions.EarlyData); err != nil {
		return failed, err
	}
	c.keys.transcript.Write(m)
	if c.facts.Resumed {
		return awaitFinished, nil
	}
	return awaitCertificateOrRequest, nil
}

// settleProtocol checks the server's choice of an application protocol. QUIC
// needs one, and has an alert of its own (RFC 9001, Section 8.1).
func (c *Client) settleProtocol(chosen []byte) error {
	offered := c.settings.Config.NextProtos
	if i := slices.IndexFunc(offered, func(p string) bool { return p == string(chosen) }); i >= 0 {
		c.facts.ALPN = offered[i]
		return nil
	}
	code := alert.IllegalParameter
	if c.quic != nil || c.settings.Options.CoarseAlerts {
		code = alert.NoApplicationProtocol
	}
	switch {
	case chosen != nil:
		return alert.Errorf(code, "server selected application protocol %q, which we did not offer", chosen)
	case c.needsProtocol():
		return alert.Errorf(code, "server did not select an application protocol")
	}
	return nil
}

// onCertificateRequest keeps the request (Section 4.3.2) until it is our turn.
func (c *Client) onCertificateRequest(m wire.Message) (state, error) {
	c.keys.transcript.Write(m)
	c.request = &wire.CertificateRequest{Tolerant: c.settings.Options.Quirks}
	return awaitCertificate, c.request.Parse(bytes.Clone(m))
}

// onCertificate takes the server's chain (Section 4.4.2). It must lead to a root
// for our host name, and pass the revocation lists, the policy and VerifyPeerCertificate.
func (c *Client) onCertificate(m wire.Message) (state, error) {
	certificate := wire.Certificate{Tolerant: c.settings.Options.Quirks}
	if err := certificate.Parse(m); err != nil {
		return failed, err
	}
	if len(certificate.Chain) == 0 {
		return failed, alert.Errorf(alert.DecodeError, "server sent an empty certificate chain")
	}
	if err := c.checkChain(&certificate); err != nil {
		return failed, err
	}
	c.keys.transcript.Write(m)
	return awaitCertificateVerify, nil
}

// onCertificateVerify takes the server's signature (Section 4.4.3).
func (c *Client) onCertificateVerify(m wire.Message) (state, error) {
	if err := c.checkProof(m); err != nil {
		return failed, err
	}
	return awaitFinished, nil
}

// onFinished checks the server's MAC of the transcript (Section 4.4.4). The policy
// and VerifyConnection then approve the server, before we show it who we are.
func (c *Client) onFinished(m wire.Message) (state, error) {
	if err := checkFinished(m, c.finishedMAC(c.keys.handshake.server)); err != nil {
		return failed, err
	}
	c.facts.Proved = true
	c.keys.transcript.Write(m)
	c.deriveApplication()
	if err := c.approve(); err != nil {
		return failed, err
	}
	if err := c.askCaller(); err != nil {
		return failed, err
	}
	if err := c.logApplication(); err != nil {
		return failed, err
	}
	if c.request != nil {
		if err := c.answerRequest(&c.request.Acceptable); err != nil {
			return failed, err
		}
	}
	c.sendFinished()
	c.padAnswer()

	if c.resumes() {
		c.deriveResumption()
	}
	if err := c.writeWith(Application, &c.keys.application); err != nil {
		return failed, err
	}
	if c.ech.rejected() { // we have not reached the server that we wanted (RFC 9849, Section 6.1.6)
		return failed, alert.Wrap(alert.ECHRequired, &tls.ECHRejectionError{RetryConfigList: c.ech.retryConfigs})
	}
	if c.askedShare && c.remembers() {
		c.rememberRetry()
	}
	c.rememberFlight()
	c.offer, c.cached, c.offered, c.request, c.ech = nil, nil, false, nil, nil
	return c.connect()
}

// answerRequest sends our Certificate (Section 4.4.2) and CertificateVerify (Section
// 4.4.3), once the policy has approved our chain. If we have no chain that suits, it
// sends an empty Certificate, and the server decides whether that will do (Section 4.4.2.4).
func (c *Client) answerRequest(server *wire.Acceptable) error {
	own, err := c.chooseCertificate(server)
	if err != nil {
		return err
	}
	if own.Cert == nil {
		c.wrote(new(wire.Certificate).Append(c.builder()))
		return nil
	}
	if err := c.approveOwnChain(own, server); err != nil {
		return err
	}
	if err := c.sendCertificate(own, server); err != nil {
		return err
	}
	return c.sendCertificateVerify(own)
}
