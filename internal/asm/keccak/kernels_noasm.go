//go:build (!amd64 && !arm64 && !arm.6) || purego

package keccak

// Ways is the number of states that one permutation serves.
const Ways = 1

type scratch = struct{}

func permute(s *States) { permuteGeneric(s) }
