package main

import (
	"math/big"
	"math/bits"
	"slices"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"

	. "github.com/hybridtls/hybridtls/internal/asm/_avo"
)

func power(base, exponent int) int {
	return int(new(big.Int).Exp(big.NewInt(int64(base)), big.NewInt(int64(exponent)), big.NewInt(q)).Int64())
}

// factor returns the two constants for multiplying lane i by value(i): the even numbers
// nearest to value·2³²/q, and the values themselves, between -q/2 and q/2.
func factor(value func(i int) int) []Literal {
	centered := func(i int) int { return (value(i)+q/2)%q - q/2 }
	return []Literal{lanes(func(i int) int { return (value(i)<<31 + q/2) / q * 2 }), lanes(centered)}
}

// times multiplies by the factor at the given address.
func times(v VecVirtual, by Mem, modulus VecVirtual) VecVirtual {
	quotient := highHalves(Apply(VPMULDQ, v, by), Apply(VPMULDQ, odd(v), by.Offset(4)))
	return Apply(VPSUBD, Apply(VPMULLD, v, by.Offset(YMMSize)), Apply(VPMULLD, quotient, modulus))
}

// A pass takes a polynomial through some layers of a transform, a group of vectors at a time.
type pass struct {
	inverse bool
	modulus VecVirtual
	v       []VecVirtual
	index   [][8]int // of the coefficient in each lane, for the first group
	step    int      // from the indices of one group to those of the next
	factors Mem
	tables  [][]Literal // the factors of each group
}

// run emits the loop over the groups, each of which has count vectors that lie stride vectors apart.
func (p pass) run(name string, f Mem, count, stride int, layers func(p *pass)) {
	p.step, p.tables = 8, make([][]Literal, 32/count)
	if stride == 1 {
		p.step *= count
	}
	p.factors = Address(NewDataAddr(Symbol{Name: name, Static: true}, 0))
	Loop(name, 4*p.step, 4*p.step*len(p.tables), func(offset Register) {
		at := func(i int) Mem { return f.Idx(offset, 1).Offset(i * stride * YMMSize) }
		for i := range count {
			j := 8 * i * stride
			p.v, p.index = append(p.v, Fetch(at(i))), append(p.index, [8]int{j, j + 1, j + 2, j + 3, j + 4, j + 5, j + 6, j + 7})
		}
		layers(&p)
		for i, v := range p.v {
			VMOVDQU(v, at(i))
		}
		if stride == 1 {
			ADDQ(U32(len(p.tables[0])*YMMSize), p.factors.Base)
		} else {
			p.tables = p.tables[:1] // the outer layers have the same factors in every group
		}
	})
	Define(name, slices.Concat(p.tables...))
}

// zetas returns the address of the factors for the butterflies whose first inputs are in vector a.
func (p *pass) zetas(a, length int) Mem {
	of := func(group int) []Literal {
		return factor(func(lane int) int {
			block := (p.index[a][lane] + group*p.step) / (2 * length)
			if p.inverse {
				block = 128/length - 1 - block
			}
			return power(1753, int(bits.Reverse8(uint8(128/length+block))))
		})
	}
	if !slices.Contains(p.tables[0], of(0)[0]) {
		for group := range p.tables {
			p.tables[group] = append(p.tables[group], of(group)...)
		}
	}
	return p.factors.Offset(slices.Index(p.tables[0], of(0)[0]) * YMMSize)
}

// layer does the butterflies between coefficients that are length apart, which must share a lane.
func (p *pass) layer(length int) {
	for a := range p.v {
		if p.index[a][0]&length != 0 {
			continue
		}
		b := slices.IndexFunc(p.index, func(index [8]int) bool { return index[0] == p.index[a][0]+length })
		x, y := p.v[a], p.v[b]
		if p.inverse {
			difference := Apply(VPSUBD, y, x)
			p.v[a], p.v[b] = Apply(VPADDD, x, y), times(difference, p.zetas(a, length), p.modulus)
		} else {
			y = times(y, p.zetas(a, length), p.modulus)
			p.v[a], p.v[b] = Apply(VPADDD, x, y), Apply(VPSUBD, x, y)
		}
	}
}

// shuffle rearranges each pair of vectors. Lane i of the new pair is lane from[i] of the old.
func (p *pass) shuffle(from [16]int, emit func(a, b VecVirtual) (_, _ VecVirtual)) {
	for a := 0; a < len(p.v); a += 2 {
		p.v[a], p.v[a+1] = emit(p.v[a], p.v[a+1])
		old := slices.Concat(p.index[a][:], p.index[a+1][:])
		for i, source := range from {
			p.index[a+i/8][i%8] = old[source]
		}
	}
}

