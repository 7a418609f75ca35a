package quicext_test

import (
	"crypto/tls"
	"fmt"
	"log"
	"net"
	"net/http"

	"github.com/quic-go/quic-go/http3"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/quicext"
	"github.com/hybridtls/hybridtls/tlsext"
)

// HTTP/3 that requires a post-quantum key exchange. docs/importing.md quotes this.
func ExampleConfig() {
	serverConfig := &tls.Config{Certificates: []tls.Certificate{bestPKI().Server}}
	clientConfig := &tls.Config{RootCAs: bestPKI().Roots}
	socket, handler := Must(net.ListenPacket("udp", "127.0.0.1:0")), http.NotFoundHandler()
	defer socket.Close()
	opts := []tlsext.Option{tlsext.WithPolicy(tlsext.RequireKeyExchange)}

	serverConfig, err := quicext.ServerConfig(serverConfig, opts...)
	if err != nil {
		log.Fatal(err)
	}
	server := &http3.Server{Handler: handler, TLSConfig: serverConfig}
	go server.Serve(socket)
	defer server.Close()

	clientConfig, err = quicext.ClientConfig(clientConfig, opts...)
	if err != nil {
		log.Fatal(err)
	}
	transport := &http3.Transport{TLSClientConfig: clientConfig}
	defer transport.Close()

	response := Must((&http.Client{Transport: transport}).Get("https://" + socket.LocalAddr().String()))
	defer response.Body.Close()
	fmt.Println(response.Proto, quicext.ReportOf(response.TLS).Group)
	// Output: HTTP/3.0 X25519MLKEM768
}
