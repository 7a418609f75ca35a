// Package stock reaches crypto/tls's own handshake. In a program that hybridgo -all
// has built, tls.Client and its like lead back to our engine, and the methods that
// the patch adds to tls.Config are the only way round it.
package stock

import (
	"crypto/tls"
	"net"
)

// patched is a tls.Config under hybridgo -all. cmd/hybridgo/appendix has the methods.
type patched interface {
	HybridTLSStock(conn net.Conn, isClient bool) *tls.Conn
	HybridTLSHello(conn net.Conn) ([]byte, error)
	HybridTLSContinue(conn net.Conn, hello []byte) (*tls.Conn, error)
	HybridTLSOptions() any
	SetHybridTLSOptions(options any)
	SetHybridTLSHooks(hooks any)
}

var replaced bool

// Patched reports whether hybridgo -all has built this program.
func Patched() bool {
	_, ok := any((*tls.Config)(nil)).(patched)
	return ok
}

// Replace makes every connection of crypto/tls's run on hooks. It needs [Patched],
// and may be called only during initialisation.
func Replace(hooks any) {
	of(nil).SetHybridTLSHooks(hooks)
	replaced = true
}

// Replaced reports whether [Replace] has been called.
func Replaced() bool { return replaced }

func of(config *tls.Config) patched { return any(config).(patched) }

// Conn returns a connection that crypto/tls itself runs.
func Conn(conn net.Conn, config *tls.Config, isClient bool) *tls.Conn {
	switch {
	case replaced:
		return of(config).HybridTLSStock(conn, isClient)
	case isClient:
		return tls.Client(conn, config)
	}
	return tls.Server(conn, config)
}

// The rest needs [Replaced].

// Hello returns the ClientHello that crypto/tls would send on conn.
func Hello(conn net.Conn, config *tls.Config) ([]byte, error) { return of(config).HybridTLSHello(conn) }

// Continue returns a client that takes hello for its own. It writes that once more.
func Continue(conn net.Conn, config *tls.Config, hello []byte) (*tls.Conn, error) {
	return of(config).HybridTLSContinue(conn, hello)
}

// SetOptions makes config and its clones carry options for the engine.
func SetOptions(config *tls.Config, options any) { of(config).SetHybridTLSOptions(options) }

// Options returns what config carries, or nil.
func Options(config *tls.Config) any { return of(config).HybridTLSOptions() }
