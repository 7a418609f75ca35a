package gauss

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestFixedInPieces(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	values := []float64{0, math.Nextafter(1, 0), 0.5, math.SmallestNonzeroFloat64}
	for range 100_000 {
		x := math.Ldexp(random.Float64(), -random.IntN(70))
		values = append(values, x, -x/(1<<40)) // rounding can leave the sampler's remainder just below zero
	}
	for _, x := range values {
		if got, want := fixedInPieces(x), uint64(int64(x*(1<<63)))<<1; got != want {
			t.Fatalf("%x gives %x, not %x", x, got, want)
		}
	}
}
