package falcon_test

import (
	"crypto"
	"fmt"
	"log"

	"github.com/hybridtls/hybridtls/sig/falcon"
)

func Example() {
	scheme := falcon.FalconPadded512()
	key, err := scheme.GenerateKey()
	if err != nil {
		log.Fatal(err)
	}
	signature, err := key.Sign(nil, []byte("pay 10"), crypto.Hash(0))
	if err != nil {
		log.Fatal(err)
	}
	encoded := key.Public().(*falcon.PublicKey).Bytes()
	fmt.Println(len(encoded), len(signature))

	// The verifier needs only those bytes.
	public, err := scheme.NewPublicKey(encoded)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(scheme.Verify(public, []byte("pay 10"), signature))
	fmt.Println(scheme.Verify(public, []byte("pay 99"), signature))
	// Output:
	// 897 666
	// <nil>
	// falcon: signature does not match the message and key
}
