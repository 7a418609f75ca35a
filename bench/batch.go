package bench

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"time"
)

// An attempt is one connection on a link of its own.
type attempt struct {
	network Network
	seed    uint64
	number  int // with the seed, it decides which packets are lost
	timeout time.Duration
	priming bool
}

func (s *setup) overLink(ctx context.Context, a attempt) sample {
	ctx, cancel := context.WithTimeout(ctx, a.timeout)
	defer cancel()
	l := a.network.open(a.seed, a.number)
	defer l.Close()
	if s.Transport == QUIC {
		return s.overQUIC(ctx, l, &exchange{priming: a.priming})
	}
	return s.overTCP(ctx, l, &exchange{priming: a.priming})
}

// A batch runs many connections of one case, which mostly wait, at the same time.
type batch struct {
	*setup
	cost cost
}

const (
	maxLinks = 128

	// stackCost is about the processor time of a link and its two transports.
	stackCost = 1500 * time.Microsecond
)

// run makes the attempts, with their starts spaced so that they keep the cores
// busy for one part in idle, and calls done with the index and result of each.
func (b batch) run(ctx context.Context, attempts []attempt, idle int, done func(int, sample)) {
	cores := min(runtime.GOMAXPROCS(0), 4)
	gap := (b.cost.client + b.cost.server + stackCost) * time.Duration(idle) / time.Duration(cores)
	links := make(chan struct{}, maxLinks)
	var running sync.WaitGroup
	defer running.Wait()
	for i, a := range attempts {
		links <- struct{}{}
		running.Go(func() {
			done(i, b.overLink(ctx, a))
			<-links
		})
		select {
		case <-ctx.Done():
			return
		case <-time.After(gap):
		}
	}
}

// measure returns n samples, and how many of them were taken more than once.
//
// A disturbed connection is made again with fewer beside it. It meets the same
// losses, so repeating favours neither lucky nor unlucky ones. A failure stands.
func (b batch) measure(ctx context.Context, a attempt, n int, advance func(int)) (samples []sample, repeated int) {
	samples = make([]sample, n)
	attempts := make([]attempt, n)
	for a.number = range attempts {
		attempts[a.number] = a
	}
	b.run(ctx, attempts, 4, func(i int, s sample) {
		samples[i] = s
		advance(1)
	})
	for pass, idle := range []int{8, 8, 16, 16} {
		before := len(attempts)
		attempts = slices.DeleteFunc(attempts, func(a attempt) bool { return ctx.Err() != nil || !samples[a.number].disturbed() })
		if pass > 0 && len(attempts) > max(4, before*3/4) {
			break // the load is not ours, and more tries would only take longer
		}
		repeated = max(repeated, len(attempts))
		b.run(ctx, attempts, idle, func(i int, s sample) {
			if old := &samples[attempts[i].number]; s.err != nil || s.late < old.late {
				*old = s
			}
		})
	}
	return samples, repeated
}

// reference returns a sample from a link on which round trips can be told apart:
// it loses nothing, and a whole flight is out before any answer to it is back.
// A stall can cause a retransmission or split a flight, so it takes the fastest
// of three, and tries again while even that has time which nothing accounts for.
func (b batch) reference(ctx context.Context, mtu int) (best sample) {
	const rtt, tries = 100 * time.Millisecond, 6
	network := Network{RTT: rtt, MTU: mtu}
	samples := make([]sample, 3)
	attempts := slices.Repeat([]attempt{{network: network, timeout: network.patience()}}, len(samples))
	for range tries {
		b.run(ctx, attempts, 4, func(i int, s sample) { samples[i] = s })
		for _, s := range samples {
			if s.headroom != nil && (best.headroom == nil || s.handshake < best.handshake) {
				best = s
			}
		}
		explained := time.Duration(best.roundTrips)*rtt + b.cost.client + b.cost.server
		if best.handshake < explained+rtt/2 {
			break
		}
	}
	return best
}
