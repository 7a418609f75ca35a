package tlsext_test

import (
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"testing"
	"time"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/kex/classical"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/report"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/tlsext"
)

func wantResumed(t *testing.T, client, server *side, want bool) (c, s end) {
	t.Helper()
	c, s = connect(t, client, server)
	WantEqual(t, "client resumed", c.ConnectionState().DidResume, want)
	WantEqual(t, "server resumed", s.ConnectionState().DidResume, want)
	return c, s
}

// A diskCache holds one session as bytes, under any key.
type diskCache struct{ ticket, state []byte }

func (d *diskCache) Put(_ string, cs *tls.ClientSessionState) {
	if ticket, state, _ := cs.ResumptionState(); state != nil {
		d.ticket, d.state = ticket, Must(state.Bytes())
	}
}

func (d *diskCache) Get(string) (*tls.ClientSessionState, bool) {
	if d.state == nil {
		return nil, false
	}
	return Must(tls.NewResumptionState(d.ticket, Must(tls.ParseSessionState(d.state)))), true
}

func testSessionCallbacks(t *testing.T, client, server *side) {
	var stored []byte
	server.WrapSession = func(_ tls.ConnectionState, state *tls.SessionState) ([]byte, error) {
		state.Extra = append(state.Extra, []byte("mine"))
		stored = Must(state.Bytes())
		return []byte("handle"), nil
	}
	server.UnwrapSession = func(ticket []byte, _ tls.ConnectionState) (*tls.SessionState, error) {
		WantEqual(t, "ticket", string(ticket), "handle")
		return tls.ParseSessionState(stored)
	}
	client.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	connect(t, client, server)
	wantResumed(t, client, server, true)
}

// A callback that passes every resumed session must not meet one of a client that it has refused.
func TestRefusedClientGetsNoTicket(t *testing.T) {
	client, server := sides(ecdsaPKI())
	client.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	refusal, tickets := errors.New("not this client"), 0
	server.VerifyConnection = func(tls.ConnectionState) error { return refusal }
	server.WrapSession = func(tls.ConnectionState, *tls.SessionState) ([]byte, error) {
		tickets++
		return []byte("handle"), nil
	}
	_, s := try(t, client, server)
	wantIs(t, s.err, refusal)
	WantEqual(t, "tickets for a refused client", tickets, 0)

	refusal = nil
	connect(t, client, server)
	WantEqual(t, "tickets for one that has passed", tickets, 1)
}

func TestResumptionKeepsTheIdentity(t *testing.T) {
	for _, h := range []*pki.Hierarchy{ecdsaPKI(), falconPKI()} {
		client, server := mutualSides(h)
		client.ClientSessionCache = tls.NewLRUClientSessionCache(1)
		server.Certificates[0].OCSPStaple = []byte("staple")
		server.Certificates[0].SignedCertificateTimestamps = [][]byte{[]byte("one"), []byte("two")}
		firstClient, firstServer := connect(t, client, server)
		for round := range 2 {
			if round == 1 {
				client.with(tlsext.WithKeyShares(classical.X25519())) // and so a retry
			}
			c, s := wantResumed(t, client, server, true)
			for _, ends := range [][2]end{{firstClient, c}, {firstServer, s}} {
				before, after := ends[0].ConnectionState(), ends[1].ConnectionState()
				same := func(a, b []*x509.Certificate) bool { return slices.EqualFunc(a, b, (*x509.Certificate).Equal) }
				if !same(before.PeerCertificates, after.PeerCertificates) || len(after.VerifiedChains) != 1 || !same(before.VerifiedChains[0], after.VerifiedChains[0]) {
					t.Error("the peer's chains have changed")
				}
				r := ends[1].report()
				WantEqual(t, "group", r.Group, "X25519MLKEM768")
				WantEqual(t, "retried", r.Retried, round == 1)
				WantEqual(t, "signature", r.Signature, ends[0].report().Signature)
				WantEqual(t, "post-quantum authentication", r.PostQuantumAuthentication, h == falconPKI())
			}
			WantEqual(t, "staple", string(c.OCSPResponse()), "staple")
			WantEqual(t, "SCTs", len(c.ConnectionState().SignedCertificateTimestamps), 2)
		}
	}
}

