// Paper repeats the key-exchange experiment of Paquin, Stebila and Tamvada,
// "Benchmarking post-quantum cryptography in TLS" (2020), and prints JSON for
// "hybridtls bench --from". One of its groups has SIKE, which is broken.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"log"
	"os"
	"time"

	"github.com/cloudflare/circl/kem/frodo/frodo640shake"

	"github.com/hybridtls/hybridtls/bench"
	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/kex/classical"
	"github.com/hybridtls/hybridtls/kex/x25519kyber"
	"github.com/hybridtls/hybridtls/kex/x448sike"
)

func main() {
	n := flag.Int("n", 200, "handshakes for each row")
	lossy := flag.Bool("lossy", false, "measure a lossy path in place of a fast one")
	flag.Parse()

	frodo := hybrid.Group{
		ID: 0xFE05, Name: "x25519_efrodo640shake", Class: hybrid.PostQuantum,
		KEM: hybrid.Combine(classical.X25519().KEM, hybrid.FromCircl(frodo640shake.Scheme())),
	}
	plan := bench.Plan{
		Groups:     []hybrid.Group{classical.X25519(), x25519kyber.X25519Kyber512Draft00(), x448sike.X25519SIKEp434(), frodo},
		Transports: []bench.Transport{bench.TCP},
		Networks:   []bench.Network{{RTT: 5 * time.Millisecond}},
		Handshakes: *n, Seed: 1, NoBaseline: true,
	}
	if *lossy {
		plan.Networks = nil
		for _, loss := range []float64{0, 0.01, 0.03, 0.05, 0.1, 0.15} {
			plan.Networks = append(plan.Networks, bench.Network{RTT: 80 * time.Millisecond, Loss: loss})
		}
	}
	results, err := bench.Run(context.Background(), plan)
	if err == nil {
		err = json.NewEncoder(os.Stdout).Encode(results)
	}
	if err != nil {
		log.Fatal(err)
	}
}
