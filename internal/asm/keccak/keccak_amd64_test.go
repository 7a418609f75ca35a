//go:build !purego

package keccak

import (
	"math/rand/v2"
	"testing"

	"golang.org/x/sys/cpu"
)

// A machine with AVX-512 would otherwise never run the AVX2 permutation.
func TestBothPermutations(t *testing.T) {
	if !cpu.X86.HasAVX2 {
		t.Skip("needs AVX2")
	}
	var want States
	for i := range 25 * Ways {
		want.Lanes[i/Ways][i%Ways] = rand.Uint64()
	}
	chosen, narrow := want, want
	permuteGeneric(&want)
	permute(&chosen)
	permuteAVX2(&narrow.Lanes, &narrow.scratch, &roundConstants)
	if chosen.Lanes != want.Lanes || narrow.Lanes != want.Lanes {
		t.Error("a permutation differs from its twin")
	}
}
