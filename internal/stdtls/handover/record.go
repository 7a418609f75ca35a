package handover

import (
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/rsa"
	"crypto/tls"
	"slices"
	"strings"

	"github.com/hybridtls/hybridtls/internal/engine/facts"
	"github.com/hybridtls/hybridtls/internal/engine/identity"
	"github.com/hybridtls/hybridtls/internal/engine/outcome"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/judge"
	"github.com/hybridtls/hybridtls/report"
)

// Record fills h from what crypto/tls shows of a handshake. What it does not
// show is taken to be classical.
func Record(s *settings.Settings, h *facts.Handshake, state *tls.ConnectionState) {
	h.HandedOver, h.NoStdHybrid = true, !hasHybrid(s)
	h.Version, h.CipherSuite, h.Group = state.Version, state.CipherSuite, state.CurveID
	h.ALPN, h.Resumed, h.Retried = state.NegotiatedProtocol, state.DidResume, state.HelloRetryRequest
	h.ServerName, h.ECHAccepted = cmp.Or(state.ServerName, h.ServerName), state.ECHAccepted
	h.Auth, h.Proved = facts.Auth{Peer: state.PeerCertificates}, state.HandshakeComplete
	if len(state.VerifiedChains) > 0 && s.Verifies() {
		h.Auth.Chains = state.VerifiedChains
	}
	if len(h.Auth.Peer) > 0 {
		h.Claimed = h.Auth.Peer[0]
		recordKey(s, h, !s.IsClient, h.Claimed.PublicKey)
		h.Auth.PeerStrength = judge.RatePaths(s.Options.Set(), h.Auth.Chains)
	}
	if h.CipherSuite != 0 {
		recordOwn(s, h, outcome.LocalChain(state))
	}
	if h.Resumed {
		// Only under this policy do the checks in sessions.go vouch for the past.
		h.Auth.Past = judge.Classical
		if s.Policy >= judge.RequireAll {
			h.Auth.Past = judge.PostQuantum
		}
		h.Auth.OwnStrength = h.Auth.Past
	}
}

// recordEarlyData follows [Record] on a connection that may have had 0-RTT data. Only
// under a policy do the checks in sessions.go vouch for the ticket that protects it.
func recordEarlyData(s *settings.Settings, h *facts.Handshake, possible bool) {
	h.UnknownEarlyData = possible && h.Resumed && s.Policy == judge.Prefer
}

// recordOwn notes the chain that we presented, which is nil if crypto/tls does not tell.
func recordOwn(s *settings.Settings, h *facts.Handshake, chain [][]byte) {
	if config := s.Config; chain == nil && !s.IsClient && len(config.Certificates) == 1 && config.GetCertificate == nil && s.Ruled().Chains == nil {
		chain = config.Certificates[0].Certificate
	}
	switch set := s.Options.Set(); {
	case len(chain) > 0:
		if s.IsClient {
			h.Auth.ClientScheme = facts.UnknownScheme
		}
		h.Auth.OwnStrength = judge.Classical
		if leaf, err := identity.Peek(set, chain[0]); err == nil {
			recordKey(s, h, s.IsClient, leaf.PublicKey)
			h.Auth.OwnStrength = identity.Rate(s, set.SchemeOf(leaf.PublicKey), chain)
		}
	case !s.IsClient:
		h.Auth.OwnStrength = judge.Classical
		for _, kind := range []string{"ECDSA", "RSA"} { // suites before TLS 1.3 name it
			if strings.Contains(tls.CipherSuiteName(h.CipherSuite), kind) {
				h.ServerKey = strings.ToLower(kind)
			}
		}
	}
}

// recordClientsChoices is for a client that is judged before it has chosen its
// certificate. It counts as post-quantum only if all its choices are.
func recordClientsChoices(s *settings.Settings, h *facts.Handshake, narrowed bool) {
	config := s.Config
	if !s.IsClient || h.Auth.ClientScheme != 0 || len(config.Certificates) == 0 && config.GetClientCertificate == nil {
		return
	}
	h.Auth.ClientScheme = facts.UnknownScheme
	if h.Resumed {
		return
	}
	fallsShort := func(i int) bool {
		_, r, _ := narrowing{settings: s}.vet(&config.Certificates[i])
		return r != postQuantum
	}
	h.Auth.OwnStrength = judge.Classical
	if narrowed && s.Policy >= judge.RequireAll || config.GetClientCertificate == nil && !slices.ContainsFunc(identity.OneOfEachKind(s), fallsShort) {
		h.Auth.OwnStrength = judge.PostQuantum
	}
}

// recordKey notes the scheme that a key implies.
func recordKey(s *settings.Settings, h *facts.Handshake, ofClient bool, key crypto.PublicKey) {
	_, isRSA := key.(*rsa.PublicKey)
	_, isECDSA := key.(*ecdsa.PublicKey)
	scheme := s.Options.Set().SchemeOf(key)
	switch {
	case isRSA && !ofClient:
		h.ServerKey = "rsa"
	case isECDSA && !ofClient && h.Version < tls.VersionTLS13: // where the curve does not fix the hash
		h.ServerKey = "ecdsa"
	case scheme == nil || isRSA || isECDSA && h.Version < tls.VersionTLS13:
	default:
		*h.Auth.Scheme(ofClient) = scheme.CodePoint()
	}
}

// A Transport is what is known of the connection behind a state of crypto/tls's.
type Transport struct {
	QUIC      bool
	EarlyData bool // it may have had 0-RTT data
}

// ReportOf returns as much of a report as a state of crypto/tls's can give.
func ReportOf(state *tls.ConnectionState, over Transport) report.Report {
	e := settings.Endpoint{Options: new(settings.Options), IsClient: peerIsServer(state), QUIC: over.QUIC}
	record := &outcome.Still{Settings: &settings.Settings{
		Endpoint: e,
		Config:   &tls.Config{ClientAuth: tls.VerifyClientCertIfGiven}, // VerifiedChains tells whether there was a check
	}}
	Record(record.Settings, &record.Facts, state)
	recordEarlyData(record.Settings, &record.Facts, over.EarlyData)
	r := (&outcome.Outcome{Endpoint: e, Runner: record, Complete: state.HandshakeComplete}).Report()
	r.Policy = "" // which the state does not tell
	switch {      // the state does not tell what either side offered
	case !state.HandshakeComplete || r.PostQuantumKeyExchange:
		r.WhyClassical = ""
	case state.Version == tls.VersionTLS13 && !HasGroup(tls.X25519MLKEM768):
		r.WhyClassical = report.DisabledByGODEBUG
	case state.Version == tls.VersionTLS13:
		r.WhyClassical = report.Undetermined
	}
	return r
}
