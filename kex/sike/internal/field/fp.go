// Package field is the arithmetic of Fp² = Fp(i) for the four SIKE primes.
// Everything runs in constant time unless its name ends in VarTime.
//
// Elements are in Montgomery form and are not fully reduced. One whose parts
// are below 2p is tight: every function takes and returns such elements unless
// it says otherwise. A product takes parts up to 12p, and is tight again.
package field

import "math/bits"

// The elements of Fp for each prime, as limbs from the lowest.
type (
	P434 [7]uint64
	P503 [8]uint64
	P610 [10]uint64
	P751 [12]uint64
)

// Fp selects a prime. The compiler makes one copy of generic code for each, in
// which len is a constant, so a switch on it costs nothing.
type Fp interface{ P434 | P503 | P610 | P751 }

// A Choice is a secret truth value, 0 or 1.
type Choice uint64

const maxLimbs = len(P751{})

type limbs [maxLimbs]uint64

// A modulus holds the constants of one prime. R is 2^64 to the number of limbs.
type modulus struct {
	size                   int // of an encoded element of Fp, in bytes
	zeroLimbs              int // at the low end of p + 1
	digits                 int // of an element of Fp in a Pair; D is 2^28 to that number
	p, pPlus1, p2, p4, p12 limbs
	rr                     limbs // R² mod p
	toDigits, fromDigits   limbs // D and R²/D mod p
}

func modulusOf[F Fp]() *modulus {
	var x F
	switch len(x) {
	case len(P434{}):
		return &p434
	case len(P503{}):
		return &p503
	case len(P610{}):
		return &p610
	}
	return &p751
}

func fromLimbs[F Fp](x *limbs) (z F) {
	for i := range len(z) {
		z[i] = x[i]
	}
	return z
}

// addLimbs sets z to the integer x + y, modulo R.
func addLimbs[F Fp](z, x, y *F) {
	var carry uint64
	for i := range len(*z) {
		(*z)[i], carry = bits.Add64((*x)[i], (*y)[i], carry)
	}
}

// subLimbs sets z to the integer x − y, modulo R, and reports whether x < y.
func subLimbs[F Fp](z, x, y *F) Choice {
	var borrow uint64
	for i := range len(*z) {
		(*z)[i], borrow = bits.Sub64((*x)[i], (*y)[i], borrow)
	}
	return Choice(borrow)
}

// choose returns x if c is 1, and y if it is 0.
func choose[F Fp](c Choice, x, y F) F {
	for i := range len(y) {
		y[i] ^= (x[i] ^ y[i]) & -uint64(c)
	}
	return y
}

// trim subtracts bound from x unless x is below it.
func trim[F Fp](x F, bound *limbs) F {
	less := fromLimbs[F](bound)
	below := subLimbs(&less, &x, &less)
	return choose(below, x, less)
}

func fpAdd[F Fp](x, y F) F {
	addLimbs(&x, &x, &y)
	return trim(x, &modulusOf[F]().p2)
}

func fpSub[F Fp](x, y F) F {
	p2 := fromLimbs[F](&modulusOf[F]().p2)
	subLimbs(&y, &p2, &y)
	return fpAdd(x, y)
}

func fpTimes[F Fp](x, y F) F {
	fpMul(&x, &x, &y)
	return x
}

func fpHalf[F Fp](x F) F {
	var zero F
	p := choose(Choice(x[0]&1), fromLimbs[F](&modulusOf[F]().p), zero)
	addLimbs(&x, &x, &p)
	var above uint64
	for i := len(x) - 1; i >= 0; i-- {
		x[i], above = x[i]>>1|above<<63, x[i]
	}
	return x
}

func fpIsZero[F Fp](x F) Choice {
	x = trim(x, &modulusOf[F]().p)
	var all uint64
	for i := range len(x) {
		all |= x[i]
	}
	return Choice((all|-all)>>63 ^ 1)
}

// inverseRoot returns r = x^((p−3)/4). Unless x is 0, r²x is 1 for a square and
// −1 for any other x.
func inverseRoot[F Fp](x F) F {
	const window = 5
	var odd [1 << (window - 1)]F // x, x³, x⁵, …
	odd[0] = x
	fpMul(&x, &x, &x)
	for i := 1; i < len(odd); i++ {
		fpMul(&odd[i], &odd[i-1], &x)
	}

	// The exponent is public: it is p without its two lowest bits.
	const lowest = 2
	p := &modulusOf[F]().p
	bit := func(i int) uint64 { return p[i/64] >> (i % 64) & 1 }
	r := odd[0]
	for i := 64*(len(x)-1) + bits.Len64(p[len(x)-1]) - 2; i >= lowest; {
		if bit(i) == 0 {
			fpMul(&r, &r, &r)
			i--
			continue
		}
		end := max(i-window+1, lowest)
		for bit(end) == 0 {
			end++
		}
		var digit uint64
		for ; i >= end; i-- {
			fpMul(&r, &r, &r)
			digit = digit<<1 | bit(i)
		}
		fpMul(&r, &r, &odd[digit/2])
	}
	return r
}

func fpInverse[F Fp](x F) F {
	r := inverseRoot(x)
	r = fpTimes(r, r)
	return fpTimes(fpTimes(r, r), x)
}
