// Package render writes the results of package bench as text, CSV or HTML.
// Names in the results stay text in each. For JSON, use encoding/json.
package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/hybridtls/hybridtls/bench"
)

// A section is one table of a report, which text and HTML both show.
type section struct {
	Title  string
	Labels int // how many columns at the left are text; the others are numbers
	Head   []string
	Rows   [][]string
}

// partition splits items by key, in the order in which the keys first appear.
func partition[T any, K comparable](items []T, key func(T) K) (parts [][]T) {
	index := make(map[K]int)
	for _, item := range items {
		k := key(item)
		if _, seen := index[k]; !seen {
			index[k], parts = len(parts), append(parts, nil)
		}
		parts[index[k]] = append(parts[index[k]], item)
	}
	return parts
}

func networkName(r bench.Row) string {
	if r.Network == nil {
		return "real network"
	}
	return r.Network.String()
}

func kind(r bench.Row) string {
	return fmt.Sprintf("%s, %s", strings.ToUpper(string(r.Transport)), r.Mode)
}

// groupName marks a baseline row with its engine, and adds a suite that was named.
func groupName(r bench.Row) string {
	if r.Baseline {
		return fmt.Sprintf("%s (%s)", r.Group, r.Engine)
	}
	return strings.TrimSpace(r.Group + " " + r.Suite)
}

// certificateName shortens the longest names of schemes, and adds the row's savings.
func certificateName(r bench.Row) string {
	name := r.Certificate
	if rest, ok := strings.CutPrefix(name, "ecdsa_secp"); ok && !r.OwnCertificate {
		bits, _, _ := strings.Cut(rest, "r1")
		name = "ecdsa_p" + bits
	}
	if r.AnnounceCAs {
		name += " +announced"
	}
	if r.HelloSize > 0 {
		name += " +padded"
	}
	return name
}

func trips(r bench.Row) string {
	if r.ClientWaits > 0 {
		return fmt.Sprintf("%d+%d", r.RoundTrips, r.ClientWaits)
	}
	return integer(r.RoundTrips)
}

func algorithms(r bench.Row) string { return groupName(r) + ", " + certificateName(r) }

// timeCell shows a percentile, which a failure may have taken.
func timeCell(r bench.Row, ms float64) string {
	if r.Failures > 0 && ms >= r.TimeoutMS {
		return "failed"
	}
	return decimal(ms)
}

func decimal(value float64) string {
	switch {
	case value == 0:
		return "-"
	case value < 10:
		return strconv.FormatFloat(value, 'f', 2, 64)
	}
	return strconv.FormatFloat(value, 'f', 1, 64)
}

func integer(n int) string {
	if n == 0 {
		return "-"
	}
	return strconv.Itoa(n)
}

// summaries returns a section for each network, transport and mode, and one for the bulk rates.
func summaries(results *bench.Results) (sections []section) {
	for _, onNetwork := range partition(results.Rows, networkName) {
		for _, part := range partition(onNetwork, kind) {
			s := section{
				Title:  fmt.Sprintf("%s, %d handshakes a row; %s", kind(part[0]), part[0].Handshakes, networkName(part[0])),
				Labels: 2,
				Head:   []string{"group", "certificate", "sent", "received", "packets", "trips", "p50", "p95", "p99", "1st byte", "cpu", "failed"},
			}
			for _, r := range part {
				firstByte, failed := "-", strconv.Itoa(r.Failures)
				if r.FirstByte != nil {
					firstByte = timeCell(r, r.FirstByte.P50)
				}
				if r.Disturbed > 0 {
					failed = "* " + failed
				}
				s.Rows = append(s.Rows, []string{
					groupName(r), certificateName(r), integer(r.BytesSent), integer(r.BytesReceived),
					integer(r.PacketsSent) + "/" + integer(r.PacketsReceived), trips(r),
					timeCell(r, r.P50), timeCell(r, r.P95), timeCell(r, r.P99), firstByte,
					decimal(r.ClientCPUMS) + "/" + decimal(r.ServerCPUMS), failed,
				})
			}
			sections = append(sections, s)
		}
	}
	bulk := section{Title: "Bulk rates on one core, in MB/s", Labels: 1, Head: []string{"suite", "seal", "open"}}
	for _, b := range results.Bulk {
		bulk.Rows = append(bulk.Rows, []string{b.Suite, decimal(b.Seal), cmp.Or(b.Error, decimal(b.Open))})
	}
	if bulk.Rows != nil {
		sections = append(sections, bulk)
	}
	return sections
}

