package main

import (
	"fmt"
	"math"

	. "github.com/hybridtls/hybridtls/internal/asm/_arm64/asm"
)

const falconQ = 12289

func falconNTT() {
	// Magnitudes stay below 2q going forward, and below q going back.
	falconLayer("layerVector", "src", "dst", layer.forward)
	falconLayer("inverseLayerVector", "dst", "src", layer.inverse)

	Kernel("scaleVector", "dst[] src[] by", func() {
		r, by := newResidues(falconQ), Load(Pointer("by"), 3)
		eachVector(Param("dst_len"), Param("dst_base"), Param("src_base"), func(v V, _ ...V) V {
			return r.canonical(r.times(v, by[0], by[2]))
		})
	})
	Kernel("montgomeryVector", "p[] b[]", func() {
		r := newResidues(falconQ)
		minusInverse := r.minusInverse()
		eachVector(Param("p_len"), Param("p_base"), Param("p_base"), func(v V, b ...V) V {
			return r.montgomery(H.Widened(v, b[0]), minusInverse)
		}, Param("b_base"))
	})
	Kernel("distanceVector", "sums a[] b[]", func() {
		q, sums, a, b := H.Fill(falconQ), []V{Zeros(), Zeros()}, Param("a_base"), Param("b_base")
		Loop(Param("a_len"), 16, func() {
			others := Read(b, 2)
			for i, v := range Read(a, 2) {
				d := UABD.Of(H, v, others[i])
				d = UMIN.Of(H, d, VSUB.Of(H, q, d))
				squares := H.Widened(d, d)
				AddPairs(sums[0], squares.Low)
				AddPairs(sums[1], squares.High)
			}
		})
		Store(Pointer("sums"), sums...)
	})
}

// falconLayer walks the halves of one slice, the pairs of another, and the roots, which repeat.
func falconLayer(name, halved, paired string, butterflies func(layer, []V)) {
	Kernel(name, "dst[] src[] roots[]", func() {
		low, length := Param(halved+"_base"), Param(halved+"_len")
		l := layer{newResidues(falconQ), H, low, ADD.Of(low, length), Param(paired + "_base"), true}
		Loop(length, 0, func() {
			roots := Param("roots_base")
			Loop(Param("roots_len"), 1, func() {
				butterflies(l, Read(roots, 4))
				SUB.Update(length, 32)
			})
		})
	})
}

// falconChaCha computes four blocks at a time, with one word of each in a vector.
func falconChaCha() {
	Kernel("blocks", "out state last", func() {
		out, state, last := Param("out"), Pointer("state"), Param("last")
		byByte := Literal([]byte{3, 0, 1, 2, 7, 4, 5, 6, 11, 8, 9, 10, 15, 12, 13, 14})
		input := func() (words []V) {
			for _, two := range LoadLimbs(state, 7) {
				words = append(words, S.Spread(two), S.Spread(LSR.Of(two, 32)))
			}
			return append(words, Load(last.At(0), 1)[0], Load(last.At(32), 1)[0])
		}
		Repeat(2, func() {
			x, kept := input(), Local(16*16)
			Store(kept, x...)
			Repeat(10, func() {
				chachaRound(x, 0, byByte)
				chachaRound(x, 1, byByte)
			})
			for i := 0; i < len(x); i += 2 {
				for j, word := range Load(kept.Plus(16*i), 2) {
					Store(out.At(32*(i+j)), VADD.Of(S, x[i+j], word))
				}
			}
			ADD.Update(out, 16)
			ADD.Update(last, 16)
		})
	})
}

// chachaRound updates the columns of x, or its diagonals if the slant is 1. Its four
// quarter rounds (RFC 8439, Section 2.1) go side by side.
func chachaRound(x []V, slant int, byByte V) {
	for step, by := range []int{16, 12, 8, 7} {
		for column := range 4 {
			word := func(row int) V { return x[4*row+(column+slant*row)%4] }
			sum, term, target := word(0), word(1), word(3)
			if step%2 == 1 {
				sum, term, target = word(2), word(3), word(1)
			}
			mixed := EOR.Of(B, target, VADD.Into(sum, S, sum, term))
			switch by {
			case 16:
				SwapPairs(target, mixed)
			case 8:
				Shuffle(target, mixed, byByte)
			default:
				S.RotateInto(target, mixed, by)
			}
		}
	}
}

