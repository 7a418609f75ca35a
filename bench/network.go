package bench

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/hybridtls/hybridtls/bench/internal/link"
)

// A Network is an emulated path. Everything but RTT applies to each direction
// on its own. The zero value is a perfect link with no delay.
type Network struct {
	Name      string        `json:"name,omitempty"`
	RTT       time.Duration `json:"rtt_ns"`
	Jitter    time.Duration `json:"jitter_ns"`     // a packet's delay is uniform within this of RTT/2
	Loss      float64       `json:"loss"`          // of each packet, from 0 to 1
	Bandwidth int64         `json:"bandwidth_bps"` // in bits per second; no cap if zero
	Queue     int           `json:"queue_packets"` // that may wait for bandwidth; no limit if zero
	MTU       int           `json:"mtu"`           // of IPv4 packets; 1500 if zero
}

// Profiles returns named networks, from the fastest to the slowest. They are
// round figures for a kind of path, not measurements of one.
func Profiles() []Network {
	const ms, kbit, mbit = time.Millisecond, 1000, 1000_000
	return []Network{
		{"datacenter", ms / 2, 0, 0, 10_000 * mbit, 1000, 1500},
		{"broadband", 30 * ms, ms, 0, 50 * mbit, 100, 1500},
		{"4g", 60 * ms, 8 * ms, 0.005, 12 * mbit, 100, 1428},
		{"intercontinental", 150 * ms, ms, 0.001, 100 * mbit, 200, 1500},
		{"lossy-wifi", 40 * ms, 10 * ms, 0.05, 10 * mbit, 50, 1500},
		{"3g", 200 * ms, 25 * ms, 0.01, 1 * mbit, 50, 1428},
		{"satellite", 600 * ms, 10 * ms, 0.005, 5 * mbit, 200, 1500},
		{"nb-iot", 1500 * ms, 150 * ms, 0.01, 30 * kbit, 32, 1358},
	}
}

// Validate returns an error that names the first impossible setting.
func (n Network) Validate() error {
	switch {
	case n.RTT < 0 || n.RTT > time.Minute:
		return fmt.Errorf("bench: the round-trip time is %v, want 0s to 1m", n.RTT)
	case n.Jitter < 0 || n.Jitter > n.RTT/2:
		return fmt.Errorf("bench: the jitter is %v, want 0s to half the round-trip time, %v", n.Jitter, n.RTT/2)
	case !(n.Loss >= 0 && n.Loss <= 1):
		return fmt.Errorf("bench: the loss is %.6g%%, want 0%% to 100%%", 100*n.Loss)
	case n.Bandwidth != 0 && n.Bandwidth < 1000:
		return fmt.Errorf("bench: the bandwidth is %d bit/s, want at least 1000", n.Bandwidth)
	case n.Queue < 0:
		return fmt.Errorf("bench: the queue is %d packets, want 0 or more", n.Queue)
	case n.mtu() < 576 || n.mtu() > 9000:
		return fmt.Errorf("bench: the MTU is %d, want 576 to 9000", n.MTU)
	}
	return nil
}

// String returns the name and the settings that are not those of a perfect link.
func (n Network) String() string {
	parts := []string{fmt.Sprintf("RTT %v", n.RTT)}
	add := func(set bool, format string, value any) {
		if set {
			parts = append(parts, fmt.Sprintf(format, value))
		}
	}
	add(n.Jitter > 0, "jitter %v", n.Jitter)
	add(n.Loss > 0, "loss %.6g%%", 100*n.Loss)
	add(n.Bandwidth > 0, "%.6g Mbit/s", float64(n.Bandwidth)/1e6)
	add(n.Queue > 0, "queue %d", n.Queue)
	add(n.mtu() != defaultMTU, "MTU %d", n.MTU)
	return strings.TrimPrefix(n.Name+": "+strings.Join(parts, ", "), ": ")
}

const defaultMTU = 1500

func (n Network) mtu() int { return cmp.Or(n.MTU, defaultMTU) }

// patience is the default time limit: enough for three lost SYNs, and for a
// large chain on a slow path.
func (n Network) patience() time.Duration {
	limit := 10*time.Second + 20*n.RTT
	if n.Bandwidth > 0 {
		const bits = 8 * 64 << 10
		limit += bits * time.Second / time.Duration(n.Bandwidth)
	}
	return limit.Round(time.Second)
}

func (n Network) open(seed uint64, number int) *link.Link {
	config := link.Config{Delay: n.RTT / 2, Jitter: n.Jitter, Loss: n.Loss, Bandwidth: n.Bandwidth, Queue: n.Queue, MTU: n.mtu()}
	return link.New(config, seed, number)
}
