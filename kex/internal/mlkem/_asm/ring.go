package main

import (
	"math/bits"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"

	. "github.com/hybridtls/hybridtls/internal/asm/_avo"
)

const (
	q        = 3329
	qInverse = -3327 // modulo 2¹⁶
	radix    = 1 << 16 % q
)

// power returns ζ to the given power.
func power(exponent int) int {
	result := 1
	for range exponent {
		result = result * 17 % q
	}
	return result
}

func bitRev7(i int) int { return int(bits.Reverse8(uint8(i)) >> 1) }

// factor returns the two vectors with which times multiplies word i by value(i).
func factor(value func(i int) int) []Literal {
	f := make([]Literal, 2)
	for i := range f[0] {
		f[0][i] = int16((value(i)*radix+q/2)%q - q/2)
		f[1][i] = f[0][i] * qInverse
	}
	return f
}

func uniform(value int) Mem { return Table(factor(func(int) int { return value })...) }

// A field is arithmetic modulo q on signed words. It holds q.
type field struct{ q VecVirtual }

func newField() field { return field{Words(q)} }

// times is Montgomery's multiplication of any v by a factor. The result is within ±3q/4.
func (f field) times(v VecVirtual, factor Mem) VecVirtual {
	return f.montgomery(Apply(VPMULHW, v, factor), Apply(VPMULLW, v, factor.Offset(YMMSize)))
}

func (f field) montgomery(high, quotient VecVirtual) VecVirtual {
	return Apply(VPSUBW, high, Apply(VPMULHW, quotient, f.q))
}

// reduce brings any v within ±2q/3. It takes 10/2¹⁵ for 1/q.
func (f field) reduce(v VecVirtual) VecVirtual {
	return Apply(VPSUBW, v, Apply(VPMULLW, Apply(VPMULHRSW, v, Table(Repeat(10))), f.q))
}

func linear(name string, instruction func(...Op)) {
	Kernel(name, "func(f, other *[256]int16)", func() {
		f, g := newField(), Pointer("other")
		update(Pointer("f"), func(v VecVirtual, i Register) VecVirtual {
			v = f.reduce(Apply(instruction, v, g.Idx(i, 1)))
			return Apply(VPADDW, v, Apply3(VPAND, Apply(VPSRAW, v, U8(15)), f.q))
		})
	})
}

// A pair is two vectors that meet in a butterfly, with the index of the
// coefficient that each word holds. The indices choose the factors.
type pair struct {
	a, b  VecVirtual
	index [2][16]int
}

// swapHalves exchanges the upper half of a with the lower half of b.
func (p *pair) swapHalves() {
	p.a, p.b = Pick(VPERM2I128, 0x20, p.a, p.b), Pick(VPERM2I128, 0x31, p.a, p.b)
	for i := range 8 {
		p.index[0][8+i], p.index[1][i] = p.index[1][i], p.index[0][8+i]
	}
}

// interleave is a perfect shuffle of the double words in each half. It halves
// the distance between the coefficients that meet, and three make the identity.
func (p *pair) interleave() {
	p.a, p.b = Apply(VPUNPCKLDQ, p.a, p.b), Apply(VPUNPCKHDQ, p.a, p.b)
	old := p.index
	for i := range 32 {
		side, half, double := i/16, i%16/8, i%8/2
		p.index[side][i%16] = old[double%2][8*half+4*side+double/2*2+i%2]
	}
}

// deinterleave undoes interleave.
func (p *pair) deinterleave() {
	a, b := YMM(), YMM()
	VSHUFPS(U8(0x88), p.b, p.a, a)
	VSHUFPS(U8(0xDD), p.b, p.a, b)
	p.a, p.b = a, b
	old := p.index
	for i := range 32 {
		side, half, double := i/16, i%16/8, i%8/2
		p.index[double%2][8*half+4*side+double/2*2+i%2] = old[side][i%16]
	}
}

// A transform is the direction of an NTT, and the polynomial that it works on.
type transform struct {
	field
	poly    Mem
	inverse bool
}

// zeta returns the factor of the butterfly on coefficients j and j + length.
func (t transform) zeta(j, length int) int {
	if t.inverse {
		return power(bitRev7(256/length - 1 - j/(2*length)))
	}
	return power(bitRev7(128/length + j/(2*length)))
}

// butterfly is lines 8 to 10 of Algorithm 9 or 10. Going forward, each layer adds
// 3q/4 to the bound. Going back, each doubles the sums, so every third reduces them.
func (t transform) butterfly(a, b VecVirtual, length int, zeta Mem) (_, _ VecVirtual) {
	if !t.inverse {
		b = t.times(b, zeta)
		return Apply(VPADDW, a, b), Apply(VPSUBW, a, b)
	}
	a, b = Apply(VPADDW, a, b), Apply(VPSUBW, b, a)
	if length == 8 || length == 64 {
		a = t.reduce(a)
	}
	return a, t.times(b, zeta)
}

