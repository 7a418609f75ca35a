package tlsext_test

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hybridtls/hybridtls/internal/testpki"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/sig"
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
		var lists atomic.Value
		set := func(crls ...*x509.RevocationList) { lists.Store(crls) }
		server.with(tlsext.WithCRLSource(func() []*x509.RevocationList { return lists.Load().([]*x509.RevocationList) }))

		set(testpki.CRL(h.Issuer(), -time.Minute))
		wantError(t, tlsext.CheckServerConfig(server.Config, server.options...), "not current")
		wantError(t, tlsext.CheckClientConfig(client.Config, server.options...), "not current")
		_, s := try(t, client, server)
		wantError(t, s.err, "not current")

		set(testpki.CRL(h.Issuer(), time.Hour))
		equal(t, "check", tlsext.CheckServerConfig(server.Config, server.options...), nil)
		connect(t, client, server)
		wantResumed(t, client, server, true)

		set(testpki.CRL(h.Issuer(), time.Hour, h.Client.Leaf))
		_, s = try(t, client, server)
		equal(t, "revoked", errors.As(s.report().Err, new(pki.RevokedError)), true)
		equal(t, "serial number of the refused client", s.report().PeerSerial, fmt.Sprintf("%X", h.Client.Leaf.SerialNumber))

		set()
		_, s = try(t, client, server)
		wantError(t, s.err, "gave none")
	})
}

func TestRequiredLists(t *testing.T) {
	h := ecdsaPKI()
	eachEngine(t, h, func(t *testing.T, client, server *side) {
		wantError(t, tlsext.CheckServerConfig(server.Config, tlsext.WithRequiredCRLs()), "none was given")
		server.with(tlsext.WithCRLs(testpki.CRL(h.Issuer(), time.Hour)))
		connect(t, client, server)
		server.with(tlsext.WithRequiredCRLs())
		_, s := try(t, client, server)
		equal(t, "passes without the root's list", s.err == nil, false)
		server.with(tlsext.WithCRLs(testpki.CRL(&h.Root, time.Hour)))
		connect(t, client, server)

		server.ClientAuth = tls.RequireAnyClientCert
		wantError(t, tlsext.CheckServerConfig(server.Config, server.options...), "revocation cannot be checked")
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
			equal(t, "only the good path is shown", fork.OnlyGood(chains), true)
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
		equal(t, "calls", calls.Load(), 4+6)
	})
}
