package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"

	. "github.com/hybridtls/hybridtls/internal/asm/_avo"
)

// count returns a register whose low quadword is scale·d + offset, and whose
// other bits are zero. Such a register gives the length of a shift.
func count(d Register, scale, offset int) VecVirtual {
	n, v := GP64(), YMM()
	IMUL3Q(I32(scale), d, n)
	ADDQ(I32(offset), n)
	VMOVQ(n, v.AsX())
	return v
}

// spread repeats the low element of v.
func spread(instruction func(...Op), v VecVirtual) VecVirtual {
	out := YMM()
	instruction(v.AsX(), out)
	return out
}

// inUpper moves a count to the upper quadword of each half.
func inUpper(count VecVirtual) VecVirtual { return Apply3(VPSLLDQ, spread(VPBROADCASTQ, count), U8(8)) }

// lowBits returns words of d one bits.
func lowBits(d Register) VecVirtual { return Apply(VPSRLW, Words(-1), count(d, -1, 16).AsX()) }

// compress estimates each quotient, exactly or one too low, and corrects it by the remainder.
func compress() {
	Kernel("compressAVX2", "func(f *[256]int16, d, reciprocal int)", func() {
		d, m := Integer("d"), newField()
		reciprocal, shift, mask := spread(VPBROADCASTW, count(Integer("reciprocal"), 1, 0)), count(d, 1, 0), lowBits(d)
		half := Words(q / 2)
		update(Pointer("f"), func(v VecVirtual, _ Register) VecVirtual {
			quotient := Apply(VPMULHUW, Apply(VPSLLW, v, U8(4)), reciprocal)
			remainder := Apply(VPSUBW, Apply(VPSLLW, v, shift.AsX()), Apply(VPMULLW, quotient, m.q))
			return Apply3(VPAND, Apply(VPSUBW, quotient, Apply(VPCMPGTW, remainder, half)), mask)
		})
	})
}

func decompress() {
	Kernel("decompressAVX2", "func(f *[256]int16, d int)", func() {
		m, shift := newField(), count(Integer("d"), -1, 15)
		update(Pointer("f"), func(v VecVirtual, _ Register) VecVirtual {
			return Apply(VPMULHRSW, Apply(VPSLLW, v, shift.AsX()), m.q)
		})
	})
}

// pack closes the gaps in double words, in quadwords, and in halves of a vector.
// A half then holds d bytes, and the next store overwrites the rest.
func pack() {
	Kernel("packAVX2", "func(out *[400]byte, f *[256]int16, d int)", func() {
		out, f, d := Pointer("out"), Pointer("f"), Integer("d")
		weights := Pick(VPBLENDW, 0xAA, Words(1), Apply(VPSLLW, Words(1), count(d, 1, 0).AsX()))
		gap := spread(VPBROADCASTQ, count(d, -2, 32))
		filled, empty := spread(VPBROADCASTQ, count(d, 4, 0)), inUpper(count(d, -4, 64))
		Loop("vectors", YMMSize, polySize, func(i Register) {
			v := Apply(VPMADDWD, weights, f.Idx(i, 1))
			v = Apply(VPSRLVQ, Apply(VPSLLVD, v, gap), gap)
			v = Apply3(VPOR, Apply(VPSRLVQ, v, empty), Apply3(VPSRLDQ, Apply(VPSLLVQ, v, filled), U8(8)))
			VMOVDQU(v.AsX(), out)
			VEXTRACTI128(U8(1), v, out.Idx(d, 1))
			LEAQ(out.Idx(d, 2), out.Base)
		})
	})
}

// unpack takes the steps of pack backwards, and masks off the stray bits at the end.
func unpack() {
	Kernel("unpackAVX2", "func(f *[256]int16, in *[400]byte, d int)", func() {
		f, in, d := Pointer("f"), Pointer("in"), Integer("d")
		filled := inUpper(count(d, 4, 0))
		empty := Apply3(VPOR, inUpper(count(d, -4, 64)), Words(64, 0, 0, 0, 0, 0, 0, 0))
		quadGap, doubleGap, mask := spread(VPBROADCASTQ, count(d, -2, 32)), spread(VPBROADCASTD, count(d, -1, 16)), lowBits(d)
		Loop("vectors", YMMSize, polySize, func(i Register) {
			v := halves(in, in.Idx(d, 1))
			v = Apply3(VPOR, Apply(VPSRLVQ, Apply(VPUNPCKLQDQ, v, v), filled), Apply(VPSLLVQ, v, empty))
			v = Pick(VPBLENDD, 0xAA, v, Apply(VPSLLVQ, v, quadGap))
			v = Pick(VPBLENDW, 0xAA, v, Apply(VPSLLVD, v, doubleGap))
			VMOVDQU(Apply3(VPAND, v, mask), f.Idx(i, 1))
			LEAQ(in.Idx(d, 2), in.Base)
		})
	})
}

func halves(low, high Mem) VecVirtual {
	v := YMM()
	VMOVDQU(low, v.AsX())
	return Pick(VINSERTI128, 1, v, high)
}

// binomial counts bits with a table that is in a register, so no address depends on them.
func binomial() {
	Kernel("binomialAVX2", "func(f *[256]int16, eta int)", func() {
		eta := Integer("eta")
		ones, shift, mask := Words(0x0100, 0x0201, 0x0201, 0x0302), count(eta, 1, 0), lowBits(eta)
		update(Pointer("f"), func(v VecVirtual, _ Register) VecVirtual {
			return Apply(VPSUBW, Apply(VPSHUFB, ones, Apply3(VPAND, v, mask)), Apply(VPSHUFB, ones, Apply(VPSRLW, v, shift.AsX())))
		})
	})
}

// reject takes sixteen candidates at a time. Each eight select the shuffle that
// moves the accepted ones to the front.
func reject() {
	Kernel("rejectAVX2", "func(out *[112]int16, block *[176]byte, shuffles *[256][16]byte) int", func() {
		out, block, shuffles, m := Pointer("out"), Pointer("block"), Pointer("shuffles"), newField()
		split, mask := Words(0x0100, 0x0201, 0x0403, 0x0504, 0x0706, 0x0807, 0x0A09, 0x0B0A), Words(0xFFF)
		n := GP64()
		XORQ(n, n)
		Loop("candidates", 24, 168, func(i Register) {
			v := Apply(VPSHUFB, halves(block.Idx(i, 1), block.Idx(i, 1).Offset(12)), split)
			v = Apply3(VPAND, Pick(VPBLENDW, 0xAA, v, Apply(VPSRLW, v, U8(4))), mask)
			below, accepted := Apply(VPCMPGTW, m.q, v), GP32()
			VPMOVMSKB(Apply(VPACKSSWB, below, below), accepted)
			for half := range 2 {
				eight, kept := GP64(), XMM()
				if half == 1 {
					SHRL(U8(16), accepted)
					VEXTRACTI128(U8(1), v, v.AsX())
				}
				MOVBQZX(accepted.As8(), eight)
				SHLQ(U8(4), eight)
				VPSHUFB(shuffles.Idx(eight, 1), v.AsX(), kept)
				VMOVDQU(kept, out.Idx(n, 2))
				POPCNTQ(eight, eight)
				ADDQ(eight, n)
			}
		})
		Store(n, ReturnIndex(0))
	})
}
