package kex_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"

	"github.com/hybridtls/hybridtls/kex/mceliece"
	"github.com/hybridtls/hybridtls/kex/newhope"
	"github.com/hybridtls/hybridtls/kex/ntruplus"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/tlsext"
)

func Example_research() {
	groups := tlsext.WithGroups(ntruplus.X25519NTRUPlus768(), newhope.X25519NewHope1024())

	fmt.Println(negotiate(groups, groups))
	// Output: x25519_ntruplus768
}

func Example_mcEliece() {
	key := mceliece.McEliece348864f().GenerateKey()
	server := tlsext.WithGroups(mceliece.ServerGroup(key))
	client := tlsext.WithGroups(mceliece.ClientGroup(key.Public()))

	fmt.Println(negotiate(client, server))
	// Output: x25519mlkem768_mceliece348864
}

// negotiate runs a handshake over loopback, and returns its group.
func negotiate(client, server tlsext.Option) string {
	ca, err := pki.NewHierarchy(pki.HierarchyOptions{})
	if err != nil {
		log.Fatal(err)
	}
	listener, err := tlsext.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: []tls.Certificate{ca.Server}}, server)
	if err != nil {
		log.Fatal(err)
	}
	defer listener.Close()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			defer conn.Close()
			io.Copy(conn, conn)
		}
	}()
	conn, err := tlsext.Dial("tcp", listener.Addr().String(), &tls.Config{RootCAs: ca.Roots, ServerName: "localhost"}, client)
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()
	return conn.Report().Group
}
