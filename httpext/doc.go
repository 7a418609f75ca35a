// Package httpext runs net/http on tlsext, with HTTP/1.1 and HTTP/2.
//
//	err := httpext.ListenAndServe(&http.Server{Addr: ":443", Handler: mux, TLSConfig: config})
//
//	client := &http.Client{Transport: httpext.NewTransport(config)}
//
// Request.TLS and Response.TLS are filled as usual, and [RequestReport] and
// [ResponseReport] tell what their connection negotiated. docs/http.md lists the
// differences from net/http.
//
// net/http does some things only for a *tls.Conn, so it cannot simply be given a tlsext listener.
// It closes a connection that has negotiated another protocol than HTTP. On Go 1.26 it also needs
// that type for HTTP/2, the handshake's timeout, Response.TLS and the hooks of httptrace.
//
// We read three private fields, because net/http has no way to ask for them, and write to none. They
// are a Transport's altProto, the *http2.Transport in the handler that is stored there, and on Go 1.27
// a Server's h2. If a release changes one, each request or Serve fails with an error that says so.
package httpext
