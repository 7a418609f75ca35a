package tlsext_test

import (
	"bytes"
	"context"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/hybridtls/hybridtls/hybrid"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testpki"
	"github.com/hybridtls/hybridtls/kex/classical"
	"github.com/hybridtls/hybridtls/kex/mlkem"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/tlsext"
)

var errCallback = errors.New("the callback says no")

// set assigns a field by name, which also serves for the deprecated ones.
func set(s *side, field string, value any) {
	reflect.ValueOf(s.Config).Elem().FieldByName(field).Set(reflect.ValueOf(value))
}

// fieldTests shows, for each field of tls.Config, that setting it has its effect.
var fieldTests = map[string]func(t *testing.T, client, server *side){
	"Rand": func(t *testing.T, client, server *side) {
		set(client, "Rand", iotest.ErrReader(errCallback))
		c, _ := try(t, client, server)
		wantIs(t, c.err, errCallback)
	},
	"Time": func(t *testing.T, client, server *side) {
		client.Time = func() time.Time { return time.Now().AddDate(20, 0, 0) }
		c, _ := try(t, client, server)
		WantError(t, c.err, "expired")
	},
	"Certificates": func(t *testing.T, client, server *side) {
		other := Must(pki.NewHierarchy(pki.HierarchyOptions{Hosts: []string{"other.test"}}))
		server.Certificates = []tls.Certificate{other.Server, ecdsaPKI().Server}
		connect(t, client, server) // the name counts for more than Falcon
	},
	"NameToCertificate": func(t *testing.T, client, server *side) {
		server.Certificates = []tls.Certificate{falconPKI().Server, falconPKI().Server}
		set(server, "NameToCertificate", map[string]*tls.Certificate{"localhost": &ecdsaPKI().Server})
		connect(t, client, server)
	},
	"GetCertificate": func(t *testing.T, client, server *side) {
		server.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return nil, nil }
		connect(t, client, server)
		server.GetCertificate = func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			if err := errors.Join(hello.Context().Err(), hello.SupportsCertificate(&ecdsaPKI().Server)); err != nil {
				return nil, err
			}
			return nil, errCallback
		}
		_, s := try(t, client, server)
		WantEqual(t, "error", s.err, errCallback)
	},
	"GetClientCertificate": func(t *testing.T, client, server *side) {
		server.ClientAuth = tls.RequireAndVerifyClientCert
		client.GetClientCertificate = func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
			WantEqual(t, "CAs", len(request.AcceptableCAs), 1)
			return &ecdsaPKI().Client, errors.Join(request.Context().Err(), request.SupportsCertificate(&ecdsaPKI().Client))
		}
		connect(t, client, server)
	},
	"GetConfigForClient": func(t *testing.T, client, server *side) {
		inner, calls := server.Config, 0
		inner.NextProtos, client.NextProtos = []string{"b"}, []string{"a", "b"}
		server.Config = &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			calls++
			_, isTCP := hello.Conn.(*net.TCPConn)
			WantEqual(t, "has the caller's connection", isTCP, true)
			WantEqual(t, "protocols", strings.Join(hello.SupportedProtos, " "), "a b")
			return inner, nil
		}}
		client.std = true
		for i, caps := range [][2]uint16{{0, 0}, {tls.VersionTLS12, 0}, {0, tls.VersionTLS12}} {
			client.MaxVersion, inner.MaxVersion = caps[0], caps[1]
			_, s := connect(t, client, server)
			WantEqual(t, "protocol", s.report().ALPN, "b")
			WantEqual(t, "post-quantum", s.report().PostQuantumKeyExchange, i == 0)
			WantEqual(t, "calls", calls, i+1)
		}
	},
	"VerifyPeerCertificate": func(t *testing.T, client, server *side) {
		client.VerifyPeerCertificate = func(raw [][]byte, chains [][]*x509.Certificate) error {
			WantEqual(t, "sizes", [2]int{len(raw), len(chains[0])}, [2]int{2, 3})
			return errCallback
		}
		c, s := try(t, client, server)
		WantEqual(t, "error", c.err, errCallback)
		wantIs(t, s.err, tls.AlertError(42))
	},
	"VerifyConnection": func(t *testing.T, client, server *side) {
		client.ClientSessionCache = tls.NewLRUClientSessionCache(1)
		for _, judge := range []*side{client, server} {
			judge.VerifyConnection = func(state tls.ConnectionState) error {
				if state.DidResume {
					return errCallback
				}
				return nil
			}
			connect(t, client, server)
			c, s := try(t, client, server)
			wantIs(t, errors.Join(c.err, s.err), errCallback)
			judge.VerifyConnection = nil
		}
	},
	"RootCAs": func(t *testing.T, client, server *side) {
		client.RootCAs = falconPKI().Roots
		c, _ := try(t, client, server)
		if _, ok := c.err.(*tls.CertificateVerificationError); !ok {
			t.Errorf("error is a %T: %v", c.err, c.err)
		}
	},
	"NextProtos": func(t *testing.T, client, server *side) {
		client.NextProtos, server.NextProtos = []string{"a", "b"}, []string{"b", "a"}
		c, _ := connect(t, client, server)
		WantEqual(t, "protocol", c.ConnectionState().NegotiatedProtocol, "b")
		client.NextProtos, server.NextProtos = []string{"http/1.1"}, []string{"h2"}
		connect(t, client, server)
		client.NextProtos = []string{"c"}
		c, _ = try(t, client, server)
		wantIs(t, c.err, tls.AlertError(120))
	},
	"ServerName": func(t *testing.T, client, server *side) {
		for name, sent := range map[string]string{"localhost.": "localhost", "127.0.0.1": "", "::1": ""} {
			client.ServerName = name
			_, s := connect(t, client, server)
			WantEqual(t, "name", s.ConnectionState().ServerName, sent)
		}
	},
	"ClientAuth": func(t *testing.T, client, server *side) {
		offers := [][]tls.Certificate{nil, {ecdsaPKI().Client}, {ecdsaPKI().Server}} // none, good, wrong usage
		for auth, want := range map[tls.ClientAuthType][3]bool{
			tls.NoClientCert:               {true, true, true},
			tls.RequestClientCert:          {true, true, true},
			tls.RequireAnyClientCert:       {false, true, true},
			tls.VerifyClientCertIfGiven:    {true, true, false},
			tls.RequireAndVerifyClientCert: {false, true, false},
		} {
			for i, offer := range offers {
				server.ClientAuth, client.Certificates = auth, offer
				_, s := try(t, client, server)
				WantEqual(t, auth.String()+" passes", s.err == nil, want[i])
			}
		}
	},
	"ClientCAs": func(t *testing.T, client, server *side) {
		server.ClientAuth = tls.RequireAndVerifyClientCert
		client.Certificates = []tls.Certificate{falconPKI().Client, ecdsaPKI().Client}
		_, s := connect(t, client, server)
		WantEqual(t, "client's scheme", s.report().ClientSignature, "ecdsa_secp256r1_sha256")
	},
	"InsecureSkipVerify": func(t *testing.T, client, server *side) {
		client.Config = &tls.Config{InsecureSkipVerify: true}
		c, _ := connect(t, client, server)
		WantError(t, c.VerifyHostname("localhost"), "did not verify")
	},
	"CipherSuites": func(t *testing.T, client, server *side) { // for TLS 1.2, as in crypto/tls
		server.CipherSuites = []uint16{tls.TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384}
		connect(t, client, server)
		client.MaxVersion = tls.VersionTLS12
		c, _ := connect(t, client, server)
		WantEqual(t, "suite", c.ConnectionState().CipherSuite, server.CipherSuites[0])
	},
	"PreferServerCipherSuites": func(t *testing.T, client, server *side) { // crypto/tls ignores it too
		before, _ := connect(t, client, server)
		set(server, "PreferServerCipherSuites", true)
		after, _ := connect(t, client, server)
		WantEqual(t, "suite", after.report().CipherSuite, before.report().CipherSuite)
	},
	"SessionTicketsDisabled": func(t *testing.T, client, server *side) {
		for _, s := range []*side{client, server} {
			client.ClientSessionCache, s.SessionTicketsDisabled = tls.NewLRUClientSessionCache(1), true
			connect(t, client, server)
			wantResumed(t, client, server, false)
			s.SessionTicketsDisabled = false
		}
	},
	"SessionTicketKey": func(t *testing.T, client, server *side) {
		_, other := sides(ecdsaPKI())
		set(server, "SessionTicketKey", [32]byte{1})
		set(other, "SessionTicketKey", [32]byte{1})
		client.ClientSessionCache = tls.NewLRUClientSessionCache(1)
		connect(t, client, server)
		wantResumed(t, client, other, true)
	},
	"ClientSessionCache": func(t *testing.T, client, server *side) {
		client.ClientSessionCache = new(diskCache)
		connect(t, client, server)
		wantResumed(t, client, server, true)
	},
	"WrapSession":   testSessionCallbacks,
	"UnwrapSession": testSessionCallbacks,
	"MinVersion": func(t *testing.T, client, server *side) {
		client.MaxVersion, server.MinVersion = tls.VersionTLS12, tls.VersionTLS13
		c, _ := try(t, client, server)
		WantError(t, c.err, "protocol version")
	},
	"MaxVersion": func(t *testing.T, client, server *side) {
		client.std, server.MaxVersion = true, tls.VersionTLS12
		_, s := connect(t, client, server)
		WantEqual(t, "version", s.report().Version, "TLS 1.2")
	},
	"CurvePreferences": func(t *testing.T, client, server *side) {
		client.CurvePreferences = []tls.CurveID{tls.CurveP521, tls.SecP256r1MLKEM768}
		_, s := connect(t, client, server)
		WantEqual(t, "offer", strings.Join(s.report().OfferedGroups, " "), "SecP256r1MLKEM768 P-521")
	},
	"DynamicRecordSizingDisabled": func(t *testing.T, client, server *side) {
		for disabled, records := range map[bool]int{true: 1, false: 2} {
			client.DynamicRecordSizingDisabled = disabled
			rawClient, rawServer := socketPair(t)
			sent := &tap{Conn: rawClient}
			c, _ := exchange(client.wrap(sent, true), server.wrap(rawServer, false))
			sent.written = nil
			Must(c.Write(make([]byte, 4000)))
			WantEqual(t, "bytes on the wire", len(sent.written), 4000+22*records)
		}
	},
	"Renegotiation": func(t *testing.T, client, server *side) { // for TLS 1.2, where it costs the exporter
		client.Renegotiation, client.MaxVersion = tls.RenegotiateFreelyAsClient, tls.VersionTLS12
		c, _ := connect(t, client, server)
		_, err := c.secured.(*tlsext.Conn).ExportKeyingMaterial("label", nil, 8)
		WantError(t, err, "renegotiation")
	},
	"KeyLogWriter": func(t *testing.T, client, server *side) {
		var ours, theirs bytes.Buffer
		client.KeyLogWriter, server.KeyLogWriter, server.std = &ours, &theirs, true
		connect(t, client, server)
		WantEqual(t, "lines", strings.Count(ours.String(), "\n"), 4)
		WantEqual(t, "log", ours.String(), theirs.String())
	},
	"EncryptedClientHelloConfigList": testECH,
	"EncryptedClientHelloKeys":       testECH,
	"GetEncryptedClientHelloKeys": func(t *testing.T, client, server *side) {
		keys := useECH(client)
		server.GetEncryptedClientHelloKeys = func(*tls.ClientHelloInfo) ([]tls.EncryptedClientHelloKey, error) { return keys, nil }
		c, _ := connect(t, client, server)
		WantEqual(t, "accepted", c.ConnectionState().ECHAccepted, true)
	},
	"EncryptedClientHelloRejectionVerify": func(t *testing.T, client, server *side) {
		useECH(client)
		client.EncryptedClientHelloRejectionVerify = func(tls.ConnectionState) error { return errCallback }
		c, _ := try(t, client, server)
		wantIs(t, c.err, errCallback)
	},
}

