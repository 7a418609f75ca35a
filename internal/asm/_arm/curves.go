package main

import (
	"slices"

	. "github.com/hybridtls/hybridtls/internal/asm/_arm/asm"
)

// A curve is one of RFC 7748. The functions of its field store their result in z.
type curve struct {
	words, a24 int
	reduce     func(z, product Int)
	fold       func(z Int, x Words) // x has one more word than an element, below 2¹⁷
	add, sub   func(z Int, x, y Words)
}

func (c curve) elements(name string, n int) []Int { return Pointer(name, n*c.words).Split(c.words) }
func (c curve) locals(n int) []Int                { return Local(n * c.words).Split(c.words) }

// The formulas call these. Written out, a step of the ladder would not fit in a small core's cache.

func mul(z, x, y Int) { Call("mul", z, x, y) }
func add(z, x, y Int) { Call("add<>", z, x, y) }
func sub(z, x, y Int) { Call("sub<>", z, x, y) }

// butterfly may leave the difference in x or y.
func butterfly(sum, difference, x, y Int) {
	add(sum, x, y)
	sub(difference, x, y)
}

// kernels emits what both curves have.
func (c curve) kernels() {
	z, x, y := Pointer("z", c.words), Pointer("x", c.words), Pointer("y", c.words)
	Kernel("add<>", "z x y", func() { c.add(z, x.Words(), y.Words()) })
	Kernel("sub<>", "z x y", func() { c.sub(z, x.Words(), y.Words()) })
	Kernel("mul", "z x y", func() {
		product := Local(2 * c.words)
		product.SetProduct(x, y)
		c.reduce(z, product)
	})
	Kernel("square", "z x", func() { mul(z, x, x) })
	Kernel("ladderStep", "state swap:64", c.ladderStep)
}

// ladderStep is the body of the loop in RFC 7748, Section 5. The sum does not
// depend on the order of the two points, so the swap only picks which one is doubled.
func (c curve) ladderStep() {
	state, t := c.elements("state", 5), c.locals(4)
	x1, x2, z2, x3, z3 := state[0], state[1], state[2], state[3], state[4]
	a, b, plus, minus := t[0], t[1], t[2], t[3]
	squareChosen := func(z, ifSwapped Int) {
		mask, other := RSB.Of(Param("swap_lo"), 0), ifSwapped.Words()
		z.Set(z.Words().Map(func(i int, w R) R { return EOR.Of(w, AND.Of(EOR.Of(w, other[i]()), mask)) }))
		mul(z, z, z)
	}

	butterfly(a, b, x2, z2)
	butterfly(plus, minus, x3, z3)
	mul(x2, minus, a) // DA
	mul(z2, plus, b)  // CB
	butterfly(x3, z3, x2, z2)
	mul(x3, x3, x3)
	mul(z3, z3, z3)
	mul(z3, z3, x1)

	squareChosen(a, plus)
	squareChosen(b, minus)
	mul(x2, a, b)
	sub(b, a, b) // E
	c.fold(z2, MulAdd(Held(Constant(c.a24)), b.Words(), Zeros(1), a.Words()))
	mul(z2, z2, b)
}

// x25519 works modulo 2²⁵⁵ − 19, where 2²⁵⁶ = 38. Products take anything and are
// tight, as that package defines it. Sums and differences need tight operands, and are not.
func x25519() {
	c := curve{words: 8, a24: 121665}
	c.fold = func(z Int, x Words) {
		r := x.Registers()
		above := MUL.Of(ORR.Of(Load(r[7].Right(31)), r[8].Left(1)), Constant(19))
		r[7] = BIC.Of(r[7], 1<<31)
		z.Set(Held(r[:8]...).Plus(Held(above)))
	}
	c.reduce = func(z, product Int) {
		c.fold(z, MulAdd(Held(Constant(38)), product.Part(8, 8).Words(), Zeros(1), product.Words()))
	}
	c.add = func(z Int, x, y Words) {
		r := x.Plus(y).Registers()
		r[0] = ADD.Of(r[0], MUL.Of(Carry(), Constant(38))) // after a carry the sum is below 2²⁴
		z.Set(Held(r...))
	}
	c.sub = func(z Int, x, y Words) {
		r := x.Minus(y).Registers()
		z.Set(Held(r...).Minus(Held(MUL.Of(Borrow(), Constant(38))))) // after a borrow the difference is above 2²⁵⁴
	}
	c.kernels()
	Kernel("addAffine", "p q", c.addAffine)
	Kernel("lookup", "entry row index:64", c.lookup)
}

