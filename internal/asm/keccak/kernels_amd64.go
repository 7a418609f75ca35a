//go:build !purego

package keccak

import "golang.org/x/sys/cpu"

// Ways is the number of states that one permutation serves.
const Ways = 4

type scratch = [25][Ways]uint64

func permute(s *States) {
	switch {
	case cpu.X86.HasAVX512F && cpu.X86.HasAVX512VL:
		permuteAVX512(&s.Lanes, &roundConstants)
	case cpu.X86.HasAVX2:
		permuteAVX2(&s.Lanes, &s.scratch, &roundConstants)
	default:
		permuteGeneric(s)
	}
}
