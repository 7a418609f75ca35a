package tlsext_test

import (
	"context"
	"crypto"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hybridtls/hybridtls/internal/environment"
	"github.com/hybridtls/hybridtls/internal/journal"
	"github.com/hybridtls/hybridtls/internal/pki/format"
	"github.com/hybridtls/hybridtls/internal/rules"
	"github.com/hybridtls/hybridtls/internal/stdtls/handover"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testpki"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/report"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/falcon"
	"github.com/hybridtls/hybridtls/tlsext"
)

// A folder has a file of rules, and the files of two hierarchies beside it.
type folder struct {
	dir    string
	option tlsext.Option
	book   *rules.Book
}

// withRules writes the text, in which a semicolon ends a line, and loads it.
func withRules(t testing.TB, text string) *folder {
	f := &folder{dir: Must(os.MkdirTemp("", "rules"))}
	t.Cleanup(func() { os.RemoveAll(f.dir) }) // which may meet the last write of the metrics, as t.TempDir must not
	for name, h := range map[string]*pki.Hierarchy{"old": ecdsaPKI(), "new": falconPKI()} {
		f.write(name+".pem", string(pki.EncodeCertificates(h.Root.Leaf.Raw)))
		f.write(name+".crl", string(format.EncodeCRLs(lists(h)...)))
		f.writePair(name+"-server.pem", h.Server)
		f.writePair(name+"-client.pem", h.Client)
	}
	f.write("rules.toml", strings.ReplaceAll(text, ";", "\n"))
	ctx, cancel := context.WithCancel(context.Background())
	t.Cleanup(cancel)
	f.option = tlsext.WithRules(Must(tlsext.LoadRules(ctx, filepath.Join(f.dir, "rules.toml"))))
	f.book = environment.Options([]tlsext.Option{f.option}).Rules[0].(*rules.Book)
	f.book.Tell = func(rules.Level, string) {}
	return f
}

func (f *folder) write(name, text string) {
	PutFile(filepath.Join(f.dir, name), text)
}

func (f *folder) read(name string) string {
	return string(Must(os.ReadFile(filepath.Join(f.dir, name))))
}

func (f *folder) writePair(name string, pair tls.Certificate) {
	f.write(name, string(pki.EncodeCertificates(pair.Certificate...))+string(Must(pki.Builtin().EncodePrivateKey(pair.PrivateKey.(crypto.Signer), nil))))
}

func TestRulesChooseThePolicyOnEveryPath(t *testing.T) {
	port := loopback().Addr().(*net.TCPAddr).Port
	for _, test := range []struct {
		role handover.Role
		rule string
		lax  bool
	}{
		{handover.Client, `hosts = ["LocalHost"]`, true},
		{handover.Client, `hosts = ["*.localhost"]`, false},
		{handover.Client, `hosts = ["localhost"];until = 2020-01-01`, false},
		{handover.Client, `role = "server"`, false},
		{handover.Server, `hosts = ["localhost"]`, false},
		{handover.Server, fmt.Sprintf(`role = "server";ports = [%d]`, port), true},
		{handover.Server, `role = "server";ports = [1]`, false},
		{handover.Server, `addresses = ["127.0.0.1"]`, true},
		{handover.Server, `role = "server";addresses = ["10.0.0.0/8"]`, false},
	} {
		f := withRules(t, `policy = "require-all";[[rule]];policy = "prefer";`+test.rule)
		t.Run(test.rule, func(t *testing.T) {
			eachGuard(t, test.role, func(t *testing.T, client, server *side, hold func(tlsext.Option)) {
				hold(f.option)
				if test.lax {
					connect(t, client, server)
					wantResumed(t, client, server, true)
				} else if c, s := try(t, client, server); !errors.Is(errors.Join(c.err, s.err), tlsext.ErrPolicy) {
					t.Errorf("errors are %v and %v", c.err, s.err)
				}
			})
		})
	}
}

func TestDialMatchesTheAddress(t *testing.T) {
	client, server := sides(ecdsaPKI())
	addr := serve(t, server)
	for address, passes := range map[string]bool{"127.0.0.1": true, "127.0.0.2": false} {
		f := withRules(t, `policy = "require-all";[[rule]];name = "near";policy = "prefer";addresses = ["`+address+`"]`)
		conn, err := tlsext.Dial("tcp", addr, client.Config, f.option)
		if WantEqual(t, "passes", err == nil, passes); err == nil {
			r := conn.Report()
			WantEqual(t, "report", fmt.Sprint(r.Policy, r.Rule, r.RuleUncertain, r.LocalAddr, r.DialedName), fmt.Sprint("prefer", "near", false, conn.LocalAddr().String(), "localhost"))
			conn.Close()
		}
	}
}

