package handshake

import (
	"bytes"
	"crypto/ecdh"
	"crypto/tls"
	"testing"
	"time"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/internal/engine/alert"
	"github.com/hybridtls/hybridtls/internal/engine/keysched"
	"github.com/hybridtls/hybridtls/internal/engine/session"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/engine/wire"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testenv"
	"github.com/hybridtls/hybridtls/kex/classical"
)

// A tracedKey is the client's ephemeral key in a trace.
type tracedKey struct{ key *ecdh.PrivateKey }

func (k tracedKey) PublicKey() []byte { return k.key.PublicKey().Bytes() }
func (k tracedKey) Decapsulate(share []byte) ([]byte, error) {
	return k.key.ECDH(Must(k.key.Curve().NewPublicKey(share)))
}

func tracedShare(trace *testenv.Trace, i int) []keyShare {
	group, curve := classical.X25519(), ecdh.X25519()
	if trace.KeyShares[i].Group == "secp256r1" {
		group, curve = classical.P256(), ecdh.P256()
	}
	return []keyShare{{&group, tracedKey{Must(curve.NewPrivateKey(trace.KeyShares[i].Private))}}}
}

// Our client takes the place of the trace's, whose hellos and keys it is given.
func TestClientFollowsTraces(t *testing.T) {
	for _, name := range []string{"simple-1rtt", "hello-retry-request", "client-auth", "compatibility-mode"} {
		t.Run(name, func(t *testing.T) {
			trace := testenv.ReadTrace(t, name)
			options := &settings.Options{Groups: []hybrid.Group{classical.X25519(), classical.P256()}}
			p := start(settings.Endpoint{Options: options, IsClient: true, Origin: &tls.Config{InsecureSkipVerify: true}})
			c, hellos := p.Machine.(*Client), 0
			for _, m := range trace.Messages {
				switch {
				case m.Type == "ClientHello":
					var theirs, ours wire.ClientHello
					Succeed(theirs.Parse(wire.Message(m.Bytes)))
					Succeed(ours.Parse(c.hello))
					if !bytes.Equal(ours.Cookie, theirs.Cookie) {
						t.Errorf("cookie is %x, want %x", ours.Cookie, theirs.Cookie)
					}
					c.hello, c.sessionID, c.shares = wire.Message(m.Bytes), theirs.SessionID, tracedShare(trace, hellos)
					hellos++
				case m.Type == "EncryptedExtensions": // answers extensions that we do not have
					c.keys.transcript.Write(m.Bytes)
					c.state = awaitCertificateOrRequest
				case m.Side == "server":
					if p.feed(m.Bytes); p.err != nil {
						t.Fatalf("%s: %v", m.Type, p.err)
					}
				case m.Type == "Finished" && name != "client-auth": // whose private key is not published
					if got := p.sent[len(p.sent)-1]; !bytes.Equal(got, m.Bytes) {
						t.Errorf("Finished is %x, want %x", []byte(got), m.Bytes)
					}
				}
			}
			for name, got := range map[string]keysched.Value{
				"client_handshake_traffic": p.write[Handshake], "client_application_traffic": p.write[Application],
				"server_handshake_traffic": p.read[Handshake], "server_application_traffic": p.read[Application],
				"exporter_master": p.ExporterSecret,
			} {
				if !bytes.Equal(got.Bytes(), trace.Secrets[name]) {
					t.Errorf("%s is %x, want %x", name, got.Bytes(), trace.Secrets[name])
				}
			}
		})
	}
}

func TestServerChecksTracedClient(t *testing.T) {
	trace := testenv.ReadTrace(t, "client-auth")
	_, server := flow{}.settings()
	server.Origin.ClientAuth = tls.RequireAnyClientCert
	p := start(server)
	s := p.Machine.(*Server)
	s.setSuite(keysched.SuiteByID(tls.TLS_AES_128_GCM_SHA256))
	s.state, s.keys.handshake.client = awaitCertificate, keysched.NewValue(trace.Secrets["client_handshake_traffic"])
	for _, m := range trace.Messages {
		if m.Side == "client" && m.Type != "ClientHello" {
			p.feed(m.Bytes)
		} else if !p.Done() {
			s.keys.transcript.Write(m.Bytes)
		}
	}
	if !p.Done() || p.Auth.ClientScheme != tls.PSSWithSHA256 {
		t.Errorf("scheme is %v, error is %v", p.Auth.ClientScheme, p.err)
	}
}

func TestServerChecksTracedBinder(t *testing.T) {
	trace := testenv.ReadTrace(t, "resumed-0rtt")
	stored := session.Session{
		Suite: keysched.SuiteByID(tls.TLS_AES_128_GCM_SHA256), Key: keysched.NewValue(trace.Secrets["psk"]),
		Issued: time.Now(), Lifetime: time.Hour, ServerName: "server",
	}
	stored.At = stored.Issued
	_, server := flow{}.settings()
	server.Origin.UnwrapSession = func([]byte, tls.ConnectionState) (*tls.SessionState, error) { return stored.State(true, nil) }
	p := start(server)
	if p.feed(trace.Messages[0].Bytes); p.err != nil || !p.Resumed || p.EarlyData || !p.skipsEarly {
		t.Errorf("error is %v, skipping early data is %v: %+v", p.err, p.skipsEarly, p.Handshake)
	}
	stored.Key.Bytes()[0] ^= 1
	p = start(server)
	p.feed(trace.Messages[0].Bytes)
	wantRefused(t, "another key", p, alert.DecryptError)
}
