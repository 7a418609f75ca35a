package httpext

import (
	"cmp"
	"net"
	"net/http"

	"github.com/hybridtls/hybridtls/tlsext"
)

// ListenAndServe is server.ListenAndServeTLS, with the certificates in server.TLSConfig.
func ListenAndServe(server *http.Server, opts ...tlsext.Option) error {
	listener, err := net.Listen("tcp", cmp.Or(server.Addr, ":https"))
	if err != nil {
		return err
	}
	return Serve(server, listener, opts...)
}

// Serve is server.ServeTLS on a plain listener, which it closes, with the
// certificates in server.TLSConfig. Shutdown and Close work as usual.
//
// It wraps the server's BaseContext, ConnContext and ConnState, and on Go 1.26 it
// sets Protocols too. So call it before the server runs on any other kind of
// listener. A function of your own in TLSNextProto is an error, because it needs a *tls.Conn.
func Serve(server *http.Server, listener net.Listener, opts ...tlsext.Option) error {
	defer listener.Close()
	s, err := prepare(server)
	if err != nil {
		return err
	}
	if err := tlsext.CheckServerConfig(s.config, opts...); err != nil {
		return err
	}
	return server.Serve(s.listen(tlsext.NewListener(listener, s.config, opts...)))
}

// RequestReport returns the report of the connection on which a server received
// r, or false if that did not come through this module.
func RequestReport(r *http.Request) (tlsext.Report, bool) { return tlsext.ReportOf(r.TLS) }

// ResponseReport returns the report of the connection on which a client
// received r, or false if that did not come through this module.
func ResponseReport(r *http.Response) (tlsext.Report, bool) { return tlsext.ReportOf(r.TLS) }
