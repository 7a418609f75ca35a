package handshake

import (
	"bytes"
	"context"
	"crypto/tls"
	"slices"

	"github.com/hybridtls/hybridtls/internal/alert"
	"github.com/hybridtls/hybridtls/internal/identity"
	"github.com/hybridtls/hybridtls/internal/keysched"
	"github.com/hybridtls/hybridtls/internal/outcome"
	"github.com/hybridtls/hybridtls/internal/settings"
	"github.com/hybridtls/hybridtls/internal/tlsfield"
	"github.com/hybridtls/hybridtls/internal/wire"
)

// A Client is the client's side of a handshake.
type Client struct {
	core
	sessionID []byte
	shares    []keyShare
	cookie    []byte
	hello     wire.Message // our latest, until the suite is known
	before    []byte       // the transcript before a second hello
	offer     *offer       // the session that we ask to resume
	request   *wire.CertificateRequest
	askedFor  bool // the server asked for a key share
	tickets   int64
}

// NewClient returns a client that works by o's settings, which [CheckClient]
// has passed, and records in o.
func NewClient(o *outcome.Outcome, t Transport) *Client {
	c := new(Client)
	c.init(o, t)
	c.role = c
	return c
}

// step is the client's state diagram (RFC 8446, Appendix A.1). The message is
// of a type that the state expects.
func (c *Client) step(m wire.Message) (state, error) {
	switch m.Type() {
	case wire.TypeServerHello:
		return c.onServerHello(m)
	case wire.TypeEncryptedExtensions:
		return c.onExtensions(m)
	case wire.TypeCertificateRequest:
		return c.onCertificateRequest(m)
	case wire.TypeCertificate:
		return c.onCertificate(m)
	case wire.TypeCertificateVerify:
		return c.onCertificateVerify(m)
	case wire.TypeFinished:
		return c.onFinished(m)
	case wire.TypeNewSessionTicket:
		return c.onTicket(m)
	}
	return c.onKeyUpdate(m)
}

// CheckClient puts config in force, and fails if no handshake could work with it.
func CheckClient(s *settings.Settings, config *tls.Config) error {
	if err := s.Use(config); err != nil {
		return err
	}
	if s.Host == "" && !config.InsecureSkipVerify {
		return alert.Errorf(alert.InternalError, "either ServerName or InsecureSkipVerify must be specified in the tls.Config")
	}
	return identity.CheckOwn(s)
}

func (c *Client) Start(ctx context.Context) error {
	return c.run(func() (state, error) {
		if c.quic != nil && len(c.Config.NextProtos) == 0 {
			return failed, alert.Errorf(alert.NoApplicationProtocol, "QUIC needs an application protocol in NextProtos")
		}
		c.ctx, c.ServerName = ctx, serverNameIndication(c.Host)
		if err := c.Random(c.clientRandom[:]); err != nil {
			return failed, err
		}
		if c.stream != nil { // looks like resumption in TLS 1.2 to a middlebox
			c.sessionID = make([]byte, 32)
			if err := c.Random(c.sessionID); err != nil {
				return failed, err
			}
		}
		if err := c.generateShares(c.firstShares()); err != nil {
			return failed, err
		}
		c.loadSession()
		return c.pause(c.sendFirstHello)
	})
}