// complexes is arithmetic on vectors that each hold one complex number. It rounds
// after each product, exactly as the portable code does.
type complexes struct{ realSign V }

func newComplexes() complexes { return complexes{Literal([]uint64{1 << 63, 0})} }

func (c complexes) times(a, b V) V {
	return FADD.Of(D, FMULByLane(a, b, 0), EOR.Of(B, FMULByLane(SwapHalves(a), b, 1), c.realSign))
}

// falconFFT has each kernel for one value at a time, and for two.
func falconFFT() {
	for width := 1; width <= 2; width++ {
		Kernel(fmt.Sprint("split", width), "p[] a[] roots[]", func() {
			c, half := newComplexes(), D.Fill(int(math.Float64bits(0.5)))
			eachButterfly(width, "a", func(u, v, root V) (_, _ V) {
				return FMUL.Of(D, FADD.Of(D, u, v), half), c.times(FSUB.Of(D, u, v), root)
			})
		})
		Kernel(fmt.Sprint("merge", width), "p[] roots[]", func() {
			c := newComplexes()
			eachButterfly(width, "p", func(u, v, root V) (_, _ V) {
				v = c.times(v, root)
				return FADD.Of(D, u, v), FSUB.Of(D, u, v)
			})
		})
	}
	pointwise("mul2", "p[] a[] b[]", []string{"a", "b"}, func(c complexes, v []V) V { return c.times(v[0], v[1]) })
	pointwise("addMul2", "p[] a[] b[]", []string{"p", "a", "b"}, func(c complexes, v []V) V {
		return FADD.Of(D, v[0], c.times(v[1], v[2]))
	})
	pointwise("addMulDiff2", "p[] a[] b[] c[]", []string{"p", "a", "b", "c"}, func(c complexes, v []V) V {
		return FADD.Of(D, v[0], c.times(FSUB.Of(D, v[1], v[2]), v[3]))
	})
}

// eachButterfly pairs the halves of each block of the source, and writes the results
// to p. With a width of 1 there must be exactly one root.
func eachButterfly(width int, source string, butterfly func(u, v, root V) (_, _ V)) {
	in, out, length := Param(source+"_base"), Param("p_base"), Param("p_len")
	if width == 1 {
		root := Load(Pointer("roots_base"), 1)[0]
		Loop(length, 2, func() {
			v := Read(in, 2)
			low, high := butterfly(v[0], v[1], root)
			Write(out, low, high)
		})
		return
	}
	half := LSL.Of(Param("roots_len"), 4)
	Loop(length, 0, func() {
		roots, inHigh, outHigh := Param("roots_base"), ADD.Of(in, half), ADD.Of(out, half)
		Loop(Param("roots_len"), 2, func() {
			low, high := Read(in, 2), Read(inHigh, 2)
			for i, root := range Read(roots, 2) {
				low[i], high[i] = butterfly(low[i], high[i], root)
			}
			Write(out, low...)
			Write(outHigh, high...)
			SUB.Update(length, 4)
		})
		ADD.Update(in, half)
		ADD.Update(out, half)
	})
}

// pointwise sets each value of p to a function of those of the inputs.
func pointwise(name, params string, inputs []string, f func(complexes, []V) V) {
	Kernel(name, params, func() {
		c, out := newComplexes(), Param("p_base")
		var pointers []X
		for _, input := range inputs {
			pointers = append(pointers, Param(input+"_base"))
		}
		Loop(Param("p_len"), 2, func() {
			var first, second []V
			for _, p := range pointers {
				v := Read(p, 2)
				first, second = append(first, v[0]), append(second, v[1])
			}
			Write(out, f(c, first), f(c, second))
		})
	})
}
