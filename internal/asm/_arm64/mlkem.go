package main

import (
	"math/bits"

	. "github.com/hybridtls/hybridtls/internal/asm/_arm64/asm"
)

// Comments cite FIPS 203.

const (
	mlkemQ   = 3329
	polySize = 512 // in bytes
)

func mlkem() {
	Kernel("ntt", "f", func() { mlkemTransform(false) })
	Kernel("inverseNTT", "f", func() { mlkemTransform(true) })
	Kernel("innerProductNEON", "h f other k", innerProduct)
	Kernel("add", "f other", func() { linear(VADD) })
	Kernel("sub", "f other", func() { linear(VSUB) })
	Kernel("compress", "f d", compress)
	Kernel("decompress", "f d", decompress)
	Kernel("pack", "out f d", func() { pack(func(f X) []V { return Read(f, 4) }) })
	Kernel("unpack", "f in d", unpack)
	Kernel("binomial", "f eta", binomial)
	Kernel("rejectNEON", "out in shuffles ret", reject)
}

// zeta returns ζ to the given power.
func zeta(exponent int) int {
	result := 1
	for range exponent & 255 {
		result = result * 17 % mlkemQ
	}
	return result
}

func bitRev7(i int) int { return int(bits.Reverse8(uint8(i)) >> 1) }

func centred(w int) int { return (w+mlkemQ/2)%mlkemQ - mlkemQ/2 }

// factors returns constants for so many lanes, followed by their scaled forms.
func factors(lanes int, value func(lane int) int) []int16 {
	table := make([]int16, 2*lanes)
	for i := range lanes {
		w := centred(value(i))
		table[i], table[lanes+i] = int16(w), int16(scaled(w, mlkemQ))
	}
	return table
}

// timesConstant returns a multiplication by w.
func timesConstant(r residues, w int) func(V, ...V) V {
	factor, scaledFactor := H.Fill(centred(w)), H.Fill(scaled(centred(w), mlkemQ))
	return func(v V, _ ...V) V { return r.times(v, factor, scaledFactor) }
}

// update replaces each vector of the parameter f.
func update(with func(V, ...V) V, others ...X) {
	eachVector(Constant(256), Param("f"), Param("f"), with, others...)
}

// mlkemTransform is Algorithm 9 or 10. Its layers move pairs of coefficients, between
// f and the stack. Each rotates the seven bits of a pair's index, so the pairs end in order.
//
// Going forward, each layer adds less than q to the bound. Going back, each doubles
// the sums, so every third reduces them.
func mlkemTransform(inverse bool) {
	r := newResidues(mlkemQ)
	from, to := Pointer("f"), Local(polySize)
	for step := range 7 {
		depth, sign, halved, paired, butterflies := step, 1, from, to, layer.forward
		if inverse {
			depth, sign, halved, paired, butterflies = 6-step, -1, to, from, layer.inverse
		}
		l := layer{r, S, halved.Address(), halved.Plus(polySize / 2).Address(), paired.Address(), inverse && step%3 == 2}
		var table []int16
		for first := 0; first < 1<<depth; first += 8 {
			table = append(table, factors(16, func(lane int) int {
				return zeta(sign * bitRev7(1<<depth+(first+lane/2)%(1<<depth)))
			})...)
		}
		roots := Table(table)
		Repeat(8/(len(table)/32), func() {
			for offset := 0; offset < 2*len(table); offset += 64 {
				butterflies(l, Load(roots.At(offset), 4))
			}
		})
		from, to = to, from
	}
	finish := func(v V, _ ...V) V { return r.reduce(v) }
	if inverse {
		finish = timesConstant(r, 3303) // 1/128
	}
	eachVector(Constant(256), to.Address(), from.Address(), finish)
}

// innerProduct sums the products of Algorithm 12 in 32 bits, and reduces once.
func innerProduct() {
	var table []int16
	for first := 0; first < 128; first += 8 {
		table = append(table, factors(8, func(lane int) int { return zeta(2*bitRev7(first+lane) + 1) })...)
	}
	r, gammas, h, f, g := newResidues(mlkemQ), Table(table), Param("h"), Param("f"), Param("other")
	minusInverse, timesRadix := r.minusInverse(), timesConstant(r, 1<<16)
	Repeat(16, func() {
		gamma, even, odd := Read(gammas, 2), H.WideZeros(), H.WideZeros()
		terms := [2]X{MOVD.Of(f), MOVD.Of(g)}
		next := func(p X) (even, odd V) {
			v := Load(p.At(0), 2)
			ADD.Update(p, polySize)
			return H.Unzip(v[0], v[1])
		}
		Loop(Param("k"), 1, func() {
			a0, a1 := next(terms[0])
			b0, b1 := next(terms[1])
			even.Add(a0, b0)
			odd.Add(a0, b1)
			odd.Add(a1, b0)
			even.Add(a1, r.times(b1, gamma[0], gamma[1]))
		})
		first, second := H.Zip(timesRadix(r.montgomery(even, minusInverse)), timesRadix(r.montgomery(odd, minusInverse)))
		Write(h, first, second)
		ADD.Update(f, 32)
		ADD.Update(g, 32)
	})
}

func linear(instruction Vector) {
	r := newResidues(mlkemQ)
	update(func(v V, other ...V) V { return r.canonical(r.reduce(instruction.Of(H, v, other[0]))) }, Param("other"))
}

