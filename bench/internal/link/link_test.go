package link

import (
	"slices"
	"testing"
	"time"
)

const ms = time.Millisecond

// arrivals returns when n packets that are sent at once arrive, or -1 for never.
func arrivals(c Config, seed uint64, number, n, size int) (times []time.Duration) {
	now := time.Now()
	e := &New(c, seed, number).ends[Client]
	for range n {
		if due := e.schedule(c, now, size); due.IsZero() {
			times = append(times, -1)
		} else {
			times = append(times, due.Sub(now))
		}
	}
	return times
}

func TestSchedule(t *testing.T) {
	for name, c := range map[string]struct {
		config Config
		want   []time.Duration
	}{
		"delay":     {Config{Delay: 5 * ms, MTU: 1000}, []time.Duration{5 * ms, 5 * ms, 5 * ms}},
		"bandwidth": {Config{Delay: 5 * ms, Bandwidth: 1e6, MTU: 1000}, []time.Duration{13 * ms, 21 * ms, 29 * ms}},
		"queue":     {Config{Bandwidth: 1e6, Queue: 2, MTU: 1000}, []time.Duration{8 * ms, 16 * ms, -1}},
		"MTU":       {Config{MTU: 999}, []time.Duration{-1, -1, -1}},
		"all lost":  {Config{Loss: 1, MTU: 1000}, []time.Duration{-1, -1, -1}},
	} {
		if got := arrivals(c.config, 1, 0, 3, 1000); !slices.Equal(got, c.want) {
			t.Errorf("%s: packets arrive at %v, want %v", name, got, c.want)
		}
	}
}

// Handshakes have few packets, so the loss must be right across links, from their first packet.
func TestLossAndJitter(t *testing.T) {
	c := Config{Delay: 10 * ms, Jitter: 4 * ms, Loss: 0.1, MTU: 1000}
	lost, early := 0, 0
	for number := range 10_000 {
		switch at := arrivals(c, 1, number, 1, 100)[0]; {
		case at < 0:
			lost++
		case at < 6*ms || at > 14*ms:
			t.Fatalf("a packet took %v", at)
		case at < 8*ms:
			early++
		}
	}
	if lost < 900 || lost > 1100 || early < 2100 || early > 2400 {
		t.Errorf("of 10000 packets %d were lost and %d early, want about 1000 and 2250", lost, early)
	}

	run := arrivals(c, 7, 3, 100, 100)
	if !slices.Equal(run, arrivals(c, 7, 3, 100, 100)) || slices.Equal(run, arrivals(c, 8, 3, 100, 100)) || slices.Equal(run, arrivals(c, 7, 4, 100, 100)) {
		t.Error("the seed and the number do not decide the run")
	}
	if !slices.IsSorted(slices.DeleteFunc(run, func(at time.Duration) bool { return at < 0 })) {
		t.Error("a packet overtook another")
	}
}

func TestDeliveryAndHops(t *testing.T) {
	l := New(Config{Delay: 3 * ms, MTU: 100}, 1, 0)
	defer l.Close()
	echoed := make(chan string)
	l.Attach(Server, func(data []byte) { l.Send(Server, data, 0) })
	l.Attach(Client, func(data []byte) { echoed <- string(data) })
	for _, word := range []string{"one", "two"} {
		l.Send(Client, []byte(word), 0)
		if <-echoed != word {
			t.Fatalf("%q came back changed", word)
		}
	}
	for i, p := range l.Trace() {
		if p.Hop != i+1 || p.Arrived.Sub(p.Sent) < 3*ms {
			t.Errorf("packet %d has hop %d and took %v", i, p.Hop, p.Arrived.Sub(p.Sent))
		}
	}
}
