package main

import (
	"slices"

	. "github.com/hybridtls/hybridtls/internal/asm/_arm64/asm"
)

// A curve is one of RFC 7748, with the arithmetic of its field on whole words.
type curve struct {
	words    int
	a24      uint64
	reduce   func(product Limbs) Limbs
	fold     func(x Limbs) Limbs // takes one more word than an element has, below 2¹⁷
	add, sub func(x Limbs, y Operand) Limbs
}

// elements returns the places of n consecutive elements.
func (c curve) elements(first Mem, n int) (list []Mem) {
	for i := range n {
		list = append(list, first.Plus(8*c.words*i))
	}
	return list
}

func (c curve) locals(n int) []Mem       { return c.elements(Local(8*c.words*n), n) }
func (c curve) at(x Mem) Operand         { return Operand{At: x, Len: c.words} }
func (c curve) load(x Mem) Limbs         { return LoadLimbs(x, c.words) }
func (c curve) mul(x Mem, y Limbs) Limbs { return c.reduce(Product(c.at(x), y.Operand())) }
func (c curve) square(x Limbs) Limbs     { return c.reduce(x.Squared()) }

// butterfly stores x + y, and returns x − y.
func (c curve) butterfly(sum Mem, x, y Limbs) Limbs {
	c.add(x, y.Operand()).Store(sum)
	return c.sub(x, y.Operand())
}

// kernels emits what both curves have.
func (c curve) kernels() {
	Kernel("mul", "z x y", func() {
		z := c.mul(Pointer("x"), c.load(Pointer("y")))
		z.Store(Pointer("z"))
	})
	Kernel("square", "z x", func() {
		z := c.square(c.load(Pointer("x")))
		z.Store(Pointer("z"))
	})
	Kernel("ladderStep", "state swap", c.ladderStep)
}

// ladderStep is the body of the loop in RFC 7748, Section 5. The sum does not
// depend on the order of the two points, so the swap only picks which one is doubled.
func (c curve) ladderStep() {
	state, t := c.elements(Pointer("state"), 5), c.locals(4)
	x1, x2, z2, x3, z3 := state[0], state[1], state[2], state[3], state[4]
	a, b, plus, minus := t[0], t[1], t[2], t[3]
	chosen := func(ifSwapped, otherwise Mem) Limbs {
		Compare(Param("swap"), 0)
		x := c.load(otherwise)
		for i, limb := range c.at(ifSwapped).All() {
			x[i] = Select("NE", limb, x[i])
		}
		return x
	}

	c.butterfly(plus, c.load(x3), c.load(z3)).Store(minus)
	difference := c.butterfly(a, c.load(x2), c.load(z2))
	difference.Store(b)
	c.mul(plus, difference).Store(z3) // CB
	da := c.mul(minus, c.load(a))
	c.square(c.butterfly(x3, da, c.load(z3))).Store(z3)
	c.square(c.load(x3)).Store(x3)
	c.mul(x1, c.load(z3)).Store(z3)

	c.square(chosen(plus, a)).Store(a)
	bb := c.square(chosen(minus, b))
	c.sub(c.load(a), bb.Operand()).Store(b) // E
	c.mul(a, bb).Store(x2)
	scaled := c.fold(Limbs{}.MulAdd(Constant(c.a24), c.at(b)))
	c.mul(b, c.add(scaled, c.at(a))).Store(z2)
}

// x25519 works modulo 2²⁵⁵ − 19, where 2²⁵⁶ = 38. Products take anything and are
// tight, as that package defines it. Sums and differences need tight operands, and are not.
func x25519() {
	c := curve{words: 4, a24: 121665}
	c.fold = func(x Limbs) Limbs {
		above := MUL.Of(EXTR.Of(x[4], x[3], 63), Constant(19))
		return Limbs{x[0], x[1], x[2], AND.Of(x[3], uint64(1<<63-1))}.Plus(Limbs{above}.Operand())
	}
	c.reduce = func(x Limbs) Limbs { return c.fold(x[:4].MulAdd(Constant(38), x[4:].Operand())) }
	c.add = func(x Limbs, y Operand) Limbs {
		z := x.Plus(y)
		z[0] = ADD.Of(z[0], Select("CS", Constant(38), Zero)) // after a carry z is below 2²⁴
		return z
	}
	c.sub = func(x Limbs, y Operand) Limbs {
		z := x.Minus(y)
		return z.Minus(Limbs{Select("CC", Constant(38), Zero)}.Operand()) // after a borrow z is above 2²⁵⁴
	}
	c.kernels()
	Kernel("addAffine", "p q", c.addAffine)
	lookup(9, 6)
}

