package tlsext_test

import (
	"bytes"
	"crypto/tls"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/cloudflare/circl/kem/frodo/frodo640shake"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/internal/engine/wire"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/kex"
	"github.com/hybridtls/hybridtls/kex/classical"
	"github.com/hybridtls/hybridtls/kex/mlkem"
	"github.com/hybridtls/hybridtls/kex/nistkyber"
	"github.com/hybridtls/hybridtls/kex/x25519kyber"
	"github.com/hybridtls/hybridtls/report"
	"github.com/hybridtls/hybridtls/tlsext"
)

func TestEveryGroup(t *testing.T) {
	frodo := hybrid.Group{ID: 0xFE05, Name: "x25519_efrodo640shake", Class: hybrid.PostQuantum,
		KEM: hybrid.Combine(classical.X25519().KEM, hybrid.FromCircl(frodo640shake.Scheme()))}
	for _, group := range append(kex.All(), frodo) {
		t.Run(group.Name, func(t *testing.T) {
			client, server := sides(ecdsaPKI())
			client.with(tlsext.WithGroups(group))
			server.with(tlsext.WithGroups(append(kex.All(), frodo)...))
			c, s := connect(t, client, server)
			for _, r := range []tlsext.Report{c.report(), s.report()} {
				WantEqual(t, "group", r.Group, group.Name)
				WantEqual(t, "post-quantum", r.PostQuantumKeyExchange, group.Class == hybrid.PostQuantum)
				WantEqual(t, "has a reason", r.WhyClassical != "", group.Class != hybrid.PostQuantum)
				WantEqual(t, "retried", r.Retried, false)
			}
			WantEqual(t, "CurveID", c.ConnectionState().CurveID, group.ID)
			WantEqual(t, "client's bytes", c.report().BytesSent, s.report().BytesReceived)
			WantEqual(t, "server's bytes", s.report().BytesSent, c.report().BytesReceived)
		})
	}
}

func TestOtherGroupsRunOnlyWhereNamed(t *testing.T) {
	client, server := sides(ecdsaPKI())
	client.with(tlsext.WithGroups(mlkem.MLKEM768()))
	c, s := try(t, client, server)
	wantIs(t, c.err, tls.AlertError(40))
	WantError(t, s.err, "the client offers MLKEM768")

	server.CurvePreferences = []tls.CurveID{mlkem.MLKEM768().ID}
	connect(t, client, server)
}

func TestRetry(t *testing.T) {
	for _, test := range []struct {
		name           string
		shares, server []hybrid.Group
		group          string
		retried        bool
	}{
		{"only a classical share", []hybrid.Group{classical.X25519()}, nil, "X25519MLKEM768", true},
		{"no share", []hybrid.Group{}, nil, "X25519MLKEM768", true},
		{"X25519 server", nil, []hybrid.Group{classical.X25519()}, "x25519", false},
		{"P-256 server", nil, []hybrid.Group{classical.P256()}, "P-256", true},
		{"P-256 server and share", []hybrid.Group{classical.P256()}, []hybrid.Group{classical.P256()}, "P-256", false},
		{"hybrid listed last", nil, []hybrid.Group{classical.X25519(), nistkyber.SecP256r1MLKEM768()}, "SecP256r1MLKEM768", true},
	} {
		t.Run(test.name, func(t *testing.T) {
			client, server := sides(ecdsaPKI())
			if test.shares != nil {
				client.with(tlsext.WithKeyShares(test.shares...))
			}
			if test.server != nil {
				server.with(tlsext.WithGroups(test.server...))
			}
			c, s := connect(t, client, server)
			for _, r := range []tlsext.Report{c.report(), s.report()} {
				WantEqual(t, "group", r.Group, test.group)
				WantEqual(t, "retried", r.Retried, test.retried)
			}
		})
	}
}

