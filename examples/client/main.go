// Client prints the example server's greeting, and what protected it.
//
//	go run ./examples/client
//	go tool hybridgo run ./examples/client -quic
package main

import (
	"context"
	"crypto/tls"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"

	"github.com/quic-go/quic-go"

	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/quicext"
	"github.com/hybridtls/hybridtls/tlsext"
)

func main() {
	cache, _ := os.UserCacheDir()
	addr := flag.String("addr", "localhost:8443", "address of the server")
	rootFile := flag.String("root", filepath.Join(cache, "hybridtls-example-root.pem"), "the root certificate that the server wrote")
	overQUIC := flag.Bool("quic", false, "connect over QUIC in place of TCP")
	flag.Parse()

	roots, err := pki.LoadPool(*rootFile)
	if err != nil {
		log.Fatalf("%v (start examples/server first)", err)
	}
	config := &tls.Config{RootCAs: roots, NextProtos: []string{"greeting"}}
	postQuantum := tlsext.WithPolicy(tlsext.RequireAll)

	if *overQUIC {
		config, err := quicext.ClientConfig(config, postQuantum)
		check(err)
		conn, err := quic.DialAddr(context.Background(), *addr, config, nil)
		check(err)
		defer conn.CloseWithError(0, "")
		stream, err := conn.AcceptUniStream(context.Background())
		check(err)
		show(stream, quicext.Report(conn))
		return
	}
	conn, err := tlsext.Dial("tcp", *addr, config, postQuantum) // was tls.Dial
	check(err)
	defer conn.Close()
	show(conn, conn.Report())
}

func show(greeting io.Reader, r tlsext.Report) {
	_, err := io.Copy(os.Stdout, greeting)
	check(err)
	fmt.Printf("key exchange: %s, signature: %s\n", r.Group, r.Signature)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
