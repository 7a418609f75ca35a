package handover

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hybridtls/hybridtls/internal/engine/facts"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/judge"
	"github.com/hybridtls/hybridtls/internal/pki/certpath"
	"github.com/hybridtls/hybridtls/internal/pki/format"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/pkifixture"
	"github.com/hybridtls/hybridtls/internal/testing/testpki"
	"github.com/hybridtls/hybridtls/report"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/mldsa"
)

func shared(role Role, options settings.Options, config *tls.Config) *tls.Config {
	return Must(Shared{Options: &options, Role: role, Lacks: errors.New}.Config(config))
}

// An end is what became of one side of a connection of crypto/tls's.
type end struct {
	tls.ConnectionState
	err error
}

// A pipe is one end of a link in memory, on which a write need not wait for a read.
type pipe struct {
	net.Conn
	in, out chan []byte
	pending []byte
}

func (p *pipe) Write(b []byte) (int, error) {
	p.out <- bytes.Clone(b)
	return len(b), nil
}

func (p *pipe) Read(b []byte) (int, error) {
	if len(p.pending) == 0 {
		var open bool
		if p.pending, open = <-p.in; !open {
			return 0, io.EOF
		}
	}
	n := copy(b, p.pending)
	p.pending = p.pending[n:]
	return n, nil
}

func (*pipe) RemoteAddr() net.Addr { return nil }

func try(client, server *tls.Config) (c, s end) {
	up, down, done := make(chan []byte, 32), make(chan []byte, 32), make(chan end)
	go func() {
		conn := tls.Server(&pipe{in: up, out: down}, server)
		_, err := conn.Write([]byte{1})
		close(down)
		done <- end{conn.ConnectionState(), err}
	}()
	conn := tls.Client(&pipe{in: down, out: up}, client)
	_, err := conn.Read(make([]byte, 1))
	close(up)
	return end{conn.ConnectionState(), err}, <-done
}

func mutual(fork *testpki.Fork) (client, server *tls.Config) {
	own := []tls.Certificate{fork.Leaf}
	return &tls.Config{RootCAs: fork.Roots, ServerName: "localhost", Certificates: own},
		&tls.Config{ClientCAs: fork.Roots, ClientAuth: tls.RequireAndVerifyClientCert, Certificates: own}
}

func TestCallbacksSeeOnlyChainsThatPassed(t *testing.T) {
	classical := testpki.NewFork(sig.ECDSAP256(), sig.ECDSAP256())
	type row struct {
		fork    *testpki.Fork
		options settings.Options
		version uint16
	}
	rows := map[string]row{
		"lists in TLS 1.2": {classical, settings.Options{CRLs: classical.CRLs}, tls.VersionTLS12},
		"lists in TLS 1.3": {classical, settings.Options{CRLs: classical.CRLs}, tls.VersionTLS13},
	}
	if HasScheme(mldsa.MLDSA44().CodePoint()) {
		rows["policy"] = row{testpki.NewFork(mldsa.MLDSA44(), sig.ECDSAP256()), settings.Options{Policy: judge.RequireAll}, tls.VersionTLS13}
	}
	for name, r := range rows {
		for _, role := range []Role{Client, Server} {
			t.Run(fmt.Sprint(name, " role ", role), func(t *testing.T) {
				client, server := mutual(r.fork)
				client.MaxVersion = r.version
				tested := map[Role]*tls.Config{Client: client, Server: server}[role]
				var seen [][][]*x509.Certificate
				tested.VerifyPeerCertificate = func(raw [][]byte, chains [][]*x509.Certificate) error {
					seen = append(seen, chains)
					if len(raw) != 3 {
						return errors.New("the chain as sent is lost")
					}
					return nil
				}
				tested.VerifyConnection = func(state tls.ConnectionState) error {
					seen = append(seen, state.VerifiedChains)
					return nil
				}
				if role == Client {
					client, server.ClientAuth = shared(role, r.options, client), tls.NoClientCert
				} else {
					// Our own chain must be post-quantum as sent.
					server.Certificates[0].Certificate = [][]byte{r.fork.Leaf.Certificate[0], r.fork.Leaf.Certificate[2]}
					client.Certificates = []tls.Certificate{r.fork.Leaf}
					server = shared(role, r.options, server)
				}
				c, s := try(client, server)
				if c.err != nil || s.err != nil || len(seen) != 2 {
					t.Fatalf("client: %v; server: %v; %d calls", c.err, s.err, len(seen))
				}
				for i, chains := range append(seen, map[Role]end{Client: c, Server: s}[role].VerifiedChains) {
					if !r.fork.OnlyGood(chains) {
						t.Errorf("view %d has a chain that failed", i)
					}
				}
			})
		}
	}
}

func observe(reports *[]report.Report) settings.Options {
	return settings.Options{Observers: []func(report.Report){func(r report.Report) { *reports = append(*reports, r) }}}
}

func TestOnlyAFinishedHandshakeIsPostQuantum(t *testing.T) {
	fork, now := testpki.NewFork(sig.ECDSAP256(), sig.ECDSAP256()), time.Now()
	synctest.Test(t, func(t *testing.T) {
		client, server := mutual(fork)
		client.Time = func() time.Time { return now }
		server.Time = client.Time
		impostor := server.Clone()
		impostor.Certificates = []tls.Certificate{{Certificate: fork.Leaf.Certificate, PrivateKey: fork.Good.PrivateKey}}
		var ofClient, ofServer []report.Report
		var log strings.Builder
		client.KeyLogWriter = &log
		client = shared(Either, observe(&ofClient), client)

		try(client, impostor)
		try(client, shared(Either, observe(&ofServer), server)) // on the same goroutine
		try(client, impostor)
		time.Sleep(2 * patience)
		synctest.Wait()
		var got []string
		for _, r := range append(ofClient, ofServer...) {
			got = append(got, fmt.Sprint(r.Role, " ", r.Transport, " ", r.PostQuantumKeyExchange, " ", r.Err != nil, " ", r.WhyClassical))
		}
		want := "client tcp false true |client tcp true false |client tcp false true |server tcp false false unconfirmed"
		if got := strings.Join(got, "|"); got != want {
			t.Errorf("reports are %q, want %q", got, want)
		}
		if !strings.Contains(log.String(), "CLIENT_TRAFFIC_SECRET_0") {
			t.Error("the caller's key log is lost")
		}
	})
}