func TestRetryIsPaidOnce(t *testing.T) {
	client, _ := sides(ecdsaPKI())
	now := time.Now()
	client.Time = func() time.Time { return now }
	meet := func(group string, retried bool, groups ...hybrid.Group) {
		t.Helper()
		_, server := sides(ecdsaPKI())
		server.with(tlsext.WithGroups(groups...))
		c, _ := connect(t, client, server)
		WantEqual(t, "group", c.report().Group, group)
		WantEqual(t, "retried", c.report().Retried, retried)
	}
	meet("P-256", true, classical.P256())
	meet("P-256", false, classical.P256())
	meet("X25519MLKEM768", false, classical.P256(), x25519kyber.X25519MLKEM768()) // the hybrid share is still sent
	now = now.Add(time.Hour)
	meet("P-256", true, classical.P256())

	meet("SecP384r1MLKEM1024", true, nistkyber.SecP384r1MLKEM1024())
	meet("P-256", true, classical.P256())
	meet("SecP384r1MLKEM1024", false, nistkyber.SecP384r1MLKEM1024()) // not displaced
	meet("X25519MLKEM768", false, x25519kyber.X25519MLKEM768())
}

// A tap keeps what is written through it.
type tap struct {
	net.Conn
	written []byte
}

func (c *tap) Write(p []byte) (int, error) {
	c.written = append(c.written, p...)
	return c.Conn.Write(p)
}

// firstMessage returns the message in the first record.
func (c *tap) firstMessage() wire.Message {
	return c.written[5:][:int(c.written[3])<<8|int(c.written[4])]
}

func TestKeysAreFresh(t *testing.T) {
	client, server := sides(ecdsaPKI())
	var seen [][]byte
	for range 3 {
		rawClient, rawServer := socketPair(t)
		sent, answered := &tap{Conn: rawClient}, &tap{Conn: rawServer}
		if c, s := exchange(client.wrap(sent, true), server.wrap(answered, false)); c.err != nil || s.err != nil {
			t.Fatal(c.err, s.err)
		}
		var hello wire.ClientHello
		var answer wire.ServerHello
		if hello.Parse(sent.firstMessage()) != nil || answer.Parse(answered.firstMessage()) != nil {
			t.Fatal("unreadable hellos")
		}
		both, alone := hello.KeyShares.Find(tls.X25519MLKEM768), hello.KeyShares.Find(tls.X25519)
		if len(alone) != 32 || !bytes.HasSuffix(both, alone) {
			t.Error("the two shares do not have one X25519 key")
		}
		for _, key := range [][]byte{both[:1184], alone, answer.Share[:1088], answer.Share[1088:]} {
			if slices.ContainsFunc(seen, func(old []byte) bool { return bytes.Equal(old, key) }) {
				t.Error("a key was used twice")
			}
			seen = append(seen, key)
		}
	}
}

// An erasable is a KEM and its one key, which notes whether it has been erased.
type erasable struct {
	hybrid.KEM
	hybrid.PrivateKey
	erased bool
}

func (e *erasable) Erase() { e.erased = true }

func (e *erasable) GenerateKey() (_ hybrid.PrivateKey, err error) {
	e.PrivateKey, err = e.KEM.GenerateKey()
	return e, err
}

func TestKeyIsErasedAfterItsUse(t *testing.T) {
	part := &erasable{KEM: mlkem.MLKEM768().KEM}
	groups := tlsext.WithGroups(hybrid.Group{ID: 0xFE05, Name: "erasable", KEM: hybrid.Combine(classical.X25519().KEM, part)})
	client, server := sides(ecdsaPKI())
	client.with(groups)
	server.with(groups)
	connect(t, client, server)
	WantEqual(t, "erased", part.erased, true)
}

// A chopper sends the first record written through it in another shape.
type chopper struct {
	net.Conn
	chop func(record []byte) [][]byte
}

func (c *chopper) Write(p []byte) (int, error) {
	if c.chop == nil {
		return c.Conn.Write(p)
	}
	pieces := c.chop(p)
	c.chop = nil
	for _, piece := range pieces {
		if _, err := c.Conn.Write(piece); err != nil {
			return 0, err
		}
		if len(pieces) == 2 {
			time.Sleep(50 * time.Millisecond)
		}
	}
	return len(p), nil
}