func TestTicketKeys(t *testing.T) {
	client, first := sides(ecdsaPKI())
	_, second := sides(ecdsaPKI())
	client.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	connect(t, client, first)
	wantResumed(t, client, second, false) // automatic keys are each config's own

	first.SetSessionTicketKeys([][32]byte{{1}})
	second.SetSessionTicketKeys([][32]byte{{2}, {1}})
	wantResumed(t, client, first, false)
	wantResumed(t, client, second, true)
	wantResumed(t, client, first, false) // it does not have the newer key

	// A config from GetConfigForClient uses its own keys, or else the original's.
	for own, want := range map[bool]bool{false: true, true: false} {
		connect(t, client, first)
		outer := &side{Config: &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
			_, inner := sides(ecdsaPKI())
			if own {
				inner.SetSessionTicketKeys([][32]byte{{3}})
			}
			return inner.Config, nil
		}}}
		outer.SetSessionTicketKeys([][32]byte{{1}})
		wantResumed(t, client, outer, want)
	}
}

func TestCryptoTLSCannotResumeOurSessions(t *testing.T) {
	client, server := sides(ecdsaPKI())
	client.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	server.SetSessionTicketKeys([][32]byte{{1}})
	for _, swapped := range []*side{server, client} {
		connect(t, client, server)
		swapped.std = true
		wantResumed(t, client, server, false)
		swapped.std = false
		wantResumed(t, client, server, false)
	}
}

// Each case starts from a session that would resume, and changes one thing.
func TestResumptionIsRechecked(t *testing.T) {
	later := func(d time.Duration) func() time.Time { return func() time.Time { return time.Now().Add(d) } }
	const day = 24 * time.Hour
	shortLived := Must(pki.NewHierarchy(pki.HierarchyOptions{Scheme: sig.ECDSAP256(), Validity: day}))
	onlyX25519 := []tls.CurveID{tls.X25519}
	for _, test := range []struct {
		name          string
		h             *pki.Hierarchy
		before, after func(client, server *side)
		fails         string // the full handshake's error, if it has one
	}{
		{name: "old at the client", after: func(c, _ *side) { c.Time = later(8 * day) }},
		{name: "old at the server", after: func(_, s *side) { s.Time = later(8 * day) }},
		{name: "server expired", h: shortLived, after: func(c, _ *side) { c.Time = later(2 * day) }, fails: "expired"},
		{name: "client expired", h: shortLived, after: func(_, s *side) { s.Time = later(2 * day) }, fails: "expired"},
		{name: "server's root gone", h: falconPKI(), after: func(c, _ *side) { c.RootCAs = ecdsaPKI().Roots }, fails: "unknown authority"},
		{name: "client's root gone", h: falconPKI(), after: func(_, s *side) { s.ClientCAs = x509.NewCertPool() }, fails: "unknown authority"},
		{name: "other host", after: func(c, _ *side) { c.ServerName = "other.test" }, fails: "not other.test"},
		{name: "other name for the same server", after: func(c, _ *side) { c.ServerName = "127.0.0.1" }},
		{name: "server was unverified",
			before: func(c, _ *side) { c.InsecureSkipVerify = true }, after: func(c, _ *side) { c.InsecureSkipVerify = false }},
		{name: "client was unverified",
			before: func(_, s *side) { s.ClientAuth = tls.RequireAnyClientCert }, after: func(_, s *side) { s.ClientAuth = tls.RequireAndVerifyClientCert }},
		{name: "client was anonymous",
			before: func(_, s *side) { s.ClientAuth = tls.NoClientCert }, after: func(_, s *side) { s.ClientAuth = tls.RequireAnyClientCert }},
		{name: "client no longer asked", after: func(_, s *side) { s.ClientAuth = tls.NoClientCert }},
		{name: "classical exchange, server now requires",
			before: func(c, _ *side) { c.CurvePreferences = onlyX25519 },
			after:  func(c, s *side) { c.CurvePreferences = nil; s.with(tlsext.WithPolicy(tlsext.RequireKeyExchange)) }},
		{name: "classical exchange, client now requires",
			before: func(_, s *side) { s.CurvePreferences = onlyX25519 },
			after:  func(c, s *side) { s.CurvePreferences = nil; c.with(tlsext.WithPolicy(tlsext.RequireKeyExchange)) }},
		{name: "classical client, server now requires", after: func(_, s *side) {
			s.Certificates = []tls.Certificate{falconPKI().Server}
			s.with(tlsext.WithPolicy(tlsext.RequireAll))
		}, before: func(c, _ *side) { c.InsecureSkipVerify = true }, fails: "certificate"},
		{name: "classical server, client now requires", after: func(c, _ *side) { c.with(tlsext.WithPolicy(tlsext.RequireAll)) }, fails: "policy"},
		{name: "scheme withdrawn", after: func(c, _ *side) { c.Certificates = nil; c.with(tlsext.WithSchemes(sig.Ed25519())) }, fails: "handshake failure"},
	} {
		t.Run(test.name, func(t *testing.T) {
			if test.h == nil {
				test.h = ecdsaPKI()
			}
			client, server := mutualSides(test.h)
			client.ClientSessionCache = new(diskCache)
			server.SetSessionTicketKeys([][32]byte{{1}})
			if test.before != nil {
				test.before(client, server)
			}
			connect(t, client, server)
			wantResumed(t, client, server, true)
			test.after(client, server)
			if test.fails == "" {
				wantResumed(t, client, server, false)
				return
			}
			c, s := try(t, client, server)
			if WantEqual(t, "resumed", s.report().Resumed, false); c.report().Error == "" {
				c = s
			}
			WantError(t, c.err, test.fails)
		})
	}
}

