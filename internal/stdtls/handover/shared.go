package handover

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/hybridtls/hybridtls/internal/engine/alert"
	"github.com/hybridtls/hybridtls/internal/engine/facts"
	"github.com/hybridtls/hybridtls/internal/engine/identity"
	"github.com/hybridtls/hybridtls/internal/engine/outcome"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/judge"
	"github.com/hybridtls/hybridtls/internal/stdtls/stock"
)

// Shared guards a config that serves many handshakes.
type Shared struct {
	Options *settings.Options
	Role    Role
	QUIC    bool // what the config is meant for; it is held to the policy on either transport

	// Lacks makes the error for naming what crypto/tls does not have. If it is nil,
	// our engine is to run the handshakes. The config then keeps all that it
	// offers, and crypto/tls, should it be used after all, is only judged.
	Lacks func(what string) error

	conn net.Conn // of the one client for which a config has been chosen
}

func (g Shared) narrowed() bool { return g.Lacks != nil }

// Config returns a guarded copy of config.
func (g Shared) Config(config *tls.Config) (*tls.Config, error) {
	if config == nil {
		config = new(tls.Config)
	}
	if stock.Replaced() {
		g.Lacks = nil
	}
	guarded, err := g.guardAll(config)
	if err == nil {
		err = identity.CheckCRLs(g.Options, config)
	}
	if err != nil {
		return nil, alert.From(err).Cause
	}
	if stock.Replaced() {
		stock.SetOptions(guarded, g.Options)
	}
	return guarded, nil
}

// guardAll guards config, and each one that its GetConfigForClient chooses.
func (g Shared) guardAll(config *tls.Config) (*tls.Config, error) {
	guarded := config.Clone()
	config = config.Clone() // the caller is free to change its own
	e := settings.Endpoint{Options: g.Options, IsClient: g.Role.configIsClient(config), QUIC: g.QUIC, Origin: guarded}
	err := g.guard(e.Unconnected(), config, guarded)
	if g.Role == Client {
		guarded.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) { return nil, g.Role.Check(false) }
		return guarded, err
	}
	choose, watches := config.GetConfigForClient, g.narrowed() && isWatched(g.Options)
	ruled := g.narrowed() && len(g.Options.Rules) > 0
	if choose == nil && (!watches && !ruled || err != nil) {
		return guarded, err
	}
	e.IsClient = false
	return guarded, guardChoice(e, guarded, err, func(hello *tls.ClientHelloInfo) (chosen *tls.Config, err error) {
		if choose != nil {
			if chosen, err = choose(hello); err != nil {
				return nil, err
			}
		}
		e := e.On(hello.Conn)
		if watches {
			reportMismatch(e, cmp.Or(chosen, config), hello)
		}
		if chosen == nil && ruled {
			chosen = forRules(e, config)
		}
		if chosen == nil {
			return nil, nil
		}
		guarded, server := chosen.Clone(), g
		guarded.GetConfigForClient, server.Role, server.conn = nil, Server, hello.Conn
		return guarded, server.guard(e, chosen, guarded)
	})
}

func (g Shared) guard(e settings.Endpoint, config, guarded *tls.Config) error {
	s, err := identity.Resolve(e, config)
	if err != nil {
		return err
	}
	if g.narrowed() {
		n := narrowing{settings: s, lacks: g.Lacks, asServer: g.Role != Client, alone: guarded != e.Origin}
		if g.Role != Server && g.Options.KeyShares != nil {
			return g.Lacks(keyShares)
		}
		if err := n.apply(guarded); err != nil {
			return err
		}
		if g.Role != Server {
			presentByRules(s, g.Lacks, guarded)
		}
	}
	g.judgeAll(s, guarded)
	return nil
}

// judgeAll puts the judge on each path by which a peer can come in under guarded. A
// full handshake meets it in both callbacks, and a session in VerifyConnection and
// before it is resumed. To replace any one of those therefore turns nothing off.
func (g Shared) judgeAll(s *settings.Settings, guarded *tls.Config) {
	sessions := sessionGuard{settings: s, narrowed: g.narrowed(), everyChain: true}
	sessions.guardCache(guarded)
	// Our callbacks tie the ticket keys to guarded, and not to a clone of it. So a config that is passed
	// around gets them only to turn sessions away, or to learn of a QUIC handshake's end.
	w := newWatcher(s, g.conn)
	if chosen := guarded != s.Origin; g.Role != Client && (chosen || sessions.isStricter() || w != nil && g.QUIC) {
		sessions.guardTickets(guarded)
	}
	w.install(g.Role, guarded)
	if g.Role != Server {
		g.guardECHRejection(s, guarded)
	}
	judgeEarly(guarded, func(sent [][]byte, paths [][]*x509.Certificate) judge.Verdict {
		return g.verifyEarly(s, w, sent, paths)
	})
	guarded.VerifyConnection = func(state tls.ConnectionState) error { return g.verify(s, w, state) }
}