// addAffine is the addition of RFC 8032, Section 5.1.4, with Z2 = 1. The table's
// entries are halved, which saves doubling Z1.
func (c curve) addAffine() {
	p, q, t := c.elements("p", 4), c.elements("q", 3), c.locals(4)
	x, y, z, xy := p[0], p[1], p[2], p[3]
	e, f, g, h := t[0], t[1], t[2], t[3]

	mul(xy, xy, q[2])
	butterfly(g, f, z, xy)
	butterfly(h, e, y, x)
	mul(y, h, q[0])
	mul(x, e, q[1])
	butterfly(h, e, y, x)
	mul(x, e, f)
	mul(y, g, h)
	mul(z, f, g)
	mul(xy, e, h)
}

// lookup reads all nine entries of a row, one coordinate at a time, and keeps one.
func (c curve) lookup() {
	for i, coordinate := range c.elements("entry", 3) {
		kept, from, index := Zeros(c.words).Registers(), c.elements("row", 3)[i].Address(), Param("index_lo")
		Repeat(9, func() {
			SUBS.Update(index, 1) // borrows only from zero
			mask := SBC.Of(index, index)
			for j, w := range from.Int(c.words).Words() {
				ORR.Update(kept[j], AND.Of(w(), mask))
			}
			ADD.Update(from, 3*4*c.words)
		})
		coordinate.Set(Held(kept...))
	}
}

// x448 works modulo φ² − φ − 1, where φ = 2²²⁴. Every 448-bit number is an element.
func x448() {
	// wrap adds or subtracts small multiples of 1 and φ. If that carries, it leaves z within
	// 2²⁵⁰ of the range's other end, so the φ + 1 that the carry stands for changes only eight words.
	wrap := func(z Int, ones, phis R, apply func(x, y Words) Words, carry func() R) {
		both := func(ones, phis R) Words { return slices.Concat(Held(ones), make(Words, 6), Held(phis)) }
		z.Set(apply(z.Words(), both(ones, phis)))
		k := carry()
		z.Set(apply(z.Words()[:8], both(k, k)))
	}
	linear := func(apply func(x, y Words) Words, carry func() R) func(z Int, x, y Words) {
		return func(z Int, x, y Words) {
			z.Set(apply(x, y))
			k := carry()
			wrap(z, k, k, apply, carry)
		}
	}

	c := curve{words: 14, a24: 39081, add: linear(Words.Plus, Carry), sub: linear(Words.Minus, Borrow)}
	c.fold = func(z Int, x Words) {
		z.Set(x[:14])
		k := x[14]()
		wrap(z, k, k, Words.Plus, Carry)
	}
	// With the digits a, b, c and d to the base φ, the product is a + (c + d) + (b + (c + d) + d)·φ.
	c.reduce = func(z, product Int) {
		digits, carries := product.Split(7), Constant(0)
		sum := func(x Words, y Int) Words {
			x = Held(x.Plus(y.Words()).Registers()...)
			carries = ADC.Of(carries, 0)
			return x
		}
		upper := sum(digits[2].Words(), digits[3])
		z.Set(upper.Plus(digits[0].Words()))
		phis := ADC.Of(carries, 0)
		z.Part(7, 7).Set(sum(sum(upper, digits[1]), digits[3]))
		wrap(z, carries, ADD.Of(phis, carries), Words.Plus, Carry)
	}
	c.kernels()
}