func (c *Client) onServerHello(m wire.Message) (state, error) {
	var hello wire.ServerHello
	if err := hello.Parse(m); err != nil {
		return failed, err
	}
	if err := c.checkServerHello(&hello); err != nil {
		return failed, err
	}
	if !c.Retried {
		c.Version = tls.VersionTLS13
		c.setSuite(keysched.SuiteByID(hello.CipherSuite))
		if c.stream != nil {
			c.stream.ChangeCipherSpec(false)
		}
	}
	if hello.Retry {
		return c.onRetry(m, &hello)
	}

	if !hello.HasGroup && hello.HasPSK { // Section 4.2.11
		return failed, alert.Errorf(alert.IllegalParameter, "server resumed, but did not send a key share")
	}
	if !hello.HasGroup {
		return failed, alert.Errorf(alert.MissingExtension, "server did not send a key share")
	}
	i := slices.IndexFunc(c.shares, func(s keyShare) bool { return s.group.ID == hello.Group })
	if i < 0 {
		return failed, alert.Errorf(alert.IllegalParameter, "server selected %s, for which we sent no key share", c.GroupName(hello.Group))
	}
	sharedKey, err := c.shares[i].decapsulate(hello.Share)
	if err != nil {
		return failed, err
	}
	c.Group = hello.Group
	if hello.HasPSK {
		if err := c.resumeSession(hello.PSK); err != nil {
			return failed, err
		}
	}
	c.transcript.Write(c.before)
	c.transcript.Write(c.hello)
	c.transcript.Write(m)
	c.shares, c.hello, c.before, c.cookie, c.sessionID = nil, nil, nil, nil, nil
	return awaitExtensions, c.enterHandshake(sharedKey)
}

// checkServerHello checks what a ServerHello and a HelloRetryRequest have in common.
func (c *Client) checkServerHello(hello *wire.ServerHello) error {
	switch {
	case hello.Version == 0 && hello.Downgraded():
		return alert.Errorf(alert.IllegalParameter, "server has TLS 1.3 and selected version %x, so our hello was changed on its way", hello.LegacyVersion)
	case hello.Version == 0 && !c.Retried:
		return alert.Errorf(alert.ProtocolVersion, "%w %x", ErrOldServer, hello.LegacyVersion)
	case hello.Version != tls.VersionTLS13:
		return alert.Errorf(alert.IllegalParameter, "server selected version %x, which we did not offer", hello.Version)
	case hello.LegacyVersion != tls.VersionTLS12:
		return alert.Errorf(alert.ProtocolVersion, "server sent the wrong legacy version %x", hello.LegacyVersion)
	case hello.Retry && c.Retried:
		return alert.Errorf(alert.UnexpectedMessage, "server sent a second HelloRetryRequest")
	case !bytes.Equal(hello.SessionID, c.sessionID):
		return alert.Errorf(alert.IllegalParameter, "server did not echo the legacy session ID")
	case hello.Compression != 0:
		return alert.Errorf(alert.DecodeError, "server selected a compression method")
	case keysched.SuiteByID(hello.CipherSuite) == nil:
		return alert.Errorf(alert.IllegalParameter, "server selected cipher suite %#04x, which we did not offer", hello.CipherSuite)
	case c.Retried && hello.CipherSuite != c.CipherSuite:
		return alert.Errorf(alert.IllegalParameter, "server changed cipher suite after its HelloRetryRequest")
	}
	return nil
}

func (c *Client) onRetry(m wire.Message, retry *wire.ServerHello) (state, error) {
	c.Retried = true
	if !retry.HasGroup && retry.Cookie == nil {
		return failed, alert.Errorf(alert.IllegalParameter, "server sent a HelloRetryRequest that asks for no change")
	}
	if retry.HasGroup {
		if settings.FindGroup(c.UsedGroups, retry.Group) == nil {
			return failed, alert.Errorf(alert.IllegalParameter, "server asked for %s, which we did not offer", c.GroupName(retry.Group))
		}
		if slices.ContainsFunc(c.shares, func(s keyShare) bool { return s.group.ID == retry.Group }) {
			return failed, alert.Errorf(alert.IllegalParameter, "server asked again for a key share for %s", c.GroupName(retry.Group))
		}
		if err := c.generateShares([]tls.CurveID{retry.Group}); err != nil {
			return failed, err
		}
		c.askedFor = true
	}
	c.cookie = bytes.Clone(retry.Cookie)
	c.before = append(messageHash(c.suite, c.hello), m...)
	c.abandonEarlyData()
	if c.offer != nil && c.offer.Suite.HashSize != c.suite.HashSize {
		c.offer = nil
	}
	return awaitServerHello, c.sendHello()
}

