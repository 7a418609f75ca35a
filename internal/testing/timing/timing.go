// Package timing looks for timing leaks in the manner of dudect (Reparaz,
// Balasch and Verbauwhede, "Dude, is my code constant time?"): it times an
// operation on two classes of input in random order, and asks Welch's t-test
// whether the times differ.
//
// The tests need a quiet machine, so they run only by hand:
//
//	HYBRIDTLS_TIMING=1 go test -p 1 -v -run Timing ./...
//
// A larger number multiplies the samples. A pass shows that no leak was large
// enough to see, so pair each test with a leaky control.
package timing

import (
	"math"
	"math/rand/v2"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"testing"
	"time"
)

// threshold is the |t| beyond which a difference is taken to be real.
const threshold = 5

// An Experiment times Run on two classes of input.
type Experiment[T any] struct {
	// Samples is the number of calls to time.
	Samples int

	// Prepare returns an input of the fixed class or of the random one. It is
	// not timed, but it should allocate and touch memory alike for both.
	Prepare func(fixed bool) T

	// Run is the operation. It should last 100 ns or more.
	Run func(T)
}

// ByHand skips the test unless $HYBRIDTLS_TIMING is set, and returns its value.
func ByHand(t testing.TB) (scale int) {
	t.Helper()
	value := os.Getenv("HYBRIDTLS_TIMING")
	if value == "" {
		t.Skip("set HYBRIDTLS_TIMING=1 to run timing tests")
	}
	scale, err := strconv.Atoi(value)
	if err != nil || scale < 1 {
		t.Fatalf("HYBRIDTLS_TIMING is %q, want a positive integer", value)
	}
	return scale
}

// WantConstant fails the test if the classes' times differ.
func (e Experiment[T]) WantConstant(t testing.TB) {
	t.Helper()
	if e.leaks(t) {
		t.Error("the time depends on the class of input")
	}
}

// WantLeak fails the test unless the classes' times differ. It is for controls.
func (e Experiment[T]) WantLeak(t testing.TB) {
	t.Helper()
	if !e.leaks(t) {
		t.Error("a deliberate leak went unseen: take more samples, or use a quieter machine")
	}
}

func (e Experiment[T]) leaks(t testing.TB) bool {
	t.Helper()
	samples := e.measure(e.Samples * ByHand(t))
	score := largestT(samples)
	if math.IsNaN(score) {
		t.Fatal("too few samples, or the clock is too coarse for this operation")
	}
	t.Logf("|t| = %.1f over %d samples; a leak is above %d", score, len(samples), threshold)
	return score > threshold
}

type sample struct {
	fixed   bool
	elapsed time.Duration
}

// measure prepares inputs a batch ahead, so that preparing one does not disturb
// its own measurement, and collects garbage only while it does.
func (e Experiment[T]) measure(n int) []sample {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	samples := make([]sample, n)
	var inputs [256]T
	for batch := range slices.Chunk(samples, len(inputs)) {
		for i := range batch {
			batch[i].fixed = rand.N(2) == 0
			inputs[i] = e.Prepare(batch[i].fixed)
		}
		percent := debug.SetGCPercent(-1)
		for i := range batch {
			start := time.Now()
			e.Run(inputs[i])
			batch[i].elapsed = time.Since(start)
		}
		debug.SetGCPercent(percent)
	}
	return samples
}

// largestT returns the largest |t| over all samples and over the fastest parts
// of them, which interruptions have not touched. It is NaN if none is defined.
func largestT(samples []sample) float64 {
	times := make([]time.Duration, len(samples))
	for i, s := range samples {
		times[i] = s.elapsed
	}
	slices.Sort(times)
	largest := math.NaN()
	for _, part := range []float64{1, 0.99, 0.9, 0.75, 0.5, 0.25} {
		limit := times[int(part*float64(len(times)-1))]
		var fixed, random moments
		for _, s := range samples {
			switch {
			case s.elapsed > limit:
			case s.fixed:
				fixed.add(float64(s.elapsed))
			default:
				random.add(float64(s.elapsed))
			}
		}
		t := math.Abs(fixed.mean-random.mean) / math.Sqrt(fixed.varianceOfMean()+random.varianceOfMean())
		if t > largest || math.IsNaN(largest) {
			largest = t
		}
	}
	return largest
}

// moments accumulates by Welford's method.
type moments struct{ n, mean, squares float64 }

func (m *moments) add(x float64) {
	m.n++
	before := x - m.mean
	m.mean += before / m.n
	m.squares += before * (x - m.mean)
}

func (m *moments) varianceOfMean() float64 { return m.squares / (m.n - 1) / m.n }
