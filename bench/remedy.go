package bench

import (
	"context"

	"github.com/hybridtls/hybridtls/internal/engine/settings"
)

// Savings are the settings that can save a large chain's round trip.
type Savings struct {
	// HelloSize pads the client's hello on QUIC, as tlsext.WithHelloSize does.
	HelloSize int `json:"hello_size,omitempty"`

	// AnnounceCAs gives each side the other's CA certificates for tlsext.WithAnnouncedCAs.
	AnnounceCAs bool `json:"announce_cas,omitempty"`
}

// A Remedy is a choice of savings under which a row was seen to need fewer round trips.
type Remedy struct {
	Savings
	TotalRoundTrips int `json:"total_round_trips"`
}

// remedies tries each saving that the row lacks, and both together if neither does the whole job.
func (s *setup) remedies(ctx context.Context, cost cost, mtu int, without sample) (found []Remedy) {
	least := 1
	if s.Transport == TCP {
		least++
	}
	best := without.totalTrips()
	try := func(savings Savings, toBeat int) sample {
		other := &setup{Case: s.Case, group: s.group, cert: s.cert}
		other.Savings = savings
		if savings == s.Savings || other.configure() != nil { // as in a build without the hook
			return without
		}
		result := batch{setup: other, cost: cost}.reference(ctx, mtu)
		if result.headroom == nil {
			return without
		}
		if trips := result.totalTrips(); trips < toBeat {
			found, best = append(found, Remedy{savings, trips}), min(best, trips)
		}
		return result
	}
	if best <= least {
		return nil
	}
	announced := try(Savings{s.HelloSize, true}, without.totalTrips())
	if s.Transport == QUIC {
		try(Savings{helloFor(without), s.AnnounceCAs}, without.totalTrips())
		if best > least {
			try(Savings{helloFor(announced), true}, best)
		}
	}
	return found
}

// helloFor returns a round size of hello that leaves room for a sample's flight.
func helloFor(s sample) int {
	const step = 100
	return min((s.headroom.FlightBytes/3+step)/step*step, settings.MaxQUICHello)
}
