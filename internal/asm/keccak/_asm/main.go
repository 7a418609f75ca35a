// This program writes the amd64 kernels of package keccak.
package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"

	. "github.com/hybridtls/hybridtls/internal/asm/_avo"
)

//go:generate go run . -pkg keccak -out ../avx_amd64.s -stubs ../avx_amd64.go

func main() {
	ConstraintExpr("!purego")
	keccakAVX2()
	keccakAVX512()
	Generate()
}

// Both kernels are Keccak-p[1600, 24] (FIPS 202, Section 3.3) on four states.
// A vector holds the same lane of each, and lane (x, y) has the index x + 5y.

// source returns the lane that π moves to lane i (Algorithm 3).
func source(i int) int {
	x, y := i%5, i/5
	return (x+3*y)%5 + 5*x
}

// rotation returns the amount by which ρ rotates lane i (Algorithm 2).
func rotation(i int) int {
	for t, x, y := 0, 1, 0; t < 24; t, x, y = t+1, y, (2*x+3*y)%5 {
		if x+5*y == i {
			return (t + 1) * (t + 2) / 2 % 64
		}
	}
	return 0
}

func broadcast(m Mem, into Register) Register {
	VPBROADCASTQ(m, into)
	return into
}

// keccakAVX2 has too few registers for the state, so its rounds go to scratch and back.
func keccakAVX2() {
	Kernel("permuteAVX2", "func(state, scratch *[25][4]uint64, constants *[24]uint64)", func() {
		state, scratch, constants := Pointer("state"), Pointer("scratch"), Pointer("constants")
		Loop("rounds", 2, 24, func(i Register) {
			round(scratch, state, constants.Idx(i, 8))
			round(state, scratch, constants.Idx(i, 8).Offset(8))
		})
	})
}

func round(to, from, constant Mem) {
	rotate := func(v VecVirtual, n int) VecVirtual {
		switch n {
		case 0:
			return v
		case 1:
			return Apply3(VPOR, Apply(VPADDQ, v, v), Apply(VPSRLQ, v, U8(63)))
		case 8:
			return Apply(VPSHUFB, v, Table(Repeat(0x0007, 0x0201, 0x0403, 0x0605, 0x080F, 0x0A09, 0x0C0B, 0x0E0D)))
		case 56:
			return Apply(VPSHUFB, v, Table(Repeat(0x0201, 0x0403, 0x0605, 0x0007, 0x0A09, 0x0C0B, 0x0E0D, 0x080F)))
		}
		return Apply3(VPOR, Apply(VPSLLQ, v, U8(n)), Apply(VPSRLQ, v, U8(64-n)))
	}
	var c, d, b [5]VecVirtual
	for x := range c {
		c[x] = Fetch(from.Offset(x * YMMSize))
		for y := 1; y < 5; y++ {
			VPXOR(from.Offset((x+5*y)*YMMSize), c[x], c[x])
		}
	}
	for x := range d {
		d[x] = Apply3(VPXOR, c[(x+4)%5], rotate(c[(x+1)%5], 1))
	}
	for y := range 5 {
		for x := range b {
			i := source(x + 5*y)
			b[x] = rotate(Apply3(VPXOR, d[i%5], from.Offset(i*YMMSize)), rotation(i))
		}
		for x := range b {
			lane := Apply3(VPXOR, b[x], Apply3(VPANDN, b[(x+1)%5], b[(x+2)%5]))
			if x == 0 && y == 0 {
				VPXOR(broadcast(constant, YMM()), lane, lane)
			}
			VMOVDQU(lane, to.Offset((x+5*y)*YMMSize))
		}
	}
}

// keccakAVX512 keeps the state in registers. Its vectors are still 256 bits
// wide, which does not lower the clock of any CPU.
func keccakAVX512() {
	const xor3, chi = U8(0x96), U8(0xD2) // truth tables of a^b^c and a^(^b&c)
	Kernel("permuteAVX512", "func(state *[25][4]uint64, constants *[24]uint64)", func() {
		state, constants := Pointer("state"), Pointer("constants")
		a := []Register{Y0, Y1, Y2, Y3, Y4, Y5, Y6, Y7, Y8, Y9, Y10, Y11, Y12, Y13, Y14, Y15, Y16, Y17, Y18, Y19, Y20, Y21, Y22, Y23, Y24}
		c, t, u := []Register{Y25, Y26, Y27, Y28, Y29}, Y30, Y31
		for i, lane := range a {
			VMOVDQU64(state.Offset(i*YMMSize), lane)
		}
		Loop("rounds", 1, 24, func(r Register) {
			for x := range c {
				VMOVDQA64(a[x], c[x])
				VPTERNLOGQ(xor3, a[x+5], a[x+10], c[x])
				VPTERNLOGQ(xor3, a[x+15], a[x+20], c[x])
			}
			for x := range c {
				VPROLQ(U8(1), c[(x+1)%5], t)
				for y := range 5 {
					VPTERNLOGQ(xor3, t, c[(x+4)%5], a[x+5*y])
				}
			}
			// π is one cycle through all lanes but the first.
			VMOVDQA64(a[1], t)
			i := 1
			for ; source(i) != 1; i = source(i) {
				VPROLQ(U8(rotation(source(i))), a[source(i)], a[i])
			}
			VPROLQ(U8(rotation(1)), t, a[i])
			for y := range 5 {
				row := append(a[5*y:5*y+5:5*y+5], t, u)
				VMOVDQA64(row[0], t)
				VMOVDQA64(row[1], u)
				for x := range 5 {
					VPTERNLOGQ(chi, row[x+2], row[x+1], row[x])
				}
			}
			VPXORQ(broadcast(constants.Idx(r, 8), t), a[0], a[0])
		})
		for i, lane := range a {
			VMOVDQU64(lane, state.Offset(i*YMMSize))
		}
	})
}