func TestUnknownAddressGetsTheStrictestRule(t *testing.T) {
	f := withRules(t, `[[rule]];name = "a";ports = [1];[[rule]];name = "b";ports = [2];policy = "require-kex"`)
	client, server := sides(ecdsaPKI())
	near, far := net.Pipe()
	go tlsext.Server(far, server.Config).Handshake()
	conn := tlsext.Client(near, client.Config, f.option)
	go io.Copy(io.Discard, conn)
	conn.Handshake()
	r := conn.Report()
	near.Close()
	WantEqual(t, "report", [3]any{r.Policy, r.Rule, r.RuleUncertain}, [3]any{"require-kex", "a, b", true})
}

func TestRootsOfARuleAddToTheProgramsCheck(t *testing.T) {
	f := withRules(t, `policy = "require-all";[[rule]];roots = ["new.pem"]`)
	callback := func(c *side) { c.VerifyConnection = func(tls.ConnectionState) error { return nil } }
	stranger := hierarchy(falcon.Falcon512(), nil)
	for name, test := range map[string]struct {
		edit func(client, server *side)
		want string
	}{
		"unverified by the program": {func(_, _ *side) {}, ""},
		"another name":              {func(c, _ *side) { c.ServerName = "other" }, "not other"},
		"another name, in a callback": {func(c, _ *side) {
			c.ServerName = "other"
			callback(c)
		}, ""},
		"another name, in a guarded config": {func(c, _ *side) {
			c.ServerName, c.Certificates = "other", nil
			c.Config, c.options = forQUIC(handover.Client, c.Config, c.options...), nil
		}, "not other"},
		"a stranger in a callback": {func(c, s *side) {
			s.Certificates[0] = stranger.Server
			callback(c)
		}, "unknown authority"},
		"a stranger whom the program trusts": {func(c, s *side) {
			c.InsecureSkipVerify, c.RootCAs, s.Certificates[0] = false, stranger.Roots, stranger.Server
		}, "unknown authority (under a rule's roots or crls)"},
		"not trusted by the program": {func(c, _ *side) { c.InsecureSkipVerify, c.RootCAs = false, stranger.Roots }, "unknown authority"},
		"a client's certificate":     {func(c, s *side) { s.Certificates[0] = falconPKI().Client; callback(c) }, "key usage"},
		"no client certificate":      {func(c, _ *side) { c.Certificates = nil }, ""},
		"a stranger as the client":   {func(c, _ *side) { c.Certificates[0] = stranger.Client }, "unknown authority"},
	} {
		t.Run(name, func(t *testing.T) {
			client, server := mutualSides(falconPKI())
			client.InsecureSkipVerify, client.ClientSessionCache = true, tls.NewLRUClientSessionCache(1)
			server.ClientAuth, server.ClientCAs = tls.RequestClientCert, nil
			client.with(f.option)
			server.with(f.option)
			test.edit(client, server)
			c, s := try(t, client, server)
			if test.want != "" {
				WantError(t, errors.Join(c.err, s.err), test.want)
				return
			}
			for _, e := range []end{c, s} {
				WantEqual(t, "post-quantum authentication", e.report().PostQuantumAuthentication, true)
				WantEqual(t, "chains that the program sees", len(e.ConnectionState().VerifiedChains), 0)
			}
			wantResumed(t, client, server, true)
		})
	}
}

func TestCertificateThatNobodyVerifies(t *testing.T) {
	client, server := mutualSides(falconPKI())
	server.ClientAuth = tls.RequestClientCert
	server.with(tlsext.WithPolicy(tlsext.RequireAll))
	_, s := try(t, client, server)
	WantEqual(t, "reason", s.report().WhyClassicalAuthentication, report.PeerUnverified)
	client.Certificates = nil
	connect(t, client, server)
}

func TestListsOfARule(t *testing.T) {
	for _, keys := range []string{`crls = ["old.crl"]`, `roots = ["old.pem"];crls = ["old.crl"]`} {
		for _, role := range []handover.Role{handover.Client, handover.Server} {
			eachGuard(t, role, func(t *testing.T, client, server *side, hold func(tlsext.Option)) {
				f := withRules(t, `[[rule]];`+keys)
				hold(f.option)
				connect(t, client, server)
				wantResumed(t, client, server, true)
				revoking := lists(ecdsaPKI(), client.Certificates[0].Leaf, server.Certificates[0].Leaf)
				f.write("old.crl", string(format.EncodeCRLs(revoking...)))
				f.book.Reload()
				c, s := try(t, client, server)
				WantEqual(t, "revoked", errors.As(errors.Join(c.err, s.err), new(pki.RevokedError)), true)
			})
		}
	}
}