func TestRefusedClientsAreReported(t *testing.T) {
	fork := testpki.NewFork(sig.ECDSAP256(), sig.ECDSAP256())
	for want, weaken := range map[report.Reason]func(*tls.Config){
		report.PeerTLS12:    func(c *tls.Config) { c.MaxVersion = tls.VersionTLS12 },
		report.PeerNoHybrid: func(c *tls.Config) { c.CurvePreferences = []tls.CurveID{tls.X25519} },
	} {
		client, server := mutual(fork)
		weaken(client)
		var reports []report.Report
		options := observe(&reports)
		options.Policy = judge.RequireKeyExchange
		_, s := try(client, shared(Server, options, server))
		if s.err == nil || len(reports) != 1 || reports[0].WhyClassical != want || !errors.Is(reports[0].Err, judge.ErrPolicy) {
			t.Errorf("%s: error is %v, reports are %+v", want, s.err, reports)
		}
	}
}

// crypto/tls looks only at the root of a session's chain, and calls nothing but VerifyConnection.
func TestSessionThroughADistrustedCA(t *testing.T) {
	root := testpki.CA("root", sig.Ed25519(), nil)
	ca := testpki.CA("ca", sig.Ed25519(), root)
	own, roots := []tls.Certificate{testpki.Leaf("localhost", sig.Ed25519(), ca)}, x509.NewCertPool()
	rejected := pkifixture.AsPEM("TRUSTED CERTIFICATE", ca.Leaf.Raw, pkifixture.TrustSettings("", format.OIDAnyUsage))
	Succeed(certpath.Builtin().AppendCertsFromPEM(roots, append(rejected, format.EncodeCertificates(root.Leaf.Raw)...)))
	for _, role := range []Role{Client, Server} {
		client := &tls.Config{RootCAs: testpki.Pool(root), ServerName: "localhost", Certificates: own, ClientSessionCache: tls.NewLRUClientSessionCache(1)}
		server := &tls.Config{ClientCAs: testpki.Pool(root), ClientAuth: tls.RequireAndVerifyClientCert, Certificates: own}
		server.SetSessionTicketKeys([][32]byte{{1}})
		try(client, server)
		if c, _ := try(client, server); !c.DidResume {
			t.Fatalf("no session: %v", c.err)
		}
		held := map[Role]**tls.Config{Client: &client, Server: &server}[role]
		(*held).RootCAs, (*held).ClientCAs = roots, roots
		*held = shared(role, settings.Options{}, *held)
		(*held).VerifyConnection = nil
		if c, s := try(client, server); !errors.As(errors.Join(c.err, s.err), new(x509.UnknownAuthorityError)) {
			t.Errorf("in role %d the errors are %v and %v", role, c.err, s.err)
		}
	}
}

func TestConfigInTheWrongRole(t *testing.T) {
	fork := testpki.NewFork(sig.ECDSAP256(), sig.ECDSAP256())
	either := &tls.Config{RootCAs: fork.Roots, ServerName: "localhost", Certificates: []tls.Certificate{fork.Leaf}}
	for _, role := range []Role{Either, Client, Server} {
		guarded := shared(role, settings.Options{}, either)
		c, _ := try(guarded, either)
		_, s := try(either, guarded)
		if (c.err == nil) != (role != Server) || (s.err == nil) != (role != Client) {
			t.Errorf("role %d: as a client: %v; as a server: %v", role, c.err, s.err)
		}
	}
}

func TestServerPresentsWhatTheClientCanUse(t *testing.T) {
	ca, latticeCA := testpki.CA("ca", sig.ECDSAP256(), nil), testpki.CA("lattice", mldsa.MLDSA44(), nil)
	want := testpki.Leaf("a.test", sig.ECDSAP256(), ca)
	others := []tls.Certificate{testpki.Leaf("a.test", sig.ECDSAP256(), ca, testpki.Expired), testpki.Leaf("a.test", sig.ECDSAP256(), latticeCA)}
	if HasScheme(mldsa.MLDSA44().CodePoint()) {
		others = append(others, testpki.Leaf("a.test", mldsa.MLDSA44(), latticeCA))
	}
	for i, other := range others {
		for _, name := range []string{"a.test", "unknown.test", ""} {
			config := &tls.Config{Certificates: []tls.Certificate{other, want}}
			one := NewServer(settings.Endpoint{Options: new(settings.Options), Origin: config}, nil, new(facts.Handshake))
			for kind, server := range map[string]*tls.Config{"shared": shared(Server, settings.Options{}, config), "connection": Must(one.Config(config))} {
				c, _ := try(&tls.Config{InsecureSkipVerify: true, ServerName: name, MaxVersion: tls.VersionTLS12}, server)
				if c.err != nil || !c.PeerCertificates[0].Equal(want.Leaf) {
					t.Errorf("%s, beside %d, for %q: not the right certificate; error is %v", kind, i, name, c.err)
				}
			}
		}
	}
}
