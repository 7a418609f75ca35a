package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"

	. "github.com/hybridtls/hybridtls/internal/asm/_avo"
)

func reaches() {
	Kernel("reachesAVX2", "func(f *[256]int32, bound int) bool", func() {
		f, modulus := Pointer("f"), Fetch(constant(q))
		largest := Apply3(VPXOR, modulus, modulus)
		eachVector(func(i Register) {
			v := YMM()
			VPABSD(f.Idx(i, 1), v)
			VPMAXSD(Apply(VPMINSD, v, Apply(VPSUBD, modulus, v)), largest, largest)
		})
		below, result := GP32(), GP8()
		VMOVMSKPS(Apply(VPSUBD, largest, argument("bound")), below)
		CMPL(below, U32(0xFF))
		SETNE(result)
		Store(result, ReturnIndex(0))
	})
}

func decompose() {
	Kernel("decomposeAVX2", "func(high, low, f *[256]int32, gamma2, reciprocal, wrap int)", func() {
		high, low, f := Pointer("high"), Pointer("low"), Pointer("f")
		gamma2, reciprocal, wrap := argument("gamma2"), argument("reciprocal"), argument("wrap")
		alpha, bias := Apply(VPADDD, gamma2, gamma2), Apply(VPSUBD, gamma2, constant(1))
		eachVector(func(i Register) {
			r := Fetch(f.Idx(i, 1))
			r1 := Apply(VPSRLD, Apply(VPMULLD, Apply(VPSRLD, Apply(VPADDD, r, bias), U8(9)), reciprocal), U8(26))
			r0, wraps := Apply(VPSUBD, r, Apply(VPMULLD, r1, alpha)), Apply(VPCMPEQD, r1, wrap)
			VMOVDQU(Apply3(VPANDN, wraps, r1), high.Idx(i, 1))
			VMOVDQU(Apply(VPADDD, r0, wraps), low.Idx(i, 1))
		})
	})
}

func differences() {
	Kernel("differencesAVX2", "func(set *[4]uint64, f, other *[256]int32)", func() {
		set, f, g := Pointer("set"), Pointer("f"), Pointer("other")
		eachVector(func(i Register) {
			equal := GP32()
			VMOVMSKPS(Apply(VPCMPEQD, Fetch(f.Idx(i, 1)), g.Idx(i, 1)), equal)
			NOTL(equal)
			MOVB(equal.As8(), set)
			INCQ(set.Base)
		})
	})
}

// byWidth loads the constants for the width d, which is even and lies between first and last.
func byWidth(d Register, first, last int, constants func(d int) [3]Literal) (a, b, c VecVirtual) {
	var all []Literal
	for width := first; width <= last; width += 2 {
		row := constants(width)
		all = append(all, row[:]...)
	}
	const perBit = 3 * YMMSize / 2
	offset := GP64()
	IMUL3Q(U32(perBit), d, offset)
	row := Address(Table(all...)).Idx(offset, 1).Offset(-first * perBit)
	return Fetch(row), Fetch(row.Offset(YMMSize)), Fetch(row.Offset(2 * YMMSize))
}

// packHigh narrows 32 coefficients to bytes, joins them in twos and fours, and closes the gaps.
func packHigh() {
	Kernel("packHighAVX2", "func(out *[208]byte, f *[256]int32, d int)", func() {
		out, f, d := Pointer("out"), Pointer("f"), Integer("d")
		twos, fours, gather := byWidth(d, 4, 6, func(d int) [3]Literal {
			source := func(i int) int { return i/(d/2)*4 + i%(d/2) }
			var pairs []int
			for i := 0; i < 16; i += 2 {
				pairs = append(pairs, source(i)|source(i+1)<<8)
			}
			return [3]Literal{Repeat(1 | 1<<(8+d)), Repeat(1, 1<<(2*d)), Repeat(pairs...)}
		})
		order := Fetch(Table(lanes(func(i int) int { return i%2*4 + i/2 })))
		Loop("groups", 4*YMMSize, polySize, func(i Register) {
			words := func(j int) VecVirtual {
				return Apply(VPACKUSDW, Fetch(f.Idx(i, 1).Offset(j*YMMSize)), f.Idx(i, 1).Offset((j+1)*YMMSize))
			}
			v := Apply(VPERMD, order, Apply(VPACKUSWB, words(0), words(2)))
			v = Apply(VPSHUFB, Apply(VPMADDWD, Apply(VPMADDUBSW, v, twos), fours), gather)
			VMOVDQU(v.AsX(), out)
			VEXTRACTI128(U8(1), v, out.Idx(d, 2))
			LEAQ(out.Idx(d, 4), out.Base)
		})
	})
}

// unpack fills each half of a vector from the d/2 bytes that hold four coefficients.
func unpack() {
	Kernel("unpackAVX2", "func(f *[256]int32, in *[680]byte, top, d int)", func() {
		f, in, top, d := Pointer("f"), Pointer("in"), argument("top"), Integer("d")
		spread, shifts, mask := byWidth(d, 10, 20, func(d int) [3]Literal {
			return [3]Literal{
				lanes(func(i int) int { return i%4*d/8*0x01010101 + 0x03020100 }),
				lanes(func(i int) int { return i % 4 * d % 8 }),
				lanes(func(int) int { return 1<<d - 1 }),
			}
		})
		SHRQ(U8(1), d)
		eachVector(func(i Register) {
			v := YMM()
			VBROADCASTI128(in, v)
			VINSERTI128(U8(1), in.Idx(d, 1), v, v)
			LEAQ(in.Idx(d, 2), in.Base)
			VMOVDQU(Apply(VPSUBD, top, Apply3(VPAND, Apply(VPSRLVD, Apply(VPSHUFB, v, spread), shifts), mask)), f.Idx(i, 1))
		})
	})
}
