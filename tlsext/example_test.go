package tlsext_test

import (
	"crypto/tls"
	"encoding/asn1"
	"errors"
	"fmt"
	"io"
	"log"

	"github.com/cloudflare/circl/kem/frodo/frodo640shake"
	"github.com/cloudflare/circl/sign/eddilithium2"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/kex/classical"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/tlsext"
)

// greeter serves one greeting, and returns its address.
func greeter(config *tls.Config, opts ...tlsext.Option) string {
	listener, err := tlsext.Listen("tcp", "127.0.0.1:0", config, opts...)
	if err != nil {
		log.Fatal(err)
	}
	go func() {
		defer listener.Close()
		if conn, err := listener.Accept(); err == nil {
			io.WriteString(conn, "hello")
			conn.Close()
		}
	}()
	return listener.Addr().String()
}

func Example() {
	ca, err := pki.NewHierarchy(pki.HierarchyOptions{}) // Falcon-512, for this machine
	if err != nil {
		log.Fatal(err)
	}
	addr := greeter(&tls.Config{Certificates: []tls.Certificate{ca.Server}})

	config := &tls.Config{RootCAs: ca.Roots}
	conn, err := tlsext.Dial("tcp", addr, config) // was tls.Dial
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()
	greeting, _ := io.ReadAll(conn)
	fmt.Println(string(greeting), conn.Report().Group, conn.Report().Signature)
	// Output: hello X25519MLKEM768 falcon512
}

func ExampleClientConfig() {
	ca, err := pki.NewHierarchy(pki.HierarchyOptions{Scheme: sig.ECDSAP256()})
	if err != nil {
		log.Fatal(err)
	}
	addr := greeter(&tls.Config{Certificates: []tls.Certificate{ca.Server}})

	config, err := tlsext.ClientConfig(&tls.Config{RootCAs: ca.Roots}, tlsext.WithPolicy(tlsext.RequireKeyExchange))
	if err != nil {
		log.Fatal(err)
	}
	conn, err := tls.Dial("tcp", addr, config) // or any library that takes a config
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()
	state := conn.ConnectionState()
	fmt.Println(tlsext.InferReport(&state).PostQuantumKeyExchange)
	// Output: true
}

// A group and a signature scheme that are not built in, both adapted from circl.
func Example_plugIns() {
	group := hybrid.Group{
		ID:    0xFE05,
		Name:  "x25519_efrodo640shake",
		KEM:   hybrid.Combine(classical.X25519().KEM, hybrid.FromCircl(frodo640shake.Scheme())),
		Class: hybrid.PostQuantum,
	}
	scheme := sig.FromCircl(eddilithium2.Scheme(), sig.Identity{CodePoint: 0xFE61, OID: asn1.ObjectIdentifier{2, 999, 1}, PostQuantum: true})
	opts := []tlsext.Option{tlsext.WithGroups(group), tlsext.WithSchemes(scheme), tlsext.WithPolicy(tlsext.RequireAll)}

	ca, err := pki.NewHierarchy(pki.HierarchyOptions{Scheme: scheme, Intermediate: true})
	if err != nil {
		log.Fatal(err)
	}
	addr := greeter(&tls.Config{Certificates: []tls.Certificate{ca.Server}}, opts...)
	conn, err := tlsext.Dial("tcp", addr, &tls.Config{RootCAs: ca.Roots}, opts...)
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()
	fmt.Println(conn.Report().Group, conn.Report().Signature)
	// Output: x25519_efrodo640shake Ed25519-Dilithium2
}

func ExampleWithPolicy() {
	config := &tls.Config{CurvePreferences: []tls.CurveID{tls.X25519}}
	_, err := tlsext.Dial("tcp", "127.0.0.1:1", config, tlsext.WithPolicy(tlsext.RequireKeyExchange))
	fmt.Println(errors.Is(err, tlsext.ErrPolicy))
	fmt.Println(err)
	// Output:
	// true
	// tls: policy requires post-quantum cryptography, but our own list of groups or CurvePreferences has no post-quantum group (config_no_hybrid)
}
