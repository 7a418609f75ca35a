// Package handover prepares a config for crypto/tls, so that a connection which
// it runs is held to the same options and policy as ours, and reported alike.
package handover

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"

	"github.com/hybridtls/hybridtls/internal/identity"
	"github.com/hybridtls/hybridtls/internal/outcome"
	"github.com/hybridtls/hybridtls/internal/settings"
	"github.com/hybridtls/hybridtls/internal/tlsfield"
)

// A Guard describes one way of handing over.
type Guard struct {
	// Narrow limits what crypto/tls offers to what the settings allow. Without it
	// the config still suits our engine, and crypto/tls is only judged afterwards.
	Narrow bool

	// Lacks, if set, makes it an error to name what crypto/tls does not have.
	// Otherwise that is left out, as it must be for a TLS 1.2 peer.
	Lacks func(what string) error

	// Live is the outcome of the one connection that the config is for. If it
	// is nil the config is shared, and reports each connection as it approves it.
	Live *outcome.Outcome
}

// Config returns a guarded copy of config.
func (g Guard) Config(s settings.Settings, config *tls.Config) (*tls.Config, error) {
	guarded := config.Clone()
	if g.Live == nil {
		s.Origin = guarded // what the caller will pass around, and set ticket keys on
	}
	err := g.guard(s, config, guarded)
	choose := config.GetConfigForClient
	watch := g.Narrow && g.Live == nil && len(s.Observers) > 0
	if choose == nil && watch && err == nil {
		choose = func(*tls.ClientHelloInfo) (*tls.Config, error) { return nil, nil }
	}
	if choose == nil || s.CheckOptions() != nil {
		return guarded, err
	}
	if err != nil { // which matters only for the hellos that choose leaves to config
		guarded.VerifyConnection = func(tls.ConnectionState) error { return err }
	}
	guarded.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		chosen, chooseErr := choose(g.unwrapConn(hello))
		if chooseErr != nil {
			return nil, chooseErr
		}
		if watch && overUDP(hello.Conn) { // tlsext, if given this config, has its own reports
			reportMismatch(s, cmp.Or(chosen, config), hello)
		}
		if chosen == nil {
			return nil, err
		}
		return g.Chosen(s, chosen)
	}
	return guarded, nil
}

// Chosen is [Guard.Config] for a config that GetConfigForClient has returned.
func (g Guard) Chosen(s settings.Settings, config *tls.Config) (*tls.Config, error) {
	guarded := config.Clone()
	guarded.GetConfigForClient, s.IsClient = nil, false
	if err := g.guard(s, config, guarded); err != nil {
		return nil, err
	}
	return guarded, nil
}

func (g Guard) guard(s settings.Settings, config, guarded *tls.Config) error {
	if err := s.Use(config); err != nil {
		return err
	}
	if g.Live != nil {
		g.Live.Settings = s
	}
	if err := identity.CheckOwn(&s); err != nil {
		return err
	}
	if g.Narrow {
		if err := g.narrow(&s, guarded); err != nil {
			return err
		}
	}
	g.guardSessions(s, guarded)
	verify := config.VerifyConnection
	guarded.VerifyConnection = func(state tls.ConnectionState) error {
		if ran := outcome.Of(&state); ran != nil {
			if err := g.approveOurs(&s, ran); err != nil {
				return err
			}
			return call(verify, state)
		}
		o := g.Live
		if o == nil {
			o = &outcome.Outcome{Settings: s}
			o.IsClient = actsAsClient(config, &state)
		}
		err := g.approve(o, &state)
		if err == nil {
			err = call(verify, state)
		}
		if g.Live == nil {
			return o.Finish(err)
		}
		return err
	}
	return nil
}

// actsAsClient tells the role in which a shared config is being asked to approve
// a peer. In TLS 1.3 only a server has its exporter by then.
func actsAsClient(config *tls.Config, state *tls.ConnectionState) bool {
	return len(state.PeerCertificates) > 0 &&
		(config.ClientAuth == tls.NoClientCert || state.Version == tls.VersionTLS13 && tlsfield.StateExporter.Get(state) == nil)
}

// LacksForECH is the [Guard.Lacks] of a config with Encrypted Client Hello.
func LacksForECH(what string) error {
	return fmt.Errorf("tls: Encrypted Client Hello runs on crypto/tls, which does not have %s", what)
}

func call(verify func(tls.ConnectionState) error, state tls.ConnectionState) error {
	if verify == nil {
		return nil
	}
	return verify(state)
}

// ErrForgedRefusal ends a second dial that arrives at TLS 1.3 after all.
var ErrForgedRefusal = errors.New("tls: the server turned down TLS 1.3 and then accepted it")

// approve judges a connection before it can carry data.
func (g Guard) approve(o *outcome.Outcome, state *tls.ConnectionState) error {
	g.Record(o, state)
	if o.Redialed && o.Version >= tls.VersionTLS13 {
		return ErrForgedRefusal
	}
	if err := o.Enforce(); err != nil {
		return err
	}
	return g.checkNamed(o)
}

// approveOurs judges a handshake of our own engine. That has done the judging
// itself, unless it runs under other options, as when tlsext gets a QUIC config.
func (g Guard) approveOurs(s *settings.Settings, ran *outcome.Outcome) error {
	if ran.Options == s.Options {
		return nil
	}
	// A client is judged before it has chosen its certificate.
	mayPresent := ran.IsClient && (len(ran.Config.Certificates) > 0 || ran.Config.GetClientCertificate != nil)
	if mayPresent && s.Policy == settings.RequireAll && ran.Policy != settings.RequireAll {
		return fmt.Errorf("tls: the %w in this config from quicext.Config, so a client with a certificate must be given that policy too", settings.ErrPolicy)
	}
	judged := *ran
	if judged.Options = s.Options; s.Groups != nil {
		judged.UsedGroups = s.UsedGroups
	}
	if err := judged.Enforce(); err != nil {
		return err
	}
	return g.checkNamed(&judged)
}

// unwrapConn shows callbacks the caller's own connection, and not our wrapper.
func (g Guard) unwrapConn(hello *tls.ClientHelloInfo) *tls.ClientHelloInfo {
	if g.Live != nil {
		hello.Conn = g.Live.Conn
	}
	return hello
}
