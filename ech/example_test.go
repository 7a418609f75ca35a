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
	hidden, err := pki.NewHierarchy(pki.HierarchyOptions{Hosts: []string{"hidden.example"}})
	if err != nil {
		log.Fatal(err)
	}
	public, err := pki.NewHierarchy(pki.HierarchyOptions{Hosts: []string{"public.example"}})
	if err != nil {
		log.Fatal(err)
	}
	key, err := ech.GenerateKey("public.example", hpke.MLKEM768X25519())
	if err != nil {
		log.Fatal(err)
	}
	server := &tls.Config{Certificates: []tls.Certificate{public.Server, hidden.Server}, EncryptedClientHelloKeys: []tls.EncryptedClientHelloKey{key}}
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

	configs, err := ech.ConfigList(key)
	if err != nil {
		log.Fatal(err)
	}
	client := &tls.Config{RootCAs: hidden.Roots, ServerName: "hidden.example", EncryptedClientHelloConfigList: configs}
	conn, err := tlsext.Dial("tcp", listener.Addr().String(), client)
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()
	fmt.Println(conn.Report().ECHKEM, conn.Report().PostQuantumECH)
	// Output: X-Wing true
}
