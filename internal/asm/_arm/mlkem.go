package main

import (
	"math/big"
	"math/bits"

	. "github.com/hybridtls/hybridtls/internal/asm/_arm/asm"
)

// Comments cite FIPS 203.

const (
	mlkemQ    = 3329
	polyWords = 128
)

func mlkem() {
	Kernel("nttNEON", "f", func() { transform(false) })
	Kernel("inverseNTTNEON", "f", func() { transform(true) })
	Kernel("innerProductNEON", "h f[] other[]", innerProduct)
	Kernel("addNEON", "f other", func() { combine(VADD) })
	Kernel("subNEON", "f other", func() { combine(VSUB) })
	Kernel("compressNEON", "f d", compress)
	Kernel("decompressNEON", "f d", decompress)
	Kernel("packNEON", "out f d", pack)
	Kernel("unpackNEON", "f in d", unpack)
	Kernel("binomialNEON", "f eta", binomial)
	Kernel("rejectVarTime", "out in ret", reject)
}

func bitRev7(i int) int { return int(bits.Reverse8(uint8(i)) >> 1) }

// zetas returns a table of so many powers of ζ. Each group is followed by its scaled forms.
func zetas(count, group int, exponent func(i int) int) Int {
	table := make([]int16, 2*count)
	for i := range count {
		power := new(big.Int).Exp(big.NewInt(17), big.NewInt(int64(exponent(i))), big.NewInt(mlkemQ))
		centred, scaled := factorOf(int(power.Int64()), mlkemQ)
		at := i + i/group*group
		table[at], table[at+group] = int16(centred), int16(scaled)
	}
	return Table(table)
}

// transform is Algorithm 9 or 10. Its layers move pairs of coefficients, between f and
// the stack. Each rotates the seven bits of a pair's index, so the pairs end in order.
func transform(inverse bool) {
	from, to := Pointer("f", polyWords), Local(polyWords)
	for step := range 7 {
		blocks, sign, scale := 1<<step, 1, 1
		if inverse {
			blocks, sign, scale = 64>>step, -1, 3303 // 1/128
		}
		count := max(2*blocks, 16)
		roots := zetas(count, 16, func(i int) int { return sign * bitRev7(blocks+i/2%blocks) })
		layer{mlkemQ, S, inverse}.emit(to.Address(), from.Address(), Constant(256), func() (_, _ R) {
			return roots.Address(), Constant(count / 16)
		})
		if from, to = to, from; step == 6 {
			r := modulo(mlkemQ)
			by := r.constant(scale)
			mapVectors(to.Address(), from.Address(), Constant(256), func(v V) V { return r.times(v, by) })
		}
	}
}

// innerProduct sums the products of Algorithm 12 in 32 bits, and reduces once.
func innerProduct() {
	r, h, offset := modulo(mlkemQ), Param("h"), Constant(0)
	radix, gammas := r.constant(1<<16), zetas(128, 8, func(i int) int { return 2*bitRev7(i) + 1 }).Address()
	Repeat(16, func() {
		gamma, even, odd := factor{Read(gammas), Read(gammas)}, Wide{Zero(), Zero()}, Wide{Zero(), Zero()}
		f, g := ADD.Of(Param("f_base"), offset), ADD.Of(Param("other_base"), offset)
		Loop(Param("f_len"), 1, func() {
			a0, a1 := H.Unzip(Read(f), Read(f))
			b0, b1 := H.Unzip(Read(g), Read(g))
			even.Add(a0, b0)
			odd.Add(a1, b0)
			odd.Add(a0, b1)
			even.Add(a1, r.times(b1, gamma))
			ADD.Update(f, 4*polyWords-32)
			ADD.Update(g, 4*polyWords-32)
		})
		first, second := H.Zip(r.times(r.montgomery(even), radix), r.times(r.montgomery(odd), radix))
		Write(h, first, second)
		ADD.Update(offset, 32)
	})
}

// update replaces each vector of the parameter f.
func update(with func(V) V) { mapVectors(Param("f"), Param("f"), Constant(256), with) }

func combine(op Vector) {
	r, other := modulo(mlkemQ), Param("other")
	reduce := r.reducer()
	update(func(v V) V { return r.canonical(reduce(op.Of(H, v, Read(other)))) })
}

// lowBits returns lanes H of as many one bits as a parameter says.
func lowBits(name string) V { return H.Spread(SUB.Of(SLL.Of(Constant(1), Param(name)), 1)) }

