// Package stock is the engine's side of what package patch adds to crypto/tls. In a
// program that hybridgo -all has built, tls.Client and its like lead back to our
// engine, and this package is the only way to crypto/tls's own handshake.
package stock

import (
	"crypto/tls"
	"net"
	"runtime"
)

// patched is a tls.Config in a program that hybridgo has built.
type patched interface {
	HybridTLSStock(conn net.Conn, isClient bool) *tls.Conn
	HybridTLSHello(conn net.Conn) ([]byte, error)
	HybridTLSContinue(conn net.Conn, hello []byte) (*tls.Conn, error)
	HybridTLSSlot() *any
	HybridTLSHook(hooks any)
	HybridTLSReplace()
}

var (
	all      string // hybridgo -all has the linker set this
	replaced bool
)

// Hooked reports whether hybridgo has built this program.
func Hooked() bool {
	_, ok := any((*tls.Config)(nil)).(patched)
	return ok
}

// Rebuilt reports whether it has done so with -all.
func Rebuilt() bool { return all != "" }

// Hook makes hooks run the QUIC connections whose config has [Options]. It needs
// [Hooked], and may be called only during initialisation.
func Hook(hooks any) { of(nil).HybridTLSHook(hooks) }

// Replace follows [Hook], and gives those hooks every other connection too.
func Replace() {
	of(nil).HybridTLSReplace()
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

// The rest needs [Hooked].

// AtExit has finish called when main returns, and in os.Exit.
func AtExit(finish func()) {
	any((*runtime.Frames)(nil)).(interface{ HybridTLSAtExit(func()) }).HybridTLSAtExit(finish)
}

// Hello returns the ClientHello that crypto/tls would send on conn.
func Hello(conn net.Conn, config *tls.Config) ([]byte, error) { return of(config).HybridTLSHello(conn) }

// Continue returns a client that takes hello for its own. It writes that once more.
func Continue(conn net.Conn, config *tls.Config, hello []byte) (*tls.Conn, error) {
	return of(config).HybridTLSContinue(conn, hello)
}

// carried is what a config has in its slot.
type carried struct {
	options any
	origin  *tls.Config
}

// SetOptions makes config and its clones carry options for the engine.
func SetOptions(config *tls.Config, options any) {
	*of(config).HybridTLSSlot() = carried{options, config}
}

// Options returns what config carries, or nil.
func Options(config *tls.Config) any {
	c, _ := (*of(config).HybridTLSSlot()).(carried)
	return c.options
}

// Origin returns the config that was given the options which config carries, or else
// config itself. quic-go makes a clone for each connection.
func Origin(config *tls.Config) *tls.Config {
	if c, ok := (*of(config).HybridTLSSlot()).(carried); ok {
		return c.origin
	}
	return config
}