// notes returns what a reader of the summaries must know.
func notes(results *bench.Results) []string {
	lines := []string{"Bytes and packets are the client's, times are in ms, and cpu is client/server. A row with an engine in brackets is a baseline."}
	add := func(line string) {
		if !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	for _, r := range results.Rows {
		if r.Disturbed > 0 {
			add("* Some handshakes waited for a CPU on every try, so these times may be too high. Measure on an idle machine.")
		}
		if r.ClientWaits > 0 {
			add("Trips after a + are those that the client's own chain waits for. They delay the first byte, and not the client's handshake.")
		}
	}
	for _, r := range results.Rows {
		if h := r.Headroom; h != nil && r.OwnCertificate && r.Mode != bench.Resumed {
			add(fmt.Sprintf("%s, %s: %s", kind(r), algorithms(r), explain(h)))
		}
		if h := r.ClientHeadroom; h != nil && r.OwnCertificate {
			add(fmt.Sprintf("%s, %s: the client's chain: %s", kind(r), algorithms(r), explain(h)))
		}
		if advice := advise(r); advice != "" {
			add(fmt.Sprintf("%s, %s: %s", kind(r), algorithms(r), advice))
		}
		for _, cause := range slices.Sorted(maps.Keys(r.FailureCauses)) {
			add(fmt.Sprintf("%s, %s; %s: %d failed: %s", kind(r), algorithms(r), networkName(r), r.FailureCauses[cause], cause))
		}
	}
	var needHook []string
	for _, s := range results.Skipped {
		pair := strings.TrimSuffix(strings.TrimSpace(s.Group+" "+s.Suite)+" with "+s.Certificate, " with ")
		if !s.NeedsHook {
			add("Not measured: " + s.Reason + ".")
		} else if !slices.Contains(needHook, pair) {
			needHook = append(needHook, pair)
		}
	}
	if needHook != nil {
		add("Not measured, because these QUIC rows need a build by \"go tool hybridgo\": " + strings.Join(needHook, ", ") + ".")
	}
	if results.Interrupted {
		add("The run was interrupted: only the finished rows are here.")
	}
	return lines
}

// perCase returns one row for each case and MTU, for what depends on nothing else of a network.
func perCase(rows []bench.Row) (first []bench.Row) {
	type key struct {
		bench.Case
		mtu int
	}
	for _, part := range partition(rows, func(r bench.Row) key { return key{r.Case, cmp.Or(r.Network, new(bench.Network)).MTU} }) {
		first = append(first, part[0])
	}
	return first
}

// messageKinds are the columns of the bytes by message. The last takes all others.
var messageKinds = []string{"ClientHello", "ServerHello", "Certificate", "CertificateVerify", "other"}

func bytesByMessage(r bench.Row) []int {
	sums := make([]int, len(messageKinds))
	for _, m := range r.Messages {
		i := slices.Index(messageKinds, m.Name)
		if i < 0 {
			i = len(sums) - 1
		}
		sums[i] += m.Bytes
	}
	return sums
}

// details returns the sections that follow the summaries on request.
func details(results *bench.Results) []section {
	intervals := section{
		Title: "Percentiles with their 95% confidence intervals, in ms (-: too few handshakes)", Labels: 4,
		Head: []string{"network", "kind", "algorithms", "until", "p50", "p95", "p99"},
	}
	for _, r := range results.Rows {
		add := func(until string, l *bench.Latency) {
			cell := func(ms float64, i bench.Interval) string {
				return fmt.Sprintf("%s [%s, %s]", timeCell(r, ms), timeCell(r, i.Low), timeCell(r, i.High))
			}
			intervals.Rows = append(intervals.Rows, []string{
				networkName(r), kind(r), algorithms(r), until, cell(l.P50, l.P50Interval), cell(l.P95, l.P95Interval), cell(l.P99, l.P99Interval),
			})
		}
		add("handshake", &r.Latency)
		if r.FirstByte != nil {
			add("1st byte", r.FirstByte)
		}
	}

	sizes := section{
		Title: "Bytes by message, bytes left in the server's flight and in the client's, and handshakes a second on one core", Labels: 2,
		Head: slices.Concat([]string{"kind", "algorithms"}, messageKinds, []string{"mtu", "left", "hit", "client left", "per second"}),
	}
	for _, r := range perCase(results.Rows) {
		cells := []string{kind(r), algorithms(r)}
		for _, n := range bytesByMessage(r) {
			cells = append(cells, integer(n))
		}
		mtu, left, hit, clientLeft := "-", "-", "-", "-"
		if h := r.ClientHeadroom; h != nil {
			clientLeft = strconv.Itoa(h.BytesLeft)
		}
		if h := r.Headroom; h != nil && r.Network != nil {
			mtu, left = integer(r.Network.MTU), strconv.Itoa(h.BytesLeft)
			if h.Hit {
				hit = string(h.Limit)
			}
		}
		sizes.Rows = append(sizes.Rows, append(cells, mtu, left, hit, clientLeft, decimal(r.HandshakesPerSecond)))
	}

	primitives := section{Title: "Primitives", Labels: 2, Head: []string{"algorithm", "operation", "microseconds"}}
	for _, p := range results.Primitives {
		primitives.Rows = append(primitives.Rows, []string{p.Algorithm, p.Operation, cmp.Or(p.Error, decimal(p.Microseconds))})
	}
	return slices.DeleteFunc([]section{intervals, sizes, primitives}, func(s section) bool { return s.Rows == nil })
}

// provenance returns the lines that say how the results were obtained.
func provenance(e bench.Environment) []string {
	lines := []string{
		fmt.Sprintf("%s, %d cores, %s, %s, seed %d, %s", e.CPU, e.Cores, e.Platform, e.GoVersion, e.Seed, e.Time.Format("2006-01-02")),
		"Command: " + strings.Join(e.Command, " "),
		"TCP: " + e.TCPStack,
		"QUIC: " + e.QUICStack,
	}
	if e.Remote != "" {
		lines = append(lines, "Server: "+e.Remote+". Its round trips leave out any wait for a window.")
	}
	return lines
}
