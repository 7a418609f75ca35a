package tlsext_test

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hybridtls/hybridtls/internal/stdtls/handover"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testpki"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/mldsa"
	"github.com/hybridtls/hybridtls/tlsext"
)

// eachEngine runs a test on our engine, and on a connection that is handed to crypto/tls.
func eachEngine(t *testing.T, h *pki.Hierarchy, test func(t *testing.T, client, server *side)) {
	for _, version := range []uint16{tls.VersionTLS13, tls.VersionTLS12} {
		t.Run(tls.VersionName(version), func(t *testing.T) {
			client, server := mutualSides(h)
			client.MaxVersion, client.ClientSessionCache = version, tls.NewLRUClientSessionCache(1)
			test(t, client, server)
		})
	}
}

func TestListsCanBeReplaced(t *testing.T) {
	h := ecdsaPKI()
	eachEngine(t, h, func(t *testing.T, client, server *side) {
		var current atomic.Value
		set := func(crls ...*x509.RevocationList) { current.Store(crls) }
		server.with(tlsext.WithCRLSource(func() []*x509.RevocationList { return current.Load().([]*x509.RevocationList) }))

		set(testpki.CRL(h.Issuer(), -time.Minute))
		WantError(t, tlsext.CheckServerConfig(server.Config, server.options...), "not current")
		WantError(t, tlsext.CheckClientConfig(client.Config, server.options...), "not current")
		_, s := try(t, client, server)
		WantError(t, s.err, "not current")

		set(lists(h)...)
		WantEqual(t, "check", tlsext.CheckServerConfig(server.Config, server.options...), nil)
		connect(t, client, server)
		wantResumed(t, client, server, true)

		set(lists(h, h.Client.Leaf)...)
		_, s = try(t, client, server)
		WantEqual(t, "revoked", errors.As(s.report().Err, new(pki.RevokedError)), true)
		WantEqual(t, "serial number of the refused client", s.report().PeerSerial, fmt.Sprintf("%X", h.Client.Leaf.SerialNumber))

		set()
		_, s = try(t, client, server)
		WantError(t, s.err, "gave none")
	})
}

func TestRequiredLists(t *testing.T) {
	h := ecdsaPKI()
	eachEngine(t, h, func(t *testing.T, client, server *side) {
		WantError(t, tlsext.CheckServerConfig(server.Config, tlsext.WithRequiredCRLs()), "none was given")
		server.with(tlsext.WithCRLs(testpki.CRL(h.Issuer(), time.Hour)))
		_, s := try(t, client, server)
		WantError(t, s.err, "WithPartialCRLs")
		partial := &side{Config: server.Config, options: append(slices.Clone(server.options), tlsext.WithPartialCRLs())}
		connect(t, client, partial)
		WantError(t, tlsext.CheckServerConfig(server.Config, append(partial.options, tlsext.WithRequiredCRLs())...), "both")
		server.with(tlsext.WithCRLs(testpki.CRL(&h.Root, time.Hour)), tlsext.WithRequiredCRLs())
		connect(t, client, server)

		server.ClientAuth = tls.RequireAnyClientCert
		WantError(t, tlsext.CheckServerConfig(server.Config, server.options...), "revocation cannot be checked")
	})
}

func TestRevokedPathIsHidden(t *testing.T) {
	fork := testpki.NewFork(sig.ECDSAP256(), sig.ECDSAP256())
	eachEngine(t, ecdsaPKI(), func(t *testing.T, client, server *side) {
		client.RootCAs, server.ClientCAs = fork.Roots, fork.Roots
		for _, s := range []*side{client, server} {
			s.Certificates = []tls.Certificate{fork.Leaf}
		}
		connect(t, client, server) // for a session with both paths
		var calls atomic.Int32
		check := func(chains [][]*x509.Certificate) error {
			calls.Add(1)
			WantEqual(t, "only the good path is shown", fork.OnlyGood(chains), true)
			return nil
		}
		for _, s := range []*side{client, server} {
			s.with(tlsext.WithCRLs(fork.CRLs...))
			s.VerifyPeerCertificate = func(_ [][]byte, chains [][]*x509.Certificate) error { return check(chains) }
			s.VerifyConnection = func(state tls.ConnectionState) error { return check(state.VerifiedChains) }
		}
		for _, resumed := range []bool{true, false} {
			c, s := wantResumed(t, client, server, resumed)
			check(c.ConnectionState().VerifiedChains)
			check(s.ConnectionState().VerifiedChains)
			client.ClientSessionCache = nil
		}
		WantEqual(t, "calls", calls.Load(), 4+6)
	})
}

