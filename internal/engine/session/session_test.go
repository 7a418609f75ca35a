package session

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"reflect"
	"testing"
	"time"

	"github.com/hybridtls/hybridtls/internal/engine/facts"
	"github.com/hybridtls/hybridtls/internal/engine/keysched"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/judge"
	issuing "github.com/hybridtls/hybridtls/internal/pki/ca"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/sig"
)

func newCA() *issuing.Hierarchy {
	return Must(issuing.NewHierarchy(issuing.HierarchyOptions{Scheme: sig.Ed25519(), Intermediate: true}))
}

var ca = newCA()

// example returns a server's session with a verified client, and every field set.
func example() *Session {
	now := time.UnixMilli(time.Now().UnixMilli())
	peer := []*x509.Certificate{ca.Client.Leaf, ca.Intermediate.Leaf}
	return &Session{
		Suite: keysched.SuiteByID(tls.TLS_AES_256_GCM_SHA384), Key: keysched.NewValue(bytes.Repeat([]byte{7}, 48)),
		Issued: now, Lifetime: time.Hour, AgeAdd: 9, ServerName: "localhost", ALPN: "h2",
		Auth: facts.Auth{
			ServerScheme: tls.ECDSAWithP256AndSHA256, ClientScheme: tls.Ed25519, At: now.Add(-time.Second),
			Peer: peer, Chains: [][]*x509.Certificate{append(peer, ca.Root.Leaf)},
			OwnStrength: judge.Classical, PeerStrength: judge.Classical, Past: judge.PostQuantum,
			OCSP: []byte("ocsp"), SCTs: [][]byte{[]byte("one"), []byte("two")},
		},
	}
}

func serverSettings(config *tls.Config, policy judge.Policy) *settings.Settings {
	return Must(settings.Endpoint{Options: &settings.Options{Policy: policy}, Origin: config}.Resolve(config))
}

func defaults() *settings.Settings { return serverSettings(new(tls.Config), judge.Prefer) }

func TestRoundTripThroughATicket(t *testing.T) {
	s := serverSettings(new(tls.Config), judge.Prefer)
	for i, change := range []func(*Session){
		func(s *Session) { s.IsClient = true },
		func(s *Session) { s.QUIC = true },
		func(s *Session) { s.OwnStrength = judge.PostQuantum },
		func(s *Session) { s.PeerStrength = judge.PostQuantum },
		func(s *Session) { s.Past = judge.Classical },
		func(s *Session) { s.OwnStrength, s.PeerStrength, s.Past = judge.CNSA2, judge.CNSA2, judge.CNSA2 },
	} {
		want := example()
		change(want)
		ticket := Must(Seal(s, nil, Must(want.State(false, [][]byte{[]byte("another layer's")}))))
		if got := From(s, Must(Open(s, nil, ticket))); !reflect.DeepEqual(got, want) {
			t.Errorf("flag %d: got %+v, want %+v", i, got, want)
		}
		if ticket[len(ticket)/2] ^= 1; Must(Open(s, nil, ticket)) != nil {
			t.Error("a damaged ticket opens")
		}
	}
}

func TestChainThatACallbackHasEmptiedDoesNotResume(t *testing.T) {
	s := example()
	s.Chains[0] = nil
	WantEqual(t, "the session", From(defaults(), Must(s.State(false, nil))), nil)
}

// A WrapSession may store what a peer has sent, such as its server name.
func TestPeersBytesInExtraAreNoSession(t *testing.T) {
	forged := Must(example().marshal())
	if From(defaults(), Must(example().State(false, [][]byte{forged}))) != nil {
		t.Error("a second entry in a carrier is taken")
	}
	encoded := Must(Must(example().State(false, nil)).Bytes())
	encoded[0], encoded[1] = 3, 3 // a session that crypto/tls has made for TLS 1.2
	if From(defaults(), Must(tls.ParseSessionState(encoded))) != nil {
		t.Error("an entry in a session of crypto/tls's is taken")
	}
}

func TestResumable(t *testing.T) {
	after := func(d time.Duration) func() time.Time { return func() time.Time { return time.Now().Add(d) } }
	var policy judge.Policy
	for name, change := range map[string]func(*Session, *tls.Config){
		"":                   func(*Session, *tls.Config) {},
		"a client's":         func(s *Session, _ *tls.Config) { s.IsClient = true },
		"from QUIC":          func(s *Session, _ *tls.Config) { s.QUIC = true },
		"past its lifetime":  func(_ *Session, c *tls.Config) { c.Time = after(2 * time.Hour) },
		"old signature":      func(s *Session, _ *tls.Config) { s.At = s.At.Add(-MaxAge) },
		"never verified":     func(s *Session, _ *tls.Config) { s.Chains = nil },
		"no certificate":     func(s *Session, _ *tls.Config) { s.Peer, s.Chains = nil, nil },
		"none asked for":     func(_ *Session, c *tls.Config) { c.ClientAuth = tls.NoClientCert },
		"another root":       func(_ *Session, c *tls.Config) { c.ClientCAs = newCA().Roots },
		"unknown scheme":     func(s *Session, _ *tls.Config) { s.ClientScheme = 0xFEFE },
		"classical identity": func(*Session, *tls.Config) { policy = judge.RequireAll },
		"classical past":     func(s *Session, _ *tls.Config) { s.Past, policy = judge.Classical, judge.RequireKeyExchange },
		"expired CA": func(s *Session, _ *tls.Config) {
			expired := *s.Chains[0][1]
			expired.NotAfter, s.Peer[1], s.Chains[0][1] = s.At, &expired, &expired
		},
	} {
		s, config := example(), &tls.Config{ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: ca.Roots}
		policy = judge.Prefer
		change(s, config)
		if _, got := s.Resume(serverSettings(config, policy)); got != (name == "") {
			t.Errorf("%q: resumable is %v", name, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	anonymous := example()
	anonymous.Peer, anonymous.Chains = nil, nil
	f.Add(Must(anonymous.marshal()))
	f.Add(Must(example().marshal()))
	under := serverSettings(&tls.Config{ClientAuth: tls.VerifyClientCertIfGiven, ClientCAs: ca.Roots}, judge.Prefer)
	f.Fuzz(func(t *testing.T, data []byte) {
		s := parse(defaults(), data)
		if s == nil {
			return
		}
		if again := parse(defaults(), Must(s.marshal())); !reflect.DeepEqual(again, s) {
			t.Errorf("%+v comes back as %+v", s, again)
		}
		if auth, ok := s.Resume(under); ok && len(auth.Peer) > 0 && len(auth.Chains) == 0 {
			t.Error("an unverified session would resume")
		}
	})
}
