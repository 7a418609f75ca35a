package httpext_test

import (
	"crypto/tls"
	"errors"
	"expvar"
	"fmt"
	"log/slog"
	"net"
	"net/http"

	"github.com/hybridtls/hybridtls/httpext"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/report"
	"github.com/hybridtls/hybridtls/tlsext"
)

// First observe, and then require. docs/importing.md quotes this.
func Example() {
	serverConfig := &tls.Config{Certificates: []tls.Certificate{ecdsaPKI.Server}}
	clientConfig := &tls.Config{RootCAs: ecdsaPKI.Roots}
	listener := Must(net.Listen("tcp", "127.0.0.1:0"))
	url, handler, failed := "https://"+listener.Addr().String(), http.NotFoundHandler(), make(chan error, 1)

	var counters report.Counters
	opts := []tlsext.Option{
		tlsext.WithObserver(counters.Observe),
		tlsext.WithObserver(func(r tlsext.Report) {
			if !r.PostQuantumKeyExchange {
				slog.Warn("not post-quantum", "tls", r)
			}
		}),
	}
	if expvar.Get("tls") == nil {
		expvar.Publish("tls", &counters)
	}

	opts = append(opts, tlsext.WithPolicy(tlsext.RequireKeyExchange))

	server := &http.Server{Handler: handler, TLSConfig: serverConfig}
	go func() { failed <- httpext.Serve(server, listener, opts...) }() // was server.ServeTLS
	defer server.Close()

	client := &http.Client{Transport: httpext.NewTransport(clientConfig, opts...)}
	response, err := client.Get(url)
	if errors.Is(err, tlsext.ErrPolicy) {
		fmt.Println("the server is not post-quantum:", err)
	} else if err == nil {
		defer response.Body.Close()
		r, _ := httpext.ResponseReport(response)
		fmt.Println(response.Proto, r.Group)
	}
	fmt.Println(counters.Totals().Groups)
	// Output:
	// HTTP/2.0 X25519MLKEM768
	// map[X25519MLKEM768:2]
}