// verifyEarly has no hint of the role. If the config may have both, the peer must pass in
// one of them. Where lists are at stake, its paths must then end in the roots of that role.
func (g Shared) verifyEarly(s *settings.Settings, w *watcher, sent [][]byte, paths [][]*x509.Certificate) judge.Verdict {
	if named := g.Role == Server || g.Role == Client && s.Config.ServerName != ""; named && g.narrowed() {
		var err error
		if s, err = settle(s, s.IsClient, ""); err != nil {
			return judge.Verdict{Err: err}
		}
	}
	verdict := judgeSent(s, sent, paths, g.Role != Either || !s.Options.ChecksRevocation())
	if verdict.Err != nil && g.Role == Either {
		e := s.Endpoint
		e.IsClient = !e.IsClient
		if other, err := e.Resolve(s.Config); err == nil {
			second := judgeSent(other, sent, paths, !s.Options.ChecksRevocation())
			if _, wrongRoots := errors.AsType[x509.UnknownAuthorityError](verdict.Err); second.Err == nil || wrongRoots || !s.ExpectsCertificate() {
				s, verdict = other, second
			}
		}
	}
	if verdict.Err != nil {
		record := &outcome.Still{Settings: s, Facts: facts.Handshake{HandedOver: true}}
		record.Facts.Claimed, _ = identity.Peek(s.Options.Set(), sent[0])
		w.judged(record, alert.From(verdict.Err).Cause)
	}
	return verdict
}

func (g Shared) verify(s *settings.Settings, w *watcher, state tls.ConnectionState) error {
	if ran := outcome.Of(&state); ran != nil {
		return g.verifyOurs(s, ran, state)
	}
	isClient := stateIsClient(g.Role, s.Config, &state)
	if err := g.Role.Check(isClient); err != nil {
		return err
	}
	base := s
	s, err := settle(base, isClient, state.ServerName)
	if err != nil {
		return w.judged(&outcome.Still{Settings: base, Facts: facts.Handshake{HandedOver: true}}, alert.From(err).Cause)
	}
	narrowed := g.narrowed()
	if isClient && base.Ruled().Pending { // its certificate is held to the rule for the config's own name
		presenting, err := settle(base, true, "")
		narrowed = narrowed && err == nil && presenting.Policy >= s.Policy
	}
	record := &outcome.Still{Settings: s}
	all := state.VerifiedChains
	err = approve(s, &record.Facts, &state, narrowed)
	if err == nil {
		err = askCallerAndHide(s, state, all)
	}
	if auth := &record.Facts.Auth; err == nil && len(auth.Chains) > 1 && !s.Ruled().HasRoots() { // the caller may be another guard
		auth.PeerStrength = judge.RatePaths(s.Options.Set(), auth.Chains)
	}
	return w.judged(record, err)
}

// askCallerAndHide is [askCaller], and then hides the chains that failed from all,
// which is the list in the connection's own state. That list cannot be shortened,
// so it repeats those that passed. The caller comes first because its callback may
// be another guard, which hides chains in the same way.
func askCallerAndHide(s *settings.Settings, passed tls.ConnectionState, all [][]*x509.Certificate) error {
	chains := passed.VerifiedChains
	if passed.DidResume { // the list may be a shared session's, and is not ours to change
		if identity.CountAmong(all, chains) < len(all) {
			return errors.New("tls: one of the chains of the resumed session no longer passes; connect again")
		}
		return askCaller(s, passed)
	}
	err := askCaller(s, passed)
	for i := range all {
		if chain := chains[i%len(chains)]; !slices.Equal(all[i], chain) {
			all[i] = chain
		}
	}
	return err
}

// verifyOurs judges a handshake of our own engine. That has done the judging
// itself, unless it runs under other options, as when tlsext gets a QUIC config.
func (g Shared) verifyOurs(s *settings.Settings, ran *outcome.Outcome, state tls.ConnectionState) error {
	under, h := ran.Progress()
	if err := g.Role.Check(under.IsClient); err != nil {
		return err
	}
	all := state.VerifiedChains
	// The engine takes our callbacks for the program's, and so leaves a rule's check of the name to us.
	if under.Options != s.Options || under.Ruled().HasRoots() && !under.Verifies() {
		e := s.Endpoint
		e.IsClient, e.Host = under.IsClient, under.Host
		e = e.On(ran.Conn)
		e.Host = "" // which the engine has checked
		own, err := s, error(nil)
		if s.IsClient != e.IsClient || len(s.Options.Rules) > 0 {
			own, err = e.Resolve(s.Config)
		}
		if err == nil {
			err = judgeAgain(own, under, *h, &state)
		}
		if err != nil {
			return err
		}
	}
	return askCallerAndHide(s, state, all)
}

// judgeAgain holds to s a handshake that ran under other settings. It takes the
// chains that fail out of state.
func judgeAgain(s, under *settings.Settings, h facts.Handshake, state *tls.ConnectionState) error {
	// A client is judged before it has chosen its certificate.
	mayPresent := s.IsClient && (len(under.Config.Certificates) > 0 || under.Config.GetClientCertificate != nil)
	if mayPresent && s.Policy >= judge.RequireAll && under.Policy < s.Policy {
		return fmt.Errorf("tls: the %w in this config, so a client with a certificate must be given that policy too", judge.ErrPolicy)
	}
	return approveRecord(s, &h, state, false)
}
