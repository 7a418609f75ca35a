package gauss

import (
	"crypto/sha3"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"golang.org/x/crypto/chacha20"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testenv"
	"github.com/hybridtls/hybridtls/internal/testing/timing"
)

const sigmaMin = 1.2778336969128337

func newSampler() *Sampler {
	s := new(Sampler)
	s.Seed(sha3.NewSHAKE256())
	return s
}

func deviation(t *testing.T, sigma, least float64) Deviation {
	d, ok := NewDeviation(1/sigma, least)
	if !ok {
		t.Fatalf("deviation %v is refused", sigma)
	}
	return d
}

func TestDeviationRange(t *testing.T) {
	for _, sigma := range []float64{0, -1.5, 1.2778, 1.8206, math.Inf(1), math.NaN()} {
		if _, ok := NewDeviation(1/sigma, sigmaMin); ok {
			t.Errorf("deviation %v is accepted", sigma)
		}
	}
}

// TestChaCha compares both kernels with x/crypto, across a carry in the counter.
func TestChaCha(t *testing.T) {
	const start = 1<<32 - 11
	seed := binary.LittleEndian.AppendUint64(sha3.SumSHAKE256(nil, 48), start)
	c := newCipher(seed)
	for counter := uint64(start); counter < start+3*lanes; counter += lanes {
		var got, twin, want [bufferSize]byte
		var last [2][lanes]uint32
		for lane := range lanes {
			tail := binary.LittleEndian.Uint64(seed[40:]) ^ (counter + uint64(lane))
			last[0][lane], last[1][lane] = uint32(tail), uint32(tail>>32)
			stream := Must(chacha20.NewUnauthenticatedCipher(seed[:32], binary.LittleEndian.AppendUint64(seed[36:40:40], tail)))
			stream.SetCounter(binary.LittleEndian.Uint32(seed[32:]))
			for word := range 16 {
				out := want[4*(lanes*word+lane):][:4]
				stream.XORKeyStream(out, out)
			}
		}
		c.next(&got)
		blocksGeneric(&twin, &c.state, &last)
		if got != want || twin != want {
			t.Errorf("counter %#x: chosen kernel right: %v, portable one right: %v", counter, got == want, twin == want)
		}
	}
}

// TestTableEdges reaches the far tails, which no statistical test can.
func TestTableEdges(t *testing.T) {
	for i, e := range rcdt {
		if at, under := baseSampler(e.hi, e.lo), baseSampler(e.hi, e.lo-1); int(at) != i || int(under) != i+1 {
			t.Errorf("at and under rcdt[%d]: %d and %d", i, at, under)
		}
	}
	for _, c := range [][3]uint64{{0, 1 << 63, 5}, {0, math.MaxUint64, 5}, {1, 0, 5}, {255, 0, 0}, {255, math.MaxUint64, 0}} {
		if got := baseSampler(c[0], c[1]); uint64(got) != c[2] {
			t.Errorf("baseSampler(%#x, %#x) = %d, want %d", c[0], c[1], got, c[2])
		}
	}
	for i, e := range keyTail {
		if at, under := tailCount(e), tailCount(e-1); int(at) != i || int(under) != i+1 {
			t.Errorf("at and under keyTail[%d]: %d and %d", i, at, under)
		}
	}
}

func TestThreshold(t *testing.T) {
	// Past 63·ln 2 the shift saturates.
	for x := 0.0; x < 120; x += 0.001 {
		got, want := float64(threshold(x, 3<<62)), 0.75*math.Exp(-x)*(1<<64)
		if math.Abs(got-want) > 1+want/(1<<44) {
			t.Fatalf("threshold(%v) = %v, want %v", x, got, want)
		}
	}
}

// TestEstimate tries both ends of every step of the estimate's exponent, and the
// threshold falls in between. It is what keeps the samples exactly the specification's.
func TestEstimate(t *testing.T) {
	for step := range 180 << 16 {
		if step >= 10<<16 && step%101 != 0 { // the top byte is zero from 8 on
			continue
		}
		for _, x := range []float64{float64(step) + 0.000001, float64(step) + 0.999999} {
			x *= math.Ln2 / (1 << 16)
			for _, scale := range []uint64{math.MaxUint64 - 1, 1<<63 | rand.Uint64()} {
				if got, top := estimate(x, scale), int32(threshold(x, scale)>>56); got != top && got != top-1 {
					t.Fatalf("estimate(%v, %#x) = %d, and the top byte is %d", x, scale, got, top)
				}
			}
		}
	}
}

type samplerZCase struct {
	Mu, Sigma, Sigmin, Z float64
	Octets               string
}

