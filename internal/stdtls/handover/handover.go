// Package handover prepares a config for crypto/tls, so that a connection which
// it runs comes before the same judge as ours, and is reported alike.
//
// A [Connection] guards one handshake that tlsext hands over and then sees to its
// end. [Shared] and [Follow] guard a config that somebody else uses for many
// handshakes, of which we learn only through its callbacks.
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
	"github.com/hybridtls/hybridtls/internal/judge"
)

// approve puts a handshake of crypto/tls's before the judge, and records it in h.
// It takes the chains that fail out of state.
func approve(s *settings.Settings, h *facts.Handshake, state *tls.ConnectionState, narrowed bool) error {
	Record(s, h, state)
	recordClientsChoices(s, h, narrowed)
	return approveRecord(s, h, state, narrowed)
}

func approveRecord(s *settings.Settings, h *facts.Handshake, state *tls.ConnectionState, narrowed bool) error {
	known := h.ForJudge(s)
	known.Peer, known.Fresh = judge.None, true
	verdict := identity.Judge(s, known)
	if verdict.Err != nil {
		return alert.From(verdict.Err).Cause // crypto/tls chooses the alert
	}
	if h.Auth.Chains, h.Auth.PeerStrength = verdict.Paths, verdict.Peer; verdict.Paths != nil {
		state.VerifiedChains = verdict.Paths
	}
	return checkNamed(s, h, narrowed)
}

// chainAlone returns the facts of a peer's certificates in a handshake that is otherwise beyond reproach.
func chainAlone(s *settings.Settings, sent []*x509.Certificate, paths [][]*x509.Certificate) judge.Facts {
	return judge.Facts{IsClient: s.IsClient, KeyExchange: judge.CNSA2, Own: judge.CNSA2, Certificates: sent, Paths: paths}
}

// judgeEarly makes VerifyPeerCertificate ask the judge too. The caller's own callback
// then sees only the chains that pass, and a library that replaces VerifyConnection
// lets nobody in by that.
func judgeEarly(guarded *tls.Config, verdictOn func(sent [][]byte, paths [][]*x509.Certificate) judge.Verdict) {
	next := guarded.VerifyPeerCertificate
	guarded.VerifyPeerCertificate = func(sent [][]byte, paths [][]*x509.Certificate) error {
		if len(sent) > 0 {
			verdict := verdictOn(sent, paths)
			if verdict.Err != nil {
				return alert.From(verdict.Err).Cause
			}
			if verdict.Paths != nil {
				paths = verdict.Paths
			}
		}
		if next == nil {
			return nil
		}
		return next(sent, paths)
	}
}

// judgeSent is the verdict on the arguments of VerifyPeerCertificate.
func judgeSent(s *settings.Settings, sent [][]byte, paths [][]*x509.Certificate, fresh bool) judge.Verdict {
	certs, err := identity.ParsePeer(s, sent)
	if err != nil {
		return judge.Verdict{Err: err}
	}
	known := chainAlone(s, certs, paths)
	known.Fresh = fresh
	return identity.Judge(s, known)
}

// checkNamed holds a connection to the options that crypto/tls knows nothing of.
func checkNamed(s *settings.Settings, h *facts.Handshake, narrowed bool) error {
	// Before TLS 1.3 a client is judged before it learns the group. Narrowed, it accepts only named ones.
	pending := narrowed && s.IsClient && !h.Resumed && h.Group == 0 && strings.Contains(tls.CipherSuiteName(h.CipherSuite), "ECDHE")
	if s.Options.Groups != nil && !pending && settings.FindGroup(s.Groups, h.Group) == nil {
		return fmt.Errorf("tls: the handshake chose %s, which is not one of the named groups", s.Options.GroupName(h.Group))
	}
	if h.Version == tls.VersionTLS13 && s.LimitsSuites() && s.Suite(h.CipherSuite) == nil {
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

// askCaller runs the caller's own VerifyConnection on a state that we have approved.
func askCaller(s *settings.Settings, state tls.ConnectionState) error {
	if verify := s.Config.VerifyConnection; verify != nil {
		return verify(state)
	}
	return nil
}

// guardChoice makes choose, whose results must be guarded, the GetConfigForClient of guarded.
// baseErr is the error of guarding that config, which matters only for the hellos that are left to it.
func guardChoice(e settings.Endpoint, guarded *tls.Config, baseErr error, choose func(*tls.ClientHelloInfo) (*tls.Config, error)) error {
	if err := e.Check(); err != nil {
		return err
	}
	if baseErr != nil {
		guarded.VerifyConnection = func(tls.ConnectionState) error { return baseErr }
	}
	guarded.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		chosen, err := choose(hello)
		if chosen == nil && err == nil {
			err = baseErr
		}
		return chosen, err
	}
	return nil
}
