// Speed runs the comparative benchmarks on one core, and prints their ratios as CSV,
// as in docs/data/cpu.csv. Run it in the repository's root:
//
//	go run tools/speed/main.go [-rounds 5] [-tags purego] [-newer go1.27.3] [-only Handshake]
//
// The handshakes of the current Go release alone are "-only ECH". The count of
// instructions on arm64 needs qemu-aarch64, and alone it is "-only arm64".
package main

import (
	"encoding/csv"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A row is a metric of a benchmark, divided by another's if that is named.
type row struct{ work, beside, metric, divisor string }

const p256Verify = "Falcon/p256/verify ns/op"

// unseen has, for each client's metric, the same for a chain that it has not seen before.
var unseen = map[string]string{
	"Handshake/p256 client-ratio":          "Handshake/p256-unseen client-ratio",
	"Handshake/falcon512 client-ratio":     "Handshake/falcon512-unseen client-ratio",
	"Handshake/mldsa44 client-ratio":       "Handshake/mldsa44-unseen client-ratio",
	"Handshake/mldsa65 client-ratio":       "Handshake/mldsa65-unseen client-ratio",
	"newer Handshake/mldsa44 client-ratio": "newer Handshake/mldsa44-unseen client-ratio",
}

var rows = []row{
	{"Server handshake, X25519MLKEM768, P-256 certificate", "crypto/tls", "Handshake/p256 server-ratio", ""},
	{"Client handshake, the same", "crypto/tls", "Handshake/p256 client-ratio", ""},
	{"Server handshake, the same, resumed", "crypto/tls, resumed", "Handshake/p256-resumed server-ratio", ""},
	{"Client handshake, the same", "crypto/tls, resumed", "Handshake/p256-resumed client-ratio", ""},
	{"Server handshake, X25519MLKEM768, Falcon-512 chain", "crypto/tls with P-256", "Handshake/falcon512 server-ratio", ""},
	{"Client handshake, the same", "crypto/tls with P-256", "Handshake/falcon512 client-ratio", ""},
	{"Server handshake, X25519MLKEM768, ML-DSA-44 chain", "crypto/tls with P-256", "Handshake/mldsa44 server-ratio", ""},
	{"Client handshake, the same", "crypto/tls with P-256", "Handshake/mldsa44 client-ratio", ""},
	{"The same, on Go 1.27", "crypto/tls with P-256", "newer Handshake/mldsa44 client-ratio", ""},
	{"Server handshake, X25519MLKEM768, ML-DSA-65 chain", "crypto/tls with P-256", "Handshake/mldsa65 server-ratio", ""},
	{"Client handshake, the same", "crypto/tls with P-256", "Handshake/mldsa65 client-ratio", ""},
	{"Server handshake, mutual TLS, ML-DSA-44 chains", "crypto/tls with P-256, mutual", "Handshake/mldsa44-mutual server-ratio", ""},
	{"Client handshake, the same", "crypto/tls with P-256, mutual", "Handshake/mldsa44-mutual client-ratio", ""},
	{"Server handshake, mutual TLS, ML-DSA-65 chains", "crypto/tls with P-256, mutual", "Handshake/mldsa65-mutual server-ratio", ""},
	{"Client handshake, the same", "crypto/tls with P-256, mutual", "Handshake/mldsa65-mutual client-ratio", ""},
	{"Server handshake, X25519MLKEM768, P-256 certificate", "crypto/tls with X25519 alone", "Handshake/p256-beside-classical server-ratio", ""},
	{"Client handshake, the same", "crypto/tls with X25519 alone", "Handshake/p256-beside-classical client-ratio", ""},
	{"Server handshake, X25519MLKEM768, Falcon-512 chain", "crypto/tls with X25519 and P-256", "Handshake/falcon512-beside-classical server-ratio", ""},
	{"Client handshake, the same", "crypto/tls with X25519 and P-256", "Handshake/falcon512-beside-classical client-ratio", ""},
	{"Server handshake, the same", "Go 1.27's crypto/tls with ML-DSA-44", "newer Handshake/falcon512-beside-mldsa44 server-ratio", ""},
	{"Client handshake, the same", "Go 1.27's crypto/tls with ML-DSA-44", "newer Handshake/falcon512-beside-mldsa44 client-ratio", ""},
	{"Server handshake with Encrypted Client Hello, X-Wing", "crypto/tls, the same", "ECH/xwing server-ratio", ""},
	{"Client handshake, the same", "crypto/tls, the same", "ECH/xwing client-ratio", ""},
	{"Server handshake with Encrypted Client Hello, X25519", "crypto/tls, the same", "ECH/x25519 server-ratio", ""},
	{"Client handshake, the same", "crypto/tls, the same", "ECH/x25519 client-ratio", ""},
	{"Server handshake under hybridgo -all, P-256 certificate", "tlsext", "Unmodified server-ratio", ""},
	{"Client handshake, the same", "tlsext", "Unmodified client-ratio", ""},
	{"Allocations in a server handshake", "(a count)", "ServerFlight/tlsext allocs/op", ""},
	{"Allocations in crypto/tls's", "(a count)", "ServerFlight/std allocs/op", ""},
	{"Bulk transfer, AES-GCM, loopback, 32 KiB writes", "crypto/tls", "Bulk/32KiB ratio", ""},
	{"The same, 1 MiB writes", "crypto/tls", "Bulk/1MiB ratio", ""},
	{"HTTP/1.1 request", "net/http on crypto/tls", "Requests/HTTP1.1 ratio", ""},
	{"HTTP/2 request", "net/http on crypto/tls", "Requests/HTTP2.0 ratio", ""},
	{"QUIC handshake, both sides", "stock quic-go", "QUICHandshake ratio", ""},
	{"X448: a new key", "circl", "X448/base ns/op", "X448/base-circl ns/op"},
	{"X448: the shared secret", "circl", "X448/multiply ns/op", "X448/multiply-circl ns/op"},
	{"SIKEp434: key generation, encapsulation, decapsulation", "circl, same prime", "SIKE/SIKEp434 x-circl", ""},
	{"SIKEp503, the same", "circl, same prime", "SIKE/SIKEp503 x-circl", ""},
	{"SIKEp751, the same", "circl, same prime", "SIKE/SIKEp751 x-circl", ""},
	{"SIKEp434 compressed, the same", "circl's plain set", "SIKE/SIKEp434_compressed x-circl", ""},
	{"SIKEp503 compressed, the same", "circl's plain set", "SIKE/SIKEp503_compressed x-circl", ""},
	{"SIKEp751 compressed, the same", "circl's plain set", "SIKE/SIKEp751_compressed x-circl", ""},
	{"Falcon-512 signing", "one P-256 verification", "Falcon/falcon512/sign ns/op", p256Verify},
	{"Falcon-512 verification", "one P-256 verification", "Falcon/falcon512/verify ns/op", p256Verify},
	{"Falcon-512 key generation", "one P-256 verification", "Falcon/falcon512/keygen ns/op", p256Verify},
	{"ML-DSA-44 signing on arm64, in millions of instructions", "(a count)", "arm64", ""},
}

// A suite is the go command's verb, a pattern of benchmarks and a package.
type suite struct {
	verb, pattern, pkg string
	newer              bool // it runs on the newer Go release, and the names of its metrics begin with "newer"
}

var suites = []suite{
	{"test", "Handshake|ECH|ServerFlight|Bulk", "./tlsext", false},
	{"test", "Handshake/mldsa44(-unseen)?$", "./tlsext", true},
	{"tool hybridgo test -all", "Unmodified", "./tlsext", false},
	{"test", "Requests", "./httpext", false},
	{"tool hybridgo test", "QUICHandshake", "./quicext", false},
	{"test", "X448", "./kex/internal/x448", false},
	{"test", "SIKE/p(434|503|751)", "./kex/sike", false},
	{"test", "Falcon/(p256|falcon512)/^(sign|verify|keygen)$", "./sig/falcon", false},
}

var (
	rounds = flag.Int("rounds", 5, "how many runs the medians are taken over")
	tags   = flag.String("tags", "", "build tags")
	newer  = flag.String("newer", "go1.27.3", "the toolchain for the rows that name Go 1.27")
	only   = flag.String("only", "", "run only the suites whose pattern of benchmarks contains this")
)

func main() {
	flag.Parse()
	var runs []map[string]float64
	for round := range *rounds {
		log.Printf("round %d of %d", round+1, *rounds)
		metrics := map[string]float64{"": 1}
		for _, s := range suites {
			if strings.Contains(s.pattern, *only) {
				s.measure(metrics)
			}
		}
		runs = append(runs, metrics)
	}
	if _, err := exec.LookPath("qemu-aarch64"); err == nil && *tags == "" && strings.Contains("arm64", *only) {
		runs = append(runs, map[string]float64{"": 1, "arm64": signingInstructions() / 1e6})
	}
	table := [][]string{{"work", "compared with", "ratio", "range", "with a new chain"}}
	for _, r := range rows {
		median, spread := summarize(runs, r.metric, r.divisor)
		var fresh string
		if metric, ok := unseen[r.metric]; ok {
			fresh, _ = summarize(runs, metric, "")
		}
		if median != "" {
			table = append(table, []string{r.work, r.beside, median, spread, fresh})
		}
	}
	if err := csv.NewWriter(os.Stdout).WriteAll(table); err != nil {
		log.Fatal(err)
	}
}

func summarize(runs []map[string]float64, metric, divisor string) (median, spread string) {
	var s []float64
	for _, metrics := range runs {
		if value, ok := metrics[metric]; ok {
			s = append(s, value/metrics[divisor])
		}
	}
	if len(s) == 0 {
		return "", ""
	}
	slices.Sort(s)
	return figure(s[len(s)/2]), figure(s[0]) + " to " + figure(s[len(s)-1])
}

func figure(value float64) string {
	if value >= 10 {
		return fmt.Sprintf("%.0f", value)
	}
	return fmt.Sprintf("%.2f", value)
}

// output runs the go command, with more variables in its environment.
func output(variables []string, args ...string) string {
	cmd := exec.Command("go", args...)
	cmd.Stderr, cmd.Env = os.Stderr, append(os.Environ(), variables...)
	out, err := cmd.Output()
	if err != nil {
		log.Fatalf("%v: %v\n%s", cmd.Args, err, out)
	}
	return string(out)
}

// signingInstructions is the same in every run, so it is counted only once.
func signingInstructions() float64 {
	out := output([]string{"HYBRIDTLS_ARM64=count"}, "test", "-v", "-run=Trace$", "./sig/internal/fips204")
	match := regexp.MustCompile(`three signatures on neoverse-n1: (\d+) instructions`).FindStringSubmatch(out)
	if match == nil {
		log.Fatalf("the trace has no count:\n%s", out)
	}
	count, _ := strconv.ParseFloat(match[1], 64)
	return count / 3
}

// measure runs the suite once, and records its metrics by "benchmark unit".
func (s suite) measure(metrics map[string]float64) {
	var prefix string
	var variables []string
	if s.newer {
		prefix, variables = "newer ", []string{"GOTOOLCHAIN=" + *newer}
	}
	out := output(variables, append(strings.Fields(s.verb), "-tags="+*tags, "-run=^$", "-cpu=1", "-benchtime=500ms", "-bench="+s.pattern, s.pkg)...)
	for line := range strings.Lines(out) {
		line, ok := strings.CutPrefix(line, "Benchmark")
		fields := strings.Fields(line)
		for i := 2; ok && i+1 < len(fields); i += 2 {
			metrics[prefix+fields[0]+" "+fields[i+1]], _ = strconv.ParseFloat(fields[i], 64)
		}
	}
}
