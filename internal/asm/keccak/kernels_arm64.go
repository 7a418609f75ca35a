//go:build !purego

package keccak

import "golang.org/x/sys/cpu"

// Ways is the number of states that one permutation serves.
const Ways = 2

type scratch = struct{}

func permute(s *States) {
	if cpu.ARM64.HasSHA3 {
		permuteSHA3(&s.Lanes, &roundConstants)
	} else {
		permuteNEON(&s.Lanes, &roundConstants)
	}
}

//go:noescape
func permuteNEON(state *[25][Ways]uint64, constants *[24]uint64)

//go:noescape
func permuteSHA3(state *[25][Ways]uint64, constants *[24]uint64)
