package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// ntru emits the convolution of one plane, sixteen coefficients at a time.
func ntru() {
	kernel("convolveAVX2", "func(sum, a, wrapped []int64)", func() {
		sum, a, bytes := base("sum"), base("a"), size("a", 3)
		b := plus(base("wrapped"), bytes)
		loop("outputs", U32(4*ymmSize), bytes, func(k Register) {
			out, window := plus(sum, k), plus(b, k)
			var totals [4]VecVirtual
			for j := range totals {
				totals[j] = load(out.Offset(j * ymmSize))
			}
			loop("terms", U8(8), bytes, func(i Register) {
				digit := YMM()
				VPBROADCASTQ(a.Idx(i, 1), digit)
				for j, total := range totals {
					VPADDQ(op(VPMULDQ, digit, window.Offset(j*ymmSize)), total, total)
				}
				SUBQ(U8(8), window.Base)
			})
			for j, total := range totals {
				VMOVDQU(total, out.Offset(j*ymmSize))
			}
		})
	})
}
