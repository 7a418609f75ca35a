// Package handover prepares a config for crypto/tls, so that a connection which
// it runs is held to the same options and policy as ours, and reported alike.
//
// A [Connection] guards one handshake that tlsext hands over and then sees to its
// end. [Shared] guards a config that somebody else uses for many handshakes, of
// which we learn only through its callbacks.
package handover

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"strings"

	"github.com/hybridtls/hybridtls/internal/engine/alert"
	"github.com/hybridtls/hybridtls/internal/engine/facts"
	"github.com/hybridtls/hybridtls/internal/engine/identity"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/policy"
)

// approve judges a handshake of crypto/tls's before it can carry data, and records
// it in h. It takes the chains that fail out of state.
func approve(s *settings.Settings, h *facts.Handshake, state *tls.ConnectionState, narrowed bool) error {
	err := dropFailedChains(s, state)
	Record(s, h, state)
	if err != nil {
		return err
	}
	recordClientsChoices(s, h, narrowed)
	if err := policy.Enforce(s, h); err != nil {
		return err
	}
	return checkNamed(s, h, narrowed)
}

// dropsChains reports whether a chain that crypto/tls has accepted could fail with us.
func dropsChains(s *settings.Settings) bool {
	return s.Policy >= settings.RequireAll || s.Options.ChecksRevocation() || s.HidesClientCAs
}

func dropFailedChains(s *settings.Settings, state *tls.ConnectionState) (err error) {
	switch {
	case len(state.PeerCertificates) == 0:
	case s.Verifies() && s.HidesClientCAs:
		state.VerifiedChains, err = identity.VerifyPeer(s, state.PeerCertificates)
	case dropsChains(s):
		state.VerifiedChains, err = identity.Recheck(s, state.PeerCertificates, state.VerifiedChains)
	}
	return err
}

// checkNamed holds a connection to the options that crypto/tls knows nothing of.
func checkNamed(s *settings.Settings, h *facts.Handshake, narrowed bool) error {
	// Before TLS 1.3 a client is judged before it learns the group. Narrowed, it accepts only named ones.
	pending := narrowed && s.IsClient && !h.Resumed && h.Group == 0 && strings.Contains(tls.CipherSuiteName(h.CipherSuite), "ECDHE")
	if s.Options.Groups != nil && !pending && settings.FindGroup(s.Groups, h.Group) == nil {
		return fmt.Errorf("tls: the handshake chose %s, which is not one of the named groups", s.Options.GroupName(h.Group))
	}
	if h.Version == tls.VersionTLS13 && !s.HasSuite(h.CipherSuite) {
		return fmt.Errorf("tls: the handshake chose %s, which is not one of the named cipher suites", tls.CipherSuiteName(h.CipherSuite))
	}
	return checkNamedScheme(s, h.Auth.Peer)
}

func checkNamedScheme(s *settings.Settings, peer []*x509.Certificate) error {
	if s.Options.Schemes == nil || len(peer) == 0 {
		return nil
	}
	if key := peer[0].PublicKey; identity.SchemeFor(s.Options.Schemes, key) == nil {
		return fmt.Errorf("tls: none of the named signature schemes accepts the peer's key, a %T", key)
	}
	return nil
}

// takeVerification makes verify the judge of guarded's handshakes. That must end
// in [askCaller]. crypto/tls would show VerifyPeerCertificate chains that we have
// yet to judge, so where some may fail, that callback has to wait for us.
func takeVerification(s *settings.Settings, guarded *tls.Config, verify func(tls.ConnectionState) error) {
	guarded.VerifyConnection = verify
	pin := guarded.VerifyPeerCertificate
	if pin == nil || !dropsChains(s) {
		return
	}
	// Whether a certificate was asked for is learnt from the handshake, and not
	// from s, because ClientAuth may be raised on a clone of guarded.
	guarded.VerifyPeerCertificate = func(sent [][]byte, chains [][]*x509.Certificate) error {
		if len(sent) == 0 { // which leaves nothing to wait for
			return pin(sent, chains)
		}
		return nil
	}
}

// askCaller runs the caller's own callbacks on a state that we have approved.
func askCaller(s *settings.Settings, state tls.ConnectionState) error {
	if dropsChains(s) && len(state.PeerCertificates) > 0 && !state.DidResume {
		if err := identity.AskCaller(s, state.PeerCertificates, state.VerifiedChains); err != nil {
			return alert.From(err).Cause
		}
	}
	if verify := s.Config.VerifyConnection; verify != nil {
		return verify(state)
	}
	return nil
}

// guardChoice makes choose the GetConfigForClient of guarded, and passes each config
// that it chooses through guard. baseErr is the error of guarding the base config,
// which matters only for the hellos that are left to that.
func guardChoice(e settings.Endpoint, guarded *tls.Config, baseErr error, choose chooser, guard func(*tls.Config) (*tls.Config, error)) error {
	if err := e.Check(); err != nil {
		return err
	}
	if baseErr != nil {
		guarded.VerifyConnection = func(tls.ConnectionState) error { return baseErr }
	}
	guarded.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		chosen, err := choose(hello)
		switch {
		case err != nil:
			return nil, err
		case chosen == nil:
			return nil, baseErr
		}
		return guard(chosen)
	}
	return nil
}

type chooser = func(*tls.ClientHelloInfo) (*tls.Config, error)
