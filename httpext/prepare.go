package httpext

import (
	"crypto/tls"
	"errors"
	"io/fs"
	"net/http"
	"sync"
)

// Several calls of Serve may share a server.
var prepareMu sync.Mutex

// A service is what one call of Serve offers to its clients.
type service struct {
	server *http.Server
	config *tls.Config
	http2  bool // the server can take a connection that has negotiated h2

	// Our goroutines may outlive Serve, after which a program may set these anew.
	connContext connContextHook
	connState   connStateHook
}

// prepare readies server for our connections. It reads the server's fields anew
// each time and remembers nothing, so no server can run on another's config.
func prepare(server *http.Server) (service, error) {
	prepareMu.Lock()
	defer prepareMu.Unlock()
	if server.TLSConfig == nil {
		return service{}, errors.New("httpext: the server has no TLSConfig")
	}
	if server.Protocols != nil && *server.Protocols == (http.Protocols{}) {
		server.Protocols = new(onlyHTTP1()) // as Go 1.27 reads it, where Go 1.26 would serve nothing
	}
	if err := setUpHTTP2(server); err != nil {
		return service{}, err
	}
	enabled := enabledProtocols(server.Protocols, server.TLSNextProto, "http2server")
	if err := checkNextProto(server.TLSNextProto, enabled); err != nil {
		return service{}, err
	}
	http2 := isStockHTTP2(server.TLSNextProto["h2"])
	enabled.SetHTTP2(enabled.HTTP2() && http2)
	if http2 {
		var err error
		if http2, err = admitHTTP2(server, enabled); err != nil {
			return service{}, err
		}
	}
	installHooks(server)
	return service{server, withProtocols(server.TLSConfig, enabled), http2, server.ConnContext, server.ConnState}, nil
}

// setUpHTTP2 has net/http make the changes to server that it makes on first use,
// so that they are over before another call of Serve looks. ServeTLS makes them
// before it loads its certificate, and we give it none to load.
func setUpHTTP2(server *http.Server) error {
	// Go 1.26 adds h2 to the config, unless HTTP/2 is already set up. We give it a copy,
	// except where GetConfigForClient may return a clone of the config, which needs h2 too.
	if config := server.TLSConfig; config.GetConfigForClient == nil && server.TLSNextProto["h2"] == nil {
		defer func() { server.TLSConfig = config }()
		server.TLSConfig = withProtocols(config, onlyHTTP1())
	}
	err := server.ServeTLS(nil, "", "none")
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