func TestRevokedPathIsNotPostQuantum(t *testing.T) {
	fork := testpki.NewFork(mldsa.MLDSA44(), sig.ECDSAP256())
	middle := Must(pki.ParseCertificate(fork.Leaf.Certificate[2]))
	lists := tlsext.WithCRLs(testpki.CRL(fork.Good, time.Hour, middle), testpki.CRL(fork.Bad, time.Hour), fork.CRLs[2])
	server := &side{Config: &tls.Config{Certificates: []tls.Certificate{fork.Leaf}}}
	base := &tls.Config{RootCAs: fork.Roots, ServerName: "localhost"}
	for name, client := range map[string]*side{
		"as options":                 {Config: base, options: []tlsext.Option{lists}},
		"in a QUIC config":           {Config: forQUIC(handover.Client, base, lists)},
		"in a config within another": {Config: forQUIC(handover.Client, forQUIC(handover.Client, base, lists), tlsext.WithCRLs(testpki.CRL(fork.Good, time.Hour), testpki.CRL(fork.Bad, time.Hour), fork.CRLs[2]))},
	} {
		c, _ := connect(t, client, server)
		WantEqual(t, name+": a post-quantum path is left", slices.ContainsFunc(c.ConnectionState().VerifiedChains, pki.Builtin().PostQuantumPath), false)
		WantEqual(t, name+": post-quantum authentication", c.report().PostQuantumAuthentication, false)
	}
}

// eachGuard runs a test on every way in which a side can be held to its options.
func eachGuard(t *testing.T, role handover.Role, test func(t *testing.T, client, server *side, hold func(tlsext.Option))) {
	configFor := map[handover.Role]func(*tls.Config, ...tlsext.Option) (*tls.Config, error){
		handover.Client: tlsext.ClientConfig, handover.Server: tlsext.ServerConfig,
	}[role]
	for name, hold := range map[string]func(*side, tlsext.Option){
		"options":              func(s *side, o tlsext.Option) { s.with(o) },
		"config on crypto/tls": func(s *side, o tlsext.Option) { s.Config, s.std = Must(configFor(s.Config, o)), true },
		"config on tlsext":     func(s *side, o tlsext.Option) { s.Config = Must(configFor(s.Config, o)) },
	} {
		t.Run(name, func(t *testing.T) {
			eachEngine(t, ecdsaPKI(), func(t *testing.T, client, server *side) {
				held := map[handover.Role]*side{handover.Client: client, handover.Server: server}[role]
				test(t, client, server, func(o tlsext.Option) { hold(held, o) })
			})
		})
	}
}

// The session of a revoked certificate must give way to a full handshake, and not fail one.
func TestRenewedPeerGetsIn(t *testing.T) {
	ca := ecdsaPKI().Issuer()
	for name, role := range map[string]handover.Role{"renewed server": handover.Client, "renewed client": handover.Server} {
		t.Run(name, func(t *testing.T) {
			eachGuard(t, role, func(t *testing.T, client, server *side, hold func(tlsext.Option)) {
				var list atomic.Pointer[[]*x509.RevocationList]
				list.Store(new(lists(ecdsaPKI())))
				hold(tlsext.WithCRLSource(func() []*x509.RevocationList { return *list.Load() }))
				connect(t, client, server)
				wantResumed(t, client, server, true)

				peer := map[handover.Role]*side{handover.Client: server, handover.Server: client}[role]
				list.Store(new(lists(ecdsaPKI(), peer.Certificates[0].Leaf)))
				peer.Certificates = []tls.Certificate{testpki.Leaf("localhost", sig.ECDSAP256(), ca)}
				wantResumed(t, client, server, false)
				wantResumed(t, client, server, true)
			})
		})
	}
}

func TestClientWithAKeyOfANewKindGetsIn(t *testing.T) {
	eachGuard(t, handover.Server, func(t *testing.T, client, server *side, hold func(tlsext.Option)) {
		server.SetSessionTicketKeys([][32]byte{{1}})
		client.Certificates = []tls.Certificate{testpki.Leaf("old", sig.Ed25519(), ecdsaPKI().Issuer())}
		hold(tlsext.WithObserver(func(tlsext.Report) {})) // for a ticket of the same engine
		connect(t, client, server)
		hold(tlsext.WithSchemes(sig.ECDSAP256()))
		client.Certificates = []tls.Certificate{ecdsaPKI().Client}
		wantResumed(t, client, server, false)
	})
}

func TestPinIsAskedOnAStricterClone(t *testing.T) {
	lists := tlsext.WithCRLs(lists(ecdsaPKI())...)
	eachGuard(t, handover.Server, func(t *testing.T, client, server *side, hold func(tlsext.Option)) {
		server.ClientAuth = tls.NoClientCert
		server.VerifyPeerCertificate = func([][]byte, [][]*x509.Certificate) error { return errors.New("not the pinned key") }
		hold(lists)
		server.Config = server.Clone()
		server.ClientAuth = tls.VerifyClientCertIfGiven
		_, s := try(t, client, server)
		WantEqual(t, "a client with a certificate passes", s.err == nil, false)
		client.Certificates = nil
		_, s = try(t, client, server)
		WantError(t, s.err, "not the pinned key")
	})
	client, server := mutualSides(falconPKI())
	server.ClientAuth = tls.NoClientCert
	server.VerifyPeerCertificate = func([][]byte, [][]*x509.Certificate) error { return errors.New("not the pinned key") }
	server.Config = forQUIC(handover.Server, server.Config, tlsext.WithPolicy(tlsext.RequireAll)).Clone()
	server.ClientAuth = tls.RequireAndVerifyClientCert
	_, s := try(t, client, server)
	WantError(t, s.err, "not the pinned key")
}
