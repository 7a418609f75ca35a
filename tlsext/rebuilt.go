package tlsext

import (
	"crypto/tls"
	"net"

	"github.com/hybridtls/hybridtls/internal/stdtls/rebuilt"
)

// Under hybridgo -all, a tls.Conn passes its calls to one of ours.
func init() {
	rebuilt.Install(func(conn net.Conn, config *tls.Config, options *options, isClient bool) any {
		return newConn(conn, config, options, isClient)
	})
}
