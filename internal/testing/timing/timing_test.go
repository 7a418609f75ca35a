package timing

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"
)

func TestLargestT(t *testing.T) {
	// Times of about 1 µs, one in fifty of them interrupted for up to 1 ms.
	simulate := func(leak time.Duration) []sample {
		random := rand.New(rand.NewPCG(1, 2))
		samples := make([]sample, 20000)
		for i := range samples {
			s := sample{random.IntN(2) == 0, time.Duration(1000 + 50*random.NormFloat64())}
			if s.fixed {
				s.elapsed += leak
			}
			if random.IntN(50) == 0 {
				s.elapsed += time.Duration(random.IntN(1e6))
			}
			samples[i] = s
		}
		return samples
	}
	if got := largestT(simulate(0)); !(got < threshold) {
		t.Errorf("with no leak, |t| = %.1f", got)
	}
	if got := largestT(simulate(10)); !(got > threshold) {
		t.Errorf("with a leak of 10 ns, |t| = %.1f", got)
	}
	if got := largestT(make([]sample, 100)); !math.IsNaN(got) {
		t.Errorf("with a stopped clock, |t| = %.1f, want NaN", got)
	}
}