func (p *pass) swapHalves() {
	p.shuffle([16]int{0, 1, 2, 3, 8, 9, 10, 11, 4, 5, 6, 7, 12, 13, 14, 15}, func(a, b VecVirtual) (_, _ VecVirtual) {
		return Pick(VPERM2I128, 0x20, a, b), Pick(VPERM2I128, 0x31, a, b)
	})
}

func (p *pass) zip() {
	p.shuffle([16]int{0, 8, 1, 9, 4, 12, 5, 13, 2, 10, 3, 11, 6, 14, 7, 15}, func(a, b VecVirtual) (_, _ VecVirtual) {
		return Apply(VPUNPCKLDQ, a, b), Apply(VPUNPCKHDQ, a, b)
	})
}

func (p *pass) unzip() {
	p.shuffle([16]int{0, 2, 8, 10, 4, 6, 12, 14, 1, 3, 9, 11, 5, 7, 13, 15}, func(a, b VecVirtual) (_, _ VecVirtual) {
		shuffle := func(selector, b, a, into Op) { VSHUFPS(selector, b, a, into) }
		return Pick(shuffle, 0x88, a, b), Pick(shuffle, 0xDD, a, b)
	})
}

func ntt() {
	Kernel("nttAVX2", "func(f *[256]int32)", func() {
		f, p := Pointer("f"), pass{modulus: Fetch(constant(q))}
		p.run("outer", f, 4, 8, func(p *pass) {
			p.layer(128)
			p.layer(64)
		})
		p.run("inner", f, 8, 1, func(p *pass) {
			p.layer(32)
			p.layer(16)
			p.layer(8)
			p.swapHalves()
			for _, length := range []int{4, 2, 1} {
				p.layer(length)
				p.zip()
			}
			p.swapHalves()
		})
	})
}

func inverseNTT() {
	Kernel("inverseNTTAVX2", "func(f *[256]int32)", func() {
		f, p := Pointer("f"), pass{inverse: true, modulus: Fetch(constant(q))}
		p.run("inverseInner", f, 8, 1, func(p *pass) {
			p.swapHalves()
			for _, length := range []int{1, 2, 4} {
				p.unzip()
				p.layer(length)
			}
			p.swapHalves()
			p.layer(8)
			p.layer(16)
			p.layer(32)
		})
		p.run("inverseOuter", f, 4, 8, func(p *pass) {
			p.layer(64)
			p.layer(128)
			scale := Table(factor(func(int) int { return (1 << 24) % q })...)
			for i, v := range p.v {
				p.v[i] = canonical(times(v, scale, p.modulus), p.modulus)
			}
		})
	})
}

func innerProduct() {
	Kernel("innerProductAVX2", "func(h, f, other *[256]int32, k int)", func() {
		h, f, g, end := Pointer("h"), Pointer("f"), Pointer("other"), Integer("k")
		IMUL3Q(U32(polySize), end, end)
		modulus, inverse := Fetch(constant(q)), Fetch(constant(58728449))
		eachVector(func(offset Register) {
			evens, odds, i := Apply3(VPXOR, modulus, modulus), Apply3(VPXOR, modulus, modulus), GP64()
			MOVQ(offset, i)
			Label("terms")
			VPADDQ(Apply(VPMULDQ, Fetch(f.Idx(i, 1)), g.Idx(i, 1)), evens, evens)
			VPADDQ(Apply(VPMULDQ, odd(f.Idx(i, 1)), odd(g.Idx(i, 1))), odds, odds)
			ADDQ(U32(polySize), i)
			CMPQ(i, end)
			JB(LabelRef("terms"))
			reduce := func(sum VecVirtual) VecVirtual {
				return Apply(VPSUBQ, sum, Apply(VPMULDQ, Apply(VPMULDQ, sum, inverse), modulus))
			}
			VMOVDQU(highHalves(reduce(evens), reduce(odds)), h.Idx(offset, 1))
		})
	})
}

func linear(name string, instruction func(...Op)) {
	Kernel(name, "func(f, other *[256]int32)", func() {
		f, g, modulus := Pointer("f"), Pointer("other"), Fetch(constant(q))
		eachVector(func(i Register) {
			VMOVDQU(canonical(Apply(instruction, Fetch(f.Idx(i, 1)), g.Idx(i, 1)), modulus), f.Idx(i, 1))
		})
	})
}