func (c *Client) onExtensions(m wire.Message) (state, error) {
	var extensions wire.EncryptedExtensions
	if err := extensions.Parse(m); err != nil {
		return failed, err
	}
	switch {
	case extensions.ServerName && c.ServerName == "":
		return failed, wire.Unsolicited(wire.ExtServerName, m.Type())
	case extensions.ALPN != nil && len(c.Config.NextProtos) == 0:
		return failed, wire.Unsolicited(wire.ExtALPN, m.Type())
	case extensions.QUICParameters != nil && c.quic == nil:
		return failed, wire.Unsolicited(wire.ExtQUICParameters, m.Type())
	case extensions.QUICParameters == nil && c.quic != nil:
		return failed, alert.Errorf(alert.MissingExtension, "server did not send its QUIC transport parameters")
	case extensions.ALPN == nil && c.quic != nil:
		return failed, alert.Errorf(alert.NoApplicationProtocol, "server did not select an application protocol")
	}
	if extensions.ALPN != nil {
		i := slices.IndexFunc(c.Config.NextProtos, func(p string) bool { return p == string(extensions.ALPN) })
		if i < 0 {
			code := alert.IllegalParameter
			if c.quic != nil { // RFC 9001, Section 8.1
				code = alert.NoApplicationProtocol
			}
			return failed, alert.Errorf(code, "server selected application protocol %q, which we did not offer", extensions.ALPN)
		}
		c.ALPN = c.Config.NextProtos[i]
	}
	if c.quic != nil {
		c.quic.PeerParameters(extensions.QUICParameters)
	}
	if err := c.settleEarlyData(extensions.EarlyData); err != nil {
		return failed, err
	}
	c.transcript.Write(m)
	if c.Resumed {
		return awaitFinished, nil
	}
	return awaitCertificateOrRequest, nil
}

func (c *Client) onCertificateRequest(m wire.Message) (state, error) {
	c.transcript.Write(m)
	c.request = new(wire.CertificateRequest)
	return awaitCertificate, c.request.Parse(bytes.Clone(m))
}

func (c *Client) onFinished(m wire.Message) (state, error) {
	if err := checkFinished(m, c.suite.Finished(c.serverHandshake, c.digest())); err != nil {
		return failed, err
	}
	c.transcript.Write(m)
	if err := c.deriveApplication(); err != nil {
		return failed, err
	}
	if err := c.approve(); err != nil {
		return failed, err
	}
	if c.request != nil {
		own, err := c.chooseCertificate()
		if err != nil {
			return failed, err
		}
		if err := c.sendCertificate(own, &c.request.Wishes); err != nil {
			return failed, err
		}
	}
	c.sendFinished(c.clientHandshake)
	if c.resumes() {
		c.resumption = c.schedule.Derive(keysched.Resumption, c.digest())
	}
	if c.askedFor {
		c.Memory().Remember(c.server(), c.KnownGroup(c.Group), c.Now())
	}
	c.offer, c.request = nil, nil
	if err := c.writeWith(Application, c.clientApplication); err != nil {
		return failed, err
	}
	return c.connect()
}

// chooseCertificate returns the answer to the server's request, which may be no certificate.
func (c *Client) chooseCertificate() (identity.Own, error) {
	wishes := &c.request.Wishes
	get := c.Config.GetClientCertificate
	if get == nil {
		own, err := identity.Choose(&c.Settings, c.Config.Certificates, "", wishes)
		if err != nil || own.Scheme == nil {
			return identity.Own{}, nil // as in crypto/tls, the server decides whether that will do
		}
		return own, c.adopt(own)
	}
	info := &tls.CertificateRequestInfo{
		AcceptableCAs:    wishes.Authorities.Clone(),
		SignatureSchemes: wire.Decode[tls.SignatureScheme](wishes.Schemes),
		Version:          tls.VersionTLS13,
	}
	tlsfield.RequestContext.Set(info, c.ctx)
	cert, err := get(info)
	if err != nil || cert == nil || len(cert.Certificate) == 0 {
		return identity.Own{}, err
	}
	own, err := identity.Use(&c.Settings, cert, wishes)
	if err != nil {
		return own, err
	}
	if own.Scheme == nil {
		return own, c.noCommonScheme(wishes)
	}
	return own, c.adopt(own)
}