// outer emits the three layers whose butterflies span 32 coefficients or more.
func (t transform) outer(lengths ...int) {
	Loop("outer", YMMSize, 2*YMMSize, func(column Register) {
		var v [8]VecVirtual
		at := func(i int) Mem { return t.poly.Idx(column, 1).Offset(2 * YMMSize * i) }
		for i := range v {
			v[i] = Fetch(at(i))
		}
		for _, length := range lengths {
			for i := range v {
				if step := length / 32; i&step == 0 {
					v[i], v[i+step] = t.butterfly(v[i], v[i+step], length, uniform(t.zeta(32*i, length)))
				}
			}
		}
		for i := range v {
			if t.inverse {
				v[i] = t.times(v[i], uniform(3303)) // 1/128
			}
			VMOVDQU(v[i], at(i))
		}
	})
}

// inner emits the other four layers, for four runs of 32 coefficients at a
// time. A step is a shuffle or, if it is nil, a layer.
func (t transform) inner(tableName string, steps ...func(*pair)) {
	const half = polySize / 2
	var factors [2][]Literal // for each half of the polynomial
	zetas := Address(NewDataAddr(NewStaticSymbol(tableName), 0))
	Loop("inner", half, polySize, func(offset Register) {
		at := func(i int) Mem { return t.poly.Idx(offset, 1).Offset(YMMSize * i) }
		var pairs [4]pair
		for i := range pairs {
			p := &pairs[i]
			p.a, p.b = Fetch(at(2*i)), Fetch(at(2*i+1))
			for j := range 32 {
				p.index[j/16][j%16] = 32*i + j
			}
		}
		for _, step := range steps {
			for i := range pairs {
				p := &pairs[i]
				if step != nil {
					step(p)
					continue
				}
				length := p.index[1][0] - p.index[0][0]
				p.a, p.b = t.butterfly(p.a, p.b, length, zetas.Offset(len(factors[0])*YMMSize))
				for h := range factors {
					factors[h] = append(factors[h], factor(func(j int) int { return t.zeta(128*h+p.index[0][j], length) })...)
				}
			}
		}
		for i, p := range pairs {
			if !t.inverse {
				p.a, p.b = t.reduce(p.a), t.reduce(p.b)
			}
			VMOVDQU(p.a, at(2*i))
			VMOVDQU(p.b, at(2*i+1))
		}
		ADDQ(U32(len(factors[0])*YMMSize), zetas.Base)
	})
	Define(tableName, append(factors[0], factors[1]...))
}

func ntt() {
	Kernel("nttAVX2", "func(f *[256]int16)", func() {
		t := transform{newField(), Pointer("f"), false}
		t.outer(128, 64, 32)
		swap, shuffle := (*pair).swapHalves, (*pair).interleave
		t.inner("zetas", nil, swap, nil, shuffle, nil, shuffle, nil, shuffle, swap)
	})
}

func inverseNTT() {
	Kernel("inverseNTTAVX2", "func(f *[256]int16)", func() {
		t := transform{newField(), Pointer("f"), true}
		swap, shuffle := (*pair).swapHalves, (*pair).deinterleave
		t.inner("inverseZetas", swap, shuffle, nil, shuffle, nil, shuffle, nil, swap, nil)
		t.outer(32, 64, 128)
	})
}

// innerProduct sums the products of Algorithm 12 in double words, and reduces once.
func innerProduct() {
	var gammas []Literal
	for i := range 16 {
		gammas = append(gammas, factor(func(j int) int {
			if j%2 == 0 {
				return 1
			}
			return power(2*bitRev7(8*i+j/2) + 1)
		})...)
	}
	Kernel("innerProductAVX2", "func(h, f, other *[256]int16, k int)", func() {
		m, h, f, g, end := newField(), Pointer("h"), Pointer("f"), Pointer("other"), Integer("k")
		SHLQ(U8(9), end)
		gamma, swap := Address(Table(gammas...)), Words(0x0302, 0x0100, 0x0706, 0x0504, 0x0B0A, 0x0908, 0x0F0E, 0x0D0C)
		Loop("vectors", YMMSize, polySize, func(i Register) {
			even, odd, j := Words(0), Words(0), GP64()
			MOVQ(i, j)
			Label("terms")
			a, b := Fetch(f.Idx(j, 1)), Fetch(g.Idx(j, 1))
			VPADDD(Apply(VPMADDWD, a, m.times(b, gamma.Idx(i, 2))), even, even)
			VPADDD(Apply(VPMADDWD, a, Apply(VPSHUFB, b, swap)), odd, odd)
			ADDQ(U32(polySize), j)
			CMPQ(j, end)
			JB(LabelRef("terms"))
			low := Pick(VPBLENDW, 0xAA, even, Apply(VPSLLD, odd, U8(16)))
			high := Pick(VPBLENDW, 0xAA, Apply(VPSRLD, even, U8(16)), odd)
			VMOVDQU(m.times(m.montgomery(high, Apply(VPMULLW, low, Table(Repeat(qInverse)))), uniform(radix)), h.Idx(i, 1))
		})
	})
}
