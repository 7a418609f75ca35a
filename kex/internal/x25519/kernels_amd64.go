//go:build !purego

package x25519

import "golang.org/x/sys/cpu"

var (
	hasKernels = cpu.X86.HasADX && cpu.X86.HasBMI2 && cpu.X86.HasAVX2
	hasIFMA    = cpu.X86.HasAVX512IFMA && cpu.X86.HasAVX512VL && cpu.X86.HasAVX512BW
)

func fastestLadder(k *[32]byte, u *element) (x, z element) {
	if hasIFMA {
		return wideLadder(k, u)
	}
	return ladder(k, u)
}

// A quad is four elements side by side, in five limbs of about 51 bits.
type quad = [5][4]uint64

const limbMask = 1<<51 - 1

// ladderIFMA takes (x2, z2, x3, z3) through a ladderStep for each of swaps, which
// are 0 or 2. The factors are (1, 0, 1, x1). It leaves limbs below 2^51 + 2^17.
//
//go:noescape
func ladderIFMA(state, factors *quad, swaps *[255]byte)

// wideLadder is ladder, four products at a time.
func wideLadder(k *[32]byte, u *element) (x, z element) {
	state, factors := quad{{1, 0, 0, 1}}, quad{{1, 0, 1, 0}}
	for i, limb := range [5]uint64{u[0], u[0]>>51 | u[1]<<13, u[1]>>38 | u[2]<<26, u[2]>>25 | u[3]<<39, u[3] >> 12} {
		state[i][2], factors[i][3] = limb&limbMask, limb&limbMask
	}
	var swaps [255]byte
	var previous byte
	for i := range swaps {
		t := 254 - i
		bit := k[t/8] >> (t % 8) & 1
		swaps[i], previous = (bit^previous)<<1, bit
	}
	ladderIFMA(&state, &factors, &swaps)
	return gather(&state, 0), gather(&state, 1)
}

// gather returns one element of q.
func gather(q *quad, lane int) element {
	var l [5]uint64
	for i := range l {
		l[i] = q[i][lane]
	}
	for i := range 4 {
		l[i], l[i+1] = l[i]&limbMask, l[i+1]+l[i]>>51
	}
	return element{l[0] | l[1]<<51, l[1]>>13 | l[2]<<38, l[2]>>26 | l[3]<<25, l[3]>>39 | l[4]<<12}
}
