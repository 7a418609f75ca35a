//go:build arm.6 && !purego

package keccak

import "golang.org/x/sys/cpu"

// Ways is the number of states that one permutation serves. One fills the registers.
const Ways = 1

type scratch = struct{}

func permute(s *States) {
	if cpu.ARM.HasNEON {
		permuteNEON(&s.Lanes, &roundConstants)
	} else {
		permuteGeneric(s)
	}
}

//go:noescape
func permuteNEON(state *[25][Ways]uint64, constants *[24]uint64)