func TestEveryConfigField(t *testing.T) {
	for field := range reflect.TypeFor[tls.Config]().Fields() {
		if !field.IsExported() {
			continue
		}
		t.Run(field.Name, func(t *testing.T) {
			test := fieldTests[field.Name]
			if test == nil {
				t.Fatal("a new field: honour it, hand it to crypto/tls or refuse it by name, and show that here")
			}
			client, server := sides(ecdsaPKI())
			test(t, client, server)
		})
	}
}

func TestConnHasEveryMethod(t *testing.T) {
	ours := reflect.ValueOf(new(tlsext.Conn))
	for method, theirs := range reflect.ValueOf(new(tls.Conn)).Methods() {
		if m := ours.MethodByName(method.Name); !m.IsValid() || m.Type() != theirs.Type() {
			t.Errorf("Conn lacks %s %v", method.Name, theirs.Type())
		}
	}
}

func TestConfigIsNeverChanged(t *testing.T) {
	for _, version := range []uint16{tls.VersionTLS13, tls.VersionTLS12} {
		client, server := mutualSides(ecdsaPKI())
		client.ServerName, client.MaxVersion, client.ClientSessionCache = "", version, tls.NewLRUClientSessionCache(1)
		client.CurvePreferences = []tls.CurveID{tls.CurveP256, tls.X25519}
		server.DecryptTicket(nil, tls.ConnectionState{}) // draws the automatic ticket keys, which live there as in crypto/tls
		before, addr := []*tls.Config{client.Clone(), server.Clone()}, serve(t, server)
		for i := range 2 {
			conn := Must(tlsext.Dial("tcp", addr, client.Config))
			WantEqual(t, "ping", ping(conn), nil)
			WantEqual(t, "resumed", conn.Report().Resumed, i == 1)
			conn.Close()
		}
		if !reflect.DeepEqual(before, []*tls.Config{client.Clone(), server.Clone()}) || client.CurvePreferences[0] != tls.CurveP256 {
			t.Error("a config has changed")
		}
	}
}

