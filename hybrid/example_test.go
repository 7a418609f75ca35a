package hybrid_test

import (
	"bytes"
	"fmt"
	"log"

	"github.com/cloudflare/circl/kem/frodo/frodo640shake"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/kex/classical"
)

// This example pairs X25519 with one of circl's KEMs, and runs the exchange as a
// handshake would. To use the group in TLS, pass it to tlsext.WithGroups.
func Example() {
	group := hybrid.Group{
		ID:    0xFE80, // private use
		Name:  "x25519_frodo640",
		KEM:   hybrid.Combine(classical.X25519().KEM, hybrid.FromCircl(frodo640shake.Scheme())),
		Class: hybrid.PostQuantum,
	}

	// The client sends a public key, and the server answers with a ciphertext.
	key, err := group.KEM.GenerateKey()
	if err != nil {
		log.Fatal(err)
	}
	serverSecret, ciphertext, err := group.KEM.Encapsulate(key.PublicKey())
	if err != nil {
		log.Fatal(err)
	}
	clientSecret, err := key.Decapsulate(ciphertext)
	if err != nil {
		log.Fatal(err)
	}

	fmt.Println("client's share:", len(key.PublicKey()), "bytes")
	fmt.Println("server's share:", len(ciphertext), "bytes")
	fmt.Println("same secret:", bytes.Equal(clientSecret, serverSecret))
	// Output:
	// client's share: 9648 bytes
	// server's share: 9752 bytes
	// same secret: true
}
