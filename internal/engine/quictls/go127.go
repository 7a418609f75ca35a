//go:build go1.27

package quictls

import (
	"crypto/tls"
	"net"
)

func helloConn(config *tls.QUICConfig) net.Conn { return config.ClientHelloInfoConn }

// RevealAddress does nothing: since Go 1.27 the peer's address is always known.
func RevealAddress(*tls.Config) {}
