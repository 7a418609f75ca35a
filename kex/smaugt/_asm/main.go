// This program writes the AVX2 kernel of package smaugt, whose ring.go says what it computes.
package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"

	. "github.com/hybridtls/hybridtls/internal/asm/_avo"
)

//go:generate go run . -pkg smaugt -out ../kernels_amd64.s

const polySize = 512 // in bytes

// Half of the sum stays in registers, while a window slides down over s.
func main() {
	ConstraintExpr("!purego")
	Kernel("mulAddVector", "func(sum, f *[256]uint16, s *[512]uint16)", func() {
		sum, f, s, window := Pointer("sum"), Pointer("f"), Pointer("s"), Mem{Base: GP64()}
		Loop("halves", polySize/2, polySize, func(half Register) {
			var part [polySize / 2 / YMMSize]VecVirtual
			for j := range part {
				part[j] = Fetch(sum.Idx(half, 1).Offset(j * YMMSize))
			}
			LEAQ(s.Idx(half, 1).Offset(polySize), window.Base)
			Loop("coefficients", 2, polySize, func(i Register) {
				coefficient := YMM()
				VPBROADCASTW(f.Idx(i, 1), coefficient)
				for j, v := range part {
					VPADDW(Apply(VPMULLW, coefficient, window.Offset(j*YMMSize)), v, v)
				}
				SUBQ(U8(2), window.Base)
			})
			for j, v := range part {
				VMOVDQU(v, sum.Idx(half, 1).Offset(j*YMMSize))
			}
		})
	})
	Generate()
}
