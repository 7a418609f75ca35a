//go:build !purego

package mlkem

import (
	"math/rand/v2"
	"testing"
)

// A machine with AVX-512 would otherwise never run the AVX2 permutation.
func TestBothPermutations(t *testing.T) {
	if !Accelerated {
		t.Skip("needs AVX2")
	}
	var want states
	for i := range 25 * ways {
		want.lanes[i/ways][i%ways] = rand.Uint64()
	}
	chosen, narrow := want, want
	permuteGeneric(&want)
	permute(&chosen)
	permuteAVX2(&narrow.lanes, &narrow.scratch, &roundConstants)
	if chosen.lanes != want.lanes || narrow.lanes != want.lanes {
		t.Error("a permutation differs from its twin")
	}
}
