package handover

import (
	"crypto/tls"
	"net"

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

	cache pinnedCache
}

// OfferOlder returns nil if those versions are ruled out, or if crypto/tls could
// not go on from our hello, as it can only under hybridgo -all.
func OfferOlder(s *settings.Settings, conn net.Conn) *Older {
	if !s.Options.OffersOlder || s.Policy != judge.Prefer || !s.AllowsOlder() {
		return nil
	}
	config := s.Config.Clone()
	sessionGuard{settings: s}.guardCache(config)
	older := &Older{cache: pinnedCache{cache: config.ClientSessionCache}}
	config.MaxVersion, config.ServerName = tls.VersionTLS12, s.Host
	older.Pin(config)
	hello, err := stock.Hello(conn, config)
	if err != nil || older.Hello.Parse(hello) != nil {
		return nil // the config leaves those versions nothing to offer
	}
	older.cache.pinned = true
	if len(older.Hello.Extensions.Find(wire.ExtSessionTicket)) == 0 {
		older.cache.session = nil
	}
	return older
}

// Pin makes config resume the session whose ticket the hello has, and no other,
// whatever other connections have stored since.
func (o *Older) Pin(config *tls.Config) {
	if config.ClientSessionCache != nil {
		config.ClientSessionCache = &o.cache
	}
}

type pinnedCache struct {
	cache   tls.ClientSessionCache
	session *tls.ClientSessionState
	pinned  bool
}

func (p *pinnedCache) Get(key string) (*tls.ClientSessionState, bool) {
	if !p.pinned {
		p.session, _ = p.cache.Get(key)
	}
	return p.session, p.session != nil
}

func (p *pinnedCache) Put(key string, session *tls.ClientSessionState) { p.cache.Put(key, session) }