func TestFurtherChain(t *testing.T) {
	old := ecdsaPKI()
	both := testpki.Pool(&old.Root, &falconPKI().Root)
	f := withRules(t, `[[rule]];role = "client";cert = "new-client.pem";[[rule]];cert = "new-server.pem"`)
	const ecdsa, falcon = "ecdsa_secp256r1_sha256", "falcon512"
	for name, test := range map[string]struct {
		edit           func(client, server *side)
		server, client string
	}{
		"both offer it": {func(_, _ *side) {}, falcon, falcon},
		"both require it": {func(c, s *side) {
			c.with(tlsext.WithPolicy(tlsext.RequireAll))
			s.with(tlsext.WithPolicy(tlsext.RequireAll))
		}, falcon, falcon},
		"an older client":     {func(c, _ *side) { c.std = true }, ecdsa, ecdsa},
		"TLS 1.2":             {func(c, _ *side) { c.MaxVersion = tls.VersionTLS12 }, "ecdsa", ""},
		"another name":        {func(c, _ *side) { c.ServerName, c.InsecureSkipVerify = "other", true }, ecdsa, falcon},
		"our address":         {func(c, _ *side) { c.ServerName = "127.0.0.1" }, falcon, falcon},
		"an ACME challenge":   {func(c, s *side) { c.NextProtos, s.NextProtos = []string{"acme-tls/1"}, []string{"acme-tls/1"} }, ecdsa, falcon},
		"only the old CA":     {func(c, s *side) { c.with(tlsext.WithAnnouncedCAs(old.Root.Leaf)); s.ClientCAs = old.Roots }, ecdsa, ecdsa},
		"an anonymous client": {func(c, _ *side) { c.Certificates = nil }, falcon, ""},
		"a callback that declines": {func(c, _ *side) {
			c.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return new(tls.Certificate), nil }
		}, falcon, ""},
		"callbacks": {func(c, s *side) {
			c.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &old.Client, nil }
			s.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return &old.Server, nil }
		}, falcon, falcon},
	} {
		client, server := mutualSides(old)
		client.RootCAs, server.ClientCAs, server.ClientAuth = both, both, tls.VerifyClientCertIfGiven
		client.with(f.option)
		server.with(f.option)
		test.edit(client, server)
		_, s := try(t, client, server)
		r := s.report()
		WantEqual(t, name, [3]any{r.Signature, r.ClientSignature, r.Err}, [3]any{test.server, test.client, nil})
	}
}

func TestFurtherChainOnCryptoTLS(t *testing.T) {
	f := withRules(t, `[[rule]];role = "client";cert = "old-client.pem";[[rule]];cert = "old-server.pem"`)
	for _, role := range []handover.Role{handover.Client, handover.Server} {
		eachGuard(t, role, func(t *testing.T, client, server *side, hold func(tlsext.Option)) {
			held := map[handover.Role]*side{handover.Client: client, handover.Server: server}[role]
			held.Certificates[0] = testpki.Leaf("localhost", sig.ECDSAP256(), ecdsaPKI().Issuer())
			hold(f.option)
			c, s := connect(t, client, server)
			WantEqual(t, "the client's is the rule's", s.ConnectionState().PeerCertificates[0].Equal(ecdsaPKI().Client.Leaf), true)
			WantEqual(t, "the server's is the rule's", c.ConnectionState().PeerCertificates[0].Equal(ecdsaPKI().Server.Leaf), true)
		})
	}
}

func TestRulesAreReplacedAndRecorded(t *testing.T) {
	const outputs = "report = 'log'\nmetrics = 'prom'\n"
	f := withRules(t, outputs+`policy = "require-kex"`)
	client, server := sides(ecdsaPKI())
	client.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	server.with(f.option)
	for _, step := range []struct {
		text   string
		passes bool
	}{{`policy = "require-kex"`, true}, {`policy = "require-all"`, false}, {`policy = "prefer`, false}, {`policy = "prefer"`, true}} {
		f.write("rules.toml", outputs+step.text)
		f.book.Reload()
		_, s := try(t, client, server)
		WantEqual(t, "passes after "+step.text, s.err == nil, step.passes)
	}
	journal.Flush()
	log := strings.SplitAfter(f.read("log"), "\n")
	for i, want := range []string{
		`"event":"start"`, `"policy":"require-kex"`, `"event":"reload"`, `own_certificate`, `rules.toml:3:`, `"policy":"require-all"`,
		`"weaker":["the policy has gone from require-all to prefer"]`, `"ratings":{"key_exchange":"post-quantum"`,
	} {
		if !strings.Contains(log[i], want) {
			t.Errorf("line %d lacks %s: %s", i+1, want, log[i])
		}
	}
	for _, want := range []string{`(?m)^hybridtls_refusals_total{.*reason="policy"} 2$`, `(?m)^hybridtls_connections_total{group="X25519MLKEM768",.*} 2$`, `result="failed"} 1`} {
		if !regexp.MustCompile(want).MatchString(f.read("prom")) {
			t.Errorf("the metrics lack %s:\n%s", want, f.read("prom"))
		}
	}
}

