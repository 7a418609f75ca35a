package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// Arithmetic modulo p = 2²⁵⁶ − 2²²⁴ + 2¹⁹² + 2⁹⁶ − 1, in Montgomery's form. All
// operands and results are below p, and a result may be an operand.

var prime Mem

func limbs(x Mem) []Op { return []Op{x, x.Offset(8), x.Offset(16), x.Offset(24)} }

func copyOf(x []Op) (r []Op) {
	for _, limb := range x {
		r = append(r, GP64())
		MOVQ(limb, r[len(r)-1])
	}
	return r
}

func zero() Op {
	r := GP64()
	XORL(r.As32(), r.As32()) // clears both carry flags too
	return r
}

// ripple applies first to the lowest limbs of x and r, and rest to the others.
func ripple(first, rest func(a, b Op), x, r []Op) {
	first(x[0], r[0])
	for i := 1; i < len(x); i++ {
		rest(x[i], r[i])
	}
}

// storeSum sets z to r + x, less p if that is not negative. The sum must be below 2p.
func storeSum(z Mem, r, x []Op) {
	carry := zero()
	ripple(ADDQ, ADCQ, x, r)
	ADCQ(U8(0), carry)
	less := copyOf(r)
	ripple(SUBQ, SBBQ, []Op{I8(-1), prime.Offset(8), U8(0), prime.Offset(24), U8(0)}, append(less, carry))
	ripple(CMOVQCC, CMOVQCC, less, r)
	ripple(MOVQ, MOVQ, r, limbs(z))
}

func add(z, x, y Mem) { storeSum(z, copyOf(limbs(x)), limbs(y)) }

func sub(z, x, y Mem) {
	r, mask, second, top := copyOf(limbs(x)), zero().(GPVirtual), GP64(), GP64()
	ripple(SUBQ, SBBQ, limbs(y), r)
	SBBQ(U8(0), mask)
	MOVL(mask.As32(), second.As32())
	MOVQ(prime.Offset(24), top)
	ANDQ(mask, top)
	ripple(ADDQ, ADCQ, []Op{mask, second, U8(0), top}, r)
	ripple(MOVQ, MOVQ, r, limbs(z))
}

// accumulate adds the limb m times x to r, which is as long as x or empty. It
// returns the sum, which is one limb longer than x.
func accumulate(r []Op, m Op, x []Op) []Op {
	MOVQ(m, RDX)
	low, high := GP64(), GP64()
	if len(r) == 0 {
		r = []Op{GP64(), GP64()}
		MULXQ(x[0], r[0], r[1])
		for j, carry := 1, ADDQ; j < len(x); j, carry = j+1, ADCQ {
			r = append(r, GP64())
			MULXQ(x[j], low, r[j+1])
			carry(low, r[j])
		}
		ADCQ(U8(0), r[len(x)])
		return r
	}
	r = append(r[:len(r):len(r)], zero())
	for j := range x {
		MULXQ(x[j], low, high)
		ADCXQ(low, r[j])
		ADOXQ(high, r[j+1])
	}
	ADCQ(U8(0), r[len(x)])
	return r
}

func mul(z, x, y Mem) {
	product := accumulate(nil, y, limbs(x))
	for i := 1; i < 4; i++ {
		product = append(product[:i], accumulate(product[i:], limbs(y)[i], limbs(x))...)
	}
	reduce(z, product)
}

// square doubles the products of different limbs on one carry chain, and adds the squares on the other.
func square(z, from Mem) {
	x := limbs(from)
	cross := accumulate(nil, x[0], x[1:])
	cross = append(cross[:2], accumulate(cross[2:], x[1], x[2:])...)
	cross = append(cross[:4], accumulate(cross[4:], x[2], x[3:])...)
	product, low, high := append(append([]Op{GP64()}, cross...), zero()), GP64(), GP64()
	for i := range x {
		MOVQ(x[i], RDX)
		if i == 0 {
			MULXQ(RDX, product[0], high)
		} else {
			MULXQ(RDX, low, high)
			ADCXQ(product[2*i], product[2*i])
			ADOXQ(low, product[2*i])
		}
		ADCXQ(product[2*i+1], product[2*i+1])
		ADOXQ(high, product[2*i+1])
	}
	reduce(z, product)
}

// reduce divides a product by 2²⁵⁶. Since p ends in 96 one bits, adding m·p clears
// a lowest limb m, and leaves m·2⁹⁶ and m times the top limb of p.
func reduce(z Mem, product []Op) {
	r := product[:4]
	for range 4 {
		m, low, high := r[0], GP64(), GP64()
		MOVQ(m, RDX)
		MULXQ(prime.Offset(24), low, high)
		SHLQ(U8(32), m)
		SHRQ(U8(32), RDX)
		r = []Op{r[1], r[2], r[3], high}
		ripple(ADDQ, ADCQ, []Op{m, RDX, low, U8(0)}, r)
	}
	storeSum(z, r, product[4:])
}
