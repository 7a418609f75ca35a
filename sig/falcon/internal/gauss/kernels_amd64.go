//go:build !purego

package gauss

import "golang.org/x/sys/cpu"

func blocks(out *[bufferSize]byte, state *[16]uint32, last *[2][lanes]uint32) {
	if cpu.X86.HasAVX2 {
		blocksAVX2(out, state, last)
	} else {
		blocksGeneric(out, state, last)
	}
}
