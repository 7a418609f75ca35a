package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"

	. "github.com/hybridtls/hybridtls/internal/asm/_avo"
)

// fft emits kernels on two complex numbers at a time. They do the operations of
// the portable code in the same order, with no fused multiply-add.
func fft() {
	// Only the layout matters: the package declares these kernels with its own type.
	const poly = "[]complex128"

	Kernel("split2", "func(p, a, roots "+poly+")", func() {
		half := YMM()
		VBROADCASTSD(ConstData("half", F64(0.5)), half)
		butterflies("a", func(u, v, root VecVirtual) (_, _ VecVirtual) {
			return Apply(VMULPD, Apply(VADDPD, u, v), half), complexMul(Apply(VSUBPD, u, v), root)
		})
	})
	Kernel("merge2", "func(p, roots "+poly+")", func() {
		butterflies("p", func(u, v, root VecVirtual) (_, _ VecVirtual) {
			v = complexMul(v, root)
			return Apply(VADDPD, u, v), Apply(VSUBPD, u, v)
		})
	})
	Kernel("mul2", "func(p, a, b "+poly+")", func() {
		pointwise(func(x []VecVirtual) VecVirtual { return complexMul(x[0], x[1]) }, "a", "b")
	})
	Kernel("addMul2", "func(p, a, b "+poly+")", func() {
		pointwise(func(x []VecVirtual) VecVirtual {
			return Apply(VADDPD, x[0], complexMul(x[1], x[2]))
		}, "p", "a", "b")
	})
	Kernel("addMulDiff2", "func(p, a, b, c "+poly+")", func() {
		pointwise(func(x []VecVirtual) VecVirtual {
			return Apply(VADDPD, x[0], complexMul(Apply(VSUBPD, x[1], x[2]), x[3]))
		}, "p", "a", "b", "c")
	})
}

func complexMul(a, b VecVirtual) VecVirtual {
	swapped, re, im := Apply(VPERMILPD, a, U8(0b0101)), Apply(VPERMILPD, b, U8(0)), Apply(VPERMILPD, b, U8(0b1111))
	return Apply3(VADDSUBPD, Apply(VMULPD, a, re), Apply(VMULPD, swapped, im))
}

// butterflies maps the two halves of each block of source to those of p.
func butterflies(source string, f func(u, v, root VecVirtual) (_, _ VecVirtual)) {
	p, a, roots := base("p"), base(source), base("roots")
	half, block := size("roots", 4), size("roots", 5)
	LoopTo("block", block, size("p", 4), func(start Register) {
		inLow, outLow := plus(a, start), plus(p, start)
		inHigh, outHigh := plus(inLow, half), plus(outLow, half)
		LoopTo("pair", U8(YMMSize), half, func(i Register) {
			u, v := f(Fetch(inLow.Idx(i, 1)), Fetch(inHigh.Idx(i, 1)), Fetch(roots.Idx(i, 1)))
			VMOVDQU(u, outLow.Idx(i, 1))
			VMOVDQU(v, outHigh.Idx(i, 1))
		})
	})
}

// pointwise sets p to f of the named arguments.
func pointwise(f func([]VecVirtual) VecVirtual, names ...string) {
	p := base("p")
	var sources []Mem
	for _, name := range names {
		sources = append(sources, base(name))
	}
	LoopTo("pair", U8(YMMSize), size("p", 4), func(i Register) {
		var x []VecVirtual
		for _, source := range sources {
			x = append(x, Fetch(source.Idx(i, 1)))
		}
		VMOVDQU(f(x), p.Idx(i, 1))
	})
}