func TestResumptionCannotOutliveItsSignature(t *testing.T) {
	client, server := sides(ecdsaPKI())
	now := time.Now()
	client.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	client.Time = func() time.Time { return now }
	server.Time = client.Time
	for _, resumed := range []bool{false, true, true, false} {
		wantResumed(t, client, server, resumed)
		now = now.Add(3 * 24 * time.Hour)
	}
}

func TestTicketFromBeforeAChangeIsNamed(t *testing.T) {
	client, server := sides(ecdsaPKI())
	client.ClientSessionCache, client.RootCAs = tls.NewLRUClientSessionCache(1), bothRoots()
	connect(t, client, server)
	server.Certificates = []tls.Certificate{falconPKI().Server}
	c, s := wantResumed(t, client, server, true)
	WantEqual(t, "client's reason", c.report().WhyClassicalAuthentication, report.ClassicalSession)
	WantEqual(t, "server's reason", s.report().WhyClassicalAuthentication, report.ClassicalSession)
	server.with(tlsext.WithPolicy(tlsext.RequireAll))
	c, _ = wantResumed(t, client, server, false)
	WantEqual(t, "post-quantum authentication", c.report().PostQuantumAuthentication, true)
}

func TestTicketThatFailsIsForgotten(t *testing.T) {
	client, server := sides(ecdsaPKI())
	client.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	connect(t, client, server)
	server.UnwrapSession = func([]byte, tls.ConnectionState) (*tls.SessionState, error) {
		return nil, errors.New("the session store is down")
	}
	c, _ := try(t, client, server)
	WantError(t, c.err, "remote error")
	wantResumed(t, client, server, false)
}

func TestNoTicketThatWouldNotFit(t *testing.T) {
	client, server := mutualSides(falconPKI())
	client.Certificates = []tls.Certificate{bulkyLeaf(x509.ExtKeyUsageClientAuth, 63<<10)}
	cache := new(diskCache)
	client.ClientSessionCache = cache
	connect(t, client, server)
	WantEqual(t, "size of the ticket", len(cache.ticket), 0)
}

// quic-go, among others, serves each connection with a clone of a config that has its keys.
func TestClonesShareAutomaticKeys(t *testing.T) {
	for _, version := range []uint16{tls.VersionTLS13, tls.VersionTLS12} {
		for _, std := range []bool{true, false} {
			client, server := sides(ecdsaPKI())
			client.std, client.MaxVersion, server.std = true, version, std
			connect(t, client, server)
			client.ClientSessionCache = tls.NewLRUClientSessionCache(1)
			for i := range 3 {
				c, _ := connect(t, client, &side{Config: server.Clone(), std: std})
				WantEqual(t, fmt.Sprintf("version %x, crypto/tls %v: resumed", version, std), c.ConnectionState().DidResume, i > 0)
			}
		}
	}
}

// An owner has a config that leads back to it.
type owner struct{ config *tls.Config }

func (*owner) now() time.Time { return time.Now() }

func TestConfigIsFreed(t *testing.T) {
	freed := make(chan bool, 2)
	for _, random := range []io.Reader{nil, rand.Reader} {
		client, server := sides(ecdsaPKI())
		o := &owner{server.Config}
		server.Time, server.Rand, client.ClientSessionCache = o.now, random, tls.NewLRUClientSessionCache(1)
		server.Certificates = append(server.Certificates, falconPKI().Server)
		client.std = true
		newLink().handshake(t, client, server)
		runtime.AddCleanup(o, func(int) { freed <- true }, 0)
	}
	for deadline := time.Now().Add(patience / 4); len(freed) < 2; runtime.GC() {
		if time.Now().After(deadline) {
			t.Fatalf("%d of 2 configs are freed", len(freed))
		}
	}
}

func TestTicketKeysAreNotDrawnFromRand(t *testing.T) {
	client, first := sides(ecdsaPKI())
	_, second := sides(ecdsaPKI())
	first.Rand, second.Rand = bytes.NewReader(make([]byte, 1<<10)), bytes.NewReader(make([]byte, 1<<10))
	client.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	connect(t, client, first)
	wantResumed(t, client, first, true)
	wantResumed(t, client, second, false)
}
