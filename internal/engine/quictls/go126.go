//go:build !go1.27

package quictls

import (
	"crypto/tls"
	"net"
)

// Before Go 1.27, quic-go tells the peer's address to the config's callbacks alone.
func helloConn(*tls.QUICConfig) net.Conn { return nil }

// RevealAddress gives config a callback, so that reports can have that address.
func RevealAddress(config *tls.Config) {
	if config.GetConfigForClient == nil {
		config.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) { return nil, nil }
	}
}
