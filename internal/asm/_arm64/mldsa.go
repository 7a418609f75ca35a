package main

import (
	"math/bits"
	"slices"

	. "github.com/hybridtls/hybridtls/internal/asm/_arm64/asm"
)

// Comments cite FIPS 204. A polynomial is 64 vectors of lanes S.

const (
	mldsaQ        = 8380417
	mldsaPolySize = 1024 // in bytes
)

func mldsa() {
	Kernel("ntt", "f", func() { mldsaTransform(false) })
	Kernel("inverseNTT", "f", func() { mldsaTransform(true) })
	Kernel("innerProductNEON", "h f other k", mldsaInnerProduct)
	Kernel("add", "f other", func() { mldsaLinear(VADD) })
	Kernel("sub", "f other", func() { mldsaLinear(VSUB) })
	Kernel("reachesNEON", "f bound ret", reaches)
	Kernel("decomposeNEON", "high low f gamma2 reciprocal wrap", decompose)
	Kernel("differences", "set f other", differences)
	Kernel("packHigh", "out f d", func() { pack(func(f X) []V { return narrowed(Read(f, 8)) }) })
	Kernel("unpack", "f in top d", mldsaUnpack)
}

// mldsaFactors returns a vector of constants between −q/2 and q/2, and one of them times 2³¹/q.
func mldsaFactors(value func(lane int) int) []int32 {
	table := make([]int32, 8)
	for i := range 4 {
		w := value(i)
		table[i], table[4+i] = int32((w+mldsaQ/2)%mldsaQ-mldsaQ/2), int32((w<<31+mldsaQ/2)/mldsaQ*2)/2
	}
	return table
}

func mldsaTimes(x V, factors []V, q V) V {
	quotient := SQDMULH.Of(S, x, factors[1])
	return MLS.Into(VMUL.Of(S, x, factors[0]), S, quotient, q)
}

// mldsaCanonical takes x from (−q, 2q) to [0, q). Without its sign, a negative number is large.
func mldsaCanonical(x, q V) V {
	x = UMIN.Of(S, x, VADD.Of(S, x, q))
	return UMIN.Of(S, x, VSUB.Of(S, x, q))
}

// mldsaZeta returns the factor for one block of the layer whose butterflies span length.
func mldsaZeta(length, block int, inverse bool) int {
	if inverse {
		block = 128/length - 1 - block
	}
	result := 1
	for range bits.Reverse8(uint8(128/length + block)) {
		result = result * 1753 % mldsaQ
	}
	return result
}

// A pass takes a group of vectors through some layers of a transform, in registers.
type pass struct {
	inverse bool
	q       V
	vectors int   // in a group
	span    int   // the coefficients over which a group is spread
	lengths []int // of the layers' butterflies, in order
}

// apart is the distance in a group between the two vectors of a butterfly.
func (p pass) apart(length int) int { return max(1, length*p.vectors/p.span) }

// roots returns the address of the factors for each group, in the order in which layers reads them.
func (p pass) roots() X {
	var table []int32
	for first := 0; first < 256; first += p.span {
		for _, length := range p.lengths {
			sharing := max(1, 4/length) // so many blocks take turns in a vector's lanes
			for block := first / (2 * length); block < (first+p.span)/(2*length); block += sharing {
				table = append(table, mldsaFactors(func(lane int) int { return mldsaZeta(length, block+lane%sharing, p.inverse) })...)
			}
		}
	}
	return Table(table)
}

// layers updates v. Each of the three shortest layers zips two vectors
// afterwards, which lines up the next one's butterflies and at last restores the order.
func (p pass) layers(v []V, roots X) {
	for _, length := range p.lengths {
		apart := p.apart(length)
		for start := 0; start < len(v); start += 2 * apart {
			factors := Read(roots, 2)
			for i := start; i < start+apart; i++ {
				x, y := v[i], v[i+apart]
				if p.inverse {
					if length <= 4 {
						x, y = S.Unzip(x, y)
					}
					x, y = VADD.Of(S, x, y), mldsaTimes(VSUB.Of(S, y, x), factors, p.q)
				} else {
					y = mldsaTimes(y, factors, p.q)
					if x, y = VADD.Of(S, x, y), VSUB.Of(S, x, y); length <= 4 {
						x, y = S.Zip(x, y)
					}
				}
				v[i], v[i+apart] = x, y
			}
		}
	}
}

// mldsaTransform is Algorithm 41 or 42, in two passes. A group of the inner pass
// is 32 neighbouring coefficients, and one of the outer pass is 8 from each of those.
func mldsaTransform(inverse bool) {
	q := S.Fill(mldsaQ)
	outer, inner := pass{inverse, q, 16, 256, []int{128, 64, 32}}, pass{inverse, q, 8, 32, []int{16, 8, 4, 2, 1}}
	runInner := func() {
		f, roots := Param("f"), inner.roots()
		Repeat(8, func() {
			v := Load(f.At(0), inner.vectors)
			inner.layers(v, roots)
			Write(f, v...)
		})
	}
	runOuter := func(finish func(V) V) {
		f := Param("f")
		Repeat(4, func() {
			var v []V
			for i := range 8 {
				v = append(v, Load(f.At(128*i), 2)...)
			}
			outer.layers(v, outer.roots())
			for i := range 8 {
				Store(f.At(128*i), finish(v[2*i]), finish(v[2*i+1]))
			}
			ADD.Update(f, 32)
		})
	}
	if !inverse {
		runOuter(func(v V) V { return v })
		runInner()
		return
	}
	slices.Reverse(inner.lengths)
	slices.Reverse(outer.lengths)
	runInner()
	scale := Load(Table(mldsaFactors(func(int) int { return 1 << 24 % mldsaQ })).At(0), 2)
	runOuter(func(v V) V { return mldsaCanonical(mldsaTimes(v, scale, q), q) })
}

