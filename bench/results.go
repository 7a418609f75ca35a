package bench

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/hybridtls/hybridtls/report"
)

// Format is the version of the JSON form of [Results]. Fields may be added
// under one version. None is removed, renamed or given another meaning.
const Format = 1

// Results are all that one run measured.
type Results struct {
	Format      int         `json:"format"`
	Environment Environment `json:"environment"`
	Rows        []Row       `json:"rows"`
	Skipped     []Skipped   `json:"skipped,omitempty"`
	Primitives  []Primitive `json:"primitives,omitempty"`
	Bulk        []Bulk      `json:"bulk,omitempty"`
	Interrupted bool        `json:"interrupted,omitempty"` // later rows are missing
}

// An Environment says where and how results were obtained.
type Environment struct {
	Time      time.Time `json:"time"`
	Command   []string  `json:"command"` // the program's name and arguments
	Seed      uint64    `json:"seed"`
	CPU       string    `json:"cpu"`
	Cores     int       `json:"cores"` // GOMAXPROCS
	Platform  string    `json:"platform"`
	GoVersion string    `json:"go_version"`
	Hooked    bool      `json:"hooked"`           // built by hybridgo
	Remote    string    `json:"remote,omitempty"` // the server, if the network was real
	TCPStack  string    `json:"tcp_stack"`
	QUICStack string    `json:"quic_stack"`
}

// A Case is what a row measures.
type Case struct {
	Transport   Transport `json:"transport"`
	Group       string    `json:"group"`
	Suite       string    `json:"suite,omitempty"` // empty unless the plan names suites
	Certificate string    `json:"certificate"`
	Mode        Mode      `json:"mode"`
	Engine      string    `json:"engine"` // "hybridtls" or "crypto/tls"
	Baseline    bool      `json:"baseline"`
	Savings
}

// String returns the case as in "tcp full x25519 falcon512", and then any suite.
func (c Case) String() string {
	return strings.TrimSpace(fmt.Sprintf("%s %s %s %s %s", c.Transport, c.Mode, c.Group, c.Certificate, c.Suite))
}

// Skipped is a case that could not be run.
type Skipped struct {
	Case
	NeedsHook bool   `json:"needs_hook"` // a build by hybridgo would run it
	Reason    string `json:"reason"`
}

// A Row is the cost of one case on one network.
type Row struct {
	Case
	Network        *Network `json:"network,omitempty"` // nil for a remote server
	OwnCertificate bool     `json:"own_certificate,omitempty"`

	Handshakes    int            `json:"handshakes"` // attempts, with the failures
	Failures      int            `json:"failures"`
	FailureCauses map[string]int `json:"failure_causes,omitempty"`
	TimeoutMS     float64        `json:"timeout_ms"`

	// These are the client's medians, with retransmissions. Bytes are TCP or UDP
	// payload. The kernel's TCP packets to a remote server cannot be counted.
	BytesSent       int `json:"bytes_sent"`
	BytesReceived   int `json:"bytes_received"`
	PacketsSent     int `json:"packets_sent,omitempty"`
	PacketsReceived int `json:"packets_received,omitempty"`

	// Messages is empty where crypto/tls ran the handshake.
	Messages []report.Message `json:"messages,omitempty"`

	// RoundTrips is how often the client waits for the server when nothing is
	// lost, TCP's own handshake included. For a remote server it is a lower
	// bound, since waiting for a window does not show.
	RoundTrips int       `json:"round_trips"`
	Headroom   *Headroom `json:"headroom,omitempty"`

	// ClientWaits is how many more round trips pass before the server has all of
	// the client's last flight. They delay the first byte, and not the client's
	// handshake. ClientHeadroom is that flight's, in the mode Mutual.
	ClientWaits    int       `json:"client_waits"`
	ClientHeadroom *Headroom `json:"client_headroom,omitempty"`

	// Remedies are looked for only if the certificate is your own.
	Remedies []Remedy `json:"remedies,omitempty"`

	// Latency runs from the client's first packet to the end of its handshake,
	// and FirstByte to the answer to a request that it sends then.
	Latency
	FirstByte *Latency `json:"first_byte,omitempty"`

	// These come from handshakes in memory, one at a time, with no transport.
	// HandshakesPerSecond has both sides on one core.
	ClientCPUMS         float64 `json:"client_cpu_ms,omitempty"`
	ServerCPUMS         float64 `json:"server_cpu_ms,omitempty"`
	HandshakesPerSecond float64 `json:"handshakes_per_second,omitempty"`

	// Repeated counts the handshakes that were run again because their packets
	// had waited for a CPU. Disturbed counts those that waited every time: with
	// any, the latencies may be too high.
	Repeated  int `json:"repeated"`
	Disturbed int `json:"disturbed"`
}

