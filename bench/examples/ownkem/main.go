// Ownkem measures a KEM that hybridtls does not ship. Any hybrid.KEM can stand
// in the place of FrodoKEM.
package main

import (
	"context"
	"log"
	"os"
	"time"

	"github.com/cloudflare/circl/kem/frodo/frodo640shake"

	"github.com/hybridtls/hybridtls/bench"
	"github.com/hybridtls/hybridtls/bench/render"
	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/kex/classical"
)

func main() {
	kem := hybrid.Combine(classical.X25519().KEM, hybrid.FromCircl(frodo640shake.Scheme()))
	results, err := bench.Run(context.Background(), bench.Plan{
		Groups:     []hybrid.Group{{ID: 0xFE80, Name: "x25519_frodo640", KEM: kem, Class: hybrid.PostQuantum}},
		Networks:   []bench.Network{{RTT: 50 * time.Millisecond}},
		Handshakes: 10,
	})
	if err == nil {
		err = render.Table(os.Stdout, results)
	}
	if err != nil {
		log.Fatal(err)
	}
}
