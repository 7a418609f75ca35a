package handover

import (
	"crypto/tls"
	"net"

	"github.com/hybridtls/hybridtls/internal/engine/session"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/engine/wire"
	"github.com/hybridtls/hybridtls/internal/judge"
	"github.com/hybridtls/hybridtls/internal/stdtls/stock"
)

// Older lets a client offer the versions before TLS 1.3 in the engine's own hello.
// If the server takes one, crypto/tls finishes on the same connection.
type Older struct {
	// Hello is what crypto/tls would send if it lacked TLS 1.3.
	Hello wire.ClientHello

	session *tls.ClientSessionState
}

// OfferOlder returns nil if those versions are ruled out, or if crypto/tls could
// not go on from our hello, as it can only under hybridgo -all. cached gives the
// answer of the config's cache, which is not asked again.
func OfferOlder(s *settings.Settings, conn net.Conn, cached func() *tls.ClientSessionState) *Older {
	if !s.Options.OffersOlder || s.Policy != judge.Prefer || !s.AllowsOlder() {
		return nil
	}
	older, config := new(Older), s.Config.Clone()
	if config.ClientSessionCache != nil {
		if older.session = cached(); older.session != nil && session.LooksLikeOurs(older.session) {
			older.session = nil
		}
		older.Pin(config)
		guardCacheIfStricter(s, config, false)
	}
	config.MaxVersion, config.ServerName, config.Rand = tls.VersionTLS12, s.Host, unused{}
	if !older.ask(conn, config) { // crypto/tls offers those versions even if the config has no suite for them
		if config.CipherSuites, config.ClientSessionCache = nil, nil; !older.ask(conn, config) {
			return nil
		}
		older.Hello.CipherSuites = nil
	}
	if len(older.Hello.Extensions.Find(wire.ExtSessionTicket)) == 0 {
		older.session = nil
	}
	return older
}

func (o *Older) ask(conn net.Conn, config *tls.Config) (ok bool) {
	hello, err := stock.Hello(conn, config)
	return err == nil && o.Hello.Parse(hello) == nil
}

// unused stands in for the source of that hello's random values, which are never sent.
type unused struct{}

func (unused) Read(b []byte) (int, error) { return len(b), nil }

// Pin makes config resume the session whose ticket the hello has, and no other,
// whatever other connections have stored since.
func (o *Older) Pin(config *tls.Config) {
	if config.ClientSessionCache != nil {
		config.ClientSessionCache = pinnedCache{config.ClientSessionCache, o.session}
	}
}

type pinnedCache struct {
	tls.ClientSessionCache
	session *tls.ClientSessionState
}

func (p pinnedCache) Get(string) (*tls.ClientSessionState, bool) { return p.session, p.session != nil }
