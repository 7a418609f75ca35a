package render

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/hybridtls/hybridtls/bench"
	"github.com/hybridtls/hybridtls/internal/safetext"
)

// CSV writes a header and one record for each row, with the environment in each.
// Text that a spreadsheet would take for a formula gets an apostrophe in front.
func CSV(w io.Writer, results *bench.Results) error {
	records := [][]string{newRecord(results, bench.Row{}).names}
	for _, row := range results.Rows {
		records = append(records, newRecord(results, row).values)
	}
	return csv.NewWriter(w).WriteAll(records)
}

type record struct{ names, values []string }

// add appends a column, which is empty unless its value is known.
func (r *record) add(name string, value any, known bool) {
	var text string
	switch value := value.(type) {
	case int, uint64, int64, bool:
		text = fmt.Sprint(value)
	case float64:
		text = strconv.FormatFloat(value, 'f', -1, 64)
	default:
		text = safetext.Cell(fmt.Sprint(value))
	}
	if !known {
		text = ""
	}
	r.names, r.values = append(r.names, name), append(r.values, text)
}

func (r *record) addLatency(prefix string, l bench.Latency) {
	add := func(name string, ms float64, i bench.Interval) {
		r.add(prefix+name+"_ms", ms, ms > 0)
		r.add(prefix+name+"_low_ms", i.Low, i.Low > 0)
		r.add(prefix+name+"_high_ms", i.High, i.High > 0)
	}
	add("p50", l.P50, l.P50Interval)
	add("p95", l.P95, l.P95Interval)
	add("p99", l.P99, l.P99Interval)
}

func newRecord(results *bench.Results, row bench.Row) (r record) {
	r.add("transport", row.Transport, true)
	r.add("group", row.Group, true)
	r.add("certificate", row.Certificate, true)
	r.add("mode", row.Mode, true)
	r.add("engine", row.Engine, true)
	r.add("baseline", row.Baseline, true)

	n, emulated := cmp.Or(row.Network, new(bench.Network)), row.Network != nil
	r.add("network", n.Name, emulated)
	r.add("rtt_ms", float64(n.RTT)/1e6, emulated)
	r.add("jitter_ms", float64(n.Jitter)/1e6, emulated)
	r.add("loss", n.Loss, emulated)
	r.add("bandwidth_bps", n.Bandwidth, emulated)
	r.add("queue_packets", n.Queue, emulated)
	r.add("mtu", n.MTU, emulated)

	var causes []string
	for _, cause := range slices.Sorted(maps.Keys(row.FailureCauses)) {
		causes = append(causes, fmt.Sprintf("%d x %s", row.FailureCauses[cause], cause))
	}
	r.add("handshakes", row.Handshakes, true)
	r.add("failures", row.Failures, true)
	r.add("failure_causes", strings.Join(causes, "; "), true)
	r.add("timeout_ms", row.TimeoutMS, true)
	r.add("repeated", row.Repeated, true)
	r.add("disturbed", row.Disturbed, true)

	r.add("bytes_sent", row.BytesSent, row.BytesSent > 0)
	r.add("bytes_received", row.BytesReceived, row.BytesReceived > 0)
	r.add("packets_sent", row.PacketsSent, row.PacketsSent > 0)
	r.add("packets_received", row.PacketsReceived, row.PacketsReceived > 0)
	for i, sum := range bytesByMessage(row) {
		r.add(strings.ToLower(messageKinds[i])+"_bytes", sum, row.Messages != nil)
	}
	r.add("round_trips", row.RoundTrips, row.RoundTrips > 0)
	h := cmp.Or(row.Headroom, new(bench.Headroom))
	r.add("limit", h.Limit, row.Headroom != nil)
	r.add("bytes_left", h.BytesLeft, row.Headroom != nil)
	r.add("limit_hit", h.Hit, row.Headroom != nil)

	r.addLatency("", row.Latency)
	r.addLatency("first_byte_", *cmp.Or(row.FirstByte, new(bench.Latency)))
	r.add("client_cpu_ms", row.ClientCPUMS, row.ClientCPUMS > 0)
	r.add("server_cpu_ms", row.ServerCPUMS, row.ServerCPUMS > 0)
	r.add("handshakes_per_second", row.HandshakesPerSecond, row.HandshakesPerSecond > 0)

	e := results.Environment
	stack := e.TCPStack
	if row.Transport == bench.QUIC {
		stack = e.QUICStack
	}
	r.add("format", results.Format, true)
	r.add("cpu", e.CPU, true)
	r.add("go_version", e.GoVersion, true)
	r.add("seed", e.Seed, true)
	r.add("stack", stack, true)
	r.add("command", strings.Join(e.Command, " "), true)

	// Programs may count columns, so new ones come last.
	r.add("hello_size", row.HelloSize, row.HelloSize > 0)
	r.add("announce_cas", row.AnnounceCAs, true)
	r.add("client_waits", row.ClientWaits, row.Headroom != nil)
	r.add("client_bytes_left", cmp.Or(row.ClientHeadroom, new(bench.Headroom)).BytesLeft, row.ClientHeadroom != nil)
	var bulk bench.Bulk
	if i := slices.IndexFunc(results.Bulk, func(b bench.Bulk) bool { return b.Suite == row.Suite }); i >= 0 {
		bulk = results.Bulk[i]
	}
	r.add("suite", row.Suite, true)
	r.add("seal_mb_per_second", bulk.Seal, bulk.Seal > 0)
	r.add("open_mb_per_second", bulk.Open, bulk.Open > 0)
	return r
}
