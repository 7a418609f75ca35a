package httpext

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"sync"
)

// Several calls of Serve may share a server.
var prepareMu sync.Mutex

// prepare readies server for our connections, and returns their config.
func prepare(server *http.Server) (*tls.Config, error) {
	prepareMu.Lock()
	defer prepareMu.Unlock()
	if ready, ok := server.Handler.(*handler); ok {
		return ready.config, nil
	}
	for name := range server.TLSNextProto {
		if name != "h2" && name != "unencrypted_http2" {
			return nil, fmt.Errorf("httpext: TLSNextProto[%q] needs a *tls.Conn, which a tlsext connection is not", name)
		}
	}
	enabled := enabledProtocols(server.Protocols, server.TLSNextProto, "http2server=0")
	h := &handler{next: server.Handler, config: withProtocols(server.TLSConfig, enabled), enabled: enabled}
	if h.next == nil {
		h.next = http.DefaultServeMux
	}
	// net/http sets up HTTP/2 only if it sees "h2" here, and then writes to it.
	server.TLSConfig, server.Handler = h.config.Clone(), h
	adaptServer(server, enabled)
	return h.config, nil
}

// A handler marks a server as prepared. Its ServeHTTP depends on the Go release.
type handler struct {
	next    http.Handler
	config  *tls.Config
	enabled http.Protocols
}
