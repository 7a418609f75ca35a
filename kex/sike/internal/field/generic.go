package field

import "math/bits"

// This file has the portable twins of the assembly kernels. Both give the same
// limbs, not only the same residues.

// wide holds a product that is not yet reduced.
type wide [2 * maxLimbs]uint64

// mulAdd returns x·y + a + b, which cannot overflow.
func mulAdd(x, y, a, b uint64) (high, low uint64) {
	high, low = bits.Mul64(x, y)
	low, carry := bits.Add64(low, a, 0)
	high, _ = bits.Add64(high, 0, carry)
	low, carry = bits.Add64(low, b, 0)
	high, _ = bits.Add64(high, 0, carry)
	return high, low
}

func mulWide[F Fp](t *wide, x, y *F) {
	n := len(*x)
	for i := range n {
		var carry uint64
		row, limb := t[i:][:n], (*x)[i]
		for j := range row {
			carry, row[j] = mulAdd(limb, (*y)[j], row[j], carry)
		}
		t[i+n] = carry
	}
}

// montgomery sets z to (x·y + t)/R mod p, and destroys t. The result is tight if
// the sum is below pR, which is over 1,000p² for each prime.
func montgomery[F Fp](z, x, y *F, t *wide) {
	n, m := len(*z), modulusOf[F]()
	nonzero := m.pPlus1[m.zeroLimbs:n]
	var overflow uint64
	for i := range n {
		var product, reduction uint64
		row, limb := t[i:][:n], (*x)[i]
		for j := range row {
			product, row[j] = mulAdd(limb, (*y)[j], row[j], product)
		}
		// As p = −1 mod 2⁶⁴, adding q·p clears the lowest limb q. That leaves
		// q·(p + 1) to add, whose low limbs are zero.
		q := row[0]
		row = row[m.zeroLimbs:][:len(nonzero)]
		for j, p := range nonzero {
			reduction, row[j] = mulAdd(q, p, row[j], reduction)
		}
		// Both carries are below 2⁶², since the top limbs of y and p are.
		t[i+n], overflow = bits.Add64(t[i+n], product+reduction, overflow)
	}
	for i := range n {
		(*z)[i] = t[n+i]
	}
}

func fpMulGeneric[F Fp](z, x, y *F) { montgomery(z, x, y, new(wide)) }

// subOffset returns x − y + offset.
func subOffset[F Fp](x, y *F, offset *limbs) F {
	z := fromLimbs[F](offset)
	addLimbs(&z, &z, x)
	subLimbs(&z, &z, y)
	return z
}

// mulGeneric takes three products and two reductions, with no negative term:
//
//	(a + bi)(c + di) = c(a + b) + (−b)(c + d) + (c(a + b) + a(d − c))i
//
// Each part stays below 576p².
func mulGeneric[F Fp](z, x, y *Element[F]) {
	p12 := &modulusOf[F]().p12
	var zero, aPlusB, cPlusD F
	addLimbs(&aPlusB, &x.re, &x.im)
	addLimbs(&cPlusD, &y.re, &y.im)
	minusB, dMinusC := subOffset(&zero, &x.im, p12), subOffset(&y.im, &y.re, p12)

	var re wide
	mulWide(&re, &y.re, &aPlusB)
	im := re
	montgomery(&z.im, &x.re, &dMinusC, &im)
	montgomery(&z.re, &minusB, &cPlusD, &re)
}

// squareGeneric uses (a + bi)² = (a + b)(a − b) + 2abi.
func squareGeneric[F Fp](z, x *Element[F]) {
	var sum, twice F
	addLimbs(&sum, &x.re, &x.im)
	addLimbs(&twice, &x.re, &x.re)
	diff := subOffset(&x.re, &x.im, &modulusOf[F]().p12)
	fpMulGeneric(&z.im, &twice, &x.im)
	fpMulGeneric(&z.re, &sum, &diff)
}
