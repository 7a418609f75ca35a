// Package httpext runs net/http on tlsext, with HTTP/1.1 and HTTP/2.
//
//	err := httpext.ListenAndServe(&http.Server{Addr: ":443", Handler: mux, TLSConfig: config})
//
//	client := &http.Client{Transport: httpext.NewTransport(config)}
//
// Request.TLS and Response.TLS are filled as usual, and [RequestReport] and
// [ResponseReport] tell what their connection negotiated.
package httpext

import (
	"cmp"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"os"
	"runtime/debug"
	"slices"
	"strings"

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
// It sets some of server's fields, so call it before the server runs on any other
// kind of listener. TLSNextProto can only turn HTTP/2 off: its functions need a *tls.Conn.
func Serve(server *http.Server, listener net.Listener, opts ...tlsext.Option) error {
	defer listener.Close()
	if server.TLSConfig == nil {
		return errors.New("httpext: the server has no TLSConfig")
	}
	config, err := prepare(server)
	if err == nil {
		err = tlsext.CheckServerConfig(config, opts...)
	}
	if err != nil {
		return err
	}
	return server.Serve(adaptListener(server, tlsext.NewListener(listener, config, opts...)))
}

// withProtocols returns a copy of config that offers the enabled versions of
// HTTP, and any other protocols that it already has.
func withProtocols(config *tls.Config, enabled http.Protocols) *tls.Config {
	config = cmp.Or(config.Clone(), new(tls.Config))
	config.NextProtos = slices.Clone(config.NextProtos)
	offer := func(name string, on bool, position int) {
		if !on {
			config.NextProtos = slices.DeleteFunc(config.NextProtos, func(p string) bool { return p == name })
		} else if !slices.Contains(config.NextProtos, name) {
			config.NextProtos = slices.Insert(config.NextProtos, position, name)
		}
	}
	offer("http/1.1", enabled.HTTP1(), len(config.NextProtos))
	offer("h2", enabled.HTTP2(), 0)
	return config
}

// enabledProtocols reads the three ways in which net/http lets a program choose.
func enabledProtocols[F any](chosen *http.Protocols, nextProto map[string]F, noHTTP2 string) (p http.Protocols) {
	if chosen != nil && *chosen != p {
		p = *chosen
	} else {
		_, hasH2 := nextProto["h2"]
		p.SetHTTP1(true)
		p.SetHTTP2(nextProto == nil || hasH2)
	}
	if hasGODEBUG(noHTTP2) {
		p.SetHTTP2(false)
	}
	return p
}

// hasGODEBUG reports whether a setting is in force, from the environment or else
// from go.mod or a //go:debug line.
func hasGODEBUG(setting string) (inForce bool) {
	settings := os.Getenv("GODEBUG")
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, s := range build.Settings {
			if s.Key == "DefaultGODEBUG" {
				settings = s.Value + "," + settings
			}
		}
	}
	name, _, _ := strings.Cut(setting, "=")
	for entry := range strings.SplitSeq(settings, ",") {
		if strings.HasPrefix(entry, name+"=") {
			inForce = entry == setting // the last one counts
		}
	}
	return inForce
}

// RequestReport returns the report of the connection on which a server received
// r, or false if that did not come through this module.
func RequestReport(r *http.Request) (tlsext.Report, bool) { return tlsext.ReportOf(r.TLS) }

// ResponseReport returns the report of the connection on which a client
// received r, or false if that did not come through this module.
func ResponseReport(r *http.Response) (tlsext.Report, bool) { return tlsext.ReportOf(r.TLS) }
