package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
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
	kernel("layerVector", layer, func() {
		f := newField()
		eachButterfly("src", "dst", func(low, high, pairs, root Mem) {
			x, y := f.reduce(load(low)), f.times(load(high), root)
			u, v := op(VPADDW, x, y), op(VPSUBW, x, y)
			first, second := op(VPUNPCKLWD, u, v), op(VPUNPCKHWD, u, v)
			for i, lanes := range []U8{0x20, 0x31} {
				out := YMM()
				VPERM2I128(lanes, second, first, out)
				VMOVDQU(out, pairs.Offset(i*ymmSize))
			}
		})
	})
	// Here magnitudes stay below q.
	kernel("inverseLayerVector", layer, func() {
		f := newField()
		eachButterfly("dst", "src", func(low, high, pairs, root Mem) {
			highWords := func(a, b VecVirtual) VecVirtual {
				packed := op(VPACKSSDW, op(VPSRAD, a, U8(16)), op(VPSRAD, b, U8(16)))
				return op(VPERMQ, packed, U8(0b11_01_10_00))
			}
			a, b := load(pairs), load(pairs.Offset(ymmSize))
			x, y := highWords(op(VPSLLD, a, U8(16)), op(VPSLLD, b, U8(16))), highWords(a, b)
			VMOVDQU(f.reduce(op(VPADDW, x, y)), low)
			VMOVDQU(f.times(op(VPSUBW, x, y), root), high)
		})
	})

	// scaleVector multiplies by a constant, and brings the result into [0, q).
	kernel("scaleVector", "func(dst, src []uint16, by *[2][16]int16)", func() {
		f, dst, src, by := newField(), base("dst"), base("src"), pointer("by")
		loop("next", U8(ymmSize), size("dst", 1), func(i Register) {
			x := f.times(load(src.Idx(i, 1)), by)
			VMOVDQU(op(VPADDW, x, op3(VPAND, op(VPSRAW, x, U8(15)), f.q)), dst.Idx(i, 1))
		})
	})

	// montgomeryVector sets p to p·b/2¹⁶.
	kernel("montgomeryVector", "func(p, b []uint16)", func() {
		q, inverse, p, b := words(modulus), words(modulusInverse), base("p"), base("b")
		loop("next", U8(ymmSize), size("p", 1), func(i Register) {
			x, y := load(p.Idx(i, 1)), load(b.Idx(i, 1))
			multiple := op(VPMULLW, op(VPMULLW, x, y), inverse)
			VMOVDQU(op(VPSUBW, op(VPMULHW, x, y), op(VPMULHW, multiple, q)), p.Idx(i, 1))
		})
	})

	// distanceVector leaves the centred squared distance as four partial sums.
	kernel("distanceVector", "func(sums *[4]int64, a, b []uint16)", func() {
		q, zero, sum, a, b := words(modulus), words(0), words(0), base("a"), base("b")
		loop("next", U8(ymmSize), size("a", 1), func(i Register) {
			d := op(VPSUBW, load(a.Idx(i, 1)), b.Idx(i, 1))
			VPABSW(d, d)
			d = op(VPMINSW, d, op(VPSUBW, q, d))
			squares := op(VPMADDWD, d, d)
			VPADDQ(op(VPADDQ, op(VPUNPCKLDQ, squares, zero), op(VPUNPCKHDQ, squares, zero)), sum, sum)
		})
		VMOVDQU(sum, pointer("sums"))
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
	return op(VPSUBW, x, op(VPMULLW, op(VPMULHRSW, x, f.reciprocal), f.q))
}

// times returns x·w modulo q, with a magnitude of at most q/2 + q·|x|/2¹⁶.
// The multiplier holds w, and then w·2¹⁵/q rounded.
func (f field) times(x VecVirtual, multiplier Mem) VecVirtual {
	quotient := op(VPMULHRSW, x, multiplier.Offset(ymmSize))
	return op(VPSUBW, op(VPMULLW, x, multiplier), op(VPMULLW, quotient, f.q))
}

// eachButterfly walks the halves of one slice, the pairs of another, and the
// roots, which repeat. Their number is a power of two.
func eachButterfly(halved, paired string, body func(low, high, pairs, root Mem)) {
	low, pairs, roots := base(halved), base(paired), base("roots")
	half, mask := Load(Param(halved).Len(), GP64()), size("roots", 5)
	DECQ(mask)
	high := plus(low, half)
	loop("next", U8(ymmSize), half, func(i Register) {
		j := GP64()
		MOVQ(i, j)
		ANDQ(mask, j)
		body(low.Idx(i, 1), high.Idx(i, 1), pairs.Idx(i, 2), roots.Idx(j, 2))
	})
}
