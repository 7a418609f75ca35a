//go:build !purego

package p256

import (
	"crypto/elliptic"
	"sync"
)

// An odd scalar is a sum of 43 odd digits between -63 and 63, times powers of 2⁶.
const digitBits, digitCount = 6, 43

type (
	affinePoint = [2]element

	// A row has the multiples 1, 3, and so on to 63, of one point.
	row = [1 << (digitBits - 1)]affinePoint
)

// addAffine is addDistinct for a q whose Z is one.
//
//go:noescape
func addAffine(p *point, q *affinePoint)

// lookup sets out to table[index], and reads every entry to do so.
//
//go:noescape
func lookup(out *affinePoint, table *row, index uint64)

// negateIf replaces y, which is not zero, by -y if c is 1.
//
//go:noescape
func negateIf(y *element, c choice)

// baseRows has the row of 2⁶ⁱ·G for each digit i. All of it is public.
var baseRows = sync.OnceValue(func() *[digitCount]row {
	curve, rows := elliptic.P256().Params(), new([digitCount]row)
	base := affine(curve.Gx, curve.Gy)
	for i := range rows {
		var multiples [len(row{})]point
		oddMultiples(multiples[:], base)
		// One inversion serves a row: before[j] is the product of the Zs before j.
		before := [len(row{}) + 1]element{unity}
		for j := range multiples {
			mul(&before[j+1], &before[j], &multiples[j][2])
		}
		inverse := reciprocal(before[len(multiples)])
		for j := len(multiples) - 1; j >= 0; j-- {
			mul(&before[j], &before[j], &inverse)
			mul(&inverse, &inverse, &multiples[j][2])
			rows[i][j] = multiples[j].scaled(before[j])
		}
		for range digitBits {
			double(&base)
		}
	}
	return rows
})

// unity is the element for 1.
var unity = element{1, 0xFFFFFFFF00000000, 1<<64 - 1, 0xFFFFFFFE}

func reciprocal(x element) element {
	x = fieldOrder.invert(x)
	mul(&x, &x, &radix)
	mul(&x, &x, &radix)
	return x
}

// scaled returns p's affine coordinates, given 1/Z.
func (p *point) scaled(inverse element) (a affinePoint) {
	var square element
	mul(&square, &inverse, &inverse)
	mul(&a[0], &p[0], &square)
	mul(&a[1], &p[1], &square)
	mul(&a[1], &a[1], &inverse)
	return a
}

// baseX returns the x of k·G, for a secret k in [1, n).
func baseX(k scalar) scalar {
	// One of k and n - k is odd, and both give the same x.
	opposite, _ := subtract(groupOrder.low(), k)
	k = choice(k[0]&1).pick(k, opposite)
	rows, padded := baseRows(), [5]uint64{k[0], k[1], k[2], k[3]}

	// Digit i is seven bits of k, with the lowest set, less 64. The last digit is not lessened.
	var term affinePoint
	fetch := func(i uint) {
		start := digitBits*i + 1
		window := padded[start>>6]>>(start&63) | padded[start>>6+1]<<(64-start&63)
		negative := ^window >> (digitBits - 1) & 1
		if i == digitCount-1 {
			negative = 0
		}
		lookup(&term, &rows[i], (window^-negative)&uint64(len(row{})-1))
		negateIf(&term[1], choice(negative))
	}

	// The digits before i sum to an odd number, smaller in magnitude than 2⁶ⁱ and so than term i. Their sum
	// and difference are not zero, and before the last digit they are below n, so the points' x differ.
	fetch(0)
	sum := point{term[0], term[1], unity}
	for i := uint(1); i < digitCount; i++ {
		fetch(i)
		addAffine(&sum, &term)
	}
	// The last addition cannot meet opposite points, as k is not zero. It meets equal ones for k = 30·2²⁵² - n.
	twice := point{term[0], term[1], unity}
	double(&twice)
	equal := isZero(sum[2])
	for i := range sum {
		sum[i] = equal.pick(twice[i], sum[i])
	}
	x := sum.scaled(reciprocal(sum[2]))[0]
	mul(&x, &x, &element{1})
	return x
}
