package handover

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"

	"github.com/hybridtls/hybridtls/internal/engine/facts"
	"github.com/hybridtls/hybridtls/internal/engine/identity"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/judge"
)

// A Connection guards one handshake, and keeps its record.
type Connection struct {
	endpoint   settings.Endpoint
	conn       net.Conn // the caller's own, which callbacks get in the place of our wrapper
	turnedDown bool

	settings *settings.Settings // nil until a config is in force
	facts    facts.Handshake
	chains   [][]*x509.Certificate // those that we have passed
}

// NewClient returns the guard of a client. turnedDown is set if the server has
// turned down TLS 1.3, on this connection or on an earlier one.
func NewClient(e settings.Endpoint, turnedDown bool) *Connection {
	return &Connection{endpoint: e, turnedDown: turnedDown, facts: facts.Handshake{HandedOver: true}}
}

// NewServer returns the guard of a server whose hello the engine has seen.
func NewServer(e settings.Endpoint, conn net.Conn, seen *facts.Handshake) *Connection {
	return &Connection{endpoint: e, conn: conn, facts: facts.Handshake{HandedOver: true, ServerName: seen.ServerName, Offer: seen.Offer}}
}

// Progress returns the settings in force, if there are any yet, and the record so far.
func (c *Connection) Progress() (*settings.Settings, *facts.Handshake) { return c.settings, &c.facts }

// Config returns the copy of config with which crypto/tls is to run the handshake.
func (c *Connection) Config(config *tls.Config) (*tls.Config, error) {
	guarded := config.Clone()
	err := c.guard(config, guarded)
	choose := config.GetConfigForClient
	if choose == nil || c.endpoint.IsClient {
		return guarded, err
	}
	choose = withConn(c.conn, choose)
	return guarded, guardChoice(c.endpoint, guarded, err, func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		chosen, err := choose(hello)
		if chosen == nil || err != nil {
			return nil, err
		}
		guarded := chosen.Clone()
		return guarded, c.guard(chosen, guarded)
	})
}

func (c *Connection) guard(config, guarded *tls.Config) error {
	if get := config.GetEncryptedClientHelloKeys; get != nil {
		guarded.GetEncryptedClientHelloKeys = withConn(c.conn, get)
	}
	if !c.endpoint.IsClient && config.MaxVersion != 0 && config.MinVersion > config.MaxVersion {
		return nil // crypto/tls refuses every hello, and with the right alert
	}
	s, err := identity.Resolve(c.endpoint, config)
	if err != nil {
		return err
	}
	c.settings = s
	n := narrowing{settings: s, asServer: !s.IsClient, alone: true}
	if err := n.apply(guarded); err != nil {
		return err
	}
	if s.IsClient && len(s.Ruled().Chains) > 0 {
		guarded.GetClientCertificate = n.present
	}
	if get := guarded.GetCertificate; get != nil {
		guarded.GetCertificate = withConn(c.conn, get)
	}
	sessions := sessionGuard{settings: s, narrowed: true}
	sessions.guardCache(guarded)
	sessions.guardTickets(guarded)
	guarded.VerifyConnection = c.verify
	if guarded.VerifyPeerCertificate != nil { // nobody else has this config, so only the caller's callback needs it
		judgeEarly(guarded, func(sent [][]byte, paths [][]*x509.Certificate) judge.Verdict { return judgeSent(s, sent, paths, true) })
	}
	return nil
}

// withConn shows a callback conn, and not the wrapper that crypto/tls has.
func withConn[T any](conn net.Conn, callback func(*tls.ClientHelloInfo) (T, error)) func(*tls.ClientHelloInfo) (T, error) {
	return func(hello *tls.ClientHelloInfo) (T, error) {
		if conn != nil {
			hello.Conn = conn
		}
		return callback(hello)
	}
}

// ErrForgedRefusal ends a second dial that arrives at TLS 1.3 after all.
var ErrForgedRefusal = errors.New("tls: the server turned down TLS 1.3 and then accepted it")

func (c *Connection) verify(state tls.ConnectionState) error {
	if c.turnedDown && state.Version >= tls.VersionTLS13 {
		return ErrForgedRefusal
	}
	if err := approve(c.settings, &c.facts, &state, true); err != nil {
		return err
	}
	c.chains = state.VerifiedChains
	return askCaller(c.settings, state)
}

// Finish records how crypto/tls's handshake has ended.
func (c *Connection) Finish(state tls.ConnectionState, err error) {
	if c.settings != nil {
		c.Correct(&state)
		judged := c.facts.Auth.PeerStrength // which may rest on a rule's roots
		Record(c.settings, &c.facts, &state)
		c.facts.Auth.PeerStrength = max(c.facts.Auth.PeerStrength, judged)
		recordEarlyData(c.settings, &c.facts, c.endpoint.QUIC)
	}
	if failed, ok := errors.AsType[*tls.CertificateVerificationError](err); ok && len(failed.UnverifiedCertificates) > 0 {
		c.facts.Claimed = failed.UnverifiedCertificates[0]
	}
}

// Correct leaves in a state of the connection only the chains that we have passed.
func (c *Connection) Correct(state *tls.ConnectionState) { state.VerifiedChains = c.chains }