// mldsaInnerProduct reduces modulo −q, which rounds as the twin does.
func mldsaInnerProduct() {
	h, f, g, minusQ, inverse := Param("h"), Param("f"), Param("other"), S.Fill(-mldsaQ), S.Fill(58728449)
	Repeat(8, func() {
		var sums [8]Wide
		for i := range sums {
			sums[i] = S.WideZeros()
		}
		Loop(Param("k"), 1, func() {
			for i := 0; i < len(sums); i += 2 {
				a, b := Load(f.At(16*i), 2), Load(g.At(16*i), 2)
				sums[i].Add(a[0], b[0])
				sums[i+1].Add(a[1], b[1])
			}
			ADD.Update(f, mldsaPolySize)
			ADD.Update(g, mldsaPolySize)
		})
		for i := 0; i < len(sums); i += 2 {
			Write(h, sums[i].Montgomery(minusQ, inverse), sums[i+1].Montgomery(minusQ, inverse))
		}
		back := SUB.Of(MUL.Of(Param("k"), Constant(mldsaPolySize)), 16*len(sums))
		SUB.Update(f, back)
		SUB.Update(g, back)
	})
}

func mldsaLinear(instruction Vector) {
	q := S.Fill(mldsaQ)
	eachVector(Constant(mldsaPolySize/2), Param("f"), Param("f"), func(v V, other ...V) V {
		return mldsaCanonical(instruction.Of(S, v, other[0]), q)
	}, Param("other"))
}

// reaches returns zero if no coefficient does.
func reaches() {
	f, q, zero, largest := Param("f"), S.Fill(mldsaQ), Zeros(), Zeros()
	Repeat(8, func() {
		v := Read(f, 8)
		for i := range v {
			size := SABD.Of(S, v[i], zero)
			v[i] = UMIN.Of(S, size, VSUB.Of(S, q, size))
		}
		for ; len(v) > 1; v = v[2:] { // as a tree, so that few steps wait for each other
			v = append(v, UMAX.Of(S, v[0], v[1]))
		}
		UMAX.Into(largest, S, largest, v[0])
	})
	Return(Sum(CMHI.Of(S, largest, S.Spread(SUB.Of(Param("bound"), 1)))))
}

func decompose() {
	high, low, f, gamma2 := Param("high"), Param("low"), Param("f"), Param("gamma2")
	bias, alpha, wrap := S.Spread(SUB.Of(gamma2, 1)), S.Spread(LSL.Of(gamma2, 1)), S.Spread(Param("wrap"))
	reciprocal := S.Spread(LSL.Of(Param("reciprocal"), 31-26))
	Repeat(8, func() {
		var highs, lows []V
		for _, r := range Read(f, 8) {
			r1 := SQDMULH.Of(S, S.ShiftRight(VADD.Of(S, r, bias), 9), reciprocal)
			wraps := CMEQ.Of(S, r1, wrap)
			lows = append(lows, VADD.Of(S, MLS.Into(r, S, r1, alpha), wraps))
			highs = append(highs, BIC.Of(B, r1, wraps))
		}
		Write(high, highs...)
		Write(low, lows...)
	})
}

// narrowed keeps the lower half of each lane S.
func narrowed(wide []V) (narrow []V) {
	for pair := range slices.Chunk(wide, 2) {
		narrow = append(narrow, UZP1.Of(H, pair[0], pair[1]))
	}
	return narrow
}

// differences adds up the weights of sixteen coefficients, and shifts that sum into a word.
func differences() {
	set, f, g := Param("set"), Param("f"), Param("other")
	weights := Load(Table([]uint16{1, 2, 4, 8, 16, 32, 64, 128, 1 << 8, 2 << 8, 4 << 8, 8 << 8, 16 << 8, 32 << 8, 64 << 8, 128 << 8}).At(0), 2)
	Repeat(4, func() {
		word := Zero
		for range 4 {
			equal := Read(f, 4)
			for i, v := range Read(g, 4) {
				equal[i] = CMEQ.Of(S, equal[i], v)
			}
			equal = narrowed(equal)
			word = EXTR.Of(Sum(ORR.Of(B, BIC.Of(B, weights[0], equal[0]), BIC.Of(B, weights[1], equal[1]))), word, 16)
		}
		Limbs{word}.Store(set.At(0))
		ADD.Update(set, 8)
	})
}

// mldsaUnpack fills a vector from the d/2 bytes that hold four coefficients.
func mldsaUnpack() {
	f, in, d, top := Param("f"), Param("in"), Param("d"), S.Spread(Param("top"))
	starts := VMUL.Of(S, Literal([]int32{0, 1, 2, 3}), S.Spread(d)) // in bits
	spread := VADD.Of(S, VMUL.Of(S, S.ShiftRight(starts, 3), B.Fill(1)), S.Fill(0x03020100))
	shifts := VSUB.Of(S, Zeros(), VAND.Of(B, starts, S.Fill(7)))
	mask, step := S.Spread(SUB.Of(LSL.Of(Constant(1), d), 1)), LSR.Of(d, 1)
	Repeat(8, func() {
		var vectors [8]V
		for i := range vectors {
			v := Shuffle(NewV(), Load(in.At(0), 1)[0], spread)
			ADD.Update(in, step)
			vectors[i] = VSUB.Of(S, top, VAND.Of(B, USHL.Of(S, v, shifts), mask))
		}
		Write(f, vectors[:]...)
	})
}
