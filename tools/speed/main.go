// Speed runs the comparative benchmarks on one core, and prints the table of
// docs/measurements.md. Run it in the repository's root:
//
//	go run tools/speed/main.go [-rounds 5] [-tags purego]
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
)

// A row is a metric of a benchmark, divided by another's if that is named.
type row struct{ work, beside, metric, divisor string }

const p256Verify = "Falcon/p256/verify ns/op"

var rows = []row{
	{"Server handshake, X25519MLKEM768, P-256 certificate", "crypto/tls", "Handshake/p256 server-ratio", ""},
	{"Client handshake, the same", "crypto/tls", "Handshake/p256 client-ratio", ""},
	{"Server handshake, the same", "crypto/tls with X25519 alone", "Handshake/p256-beside-classical server-ratio", ""},
	{"Client handshake, the same", "crypto/tls with X25519 alone", "Handshake/p256-beside-classical client-ratio", ""},
	{"Server handshake, X25519MLKEM768, Falcon-512 chain", "crypto/tls with X25519 and P-256", "Handshake/falcon512-beside-classical server-ratio", ""},
	{"Client handshake, the same", "crypto/tls with X25519 and P-256", "Handshake/falcon512-beside-classical client-ratio", ""},
	{"Server handshake, the same", "Go 1.27's crypto/tls with ML-DSA-44", "Handshake/falcon512-beside-mldsa44 server-ratio", ""},
	{"Client handshake, the same", "Go 1.27's crypto/tls with ML-DSA-44", "Handshake/falcon512-beside-mldsa44 client-ratio", ""},
	{"Server handshake under `hybridgo -all`, P-256 certificate", "tlsext", "Unmodified server-ratio", ""},
	{"Client handshake, the same", "tlsext", "Unmodified client-ratio", ""},
	{"Allocations in a server handshake", "(a count)", "ServerFlight/tlsext allocs/op", ""},
	{"Allocations in crypto/tls's", "(a count)", "ServerFlight/std allocs/op", ""},
	{"Bulk transfer, AES-GCM, loopback, 32 KiB writes", "crypto/tls", "Bulk/32KiB ratio", ""},
	{"The same, 1 MiB writes", "crypto/tls", "Bulk/1MiB ratio", ""},
	{"HTTP/1.1 request", "net/http on crypto/tls", "Requests/HTTP1.1 ratio", ""},
	{"HTTP/2 request", "net/http on crypto/tls", "Requests/HTTP2.0 ratio", ""},
	{"QUIC handshake, both sides", "stock quic-go", "QUICHandshake ratio", ""},
	{"SIKEp434: key generation, encapsulation, decapsulation", "circl, same prime", "SIKE/SIKEp434 x-circl", ""},
	{"SIKEp503, the same", "circl, same prime", "SIKE/SIKEp503 x-circl", ""},
	{"SIKEp751, the same", "circl, same prime", "SIKE/SIKEp751 x-circl", ""},
	{"SIKEp434 compressed, the same", "circl's plain set", "SIKE/SIKEp434_compressed x-circl", ""},
	{"SIKEp503 compressed, the same", "circl's plain set", "SIKE/SIKEp503_compressed x-circl", ""},
	{"SIKEp751 compressed, the same", "circl's plain set", "SIKE/SIKEp751_compressed x-circl", ""},
	{"Falcon-512 signing", "one P-256 verification", "Falcon/falcon512/sign ns/op", p256Verify},
	{"Falcon-512 verification", "one P-256 verification", "Falcon/falcon512/verify ns/op", p256Verify},
	{"Falcon-512 key generation", "one P-256 verification", "Falcon/falcon512/keygen ns/op", p256Verify},
}

// Each suite is the go command's verb, a pattern of benchmarks and a package.
var suites = [][3]string{
	{"test", "Handshake|ServerFlight|Bulk", "./tlsext"},
	{"tool hybridgo test -all", "Unmodified", "./tlsext"},
	{"test", "Requests", "./httpext"},
	{"tool hybridgo test", "QUICHandshake", "./quicext"},
	{"test", "SIKE/p(434|503|751)", "./kex/sike"},
	{"test", "Falcon/(p256|falcon512)/^(sign|verify|keygen)$", "./sig/falcon"},
}

func main() {
	rounds := flag.Int("rounds", 5, "how many runs the medians are taken over")
	tags := flag.String("tags", "", "build tags")
	flag.Parse()

	samples := make([][]float64, len(rows))
	for round := range *rounds {
		log.Printf("round %d of %d", round+1, *rounds)
		metrics := measure(*tags)
		metrics[""] = 1
		for i, r := range rows {
			if value, ok := metrics[r.metric]; ok {
				samples[i] = append(samples[i], value/metrics[r.divisor])
			}
		}
	}
	fmt.Println("| Work | Beside | Ratio | Range |\n|---|---|---|---|")
	for i, r := range rows {
		if s := samples[i]; len(s) == 0 {
			fmt.Printf("| %s | %s | not run | |\n", r.work, r.beside)
		} else {
			slices.Sort(s)
			fmt.Printf("| %s | %s | %s | %s to %s |\n", r.work, r.beside, figure(s[len(s)/2]), figure(s[0]), figure(s[len(s)-1]))
		}
	}
}

func figure(value float64) string {
	if value >= 10 {
		return fmt.Sprintf("%.0f", value)
	}
	return fmt.Sprintf("%.2f", value)
}

// measure runs each suite once, and returns its metrics by "benchmark unit".
func measure(tags string) map[string]float64 {
	metrics := make(map[string]float64)
	for _, suite := range suites {
		cmd := exec.Command("go", append(strings.Fields(suite[0]), "-tags="+tags, "-run=^$", "-cpu=1", "-benchtime=500ms", "-bench="+suite[1], suite[2])...)
		cmd.Stderr = os.Stderr
		out, err := cmd.Output()
		if err != nil {
			log.Fatalf("%v: %v\n%s", cmd.Args, err, out)
		}
		for line := range strings.Lines(string(out)) {
			line, ok := strings.CutPrefix(line, "Benchmark")
			fields := strings.Fields(line)
			for i := 2; ok && i+1 < len(fields); i += 2 {
				metrics[fields[0]+" "+fields[i+1]], _ = strconv.ParseFloat(fields[i], 64)
			}
		}
	}
	return metrics
}
