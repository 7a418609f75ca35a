package ech_test

import (
	"crypto/hpke"
	"crypto/tls"
	"fmt"
	"io"
	"log"

	"github.com/hybridtls/hybridtls/ech"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/tlsext"
)

func Example() {
	ca, err := pki.NewHierarchy(pki.HierarchyOptions{Hosts: []string{"hidden.example", "public.example"}})
	if err != nil {
		log.Fatal(err)
	}
	key, err := ech.GenerateKey("public.example", hpke.MLKEM768X25519())
	if err != nil {
		log.Fatal(err)
	}
	server := &tls.Config{Certificates: []tls.Certificate{ca.Server}, EncryptedClientHelloKeys: []tls.EncryptedClientHelloKey{key}}
	listener, err := tlsext.Listen("tcp", "127.0.0.1:0", server)
	if err != nil {
		log.Fatal(err)
	}
	defer listener.Close()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			io.Copy(conn, conn)
		}
	}()

	client := &tls.Config{RootCAs: ca.Roots, ServerName: "hidden.example"}
	if client.EncryptedClientHelloConfigList, err = ech.ConfigList(key); err != nil {
		log.Fatal(err)
	}
	conn, err := tlsext.Dial("tcp", listener.Addr().String(), client)
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()
	fmt.Println(conn.Report().ECHKEM, conn.Report().PostQuantumECH)
	// Output: X-Wing true
}
