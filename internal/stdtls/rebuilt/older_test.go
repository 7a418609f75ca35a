package rebuilt_test

import (
	"bytes"
	"crypto/tls"
	"net"
	"sync"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/report"
)

func TestOlderServerOnTheSameConnection(t *testing.T) {
	needAll(t)
	for _, version := range []uint16{tls.VersionTLS10, tls.VersionTLS11, tls.VersionTLS12} {
		client, server := configs(ecdsaPKI())
		client.MinVersion, client.ClientSessionCache = tls.VersionTLS10, tls.NewLRUClientSessionCache(1)
		server.MinVersion, server.MaxVersion = version, version
		for _, resumed := range []bool{false, true} {
			c, s := connect(t, tls.Client, client, stockServer, server)
			WantEqual(t, "state", [4]any{c.Version, c.DidResume, c.NegotiatedProtocol, len(s.VerifiedChains)}, [4]any{version, resumed, "test", 1})
			WantEqual(t, "tls-unique", string(c.TLSUnique), string(s.TLSUnique))
			WantEqual(t, "exporter", string(Must(c.ExportKeyingMaterial("x", nil, 9))), string(Must(s.ExportKeyingMaterial("x", nil, 9))))
			r := c.report()
			WantEqual(t, "report", [3]any{r.Engine, r.WhyClassical, r.Redialed}, [3]any{"crypto/tls", report.PeerTLS12, false})
		}
	}
}

// A tamperer changes the first thing that is written.
type tamperer struct {
	net.Conn
	from, to string
}

func (c *tamperer) Write(b []byte) (int, error) {
	b = bytes.Replace(b, []byte(c.from), []byte(c.to), 1)
	c.to = c.from
	return c.Conn.Write(b)
}

func TestChangedHelloIsNoticed(t *testing.T) {
	needAll(t)
	for _, test := range []struct {
		from, to, want string
		serverMax      uint16
	}{
		{"\x00\x2b\x00\x05\x04\x03\x04", "\x00\x2b\x00\x05\x04\x0a\x0a", "our hello was changed", tls.VersionTLS13}, // supported_versions
		{"localhost", "localhosT", "remote error", tls.VersionTLS12},
	} {
		client, server := configs(ecdsaPKI())
		server.MaxVersion = test.serverMax
		c, s := try(func(conn net.Conn, config *tls.Config) *tls.Conn {
			return tls.Client(&tamperer{conn, test.from, test.to}, config)
		}, client, stockServer, server)
		WantError(t, c.err, test.want)
		WantEqual(t, "a side has finished", c.HandshakeComplete || s.HandshakeComplete, false)
	}
}

// Another connection stores a session between our hello and crypto/tls's look into the cache.
func TestOlderSessionIsPinned(t *testing.T) {
	needAll(t)
	client, server := configs(ecdsaPKI())
	client.ClientSessionCache, server.MaxVersion = tls.NewLRUClientSessionCache(1), tls.VersionTLS12
	var once sync.Once
	interrupted := func(conn net.Conn, config *tls.Config) *tls.Conn {
		config = config.Clone()
		config.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) {
			once.Do(func() {
				other := client.Clone()
				other.ClientSessionCache = writeOnly{client.ClientSessionCache}
				try(tls.Client, other, stockServer, server)
			})
			return nil, nil
		}
		return stockServer(conn, config)
	}
	connect(t, tls.Client, client, stockServer, server)
	c, _ := connect(t, tls.Client, client, interrupted, server)
	WantEqual(t, "resumed", c.DidResume, true)
}

type writeOnly struct{ tls.ClientSessionCache }

func (writeOnly) Get(string) (*tls.ClientSessionState, bool) { return nil, false }
