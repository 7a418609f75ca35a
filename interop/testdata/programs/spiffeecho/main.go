// Spiffeecho tells each caller its SPIFFE ID over go-spiffe's mutual TLS, or is such a caller.
//
//	spiffeecho server|client ADDRESS
//
// It reads roots.pem, svid.pem and svid.key from the current directory.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"os"

	"github.com/spiffe/go-spiffe/v2/bundle/x509bundle"
	"github.com/spiffe/go-spiffe/v2/spiffeid"
	"github.com/spiffe/go-spiffe/v2/spiffetls"
	"github.com/spiffe/go-spiffe/v2/spiffetls/tlsconfig"
	"github.com/spiffe/go-spiffe/v2/svid/x509svid"
)

func main() {
	role, addr := os.Args[1], os.Args[2]
	domain := spiffeid.RequireTrustDomainFromString("example.org")
	members := tlsconfig.AuthorizeMemberOf(domain)
	svid, bundle := must(x509svid.Load("svid.pem", "svid.key")), must(x509bundle.Load(domain, "roots.pem"))
	if role == "client" {
		conn := must(spiffetls.DialWithMode(context.Background(), "tcp", addr, spiffetls.MTLSClientWithRawConfig(members, svid, bundle)))
		must(io.Copy(os.Stdout, conn))
		return
	}
	listener := must(spiffetls.ListenWithMode(context.Background(), "tcp", addr, spiffetls.MTLSServerWithRawConfig(members, svid, bundle)))
	fmt.Println("listening on", listener.Addr())
	for {
		go greet(must(listener.Accept()))
	}
}

func greet(conn net.Conn) {
	defer conn.Close()
	if _, err := io.WriteString(conn, "hello, "); err == nil {
		fmt.Fprintln(conn, must(spiffetls.PeerIDFromConn(conn)))
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