func TestImpossibleConfigsSendNothing(t *testing.T) {
	requireAll, requireKex := tlsext.WithPolicy(tlsext.RequireAll), tlsext.WithPolicy(tlsext.RequireKeyExchange)
	for _, test := range []struct {
		roles, want string
		set         func(*side)
	}{
		{"cs", "list of groups is empty", func(s *side) { s.with(tlsext.WithGroups()) }},
		{"cs", "needs an ID", func(s *side) { s.with(tlsext.WithGroups(hybrid.Group{})) }},
		{"cs", "same code point", func(s *side) { s.with(tlsext.WithGroups(classical.P256(), classical.P256())) }},
		{"cs", "nil entry", func(s *side) { s.with(tlsext.WithSchemes(nil)) }},
		{"cs", "key share for MLKEM512", func(s *side) { s.with(tlsext.WithKeyShares(mlkem.MLKEM512())) }},
		{"cs", "unknown policy", func(s *side) { s.with(tlsext.WithPolicy(9)) }},
		{"cs", "CurvePreferences has the unknown group 0x1234", func(s *side) { s.CurvePreferences = []tls.CurveID{0x1234} }},
		{"cs", "NextProtos", func(s *side) { s.NextProtos = []string{""} }},
		{"cs", "MinVersion and MaxVersion", func(s *side) { s.MinVersion, s.MaxVersion = tls.VersionTLS13, tls.VersionTLS12 }},
		{"cs", "MaxVersion rules out", func(s *side) { s.MaxVersion = tls.VersionTLS12; s.with(requireKex) }},
		{"cs", "config_no_hybrid", func(s *side) { s.with(tlsext.WithGroups(classical.X25519()), requireKex) }},
		{"cs", "no post-quantum one", func(s *side) { s.with(tlsext.WithSchemes(sig.Classical()...), requireAll) }},
		{"c", "ServerName or InsecureSkipVerify", func(s *side) { s.ServerName = "" }},
		{"c", "InsecureSkipVerify leaves", func(s *side) { s.InsecureSkipVerify = true; s.with(requireAll) }},
		{"c", "MinVersion must be", func(s *side) { useECH(s); s.MinVersion = tls.VersionTLS12 }},
		{"c", "MaxVersion must be", func(s *side) { useECH(s); s.MaxVersion = tls.VersionTLS12 }},
		{"c", "malformed ECHConfigList", func(s *side) { s.EncryptedClientHelloConfigList = []byte{} }},
		{"c", "no valid configs", func(s *side) { s.EncryptedClientHelloConfigList = []byte{0, 4, 0xfe, 0x0a, 0, 0} }},
		{"cs", "not a cipher suite of TLS 1.3", func(s *side) { s.with(tlsext.WithCipherSuites(tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256)) }},
		{"cs", "suites is empty", func(s *side) { s.with(tlsext.WithCipherSuites()) }},
		{"cs", "16385 bytes, outside", func(s *side) { s.with(tlsext.WithHelloSize(16385)) }},
		{"cs", "to announce is empty", func(s *side) { s.with(tlsext.WithAnnouncedCAs()) }},
		{"s", "no certificates", func(s *side) { s.Certificates = nil }},
		{"s", "own_certificate", func(s *side) { s.with(requireAll) }},
		{"s", "ClientAuth leaves", func(s *side) { s.ClientAuth = tls.RequireAnyClientCert; s.with(requireAll) }},
		{"s", "Certificates[0]", func(s *side) { s.with(tlsext.WithSchemes(sig.Ed25519())) }},
		{"s", "does not match its config", func(s *side) {
			s.EncryptedClientHelloKeys = testpki.UseECH(new(tls.Config))
			s.EncryptedClientHelloKeys[0].PrivateKey[9]++
		}},
		{"s", "not an ECHConfig", func(s *side) { s.EncryptedClientHelloKeys = make([]tls.EncryptedClientHelloKey, 1) }},
	} {
		for _, role := range test.roles {
			t.Run(test.want+"/"+string(role), func(t *testing.T) {
				s, server := sides(ecdsaPKI())
				if role == 's' {
					s = server
				}
				test.set(s)
				raw, _ := socketPair(t)
				sent := &tap{Conn: raw}
				WantError(t, s.wrap(sent, role == 'c').Handshake(), test.want)
				WantEqual(t, "bytes sent", len(sent.written), 0)
				if role == 's' {
					_, err := tlsext.Listen("tcp", "127.0.0.1:0", s.Config, s.options...)
					WantError(t, err, test.want)
					_, err = tlsext.NewListener(loopback(), s.Config, s.options...).Accept()
					WantError(t, err, test.want)
				}
			})
		}
	}
}

