// Server greets each client over post-quantum TLS, or with -quic over QUIC.
//
//	go run ./examples/server
//	go tool hybridgo run ./examples/server -quic
//
// It makes a Falcon CA when it starts, and leaves the root where the client looks.
package main

import (
	"context"
	"crypto/tls"
	"flag"
	"fmt"
	"log"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/quicext"
	"github.com/hybridtls/hybridtls/tlsext"
)

func main() {
	cache, _ := os.UserCacheDir()
	addr := flag.String("addr", "localhost:8443", "address to listen on")
	rootFile := flag.String("root", filepath.Join(cache, "hybridtls-example-root.pem"), "where to write the root certificate")
	overQUIC := flag.Bool("quic", false, "serve QUIC in place of TCP")
	flag.Parse()

	// A real server would call tlsext.LoadX509KeyPair on files from "hybridtls cert new".
	ca, err := pki.NewHierarchy(pki.HierarchyOptions{})
	check(err)
	check(os.MkdirAll(filepath.Dir(*rootFile), 0o700))
	check(os.WriteFile(*rootFile, pki.EncodeCertificates(ca.Root.Certificate...), 0o644))

	config := &tls.Config{Certificates: []tls.Certificate{ca.Server}, NextProtos: []string{"greeting"}}
	if *overQUIC {
		serveQUIC(*addr, config)
	} else {
		serveTCP(*addr, config)
	}
}

func serveTCP(addr string, config *tls.Config) {
	listener, err := tlsext.Listen("tcp", addr, config) // was tls.Listen
	check(err)
	log.Println("listening on", listener.Addr())
	for {
		conn, err := listener.Accept()
		check(err)
		go greet(conn)
	}
}

func greet(conn net.Conn) {
	defer conn.Close()
	conn.SetDeadline(time.Now().Add(10 * time.Second))
	if _, err := fmt.Fprintln(conn, "hello over TCP"); err != nil {
		log.Printf("%v: %q", conn.RemoteAddr(), err)
	}
}

func serveQUIC(addr string, config *tls.Config) {
	config, err := quicext.ServerConfig(config) // the one new line
	check(err)
	listener, err := quic.ListenAddr(addr, config, nil)
	check(err)
	log.Println("listening on", listener.Addr())
	for {
		conn, err := listener.Accept(context.Background())
		check(err)
		if stream, err := conn.OpenUniStream(); err == nil {
			fmt.Fprintln(stream, "hello over QUIC")
			stream.Close()
		}
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