func TestHelloInPieces(t *testing.T) {
	records := func(size int) func([]byte) [][]byte {
		return func(record []byte) (pieces [][]byte) {
			for part := range slices.Chunk(record[5:], size) {
				pieces = append(pieces, append([]byte{22, 3, 1, byte(len(part) >> 8), byte(len(part))}, part...))
			}
			return pieces
		}
	}
	for name, chop := range map[string]func([]byte) [][]byte{
		"single bytes":     func(r []byte) [][]byte { return slices.Collect(slices.Chunk(r, 1)) },
		"cut with a pause": func(r []byte) [][]byte { return slices.Collect(slices.Chunk(r, min(1400, len(r)-1))) },
		"512-byte records": records(512),
		"one-byte records": records(1),
	} {
		for _, version := range []uint16{tls.VersionTLS13, tls.VersionTLS12} {
			t.Run(name+"/"+tls.VersionName(version), func(t *testing.T) {
				client, server := sides(ecdsaPKI())
				client.MaxVersion, server.Certificates = version, nil
				server.GetCertificate = func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
					WantEqual(t, "name", hello.ServerName, "localhost")
					return &ecdsaPKI().Server, nil
				}
				rawClient, rawServer := socketPair(t)
				c, s := exchange(client.wrap(&chopper{rawClient, chop}, true), server.wrap(rawServer, false))
				if c.err != nil || s.err != nil {
					t.Fatal(c.err, s.err)
				}
				WantEqual(t, "post-quantum", s.report().PostQuantumKeyExchange, version == tls.VersionTLS13)
			})
		}
	}
}

func TestWhyClassical(t *testing.T) {
	curves := []tls.CurveID{tls.X25519, tls.CurveP256}
	broken := hybrid.Group{ID: 0xFE99, Name: "broken", KEM: classical.X448().KEM, Class: hybrid.Broken}
	for _, test := range []struct {
		name           string
		set            func(client, server *side)
		client, server report.Reason
	}{
		{"client's curves", func(c, _ *side) { c.CurvePreferences = curves }, report.ConfigNoHybrid, report.PeerNoHybrid},
		{"server's curves", func(_, s *side) { s.CurvePreferences = curves }, report.PeerChoseClassical, report.ConfigNoHybrid},
		{"client's cap", func(c, _ *side) { c.MaxVersion = tls.VersionTLS12 }, report.ConfigTLS12, report.PeerTLS12},
		{"both caps", func(c, s *side) { c.MaxVersion, s.MaxVersion = tls.VersionTLS12, tls.VersionTLS12 }, report.ConfigTLS12, report.ConfigTLS12},
		{"other hybrids", func(c, _ *side) { c.with(tlsext.WithGroups(mlkem.MLKEM512(), classical.X25519())) }, report.PeerChoseClassical, report.NoCommonHybrid},
		{"broken", func(c, s *side) { c.with(tlsext.WithGroups(broken)); s.with(tlsext.WithGroups(broken)) }, report.BrokenGroup, report.BrokenGroup},
	} {
		t.Run(test.name, func(t *testing.T) {
			client, server := sides(ecdsaPKI())
			test.set(client, server)
			c, s := connect(t, client, server)
			WantEqual(t, "client's reason", c.report().WhyClassical, test.client)
			WantEqual(t, "server's reason", s.report().WhyClassical, test.server)
			WantEqual(t, "post-quantum", c.report().PostQuantumKeyExchange || s.report().PostQuantumKeyExchange, false)

			for _, strict := range []string{"client", "server"} {
				client, server := sides(ecdsaPKI())
				test.set(client, server)
				map[string]*side{"client": client, "server": server}[strict].with(tlsext.WithPolicy(tlsext.RequireKeyExchange))
				c, s := try(t, client, server)
				refused := map[string]end{"client": c, "server": s}[strict]
				wantIs(t, refused.err, tlsext.ErrPolicy)
				if refused.report().WhyClassical == "" || c.err == nil || s.err == nil {
					t.Errorf("%s requires a hybrid: reason %q, errors %v and %v", strict, refused.report().WhyClassical, c.err, s.err)
				}
			}
		})
	}
}

func TestGODEBUGDoesNotTurnHybridsOff(t *testing.T) {
	t.Setenv("GODEBUG", "tlsmlkem=0")
	client, server := sides(ecdsaPKI())
	c, _ := connect(t, client, server)
	WantEqual(t, "group", c.report().Group, "X25519MLKEM768")
}
