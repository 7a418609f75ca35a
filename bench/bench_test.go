package bench

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/hybridtls/hybridtls/hybrid"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testenv"
	"github.com/hybridtls/hybridtls/quicext"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/falcon"
)

// The round trips are predicted from the protocols. A busy machine can only
// add time, so a row that is a whole round trip too slow is measured again.
func TestLosslessLatency(t *testing.T) {
	const rtt = 200 * ms
	for _, c := range []struct {
		transport     Transport
		padding, want int
	}{
		{TCP, 100, 2}, {TCP, 20_000, 3}, {TCP, 50_000, 4}, // windows of 10, 20 and 40 segments
		{QUIC, 100, 1}, {QUIC, 10_000, 2},
	} {
		t.Run(fmt.Sprint(c.transport, "+", c.padding), func(t *testing.T) {
			t.Parallel()
			var row Row
			trips, firstByte := 0, math.MaxInt
			for try := 0; try < 8 && firstByte > c.want+1; try++ {
				row = rows(t, Plan{
					Transports: []Transport{c.transport}, Certificates: []*Certificate{padded(ecdsaCert(), c.padding)},
					Networks: []Network{{RTT: rtt}}, Handshakes: 2, // of which the median is the faster
				})[0]
				trips, firstByte = int(row.P50/milliseconds(rtt)), int(row.FirstByte.P50/milliseconds(rtt))
			}
			if row.RoundTrips != c.want || trips != c.want || firstByte != c.want+1 || row.Failures > 0 {
				t.Errorf("%d round trips in %v ms, first byte at %v ms, failures %v; want %d", row.RoundTrips, row.P50, row.FirstByte.P50, row.FailureCauses, c.want)
			}
			if row.Headroom.Hit != (c.padding > 100) || row.Headroom.Hit != (row.Headroom.BytesLeft < 0) {
				t.Errorf("the headroom is %+v", row.Headroom)
			}
		})
	}
}

// A chain can grow by the bytes left, and not by much more.
func TestHeadroomIsTheEdge(t *testing.T) {
	cert := Must(GenerateCertificate(sig.Ed25519())) // whose signatures have one size
	for _, c := range []struct {
		transport  Transport
		mtu, slack int
		limit      Limit
	}{{TCP, 1500, 30, InitialWindow}, {TCP, 1000, 30, InitialWindow}, {QUIC, 1500, datagramSize + 300, Amplification}} {
		t.Run(fmt.Sprint(c.transport, c.mtu), func(t *testing.T) {
			t.Parallel()
			measure := func(cert *Certificate) sample {
				return batch{setup: localSetup(t, c.transport, cert)}.reference(t.Context(), c.mtu)
			}
			base := measure(cert)
			left := base.headroom.BytesLeft
			fits, over := measure(padded(cert, left)), measure(padded(cert, left+c.slack))
			if base.headroom.Limit != c.limit || fits.headroom.Hit || fits.roundTrips != base.roundTrips {
				t.Errorf("with %+v, %d more bytes give %+v", base.headroom, left, fits.headroom)
			}
			if !over.headroom.Hit || over.roundTrips != base.roundTrips+1 {
				t.Errorf("with %+v, %d more bytes give %+v", base.headroom, left+c.slack, over.headroom)
			}
		})
	}
}

func TestModesAndBaselines(t *testing.T) {
	t.Parallel()
	done, total := 0, 0
	results := Must(Run(t.Context(), Plan{
		Groups: []hybrid.Group{mlkem}, Modes: []Mode{Full, Resumed, Mutual}, Handshakes: 1, Seed: 9,
		Progress: func(d, n int) { done, total = d, n },
	}))
	if done != total || total != len(results.Rows) || results.Environment.Seed != 9 || len(results.Primitives) != 5 {
		t.Errorf("progress %d of %d for %d rows, with %+v and %+v", done, total, len(results.Rows), results.Environment, results.Primitives)
	}
	standard := 0
	for _, r := range results.Rows {
		if r.Failures > 0 || r.BytesSent == 0 || r.PacketsReceived == 0 || r.ClientCPUMS+r.ServerCPUMS == 0 && runtime.GOOS != "windows" {
			t.Errorf("%+v", r)
		}
		if r.Baseline && r.Engine == standardEngine {
			standard++
		}
		chains := 0
		for _, m := range r.Messages {
			if m.Name == "Certificate" {
				chains++
			}
		}
		if want := map[Mode]int{Full: 1, Mutual: 2}[r.Mode]; r.Engine == ourEngine && chains != want {
			t.Errorf("%v has %d chains, want %d", r.Case, chains, want)
		}
	}
	if standard != 2*2*3 {
		t.Errorf("%d rows of crypto/tls, want two for each transport and mode", standard)
	}
}

func TestFailuresAreCounted(t *testing.T) {
	t.Parallel()
	for _, r := range rows(t, Plan{Networks: []Network{{Loss: 1}}, Timeout: 200 * ms}) {
		if r.Handshakes != 3 || r.FailureCauses["handshake: timeout"] != 3 || r.P50 != 200 {
			t.Errorf("on a dead link: %+v", r)
		}
	}
	broken := ownGroup(func() error { return errors.New("out of entropy") })
	r := rows(t, Plan{Groups: broken, Transports: []Transport{TCP}})[0]
	if r.Failures != 3 || !strings.Contains(fmt.Sprint(r.FailureCauses), "out of entropy") {
		t.Errorf("with a KEM that fails: %+v", r)
	}
}

