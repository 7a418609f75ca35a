//go:build (arm64 || arm.6) && !purego

package x448

import (
	"math/big"
	"math/rand/v2"
	"testing"
)

func init() { tracedStep = ladderStep }

// The step has sums and differences of its own, whose second carry no random input reaches.
func TestLadderStepOnEdgeValues(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 5_000 {
		var in [5]element
		for i := range in {
			in[i] = edgy(random)
		}
		got, want, swap := in, in, random.Uint64N(2)
		ladderStep(&got, swap)
		portableStep(&want, swap)
		for i := range got {
			if d := new(big.Int).Sub(value(got[i]), value(want[i])); d.Mod(d, prime).Sign() != 0 {
				t.Fatalf("with a swap of %d, element %d of %v becomes %v, want %v", swap, i, in, got[i], want[i])
			}
		}
	}
}