// addAffine is the addition of RFC 8032, Section 5.1.4, with Z2 = 1. The table's
// entries are halved, which saves doubling Z1.
func (c curve) addAffine() {
	p, q, t := c.elements(Pointer("p"), 4), c.elements(Pointer("q"), 3), c.locals(3)
	x, y, z, xy := p[0], p[1], p[2], p[3]
	g, h, f := t[0], t[1], t[2]

	c.butterfly(g, c.load(z), c.mul(q[2], c.load(xy))).Store(f)
	a := c.mul(q[1], c.butterfly(h, c.load(y), c.load(x)))
	e := c.butterfly(h, c.mul(q[0], c.load(h)), a)
	c.mul(f, e).Store(x)
	c.mul(h, e).Store(xy)
	held := c.load(g)
	c.mul(h, held).Store(y)
	c.mul(f, held).Store(z)
}

// lookup reads all the entries of a row, each of so many vectors, and keeps one.
func lookup(entries, vectors int) {
	Kernel("lookup", "entry row index", func() {
		row, index := Param("row"), D.Spread(Param("index"))
		kept, zero, one := Read(row, vectors), Zeros(), D.Fill(1)
		for range entries - 1 {
			index = VSUB.Of(D, index, one)
			wanted := CMEQ.Of(D, index, zero)
			for i, v := range Read(row, vectors) {
				BIT.Into(kept[i], B, v, wanted)
			}
		}
		Store(Pointer("entry"), kept...)
	})
}

// x448 works modulo φ² − φ − 1, where φ = 2²²⁴. Every 448-bit number is an element.
func x448() {
	// wrap adds or subtracts k·φ², which is k·(φ + 1), for a small k. If that carries,
	// it leaves x within 2²⁵⁰ of the range's other end, so the next carry stays in four words.
	wrap := func(x Limbs, k X, apply func(Limbs, Operand) Limbs, carry func() X) Limbs {
		times := func(k X) Operand { return Limbs{k, Zero, Zero, LSL.Of(k, 32)}.Operand() }
		x = apply(x, times(k))
		return append(apply(x[:4], times(carry())), x[4:]...)
	}
	carry := func() X { return ADC.Of(Zero, Zero) }
	borrow := func() X { return NEG.Of(SBC.Of(Zero, Zero)) }

	c := curve{words: 7, a24: 39081}
	c.fold = func(x Limbs) Limbs { return wrap(x[:7], x[7], Limbs.Plus, carry) }
	c.add = func(x Limbs, y Operand) Limbs { return wrap(x.Plus(y), carry(), Limbs.Plus, carry) }
	c.sub = func(x Limbs, y Operand) Limbs { return wrap(x.Minus(y), borrow(), Limbs.Minus, borrow) }
	// The upper half is a + b·φ, and φ² times that is (a + b·φ) + b·φ + (b + a·φ).
	c.reduce = func(x Limbs) Limbs {
		upper := x[7:]
		sum := append(slices.Clone(x[:7]), Zero).Plus(upper.Operand())
		b := append(Limbs{AND.Of(upper[3], uint64(1<<64-1<<32))}, upper[4:]...)
		sum = append(sum[:3], sum[3:].Plus(b.Operand())...)
		var swapped Limbs
		for i := range 7 {
			swapped = append(swapped, EXTR.Of(upper[(i+4)%7], upper[(i+3)%7], 32))
		}
		return c.fold(sum.Plus(swapped.Operand()))
	}
	c.kernels()
}
