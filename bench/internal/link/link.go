// Package link emulates the path between one client and one server, in real
// time, and keeps a trace of every packet.
package link

import (
	"math/rand/v2"
	"slices"
	"sync"
	"time"
)

// A Side is one end of a link.
type Side int

// The two ends.
const (
	Client Side = iota
	Server
)

// Peer returns the other end.
func (s Side) Peer() Side { return 1 - s }

// Config describes each of the two directions, which are independent.
type Config struct {
	Delay     time.Duration
	Jitter    time.Duration // a packet's delay is uniform within this of Delay; none overtakes
	Loss      float64       // of each packet, from 0 to 1
	Bandwidth int64         // in bits per second; 0 is no cap
	Queue     int           // how many packets may wait for bandwidth; 0 is no limit
	MTU       int           // larger packets are dropped
}

// A Packet is one entry of a trace.
type Packet struct {
	From Side
	Data []byte

	// Hop is one more than the highest Hop that the sender had received: the
	// length of the longest chain of crossings that can have led to this packet.
	Hop int

	Sent    time.Time
	Due     time.Time // zero if the packet was dropped
	Arrived time.Time // zero until then; later than Due by the time spent waiting for a CPU
}

// A Link carries packets both ways until it is closed.
type Link struct {
	config  Config
	closed  chan struct{}
	running sync.WaitGroup

	mu    sync.Mutex
	trace []*Packet
	ends  [2]end
}

// An end is one side's state as a sender.
type end struct {
	random     *rand.Rand
	inFlight   chan *Packet
	departures []time.Time // of the packets that wait for bandwidth
	lastDue    time.Time
	highestHop int
}

// maxInFlight is far more packets than a handshake has.
const maxInFlight = 1024

// New returns a link. The nth packet of a direction meets the same loss and
// jitter on every link with the same seed and number.
func New(config Config, seed uint64, number int) *Link {
	l := &Link{config: config, closed: make(chan struct{})}
	for side := range l.ends {
		// PCG's streams start alike for neighbouring seeds, so draw the real ones.
		mix := rand.New(rand.NewPCG(seed, 2*uint64(number)+uint64(side)))
		l.ends[side] = end{random: rand.New(rand.NewPCG(mix.Uint64(), mix.Uint64())), inFlight: make(chan *Packet, maxInFlight)}
	}
	return l
}

// MTU returns the size of the largest packet that the link carries.
func (l *Link) MTU() int { return l.config.MTU }

// Attach has receive called with each packet for side, which it must not change.
func (l *Link) Attach(side Side, receive func([]byte)) {
	l.running.Go(func() {
		for {
			select {
			case <-l.closed:
				return
			case p := <-l.ends[side.Peer()].inFlight:
				if !l.await(p.Due) {
					return
				}
				l.mu.Lock()
				p.Arrived = time.Now()
				l.ends[side].highestHop = max(l.ends[side].highestHop, p.Hop)
				l.mu.Unlock()
				receive(p.Data)
			}
		}
	})
}

// await reports whether the link is still open when the time has come.
func (l *Link) await(due time.Time) bool {
	if coarse := time.Until(due) - timerSlack; coarse > 0 {
		select {
		case <-l.closed:
			return false
		case <-time.After(coarse):
		}
	}
	sleepUntil(due)
	return true
}

// Send copies a packet onto the link, and never blocks. The packet takes up
// headers more bytes than data has.
func (l *Link) Send(from Side, data []byte, headers int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	e := &l.ends[from]
	p := &Packet{From: from, Data: slices.Clone(data), Hop: e.highestHop + 1, Sent: time.Now()}
	l.trace = append(l.trace, p)
	if len(e.inFlight) < maxInFlight {
		if p.Due = e.schedule(l.config, p.Sent, len(data)+headers); !p.Due.IsZero() {
			e.inFlight <- p
		}
	}
}

// schedule returns when a packet of that size arrives, or zero if it never does.
func (e *end) schedule(c Config, now time.Time, size int) time.Time {
	lost := e.random.Float64() < c.Loss
	jitter := time.Duration((2*e.random.Float64() - 1) * float64(c.Jitter))

	for len(e.departures) > 0 && !e.departures[0].After(now) {
		e.departures = e.departures[1:]
	}
	waiting := len(e.departures)
	if size > c.MTU || c.Queue > 0 && waiting >= c.Queue {
		return time.Time{}
	}
	departure := now
	if c.Bandwidth > 0 {
		if waiting > 0 {
			departure = e.departures[waiting-1]
		}
		departure = departure.Add(time.Duration(8 * int64(size) * int64(time.Second) / c.Bandwidth))
		e.departures = append(e.departures, departure)
	}
	if lost {
		return time.Time{}
	}
	if due := departure.Add(c.Delay + jitter); due.After(e.lastDue) {
		e.lastDue = due
	}
	return e.lastDue
}

// Trace returns the packets sent so far, in order.
func (l *Link) Trace() []Packet {
	l.mu.Lock()
	defer l.mu.Unlock()
	trace := make([]Packet, len(l.trace))
	for i, p := range l.trace {
		trace[i] = *p
	}
	return trace
}

// Close ends delivery.
func (l *Link) Close() {
	close(l.closed)
	l.running.Wait()
}
