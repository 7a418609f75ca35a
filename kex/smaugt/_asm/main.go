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

// Coefficients of f that are whole vectors apart meet the same vectors of s, so this many share each unaligned load.
const together = 4

func addProducts(sum []VecVirtual, f, window Mem) {
	var coefficients [together]VecVirtual
	for m := range coefficients {
		coefficients[m] = YMM()
		VPBROADCASTW(f.Offset(m*YMMSize), coefficients[m])
	}
	for d := 1 - together; d < len(sum); d++ {
		v := Fetch(window.Offset(d * YMMSize))
		for m, c := range coefficients {
			if j := d + m; j >= 0 && j < len(sum) {
				VPADDW(Apply(VPMULLW, c, v), sum[j], sum[j])
			}
		}
	}
}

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
			Loop("lanes", 2, YMMSize, func(lane Register) {
				for offset := 0; offset < polySize; offset += together * YMMSize {
					addProducts(part[:], f.Idx(lane, 1).Offset(offset), window.Offset(-offset))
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
