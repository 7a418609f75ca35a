//go:build go1.27

package httpext

import (
	"net"
	"net/http"
	"reflect"

	"github.com/hybridtls/hybridtls/tlsext"
)

// Since Go 1.27, net/http runs HTTP/2 on any connection that has a ConnectionState,
// and golang.org/x/net/http2 only configures it.

var stockHTTP2 = []string{"net/http"}

// admitHTTP2 reports whether server has an HTTP/2 of its own. The entry in
// TLSNextProto is only a mark, which may have been copied from another server.
// net/http would then serve HTTP/1 on a connection that has negotiated h2.
func admitHTTP2(server *http.Server, _ http.Protocols) (bool, error) {
	field := reflect.ValueOf(server).Elem().FieldByName("h2")
	if field.Kind() != reflect.Pointer {
		return false, unknownRelease()
	}
	return !field.IsNil(), nil
}

func (*listener) forHTTP2(conn *tlsext.Conn) net.Conn { return conn }
func undisguised(conn net.Conn) net.Conn              { return conn }

// newPool returns a pool of the connections that dial makes.
func newPool(base template, enabled http.Protocols, dial dialFunc) pool {
	return base.derive(enabled, dial)
}