// An opaqueSigner hides its key, as hardware does.
type opaqueSigner struct {
	crypto.Signer
	before func()
}

func (s opaqueSigner) Sign(rand io.Reader, digest []byte, opts crypto.SignerOpts) ([]byte, error) {
	s.before()
	return s.Signer.Sign(rand, digest, opts)
}

type panickyKEM struct{ hybrid.KEM }

func (panickyKEM) Encapsulate([]byte) ([]byte, []byte, error) { panic("boom") }

func TestPanicEndsOnlyItsConnection(t *testing.T) {
	boom := func() { panic("boom") }
	for name, set := range map[string]func(client, server *side){
		"callback": func(_, s *side) { s.VerifyConnection = func(tls.ConnectionState) error { panic("boom") } },
		"callback under TLS 1.2": func(c, s *side) {
			c.MaxVersion, s.VerifyConnection = tls.VersionTLS12, func(tls.ConnectionState) error { panic("boom") }
		},
		"signer": func(_, s *side) {
			s.Certificates[0].PrivateKey = opaqueSigner{s.Certificates[0].PrivateKey.(crypto.Signer), boom}
		},
		"plug-in": func(_, s *side) {
			s.with(tlsext.WithGroups(hybrid.Group{ID: tls.X25519, Name: "x", KEM: panickyKEM{classical.X25519().KEM}}))
		},
		"observer": func(_, s *side) { s.with(tlsext.WithObserver(func(tlsext.Report) { boom() })) },
	} {
		t.Run(name, func(t *testing.T) {
			client, server := sides(ecdsaPKI())
			set(client, server)
			c, s := try(t, client, server)
			WantError(t, s.err, "boom")
			WantError(t, s.Handshake(), "boom") // no lock is left held
			WantEqual(t, "complete", s.report().Error == "" || c.err == nil, false)
			s.Close()
		})
	}
}

