package ciphers_test

import (
	"crypto"
	"crypto/aes"
	"crypto/cipher"
	"crypto/tls"
	"fmt"
	"log"
	"net"

	"github.com/hybridtls/hybridtls/ciphers"
	"github.com/hybridtls/hybridtls/ciphers/cham"
	"github.com/hybridtls/hybridtls/ciphers/lea"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/tlsext"
)

func ExampleSuite() {
	suite := ciphers.Suite{
		ID: 0xFF80, Name: "TLS_AES_192_GCM_SHA384", Hash: crypto.SHA384, KeySize: 24, RecordLimit: 1 << 24,
		NewAEAD: func(key []byte) (cipher.AEAD, error) {
			block, err := aes.NewCipher(key)
			if err != nil {
				return nil, err
			}
			return cipher.NewGCM(block)
		},
	}
	option := tlsext.WithSuites(suite, ciphers.AES256GCM())

	fmt.Println(negotiate(option))
	// Output: TLS_AES_192_GCM_SHA384
}

func Example_research() {
	for _, suite := range []ciphers.Suite{lea.LEA128GCM(), lea.LEA256GCM(), cham.CHAM128GCM()} {
		fmt.Println(negotiate(tlsext.WithSuites(suite)))
	}
	// Output:
	// TLS_LEA_128_GCM_SHA256
	// TLS_LEA_256_GCM_SHA384
	// TLS_CHAM_128_GCM_SHA256
}

// negotiate runs a handshake in memory, and returns its suite.
func negotiate(option tlsext.Option) string {
	ca, err := pki.NewHierarchy(pki.HierarchyOptions{})
	if err != nil {
		log.Fatal(err)
	}
	near, far := net.Pipe()
	defer near.Close()
	go tlsext.Server(far, &tls.Config{Certificates: []tls.Certificate{ca.Server}}, option).Handshake()
	conn := tlsext.Client(near, &tls.Config{RootCAs: ca.Roots, ServerName: "localhost"}, option)
	if err := conn.Handshake(); err != nil {
		log.Fatal(err)
	}
	return conn.Report().CipherSuite
}