// littleEndian reverses the 72-bit value of each trial. To find where a trial
// ends, it works out the threshold in floating point.
func (c samplerZCase) littleEndian(octets []byte) {
	for len(octets) > 0 {
		slices.Reverse(octets[:9])
		z0 := float64(baseSampler(uint64(octets[8]), binary.LittleEndian.Uint64(octets)))
		z := []float64{-z0, z0 + 1}[octets[9]&1] - (c.Mu - math.Floor(c.Mu))
		chance := c.Sigmin / c.Sigma * math.Exp(z0*z0*baseWeight-z*z/(2*c.Sigma*c.Sigma))
		octets = octets[10:]
		for limit := uint64(chance * (1 << 64)); octets[0] == byte(limit>>56); limit <<= 8 {
			octets = octets[1:]
		}
		octets = octets[1:]
	}
}

func TestSamplerZKnownAnswers(t *testing.T) {
	for file, count := range map[string]int{"samplerz-512.json": 1024, "samplerz-1024.json": 2048} {
		text := Must(os.ReadFile(testenv.Vectors(t, "falcon", file)))
		var cases []samplerZCase
		if err := json.Unmarshal(text, &cases); err != nil || len(cases) != count {
			t.Fatalf("%s: %d cases, error %v", file, len(cases), err)
		}
		for i, c := range cases {
			var s Sampler
			n := Must(hex.Decode(s.buf[:], []byte(c.Octets)))
			c.littleEndian(s.buf[:n])
			sigma := deviation(t, c.Sigma, c.Sigmin)
			if z := s.SamplerZ(c.Mu, &sigma); z != c.Z || int(s.offset) != n {
				t.Errorf("%s, case %d: %v from %d bytes, want %v from %d", file, i, z, s.offset, c.Z, n)
			}
		}
	}
}

// chiSquared scores draws against the discrete Gaussian. There are at most 17
// degrees of freedom, so a true sampler passes 60 about once in a million tries.
func chiSquared(draws int, mu, sigma float64, draw func() float64) (score float64) {
	const reach = 8
	bin := func(z float64) int { return reach + int(max(-reach, min(reach, z-math.Round(mu)))) }
	var seen, weight [2*reach + 1]float64
	var total float64
	for z := math.Round(mu) - 40; z < mu+40; z++ {
		w := math.Exp(-(z - mu) * (z - mu) / (2 * sigma * sigma))
		weight[bin(z)] += w
		total += w
	}
	for range draws {
		seen[bin(draw())]++
	}
	for i := range seen {
		want := weight[i] / total * float64(draws)
		score += (seen[i] - want) * (seen[i] - want) / max(want, 5)
	}
	return score
}

func TestSamplerZDistribution(t *testing.T) {
	draws, bias := 500_000, 0.03
	if testing.Short() {
		draws, bias = 20_000, 0.15
	}
	s := newSampler()
	for _, sigma := range []float64{1.278, 1.55, 1.8204} {
		d := deviation(t, sigma, sigmaMin)
		for _, mu := range []float64{0, -7, 0.5, -0.001, -91.904, 4321.25} {
			if score := chiSquared(draws, mu, sigma, func() float64 { return s.SamplerZ(mu, &d) }); score > 60 {
				t.Errorf("mu %v, sigma %v: χ² = %.0f", mu, sigma, score)
			}
		}
		if score := chiSquared(draws, 0, sigma, func() float64 { return s.SamplerZ(bias, &d) }); score <= 60 {
			t.Errorf("sigma %v: a centre that is off by %v went unseen: χ² = %.0f", sigma, bias, score)
		}
	}
}

func TestTimingSamplerZ(t *testing.T) {
	timing.ByHand(t)
	type call struct {
		mu    float64
		sigma Deviation
	}
	s := newSampler()
	experiment := func(leaky bool) timing.Experiment[[8]call] {
		return timing.Experiment[[8]call]{
			Samples: 1_000_000,
			Prepare: func(fixed bool) (calls [8]call) {
				for i := range calls {
					mu, sigma := 200*rand.Float64()-100, 1.28+0.54*rand.Float64()
					if fixed {
						mu, sigma = 0, 1.28
					}
					calls[i] = call{mu, deviation(t, sigma, sigmaMin)}
					if leaky {
						calls[i].sigma.scale = math.MaxUint64
					}
				}
				return calls
			},
			Run: func(calls [8]call) {
				for i := range calls {
					s.SamplerZ(calls[i].mu, &calls[i].sigma)
				}
			},
		}
	}
	t.Run("sampler", func(t *testing.T) { experiment(false).WantConstant(t) })
	// Without the factor σ_min/σ′ the samples are right, but the trials reveal σ′.
	t.Run("control", func(t *testing.T) { experiment(true).WantLeak(t) })
}