// TotalRoundTrips returns how many pass before the client's request is on its way.
func (r Row) TotalRoundTrips() int { return r.RoundTrips + r.ClientWaits }

// Latency is three percentiles in milliseconds, each with its 95% confidence
// interval. A failed handshake counts as having taken the whole timeout.
type Latency struct {
	P50         float64  `json:"p50_ms"`
	P95         float64  `json:"p95_ms"`
	P99         float64  `json:"p99_ms"`
	P50Interval Interval `json:"p50_interval"`
	P95Interval Interval `json:"p95_interval"`
	P99Interval Interval `json:"p99_interval"`
}

// An Interval is a range in milliseconds. An end is zero if there were too few
// handshakes to place it.
type Interval struct {
	Low  float64 `json:"low_ms,omitempty"`
	High float64 `json:"high_ms,omitempty"`
}

// A Limit caps what one side may send before it hears from the other again.
type Limit string

// The limits.
const (
	InitialWindow Limit = "tcp-initial-window"  // RFC 6928
	Amplification Limit = "quic-amplification"  // RFC 9000, Section 8.1
	QUICWindow    Limit = "quic-initial-window" // RFC 9002, Section 7.2
)

// Headroom sets one side's flight of certificates against its transport's limit.
type Headroom struct {
	Limit       Limit `json:"limit"`
	LimitBytes  int   `json:"limit_bytes"`
	FlightBytes int   `json:"flight_bytes"`

	// BytesLeft is how much the chain can grow, or if negative, must shrink.
	BytesLeft int `json:"bytes_left"`

	// Hit reports whether that side was seen to wait for the other. quic-go
	// finishes the datagram that crosses the limit, so it can be over and not wait.
	Hit bool `json:"hit"`
}

// A Primitive is the median time of one operation on its own.
type Primitive struct {
	Algorithm    string  `json:"algorithm"`
	Operation    string  `json:"operation"` // keygen, encapsulate, decapsulate, sign or verify
	Microseconds float64 `json:"microseconds"`
	Error        string  `json:"error,omitempty"`
}

// ReadResults decodes stored JSON of this or an earlier [Format].
func ReadResults(r io.Reader) (*Results, error) {
	const limit = 64 << 20
	text, err := io.ReadAll(io.LimitReader(r, limit+1))
	if err != nil {
		return nil, err
	}
	if len(text) > limit {
		return nil, fmt.Errorf("bench: the results are larger than %d MiB", limit>>20)
	}
	// A later format may not decode, and its number is the better explanation.
	results := new(Results)
	err = json.Unmarshal(text, results)
	switch {
	case results.Format > Format:
		return nil, fmt.Errorf("bench: the results have format %d, and this version reads up to %d", results.Format, Format)
	case err != nil:
		return nil, fmt.Errorf("bench: not a file of results: %w", err)
	case results.Format < 1:
		return nil, errors.New("bench: not a file of results: it has no format number")
	}
	for i, row := range results.Rows {
		if err := row.validate(); err != nil {
			return nil, fmt.Errorf("%w, in row %d", err, i+1)
		}
	}
	return results, nil
}

// validate refuses what no run gives and no plot could show.
func (r *Row) validate() error {
	figures := []float64{r.P50, r.P95, r.P99, r.ClientCPUMS, r.ServerCPUMS, float64(r.BytesSent), float64(r.BytesReceived)}
	for _, m := range r.Messages {
		figures = append(figures, float64(m.Bytes))
	}
	if slices.Min(figures) < 0 || slices.Max(figures) > 1e13 {
		return errors.New("bench: a time or a size is out of range")
	}
	if r.Network != nil {
		return r.Network.Validate()
	}
	return nil
}
