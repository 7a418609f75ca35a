package bench_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/hybridtls/hybridtls/bench"
	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/kex/x25519kyber"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/falcon"
	"github.com/hybridtls/hybridtls/sig/mldsa"
)

// This example finds out which of two chains costs an extra round trip on TCP.
// Each row also has bytes and latencies, which package render prints as a table.
func Example() {
	plan := bench.Plan{
		Groups:     []hybrid.Group{x25519kyber.X25519MLKEM768()},
		Transports: []bench.Transport{bench.TCP},
		Networks:   []bench.Network{{RTT: 20 * time.Millisecond}},
		Handshakes: 1, // enough to count round trips; percentiles need many more
		NoBaseline: true,
	}
	for _, scheme := range []sig.Scheme{falcon.Falcon512(), mldsa.MLDSA65()} {
		certificate, err := bench.GenerateCertificate(scheme)
		if err != nil {
			log.Fatal(err)
		}
		plan.Certificates = append(plan.Certificates, certificate)
	}

	results, err := bench.Run(context.Background(), plan)
	if err != nil {
		log.Fatal(err)
	}
	for _, row := range results.Rows {
		fmt.Printf("%s: %d round trips\n", row.Certificate, row.RoundTrips)
	}
	// Output:
	// falcon512: 2 round trips
	// mldsa65: 3 round trips
}
