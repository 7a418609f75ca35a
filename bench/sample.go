package bench

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/hybridtls/hybridtls/bench/internal/link"
	"github.com/hybridtls/hybridtls/report"
)

// A sample is what one connection showed.
type sample struct {
	err                  error
	handshake, firstByte time.Duration // firstByte is zero if a remote server gave none
	bytes, packets       [2]int        // by sender
	roundTrips           int
	clientWaits          int
	headroom             *Headroom
	clientHeadroom       *Headroom // nil unless it has sent a chain
	report               report.Report
	late                 time.Duration // the longest that a packet waited for a CPU
}

func (s sample) totalTrips() int { return s.roundTrips + s.clientWaits }

// An exchange is the client's view of one connection: a handshake, a request
// and the first byte of the response.
type exchange struct {
	priming         bool // the aim is to get a ticket
	secured, served time.Time
	report          report.Report
}

// awaitTicket holds a priming connection open until it has its ticket.
func (s *setup) awaitTicket(ctx context.Context, x *exchange) error {
	if !x.priming {
		return nil
	}
	select {
	case <-s.ticket.filled:
		return nil
	case <-ctx.Done():
		return errors.New("the server sent no session ticket")
	}
}

// times returns a sample of an exchange whose first packet left at start.
func (x *exchange) times(start time.Time) sample {
	s := sample{handshake: x.secured.Sub(start), report: x.report}
	if !x.served.IsZero() {
		s.firstByte = x.served.Sub(start)
	}
	return s
}

// failed returns a sample whose error reads the same for the same cause.
func (x *exchange) failed(ctx context.Context, err error) sample {
	stage := "handshake"
	if !x.secured.IsZero() {
		stage = "after the handshake"
	}
	if netErr, ok := errors.AsType[net.Error](err); x.served.IsZero() && (ctx.Err() != nil || ok && netErr.Timeout()) {
		return sample{err: fmt.Errorf("%s: timeout", stage)}
	}
	text := err.Error()
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Addr != nil {
		text = strings.Replace(text, op.Error(), op.Err.Error(), 1) // without the ports
	}
	return sample{err: fmt.Errorf("%s: %s", stage, text)}
}

// A crossing is a packet that belongs to the handshake.
type crossing struct {
	link.Packet
	payload int
}

// count adds what the client sent and what reached it.
func (s *sample) count(crossings []crossing) {
	for _, c := range crossings {
		if c.From == link.Client || !c.Arrived.IsZero() {
			s.bytes[c.From] += c.payload
			s.packets[c.From]++
		}
	}
}

// fromTrace returns the sample of an exchange on an emulated link. Of the
// headroom it fills in what does not depend on the transport.
func (x *exchange) fromTrace(trace []link.Packet, crossings []crossing) sample {
	s := x.times(trace[0].Sent)
	s.count(crossings)
	for _, p := range trace {
		if !p.Arrived.IsZero() {
			s.late = max(s.late, p.Arrived.Sub(p.Due))
		}
	}
	s.headroom = new(Headroom)
	firstHop, lastHop := 0, 0
	for _, c := range crossings {
		if c.From == link.Server && c.payload > 0 && !c.Arrived.IsZero() && !c.Arrived.After(x.secured) {
			if firstHop == 0 {
				firstHop = c.Hop
			}
			lastHop = c.Hop
			s.headroom.FlightBytes += c.payload
		}
	}
	s.roundTrips, s.headroom.Hit = lastHop/2, lastHop > firstHop
	for _, p := range trace { // the answer takes one round trip, unless the request had to wait
		if p.From == link.Server && !p.Arrived.IsZero() && !p.Arrived.After(x.served) {
			s.clientWaits = max(s.clientWaits, p.Hop/2-s.roundTrips-1)
		}
	}
	return s
}

// limitClient sets the client's last flight against its window.
func (s *sample) limitClient(crossings []crossing, limit Limit, window int) {
	h := &Headroom{Limit: limit, LimitBytes: window, Hit: s.clientWaits > 0}
	for _, c := range crossings {
		if c.From == link.Client && c.Hop > 2*s.roundTrips {
			h.FlightBytes += c.payload
		}
	}
	h.BytesLeft, s.clientHeadroom = window-h.FlightBytes, h
}

// disturbed reports whether waiting for a CPU may have added noticeably to the time.
func (s *sample) disturbed() bool {
	return s.err == nil && s.late > 250*time.Microsecond+s.handshake/50
}

// tally fills in the parts of a row that come from its samples.
func (r *Row) tally(samples []sample, timeout time.Duration) {
	r.Handshakes, r.TimeoutMS = len(samples), milliseconds(timeout)
	var handshakes, firstBytes []time.Duration
	var bytes, packets [2][]int
	for _, s := range samples {
		if s.err != nil {
			r.Failures++
			if r.FailureCauses == nil {
				r.FailureCauses = make(map[string]int)
			}
			r.FailureCauses[s.err.Error()]++
			handshakes, firstBytes = append(handshakes, timeout), append(firstBytes, timeout)
			continue
		}
		handshakes = append(handshakes, s.handshake)
		if s.firstByte > 0 {
			firstBytes = append(firstBytes, s.firstByte)
		}
		for side := range bytes {
			bytes[side], packets[side] = append(bytes[side], s.bytes[side]), append(packets[side], s.packets[side])
		}
		if s.disturbed() {
			r.Disturbed++
		}
	}
	r.BytesSent, r.BytesReceived = median(bytes[link.Client]), median(bytes[link.Server])
	r.PacketsSent, r.PacketsReceived = median(packets[link.Client]), median(packets[link.Server])
	r.Latency = summarize(handshakes)
	if len(firstBytes) == len(samples) {
		r.FirstByte = new(summarize(firstBytes))
	}
}
