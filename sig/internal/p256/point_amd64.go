//go:build !purego

package p256

import (
	"math/big"
	"math/bits"
)

// An element is x·2²⁵⁶ mod p, low limb first. It is always below p, so == compares values.
type element = [4]uint64

var (
	prime = element{1<<64 - 1, 1<<32 - 1, 0, 1<<64 - 1<<32 + 1}
	radix = element{3, 0xFFFFFFFBFFFFFFFF, 0xFFFFFFFFFFFFFFFE, 0x4FFFFFFFD} // the element for 2²⁵⁶
)

//go:noescape
func mul(z, x, y *element)

// limbsOf takes an x below 2²⁵⁶.
func limbsOf(x *big.Int) (limbs [4]uint64) {
	for i, word := range x.Bits() {
		limbs[i] = uint64(word)
	}
	return limbs
}

// newElement takes an x below p.
func newElement(x *big.Int) element {
	e := limbsOf(x)
	mul(&e, &e, &radix)
	return e
}

// A point (X, Y, Z) stands for (X/Z², Y/Z³), or for infinity if Z is zero.
type point [3]element

func affine(x, y *big.Int) point {
	return point{newElement(x), newElement(y), newElement(big.NewInt(1))}
}

func (p *point) infinite() bool { return p[2] == element{} }

// double doubles any point.
//
//go:noescape
func double(p *point)

// addDistinct adds q to p, which are finite and do not overlap. If they have the
// same x it leaves Z zero, and also X if they have the same y.
//
//go:noescape
func addDistinct(p, q *point)

// addVarTime adds a finite q to any p.
func (p *point) addVarTime(q point) {
	if p.infinite() {
		*p = q
		return
	}
	addDistinct(p, &q)
	if p.infinite() && p[0] == (element{}) {
		*p = q
		double(p)
	}
}

// negated takes a finite point. The curve's order is odd, so its Y is not zero.
func (p point) negated() point {
	var borrow uint64
	for i := range prime {
		p[1][i], borrow = bits.Sub64(prime[i], p[1][i], borrow)
	}
	return p
}

// oddMultiples fills table with p, 3p, 5p and so on.
func oddMultiples(table []point, p point) {
	twice := p
	double(&twice)
	table[0] = p
	for i := 1; i < len(table); i++ {
		p.addVarTime(twice)
		table[i] = p
	}
}

// recode returns k in signed binary digits. Each is zero, or odd and smaller than
// twice the size of a table, which is a power of two.
func recode(k *big.Int, size int) (digits [257]int16) {
	limbs, width := limbsOf(k), bits.Len(uint(size))+1
	padded := [6]uint64{limbs[0], limbs[1], limbs[2], limbs[3]}
	for i, carry := 0, 0; i < len(digits); i++ {
		window := padded[i/64]>>(i%64) | padded[i/64+1]<<(64-i%64)
		if digit := int(window&(1<<width-1)) + carry; digit&1 == 1 {
			carry = digit >> (width - 1)
			digits[i] = int16(digit - carry<<width)
			i += width - 1
		}
	}
	return digits
}

// combineVarTime returns u·P + v·Q, given odd multiples of P and Q. The two share their doublings.
func combineVarTime(u *big.Int, ofP []point, v *big.Int, ofQ []point) (sum point) {
	add := func(digit int16, table []point) {
		if digit > 0 {
			sum.addVarTime(table[digit/2])
		} else if digit < 0 {
			sum.addVarTime(table[-digit/2].negated())
		}
	}
	uDigits, vDigits := recode(u, len(ofP)), recode(v, len(ofQ))
	for i := len(uDigits) - 1; i >= 0; i-- {
		double(&sum)
		add(uDigits[i], ofP)
		add(vDigits[i], ofQ)
	}
	return sum
}
