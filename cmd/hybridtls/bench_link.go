package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/hybridtls/hybridtls/bench"
)

// linkFlags describe the emulated networks of bench.
type linkFlags struct {
	profiles, losses []string
	rtts             []time.Duration
	jitter           time.Duration
	bandwidth        string
	queue, mtu       int
	sweep            bool
}

var linkFlagNames = []string{"profile", "rtt", "loss", "jitter", "bandwidth", "queue", "mtu", "sweep"}

func (f *linkFlags) add(flags *pflag.FlagSet) {
	flags.StringSliceVar(&f.profiles, "profile", nil, "`NAMES` of networks, from the list above")
	flags.DurationSliceVar(&f.rtts, "rtt", nil, "round-trip `TIMES`, such as 100ms")
	flags.Lookup("rtt").DefValue = ""
	flags.StringSliceVar(&f.losses, "loss", nil, "`PERCENTAGES` of packets lost in each direction, such as 1%")
	flags.DurationVar(&f.jitter, "jitter", 0, "how far a packet's delay may be from half of --rtt")
	flags.StringVar(&f.bandwidth, "bandwidth", "", "`RATE` in each direction, such as 250kbit or 10mbit; 0 for no cap")
	flags.IntVar(&f.queue, "queue", 0, "how many `PACKETS` may wait for bandwidth; 0 for no limit")
	flags.IntVar(&f.mtu, "mtu", 0, "size in `BYTES` of the largest IP packet")
	flags.BoolVar(&f.sweep, "sweep", false, "measure at 10, 50 and 200ms, and at 50ms with 2, 5 and 10% loss, for the plots")
}

func describeProfiles() string {
	var rows [][]string
	for _, profile := range bench.Profiles() {
		rows = append(rows, strings.SplitN("  "+profile.String(), ": ", 2))
	}
	var text strings.Builder
	printTable(&text, rows)
	return text.String()
}

// networks returns each profile with each round-trip time and loss.
func (f *linkFlags) networks(flags *pflag.FlagSet) (networks []bench.Network, err error) {
	if f.sweep && len(f.rtts)+len(f.losses) > 0 {
		return nil, usageErrorf("--sweep has its own round-trip times and losses; give --rtt and --loss without it")
	}
	bases, err := f.bases(flags)
	if err != nil {
		return nil, err
	}
	losses, err := lookupAll("loss", f.losses, parseLoss, func(loss float64) string { return fmt.Sprint(loss) })
	if err != nil {
		return nil, err
	}
	const ms = time.Millisecond
	for _, base := range bases {
		add := func(rtts []time.Duration, losses []float64) {
			for _, rtt := range rtts {
				for _, loss := range losses {
					n := base
					n.RTT, n.Loss = rtt, loss
					if !flags.Changed("jitter") {
						n.Jitter = min(n.Jitter, max(0, rtt/2))
					}
					if !slices.Contains(networks, n) {
						networks = append(networks, n)
					}
				}
			}
		}
		if f.sweep {
			add([]time.Duration{10 * ms, 50 * ms, 200 * ms}, []float64{0})
			add([]time.Duration{50 * ms}, []float64{0.02, 0.05, 0.1})
		} else {
			add(listOr(f.rtts, base.RTT), listOr(losses, base.Loss))
		}
	}
	for _, n := range networks {
		if err := n.Validate(); err != nil {
			return nil, usageError{err}
		}
	}
	return networks, nil
}

func listOr[T any](list []T, value T) []T {
	if len(list) == 0 {
		return []T{value}
	}
	return list
}

// bases returns the profiles, with the flags applied that take one value.
func (f *linkFlags) bases(flags *pflag.FlagSet) (bases []bench.Network, err error) {
	nameOf := func(n bench.Network) string { return n.Name }
	lookup := func(name string) (bench.Network, error) { return lookupName("profile", name, bench.Profiles(), nameOf) }
	if f.profiles == nil && (f.rtts != nil || f.sweep) {
		bases = []bench.Network{{}}
	} else if bases, err = lookupAll("profile", listOr(f.profiles, "broadband"), lookup, nameOf); err != nil {
		return nil, err
	}
	for i := range bases {
		n := &bases[i]
		if flags.Changed("jitter") {
			n.Jitter = f.jitter
		}
		if flags.Changed("queue") {
			n.Queue = f.queue
		}
		if flags.Changed("mtu") {
			n.MTU = f.mtu
		}
		if flags.Changed("bandwidth") {
			if n.Bandwidth, err = parseRate(f.bandwidth); err != nil {
				return nil, err
			}
		}
	}
	return bases, nil
}

// parseLoss wants the percent sign, since 0.5 could mean either of two losses.
func parseLoss(text string) (float64, error) {
	number, isPercent := strings.CutSuffix(strings.TrimSpace(text), "%")
	loss, err := strconv.ParseFloat(number+"e-2", 64)
	if err != nil || !(loss >= 0 && loss <= 1) || !isPercent && loss != 0 {
		return 0, usageErrorf("--loss is %q, want a percentage from 0%% to 100%%, such as 1.5%%", text)
	}
	return loss, nil
}

// parseRate returns bits per second.
func parseRate(text string) (int64, error) {
	if text == "0" {
		return 0, nil
	}
	for unit, bits := range map[string]float64{"k": 1e3, "m": 1e6, "g": 1e9} {
		for _, suffix := range []string{"bit", "bit/s", "bps"} {
			number, ok := strings.CutSuffix(strings.ToLower(text), unit+suffix)
			if rate, err := strconv.ParseFloat(number, 64); ok && err == nil && rate*bits >= 1e3 && rate*bits <= 1e12 {
				return int64(rate * bits), nil
			}
		}
	}
	return 0, usageErrorf("--bandwidth is %q, want a rate from 1kbit to 1000gbit, such as 10mbit", text)
}
