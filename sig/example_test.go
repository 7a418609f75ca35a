package sig_test

import (
	"fmt"
	"log"

	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/falcon"
	"github.com/hybridtls/hybridtls/sig/mldsa"
)

// The same code signs and verifies with any scheme. To accept only certain
// schemes in TLS, pass them to tlsext.WithSchemes.
func Example() {
	for _, scheme := range []sig.Scheme{sig.ECDSAP256(), mldsa.MLDSA44(), falcon.Falcon512()} {
		key, err := scheme.GenerateKey()
		if err != nil {
			log.Fatal(err)
		}
		signature, err := scheme.Sign(key, []byte("pay 10")) // the whole message, not a digest
		if err != nil {
			log.Fatal(err)
		}
		original := scheme.Verify(key.Public(), []byte("pay 10"), signature)
		altered := scheme.Verify(key.Public(), []byte("pay 99"), signature)
		fmt.Printf("%s: post-quantum %t, accepts the original %t, accepts a change %t\n",
			scheme.Name(), scheme.PostQuantum(), original == nil, altered == nil)
	}
	// Output:
	// ecdsa_secp256r1_sha256: post-quantum false, accepts the original true, accepts a change false
	// mldsa44: post-quantum true, accepts the original true, accepts a change false
	// falcon512: post-quantum true, accepts the original true, accepts a change false
}
