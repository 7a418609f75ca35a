package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"

	. "github.com/hybridtls/hybridtls/internal/asm/_avo"
)

const (
	modulus        = 12289
	modulusInverse = 53249 // modulo 2¹⁶
)

// modq emits kernels on sixteen signed 16-bit residues at a time.
func modq() {
	// Each layer pairs the two halves of its input and interleaves its output
	// (Pease's constant geometry), so one loop serves for all of them.
	// Magnitudes stay below 1.5q.
	const layer = "func(dst, src []uint16, roots [][2][16]int16)"
	Kernel("layerVector", layer, func() {
		f := newField()
		eachButterfly("src", "dst", func(low, high, pairs, root Mem) {
			x, y := f.reduce(Fetch(low)), f.times(Fetch(high), root)
			u, v := Apply(VPADDW, x, y), Apply(VPSUBW, x, y)
			first, second := Apply(VPUNPCKLWD, u, v), Apply(VPUNPCKHWD, u, v)
			for i, lanes := range []U8{0x20, 0x31} {
				out := YMM()
				VPERM2I128(lanes, second, first, out)
				VMOVDQU(out, pairs.Offset(i*YMMSize))
			}
		})
	})
	// Here magnitudes stay below q.
	Kernel("inverseLayerVector", layer, func() {
		f := newField()
		eachButterfly("dst", "src", func(low, high, pairs, root Mem) {
			highWords := func(a, b VecVirtual) VecVirtual {
				packed := Apply(VPACKSSDW, Apply(VPSRAD, a, U8(16)), Apply(VPSRAD, b, U8(16)))
				return Apply(VPERMQ, packed, U8(0b11_01_10_00))
			}
			a, b := Fetch(pairs), Fetch(pairs.Offset(YMMSize))
			x, y := highWords(Apply(VPSLLD, a, U8(16)), Apply(VPSLLD, b, U8(16))), highWords(a, b)
			VMOVDQU(f.reduce(Apply(VPADDW, x, y)), low)
			VMOVDQU(f.times(Apply(VPSUBW, x, y), root), high)
		})
	})

	// scaleVector multiplies by a constant, and brings the result into [0, q).
	Kernel("scaleVector", "func(dst, src []uint16, by *[2][16]int16)", func() {
		f, dst, src, by := newField(), base("dst"), base("src"), Pointer("by")
		LoopTo("next", U8(YMMSize), size("dst", 1), func(i Register) {
			x := f.times(Fetch(src.Idx(i, 1)), by)
			VMOVDQU(Apply(VPADDW, x, Apply3(VPAND, Apply(VPSRAW, x, U8(15)), f.q)), dst.Idx(i, 1))
		})
	})

	// montgomeryVector sets p to p·b/2¹⁶.
	Kernel("montgomeryVector", "func(p, b []uint16)", func() {
		q, inverse, p, b := words(modulus), words(modulusInverse), base("p"), base("b")
		LoopTo("next", U8(YMMSize), size("p", 1), func(i Register) {
			x, y := Fetch(p.Idx(i, 1)), Fetch(b.Idx(i, 1))
			multiple := Apply(VPMULLW, Apply(VPMULLW, x, y), inverse)
			VMOVDQU(Apply(VPSUBW, Apply(VPMULHW, x, y), Apply(VPMULHW, multiple, q)), p.Idx(i, 1))
		})
	})

	// distanceVector leaves the centred squared distance as four partial sums.
	Kernel("distanceVector", "func(sums *[4]int64, a, b []uint16)", func() {
		q, zero, sum, a, b := words(modulus), words(0), words(0), base("a"), base("b")
		LoopTo("next", U8(YMMSize), size("a", 1), func(i Register) {
			d := Apply(VPSUBW, Fetch(a.Idx(i, 1)), b.Idx(i, 1))
			VPABSW(d, d)
			d = Apply(VPMINSW, d, Apply(VPSUBW, q, d))
			squares := Apply(VPMADDWD, d, d)
			VPADDQ(Apply(VPADDQ, Apply(VPUNPCKLDQ, squares, zero), Apply(VPUNPCKHDQ, squares, zero)), sum, sum)
		})
		VMOVDQU(sum, Pointer("sums"))
	})
}

// words returns a vector with value in every 16-bit lane.
func words(value uint32) VecVirtual {
	r, v := GP32(), YMM()
	MOVL(U32(value), r)
	VMOVD(r, v.AsX())
	VPBROADCASTW(v.AsX(), v)
	return v
}

// A field holds q, and 2¹⁵/q rounded.
type field struct{ q, reciprocal VecVirtual }

func newField() field { return field{words(modulus), words(3)} }

// reduce returns x modulo q, with a magnitude of about q/2 + |x|/8 at most.
func (f field) reduce(x VecVirtual) VecVirtual {
	return Apply(VPSUBW, x, Apply(VPMULLW, Apply(VPMULHRSW, x, f.reciprocal), f.q))
}

// times returns x·w modulo q, with a magnitude of at most q/2 + q·|x|/2¹⁶.
// The multiplier holds w, and then w·2¹⁵/q rounded.
func (f field) times(x VecVirtual, multiplier Mem) VecVirtual {
	quotient := Apply(VPMULHRSW, x, multiplier.Offset(YMMSize))
	return Apply(VPSUBW, Apply(VPMULLW, x, multiplier), Apply(VPMULLW, quotient, f.q))
}

// eachButterfly walks the halves of one slice, the pairs of another, and the
// roots, which repeat. Their number is a power of two.
func eachButterfly(halved, paired string, body func(low, high, pairs, root Mem)) {
	low, pairs, roots := base(halved), base(paired), base("roots")
	half, mask := Load(Param(halved).Len(), GP64()), size("roots", 5)
	DECQ(mask)
	high := plus(low, half)
	LoopTo("next", U8(YMMSize), half, func(i Register) {
		j := GP64()
		MOVQ(i, j)
		ANDQ(mask, j)
		body(low.Idx(i, 1), high.Idx(i, 1), pairs.Idx(i, 2), roots.Idx(j, 2))
	})
}
