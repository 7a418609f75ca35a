package bench

import (
	"cmp"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hybridtls/hybridtls/ciphers"
	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/internal/environment"
	"github.com/hybridtls/hybridtls/quicext"
	"github.com/hybridtls/hybridtls/tlsext"
)

const (
	ourEngine      = "hybridtls"
	standardEngine = "crypto/tls"
)

// A setup is the two configs of one case. It has a certificate or a remote server.
type setup struct {
	Case
	group  hybrid.Group
	suite  ciphers.Suite // zero if the sides choose
	cert   *Certificate
	remote *Remote

	plain                        bool // the configs go to crypto/tls as they are
	client, server               *tls.Config
	options                      []tlsext.Option // of both sides
	clientOptions, serverOptions []tlsext.Option // all of each side's
	ticket                       *ticketCache    // for Resumed

	address netip.AddrPort // of the remote server, once it has been chosen
	asked   atomic.Bool    // it wants a client certificate
}

// configure fills in the configs. Each has the one group, so there is never a
// retry, and a client has no choice of the server's to remember.
func (s *setup) configure() (err error) {
	s.client = &tls.Config{MinVersion: tls.VersionTLS13}
	s.options = []tlsext.Option{environment.Exempt, tlsext.WithGroups(s.group)}
	if s.Suite != "" {
		s.options = append(s.options, tlsext.WithSuites(s.suite))
	}
	if s.Mode == Resumed {
		s.ticket = new(ticketCache)
		s.ticket.empty()
		s.client.ClientSessionCache = s.ticket
	}
	if s.remote != nil {
		s.configureRemote()
	} else {
		s.configureLocal()
	}
	s.splitOptions()
	s.Engine = ourEngine
	if s.plain || s.Transport == QUIC && !quicext.Hooked() {
		s.Engine = standardEngine
	}
	for config, options := range map[**tls.Config][]tlsext.Option{&s.client: s.clientOptions, &s.server: s.serverOptions} {
		switch {
		case *config == nil:
		case s.plain:
			(*config).CurvePreferences = []tls.CurveID{s.group.ID}
		case s.Transport == QUIC:
			if *config, err = quicext.Config(*config, options...); err != nil {
				return err
			}
		}
	}
	if s.server == nil {
		return nil
	}
	// quic-go copies the config for each listener, and all must open one ticket.
	var key [32]byte
	rand.Read(key[:])
	s.server.SetSessionTicketKeys([][32]byte{key})
	if s.Transport == TCP && !s.plain {
		return tlsext.CheckServerConfig(s.server, s.serverOptions...)
	}
	return nil
}

func (s *setup) splitOptions() {
	s.clientOptions, s.serverOptions = slices.Clone(s.options), slices.Clone(s.options)
	if s.HelloSize > 0 || quicext.Hooked() { // which would pad after the first handshake
		s.clientOptions = append(s.clientOptions, tlsext.WithHelloSize(max(s.HelloSize, 1)))
	}
	if s.AnnounceCAs {
		s.clientOptions = append(s.clientOptions, tlsext.WithAnnouncedCAs(s.cert.cas...))
		s.serverOptions = append(s.serverOptions, tlsext.WithAnnouncedCAs(s.cert.clientCAs...))
	}
}

func (s *setup) configureLocal() {
	c := s.cert
	s.options = append(s.options, c.options()...)
	s.client.ServerName, s.client.RootCAs = c.host, c.roots
	s.server = &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{c.server},
		SessionTicketsDisabled: s.Mode != Resumed,
	}
	if s.Mode == Mutual {
		s.client.Certificates = []tls.Certificate{c.client}
		s.server.ClientAuth, s.server.ClientCAs = tls.RequireAndVerifyClientCert, c.clientRoots
	}
	if s.Transport == QUIC {
		s.client.NextProtos, s.server.NextProtos = []string{"bench"}, []string{"bench"}
	}
}

func (s *setup) configureRemote() {
	r := s.remote
	host, _, _ := net.SplitHostPort(r.Addr) // the dial reports a bad address
	s.options = append(s.options, r.Options...)
	s.client.ServerName, s.client.RootCAs = cmp.Or(r.ServerName, host), r.Roots
	s.client.NextProtos = orDefault(r.ALPN, httpProtocol[s.Transport])
	if r.Client != nil && s.Mode != Full {
		s.client.Certificates = []tls.Certificate{*r.Client}
		s.asked.Store(s.Mode == Mutual)
		return
	}
	s.client.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		s.asked.Store(true)
		return new(tls.Certificate), nil
	}
}

// A stream is a *tls.Conn or a *tlsext.Conn.
type stream interface {
	net.Conn
	Handshake() error
	ConnectionState() tls.ConnectionState
}

func (s *setup) clientStream(conn net.Conn) stream {
	if s.plain {
		return tls.Client(conn, s.client)
	}
	return tlsext.Client(conn, s.client, s.clientOptions...)
}

func (s *setup) serverStream(conn net.Conn) stream {
	if s.plain {
		return tls.Server(conn, s.server)
	}
	return tlsext.Server(conn, s.server, s.serverOptions...)
}

// check makes sure that a handshake was the one that its row names.
func (s *setup) check(state tls.ConnectionState, priming bool) error {
	switch {
	case state.CurveID != s.group.ID:
		return fmt.Errorf("negotiated group %v, not %v", state.CurveID, s.group)
	case s.Suite != "" && state.CipherSuite != s.suite.ID:
		return fmt.Errorf("negotiated suite %s, not %v", tls.CipherSuiteName(state.CipherSuite), s.suite)
	case s.Mode == Resumed && !priming && !state.DidResume:
		return errors.New("the server did not resume the session")
	}
	return nil
}

// A ticketCache keeps the first ticket, and offers it on every connection.
type ticketCache struct {
	mu      sync.Mutex
	session *tls.ClientSessionState
	filled  chan struct{} // closed with the first ticket
}

// empty readies the cache for a ticket. No connection may be waiting for one.
func (c *ticketCache) empty() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.session, c.filled = nil, make(chan struct{})
}

func (c *ticketCache) Put(_ string, session *tls.ClientSessionState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.session == nil && session != nil {
		c.session = session
		close(c.filled)
	}
}

func (c *ticketCache) Get(string) (*tls.ClientSessionState, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	ticket, state, err := c.session.ResumptionState()
	if state == nil || err != nil {
		return nil, false
	}
	copied := *state // quic-go writes to it
	session, err := tls.NewResumptionState(ticket, &copied)
	return session, err == nil
}
