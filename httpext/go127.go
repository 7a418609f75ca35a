//go:build go1.27

package httpext

import (
	"net"
	"net/http"

	"github.com/hybridtls/hybridtls/tlsext"
)

// Since Go 1.27, net/http runs HTTP/2 on any connection that has a ConnectionState,
// and golang.org/x/net/http2 only configures it.

var stockHTTP2 = []string{"net/http"}

func admitHTTP2(*http.Server, http.Protocols)         {}
func (*listener) forHTTP2(conn *tlsext.Conn) net.Conn { return conn }
func undisguised(conn net.Conn) net.Conn              { return conn }

// newPool returns a pool of the connections that dial makes.
func newPool(base template, enabled http.Protocols, dial dialFunc) pool {
	return base.derive(enabled, dial)
}
