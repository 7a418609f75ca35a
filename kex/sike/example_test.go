package sike_test

import (
	"bytes"
	"fmt"
	"log"

	"github.com/hybridtls/hybridtls/kex/sike"
)

func Example() {
	scheme := sike.P434Compressed()
	key, err := scheme.GenerateKey()
	if err != nil {
		log.Fatal(err)
	}
	sent, ciphertext, err := scheme.Encapsulate(key.PublicKey())
	if err != nil {
		log.Fatal(err)
	}
	received, err := key.Decapsulate(ciphertext)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(key.PublicKey()), len(ciphertext), bytes.Equal(sent, received))
	// Output: 197 236 true
}