// TCP sends a lost SYN again after a second, and QUIC's first probe takes 200 ms.
func TestLossIsRecovered(t *testing.T) {
	t.Parallel()
	for _, r := range rows(t, Plan{Networks: []Network{{RTT: 10 * ms, Loss: 0.1}}, Handshakes: 20, Seed: 3, Timeout: 8 * time.Second}) {
		if r.P50 >= r.TimeoutMS || r.P99 < 200 {
			t.Errorf("%v: p50 %v ms, p99 %v ms, failures %v", r.Case, r.P50, r.P99, r.FailureCauses)
		}
	}
}

func TestSkipped(t *testing.T) {
	t.Parallel()
	results := Must(Run(t.Context(), Plan{
		Groups: []hybrid.Group{mlkem}, Certificates: []*Certificate{Must(GenerateCertificate(falcon.Falcon512()))},
		Transports: []Transport{QUIC}, Networks: []Network{{MTU: 1000}}, NoBaseline: true,
	}))
	if len(results.Rows) > 0 || len(results.Skipped) != 1 || results.Skipped[0].NeedsHook == quicext.Hooked() {
		t.Errorf("got %+v", results)
	}
}

func TestInterruptKeepsFinishedRows(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	results, err := Run(ctx, Plan{Groups: []hybrid.Group{mlkem}, Handshakes: 2, Progress: func(done, _ int) {
		if done == 3 {
			cancel()
		}
	}})
	if !errors.Is(err, context.Canceled) || !results.Interrupted || len(results.Rows) != 1 || results.Rows[0].Failures > 0 {
		t.Errorf("got %+v and error %v", results, err)
	}
}

// With one core, and more goroutines that never stop, every packet waits its turn.
func TestWaitingForACPUIsDetected(t *testing.T) {
	b := batch{setup: localSetup(t, TCP, ecdsaCert())}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	for range 2 {
		go func() {
			for ctx.Err() == nil {
			}
		}()
	}
	samples, repeated := b.measure(ctx, attempt{network: Network{RTT: 4 * ms}, timeout: time.Minute}, 1, func(int) {})
	var row Row
	row.tally(samples, time.Minute)
	if repeated != 1 || row.Disturbed != 1 {
		t.Errorf("%d repeated and %d disturbed, of %+v", repeated, row.Disturbed, samples)
	}
}

func TestCPUTimeGoesToItsSide(t *testing.T) {
	s := localSetup(t, TCP, ecdsaCert())
	s.group = ownGroup(func() error {
		for used := stopwatch(); used() < 100*ms; {
		}
		return nil
	})[0]
	Succeed(s.configure())
	if c := Must(s.measureCost(t.Context())); c.server < 100*ms || c.client >= c.server || c.perSecond > 10 {
		t.Errorf("a server that computes for 100ms gives %+v", c)
	}
}

func TestBadPlans(t *testing.T) {
	for want, p := range map[string]Plan{
		"loss is 101%":         {Networks: []Network{{Loss: 1.01}}},
		"loss is NaN":          {Networks: []Network{{Loss: math.NaN()}}},
		"time is -1ms":         {Networks: []Network{{RTT: -ms}}},
		"jitter is 6ms":        {Networks: []Network{{RTT: 10 * ms, Jitter: 6 * ms}}},
		"bandwidth is -1":      {Networks: []Network{{Bandwidth: -1}}},
		"queue is -1":          {Networks: []Network{{Queue: -1}}},
		"MTU is 100":           {Networks: []Network{{MTU: 100}}},
		"-1 handshakes":        {Handshakes: -1},
		"unknown mode":         {Modes: []Mode{"fast"}},
		"unknown transport":    {Transports: []Transport{"udp"}},
		"did not come from":    {Certificates: []*Certificate{{}}},
		"lacks a name":         {Groups: []hybrid.Group{{}}},
		"a client certificate": {Remote: &Remote{}, Modes: []Mode{Mutual}},
	} {
		p.Groups = orDefault(p.Groups, mlkem)
		WantError(t, ErrorOf(Run(t.Context(), p)), want)
	}
	for _, n := range Profiles() {
		if err := n.Validate(); err != nil {
			t.Error(n, err)
		}
	}
	c := ecdsaCert()
	wrongKey := c.server
	wrongKey.PrivateKey = c.client.PrivateKey
	WantError(t, ErrorOf(UseCertificate("mine", wrongKey, c.roots)), "does not match")
}

// The ranks are those of the binomial tables: 40 and 61 around the median of 100.
func TestPercentiles(t *testing.T) {
	var times []time.Duration
	for i := range 100 {
		times = append(times, time.Duration(100-i)*ms)
	}
	if got, want := summarize(times), (Latency{50, 95, 99, Interval{40, 61}, Interval{90, 100}, Interval{97, 0}}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if got, want := summarize(times[:1]), (Latency{P50: 100, P95: 100, P99: 100, P99Interval: Interval{Low: 100}}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

// TestOwnKEM runs the example on both transports, which takes a hooked build.
func TestOwnKEM(t *testing.T) {
	testenv.NeedAllBuilds(t)
	out := testenv.Go(t, ".", "tool", "hybridgo", "run", "./examples/ownkem")
	measured := 0
	for line := range strings.Lines(out) {
		var sent, received int
		if _, err := fmt.Sscanf(line, "x25519_frodo640 ecdsa_p256 %d %d", &sent, &received); err == nil && sent > 9648 && received > 9752 && strings.HasSuffix(line, " 0\n") {
			measured++
		}
	}
	if measured != 2 {
		t.Errorf("want two rows with FrodoKEM's sizes and no failure:\n%s", out)
	}
}
