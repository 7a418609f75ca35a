package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"

	. "github.com/hybridtls/hybridtls/internal/asm/_avo"
)

// ntru emits the convolution of one plane, sixteen coefficients at a time.
func ntru() {
	Kernel("convolveAVX2", "func(sum, a, wrapped []int64)", func() {
		sum, a, bytes := base("sum"), base("a"), size("a", 3)
		b := plus(base("wrapped"), bytes)
		LoopTo("outputs", U32(4*YMMSize), bytes, func(k Register) {
			out, window := plus(sum, k), plus(b, k)
			var totals [4]VecVirtual
			for j := range totals {
				totals[j] = Fetch(out.Offset(j * YMMSize))
			}
			LoopTo("terms", U8(8), bytes, func(i Register) {
				digit := YMM()
				VPBROADCASTQ(a.Idx(i, 1), digit)
				for j, total := range totals {
					VPADDQ(Apply(VPMULDQ, digit, window.Offset(j*YMMSize)), total, total)
				}
				SUBQ(U8(8), window.Base)
			})
			for j, total := range totals {
				VMOVDQU(total, out.Offset(j*YMMSize))
			}
		})
	})
}