func TestRetryConfigsAreHeldToTheRule(t *testing.T) {
	h := ecdsaPKI()
	public := testpki.Leaf(testpki.PublicName, sig.ECDSAP256(), h.Issuer())
	const hidden = `[[rule]];hosts = ["localhost"];`
	for text, taken := range map[string]bool{
		hidden + `roots = ["old.pem"]`:                           true,
		hidden + `roots = ["new.pem"]`:                           false,
		hidden + `crls = ["old.crl"]`:                            false,
		`policy = "require-all";` + hidden + `policy = "prefer"`: true,
		`policy = "require-all";[[rule]];policy = "prefer";hosts = ["` + testpki.PublicName + `"]`: false,
	} {
		f := withRules(t, text)
		f.write("old.crl", string(format.EncodeCRLs(lists(h, public.Leaf)...)))
		f.book.Reload()
		for _, std := range []bool{false, true} {
			client, server := sides(h)
			server.Certificates, server.EncryptedClientHelloKeys = []tls.Certificate{public}, testpki.UseECH(new(tls.Config))
			testpki.UseECH(client.Config)
			if client.std = std; std {
				client.Config = Must(tlsext.ClientConfig(client.Config, f.option))
			} else {
				client.with(f.option)
			}
			if c, _ := try(t, client, server); errors.As(c.err, new(*tls.ECHRejectionError)) != taken {
				t.Errorf("%s, on crypto/tls %v: error is %v", text, std, c.err)
			}
		}
	}
}

func TestReplacedListIsRecorded(t *testing.T) {
	f := withRules(t, `report = "log";[[rule]];crls = ["old.crl"]`)
	f.book.Reload()
	f.write("old.crl", string(format.EncodeCRLs(lists(ecdsaPKI(), ecdsaPKI().Client.Leaf)...)))
	f.book.Reload()
	journal.Flush()
	WantEqual(t, "records of it", len(regexp.MustCompile(`"event":"reload".*"files":\[".*old.crl"\]`).FindAllString(f.read("log"), -1)), 1)
}

func TestChainForTheOtherRoleIsRefused(t *testing.T) {
	f := withRules(t, `[[rule]];role = "server";cert = "new-server.pem"`)
	f.writePair("new-server.pem", falconPKI().Client)
	WantError(t, f.book.Reload(), "not for a server")
	f.write("rules.toml", "[[rule]]\nhosts = ['a']\ncert = 'old-server.pem'")
	WantError(t, f.book.Reload(), "rules.toml:3: ")
}

func TestClassicalServerBlamesItself(t *testing.T) {
	client, server := sides(ecdsaPKI())
	client.with(tlsext.WithPolicy(tlsext.RequireAll))
	_, s := try(t, client, server)
	WantError(t, s.err, "our own certificate chain is classical")
}

// BenchmarkRules gives the time of both sides with 1,000 rules, of which the last matches, over their time with none.
func BenchmarkRules(b *testing.B) {
	var text strings.Builder
	for i := range 333 {
		fmt.Fprintf(&text, `[[rule]];hosts = ["*.h%d.test"];[[rule]];addresses = ["10.%d.%d.0/24"];[[rule]];ports = [%d];`, i, i/256, i%256, i+1)
	}
	f := withRules(b, text.String()+`[[rule]];name = "last"`)
	for name, addresses := range map[string]net.Conn{"known address": atLoopback{}, "unknown address": nil} {
		b.Run(name, func(b *testing.B) {
			plainClient, plainServer := sides(ecdsaPKI())
			client, server := sides(ecdsaPKI())
			client.with(f.option)
			server.with(f.option)
			without, with := newLink(), newLink()

			conns := []*turnConn{with.server, without.server, with.client, without.client}
			for _, c := range conns {
				c.Conn = addresses
			}
			for b.Loop() {
				without.handshake(b, plainClient, plainServer)
				with.handshake(b, client, server)
				for _, c := range conns {
					c.lap()
				}
			}
			median := func(c *turnConn) float64 { return slices.Sorted(slices.Values(c.laps))[len(c.laps)/2].Seconds() }
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(with.server)/median(without.server), "server")
			b.ReportMetric(median(with.client)/median(without.client), "client")
		})
	}
}

type atLoopback struct{ net.Conn }

func (atLoopback) LocalAddr() net.Addr  { return &net.TCPAddr{IP: net.IPv6loopback, Port: 8443} }
func (atLoopback) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv6loopback, Port: 8443} }
