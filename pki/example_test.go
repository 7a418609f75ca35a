package pki_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/asn1"
	"fmt"
	"log"

	"github.com/cloudflare/circl/sign/eddilithium2"

	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/tlsext"
)

func Example() {
	cert, err := pki.LoadKeyPair("../testdata/pki/falcon512/server.pem", "../testdata/pki/falcon512/server.key")
	if err != nil {
		log.Fatal(err)
	}
	roots, err := pki.LoadPool("../testdata/pki/falcon512/intermediate.pem")
	if err != nil {
		log.Fatal(err)
	}
	_, err = pki.Verify(cert.Leaf, pki.VerifyOptions{Roots: roots, DNSName: "localhost"})
	fmt.Println(pki.Builtin().SchemeOf(cert.Leaf.PublicKey).Name(), err)
	// Output: falcon512 <nil>
}

func ExampleLoadPool() {
	cert, err := pki.LoadKeyPair("server.pem", "server.key") // for Certificates
	if err != nil {
		log.Fatal(err)
	}
	roots, err := pki.LoadPool("root.pem") // for RootCAs or ClientCAs
	if err != nil {
		log.Fatal(err)
	}
	config := &tls.Config{Certificates: []tls.Certificate{cert}, ClientCAs: roots, ClientAuth: tls.RequireAndVerifyClientCert}
	fmt.Println(tlsext.CheckServerConfig(config))
}

func ExampleWatch() {
	ctx, addr := context.Background(), "localhost:8443"
	files, err := pki.Watch(ctx, pki.WatchOptions{Cert: "server.pem", Key: "server.key", Roots: []string{"root.pem"}})
	if err != nil {
		log.Fatal(err)
	}
	listener, err := tlsext.Listen("tcp", addr, files.ServerConfig(nil))
	if err != nil {
		log.Fatal(err)
	}
	listener.Close()
}

func ExampleNewHierarchy() {
	h, err := pki.NewHierarchy(pki.HierarchyOptions{Name: "Example", Hosts: []string{"db.example.com"}, Intermediate: true})
	if err != nil {
		log.Fatal(err)
	}
	// h.Server and h.Client go into a tls.Config's Certificates, and h.Roots is its RootCAs or ClientCAs.
	chains, err := pki.Verify(h.Server.Leaf, pki.VerifyOptions{Roots: h.Roots, Intermediates: []*x509.Certificate{h.Intermediate.Leaf}})
	if err != nil {
		log.Fatal(err)
	}
	for _, cert := range chains[0] {
		fmt.Println(cert.Subject)
	}
	// Output:
	// CN=db.example.com
	// CN=Example intermediate
	// CN=Example root
}

// Certificates of a scheme that is not built in: circl's Ed25519 with Dilithium2.
func ExampleWith() {
	scheme := sig.FromCircl(eddilithium2.Scheme(), sig.Identity{
		CodePoint:   0xFE61,
		OID:         asn1.ObjectIdentifier{2, 999, 1}, // the arc for examples
		PostQuantum: true,
	})
	h, err := pki.NewHierarchy(pki.HierarchyOptions{Scheme: scheme})
	if err != nil {
		log.Fatal(err)
	}
	opts := pki.VerifyOptions{Roots: h.Roots, DNSName: "localhost"}

	_, err = pki.With(scheme).Verify(h.Server.Leaf, opts)
	fmt.Println("with", scheme.Name()+":", err)
	_, err = pki.Verify(h.Server.Leaf, opts)
	fmt.Println("refused without it:", err != nil)
	// Output:
	// with Ed25519-Dilithium2: <nil>
	// refused without it: true
}