// compress rounds x times 2^d/q, which it has to 31 binary places. The error is
// below q/2³¹, and the exact product is at least 1/2q away from a half.
func compress() {
	ratio, mask := S.Spread(SRL.Of(Constant(1<<42/mlkemQ), RSB.Of(Param("d"), 11))), lowBits("d")
	update(func(v V) V {
		low, high := H.Zip(v, Zero())
		return VAND.Of(B, Wide{VQRDMULH.Of(S, low, ratio), VQRDMULH.Of(S, high, ratio)}.Narrowed(), mask)
	})
}

func decompress() {
	q, toTop := H.Fill(mlkemQ), H.Spread(RSB.Of(Param("d"), 15))
	update(func(v V) V { return VQRDMULH.Of(H, H.Shift(v, toTop), q) })
}

func binomial() {
	mask, down := lowBits("eta"), H.Spread(RSB.Of(Param("eta"), 0))
	update(func(v V) V { return VSUB.Of(H, CountOnes(VAND.Of(B, v, mask)), CountOnes(H.Shift(v, down))) })
}

// reject stores every candidate, and moves on past those below q. It uses no vectors,
// because older cores stall on each move from one to a general register.
func reject() {
	out, in, mask, q := Param("out"), Param("in"), Constant(0xFFF), Constant(mlkemQ)
	Repeat(56, func() {
		two := Load(in.At(0))
		ADD.Update(in, 3)
		for _, candidate := range []R{AND.Of(mask, two), AND.Of(mask, two.Right(12))} {
			StoreHalf(out.At(0), candidate)
			ADD.Update(out, SRL.Of(SUB.Of(candidate, q), 31).Left(1))
		}
	})
	Return(SRL.Of(SUB.Of(out, Param("out")), 1))
}

// A gap is the unused bits at the top of a lane. It has the counts that move the even
// lanes by its size, and those that move pairs of lanes back.
type gap struct{ even, pairs V }

// gaps returns those that d bits leave in a lane H, and 2d bits in a lane S.
func gaps(direction int) (inH, inS gap) {
	counts := func(size R) gap {
		return gap{S.Spread(AND.Of(size, 0xFF)), S.Spread(RSB.Of(size, 0))}
	}
	size := MUL.Of(RSB.Of(Param("d"), 16), Constant(direction))
	inH, inS = counts(size), counts(ADD.Of(size, size))
	inS.even, _ = S.Zip(inS.even, Zero())
	return inH, inS
}

// seam returns the counts that move a half of a vector left by 4d bits, and right by the rest.
func seam(direction int) (filled, empty V) {
	size := MUL.Of(Param("d"), Constant(4*direction))
	return S.Spread(size).Half(0), S.Spread(SUB.Of(size, 64*direction)).Half(0)
}

// eachGroup runs body for each eight coefficients, and gives it the address of their d bytes.
func eachGroup(bytes R, body func(at R)) {
	d := Param("d")
	Repeat(32, func() {
		body(Load(bytes))
		ADD.Update(bytes, d)
	})
}

// pack closes the gaps in lanes S, in lanes D, and in the whole vector. That then
// holds d bytes, and the next store overwrites the rest.
func pack() {
	f := Param("f")
	inH, inS := gaps(1)
	filled, empty := seam(1)
	eachGroup(Param("out"), func(out R) {
		v := S.Shift(H.Shift(Read(f), inH.even), inH.pairs)
		v = D.Shift(S.Shift(v, inS.even), inS.pairs)
		VORR.Into(v.Half(0), B, v.Half(0), D.Shift(v.Half(1), filled))
		D.ShiftInto(v.Half(1), v.Half(1), empty)
		Write(out, v)
	})
}

// unpack takes the steps of pack backwards, and masks off the stray bits at the end.
func unpack() {
	f, mask := Param("f"), lowBits("d")
	inH, inS := gaps(-1)
	filled, empty := seam(-1)
	eachGroup(Param("in"), func(in R) {
		v := Read(in)
		VORR.Into(v.Half(1), B, D.Shift(v.Half(0), filled), D.Shift(v.Half(1), empty))
		v = S.Shift(D.Shift(v, inS.pairs), inS.even)
		Write(f, VAND.Of(B, H.Shift(S.Shift(v, inH.pairs), inH.even), mask))
	})
}