func TestCallbackContext(t *testing.T) {
	type key struct{}
	client, server := sides(ecdsaPKI())
	var seen context.Context
	server.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) { seen = hello.Context(); return nil, nil }
	rawClient, rawServer := socketPair(t)
	go client.wrap(rawClient, true).Handshake()
	WantEqual(t, "handshake", server.wrap(rawServer, false).HandshakeContext(context.WithValue(t.Context(), key{}, 1)), nil)
	WantEqual(t, "value", seen.Value(key{}), 1)
	WantEqual(t, "state after the handshake", seen.Err(), context.Canceled)
}

func TestDependencies(t *testing.T) {
	if testing.Short() {
		t.Skip("runs the go command")
	}
	allowed := []string{"github.com/hybridtls/hybridtls", "github.com/cloudflare/circl", "golang.org/x/crypto", "golang.org/x/sys", "golang.org/x/text", "filippo.io/edwards25519", "github.com/klauspost/cpuid/v2", "github.com/pelletier/go-toml/v2", "github.com/rogpeppe/go-internal"}
	out := Must(exec.Command("go", "list", "-deps", "-f", "{{with .Module}}{{.Path}} {{$.ImportPath}}{{end}}", ".").Output())
	for line := range strings.Lines(string(out)) {
		module, path, _ := strings.Cut(strings.TrimSpace(line), " ")
		unwanted := func(part string) bool { return strings.Contains(path, part) }
		if !slices.Contains(allowed, module) || slices.ContainsFunc([]string{"sike", "sidh", "newhope", "ntruplus", "smaugt", "hybridtls/ciphers/", "mceliece", "quicext", "/cmd/", "/bench", "testenv"}, unwanted) {
			t.Errorf("tlsext links %s", path)
		}
	}
}
