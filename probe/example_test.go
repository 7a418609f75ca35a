package probe_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/hybridtls/hybridtls/probe"
)

// This example probes a server that has TLS 1.3, but only classical groups.
func Example() {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.TLS = &tls.Config{CurvePreferences: []tls.CurveID{tls.X25519, tls.CurveP256}}
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // most of a probe's handshakes fail
	server.StartTLS()
	defer server.Close()

	result := probe.Probe(context.Background(), server.Listener.Addr().String(), probe.Options{})
	fmt.Println("verdict:", result.Verdict)
	fmt.Println("chooses:", result.Version, "with", result.Group)
	fmt.Println("accepts:", result.Groups)
	// Output:
	// verdict: classical
	// chooses: TLS 1.3 with x25519
	// accepts: [x25519 P-256]
}