// affine returns scale·d + offset, for the parameter d.
func affine(scale, offset int) X {
	return ADD.Of(MUL.Of(Param("d"), Constant(uint64(scale))), offset)
}

// lowBits returns lanes H of so many one bits.
func lowBits(count X) V { return H.Spread(SUB.Of(LSL.Of(Constant(1), count), 1)) }

// compress rounds x times 2^d/q, which it has to 31 binary places. The error is
// below q/2³¹, and the exact product is at least 1/2q away from a half.
func compress() {
	factor, zero, mask := S.Spread(LSR.Of(Constant(1<<42/mlkemQ), affine(-1, 11))), Zeros(), lowBits(Param("d"))
	update(func(v V, _ ...V) V {
		low, high := H.Zip(v, zero)
		return VAND.Of(B, UZP1.Of(H, SQRDMULH.Of(S, low, factor), SQRDMULH.Of(S, high, factor)), mask)
	})
}

func decompress() {
	q, shift := H.Fill(mlkemQ), H.Spread(affine(-1, 15))
	update(func(v V, _ ...V) V { return SQRDMULH.Of(H, USHL.Of(H, v, shift), q) })
}

// A gap is the unused bits at the top of a narrow lane. USHL reads its count from
// a lane's lowest byte, so spreading a count over wide lanes leaves zero in the odd narrow ones.
type gap struct {
	narrow, wide Lanes
	left, right  V
}

// gaps returns those that d bits leave in a lane H, and 2d bits in a lane S.
func gaps() (list []gap) {
	for _, narrow := range []Lanes{H, S} {
		size := affine(-int(narrow), 16*int(narrow))
		list = append(list, gap{narrow, narrow + 1, (narrow + 1).Spread(size), (narrow + 1).Spread(AND.Of(NEG.Of(size), 0xFF))})
	}
	return list
}

// inUpper returns counts for lanes D, of which the first is zero.
func inUpper(zero V, count X) V { return ZIP1.Of(D, zero, D.Spread(count)) }

// pack closes the gaps in lanes S, in lanes D, and in the whole vector. That then
// holds d bytes, and the next store overwrites the rest. The next 32 lanes H come from read.
func pack(read func(f X) []V) {
	out, f, d, gaps, zero := Param("out"), Param("f"), Param("d"), gaps(), Zeros()
	filled, empty := D.Spread(affine(4, 0)), inUpper(zero, NEG.Of(affine(-4, 64)))
	Repeat(8, func() {
		for _, v := range read(f) {
			for _, g := range gaps {
				v = USHL.Of(g.wide, USHL.Of(g.narrow, v, g.left), g.right)
			}
			Store(out.At(0), ORR.Of(B, USHL.Of(D, v, empty), USHL.Of(D, ZIP2.Of(D, v, zero), filled)))
			ADD.Update(out, d)
		}
	})
}

// unpack takes the steps of pack backwards, and masks off the stray bits at the end.
func unpack() {
	f, in, d, gaps, zero := Param("f"), Param("in"), Param("d"), gaps(), Zeros()
	filled, empty, mask := inUpper(zero, affine(-4, 0)), D.Spread(affine(-4, 64)), lowBits(d)
	Repeat(8, func() {
		var vectors [4]V
		for i := range vectors {
			v := Load(in.At(0), 1)[0]
			ADD.Update(in, d)
			v = ORR.Of(B, USHL.Of(D, ZIP1.Of(D, v, v), filled), USHL.Of(D, ZIP2.Of(D, zero, v), empty))
			for _, g := range []gap{gaps[1], gaps[0]} {
				v = USHL.Of(g.narrow, USHL.Of(g.wide, v, g.left), g.right)
			}
			vectors[i] = VAND.Of(B, v, mask)
		}
		Write(f, vectors[:]...)
	})
}

func binomial() {
	mask, shift := lowBits(Param("eta")), H.Spread(NEG.Of(Param("eta")))
	update(func(v V, _ ...V) V {
		return VSUB.Of(H, CountOnes(VAND.Of(B, v, mask)), CountOnes(USHL.Of(H, v, shift)))
	})
}

// reject takes eight candidates at a time. The weights of the accepted ones add up
// to their number, plus the offset of the shuffle that moves them to the front.
func reject() {
	out, in, shuffles, q, mask := Param("out"), Param("in"), Param("shuffles"), H.Fill(mlkemQ), H.Fill(0xFFF)
	split := Literal([]byte{0, 1, 1, 2, 3, 4, 4, 5, 6, 7, 7, 8, 9, 10, 10, 11})
	shifts := Literal([]int16{0, -4, 0, -4, 0, -4, 0, -4})
	weights := Literal([]int16{0x11, 0x21, 0x41, 0x81, 0x101, 0x201, 0x401, 0x801})
	Repeat(14, func() {
		v := VAND.Of(B, USHL.Of(H, Shuffle(NewV(), Load(in.At(0), 1)[0], split), shifts), mask)
		sum := Sum(VAND.Of(B, CMHI.Of(H, q, v), weights))
		Store(out.At(0), Shuffle(NewV(), v, Load(ADD.Of(shuffles, AND.Of(sum, 0xFF0)).At(0), 1)[0]))
		ADD.Update(in, 12)
		ADD.Update(out, LSL.Of(AND.Of(sum, 15), 1))
	})
	Return(LSR.Of(SUB.Of(out, Param("out")), 1))
}
