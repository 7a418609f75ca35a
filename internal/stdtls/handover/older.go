package handover

import (
	"crypto/tls"
	"net"
	"os"
	"sync"

	"github.com/hybridtls/hybridtls/internal/engine/session"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/engine/wire"
	"github.com/hybridtls/hybridtls/internal/judge"
	"github.com/hybridtls/hybridtls/internal/stdtls/stock"
)

// Older lets a client offer the versions before TLS 1.3 in the engine's own hello.
// If the server takes one, crypto/tls finishes on the same connection.
type Older struct {
	// Hello is what crypto/tls would send if it lacked TLS 1.3. Connections may share it.
	Hello *wire.ClientHello

	session *tls.ClientSessionState
}

// OfferOlder returns nil if those versions are ruled out, or if crypto/tls could
// not go on from our hello, as it can only under hybridgo -all. cached gives the
// answer of the config's cache, which is not asked again.
func OfferOlder(s *settings.Settings, conn net.Conn, cached func() *tls.ClientSessionState) *Older {
	if !s.Options.OffersOlder || s.Policy != judge.Prefer || !s.AllowsOlder() {
		return nil
	}
	older := new(Older)
	if older.session = cached(); older.session != nil && session.LooksLikeOurs(older.session) {
		older.session = nil
	}
	usual := older.session == nil && s.Config.CipherSuites == nil
	terms := usualTerms{s.Config.MinVersion, s.Config.ClientSessionCache != nil && !s.Config.SessionTicketsDisabled, os.Getenv("GODEBUG")}
	if hello, known := usualHellos.Load(terms); usual && known {
		older.Hello = hello.(*wire.ClientHello)
		return older
	}
	if !older.askUnder(s, conn) {
		return nil
	}
	if usual {
		usualHellos.Store(terms, older.Hello)
	}
	return older
}

// usualTerms are all that decides what we take from that hello, if it has the default suites and no session.
type usualTerms struct {
	minVersion uint16
	tickets    bool
	godebug    string
}

var usualHellos sync.Map // usualTerms to *wire.ClientHello

// askUnder has crypto/tls make the hello, and keeps the session only if that offers it.
func (o *Older) askUnder(s *settings.Settings, conn net.Conn) (ok bool) {
	config := s.Config.Clone()
	config.MaxVersion, config.ServerName, config.Rand = tls.VersionTLS12, s.Host, unused{}
	o.Pin(config)
	sessionGuard{settings: s}.guardCache(config)
	ask := func() bool {
		o.Hello = new(wire.ClientHello)
		hello, err := stock.Hello(conn, config)
		return err == nil && o.Hello.Parse(hello) == nil
	}
	if ok = ask(); !ok { // crypto/tls offers those versions even if the config has no suite for them
		config.CipherSuites, config.ClientSessionCache = nil, nil
		ok = ask()
		o.Hello.CipherSuites = nil
	}
	if len(o.Hello.Extensions.Find(wire.ExtSessionTicket)) == 0 {
		o.session = nil
	}
	return ok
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
