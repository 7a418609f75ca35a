// Package ntru solves the equation f·G − g·F = q modulo xⁿ+1, by the tower of
// field norms of Pornin and Prest. Comments cite version 1.2 of the Falcon
// specification, whose Section 3.8.2 describes the method.
package ntru

import (
	"math"

	"github.com/hybridtls/hybridtls/sig/falcon/internal/fft"
)

// SolveVarTime sets (F, G) to the solution that is fully reduced by (f, g). The
// coefficients of f must have an odd sum, as must those of g. It reports false
// if there is no solution, if that one has a coefficient beyond ±127, or in the
// rare case that double precision cannot find it.
//
// No branch or index depends on a single digit. Timing does show the length, in
// 24-bit digits, of the largest coefficient of each intermediate polynomial, and
// the number of rounds of each reduction.
func SolveVarTime(F, G, f, g []int8) bool {
	bigF, bigG, ok := solve(fromSmall(f), fromSmall(g), true)
	return ok && bigF.small(F) && bigG.small(G)
}

// solve is NTRUSolve (Algorithm 6).
func solve(f, g poly, fully bool) (F, G poly, ok bool) {
	if f.n == 1 {
		return solveIntegers(f, g)
	}
	if F, G, ok = solve(f.norm(), g.norm(), false); !ok {
		return F, G, false
	}
	F, G = g.lift(F), f.lift(G)
	return F, G, reduce(&F, &G, f, g, fully)
}

// maxQuotient keeps a round's multiplier in 32 bits, and its products in 64.
const maxQuotient = 1 << 29

// reduce is Reduce (Algorithm 7). It subtracts k·(f, g) from (F, G), where k is
// (F·f* + G·g*)/(f·f* + g·g*) rounded. Each round estimates k's leading digit from
// leading digits, and subtracts exactly. Unless fully is set, it stops without
// checking that the estimate of the last digit was right.
func reduce(F, G *poly, f, g poly, fully bool) bool {
	n := f.n
	estimate := make([]float64, n)
	transform := func(dst fft.Poly, p poly, planes int) fft.Poly {
		p.approximate(estimate, planes)
		return fft.From(dst, estimate)
	}

	short := max(f.planes(), g.planes())
	fDual, gDual := transform(make(fft.Poly, n/2), f, short), transform(make(fft.Poly, n/2), g, short)
	for i := range fDual {
		inverse := 1 / (fDual[i].Norm() + gDual[i].Norm())
		fDual[i], gDual[i] = fDual[i].Conj().Scale(inverse), gDual[i].Conj().Scale(inverse)
	}

	quotient, other, minusK := make(fft.Poly, n/2), make(fft.Poly, n/2), newPoly(n, 1)
	for range 8 * max(F.planes(), G.planes()) {
		long := max(F.planes(), G.planes())
		quotient.Mul(transform(quotient, *F, long), fDual)
		quotient.AddMul(transform(other, *G, long), gDual)
		fft.Coefficients(estimate, quotient)

		shift, ok := leadingDigit(minusK.digits, estimate, long-short)
		if !ok {
			return false
		}
		var nonzero int64
		for _, d := range minusK.digits {
			nonzero |= d
		}
		if nonzero == 0 {
			return true
		}
		F.addProduct(minusK, f, shift)
		G.addProduct(minusK, g, shift)
		F.carry(shift)
		G.carry(shift)
		if shift == 0 && !fully {
			return true
		}
	}
	return false
}

// leadingDigit sets minusK·radix^shift to about −k·radix^exponent, with the least
// shift ≥ 0 that keeps minusK within maxQuotient. It fails if k is not finite.
func leadingDigit(minusK []int64, k []float64, exponent int) (shift int, ok bool) {
	var union uint64 // the largest magnitude: floats order as their bits do
	for _, x := range k {
		gap := int64(union - math.Float64bits(x)&^(1<<63))
		union -= uint64(gap & (gap >> 63))
	}
	largest := math.Float64frombits(union)
	if !(largest <= math.MaxFloat64) {
		return 0, false
	}
	_, size := math.Frexp(largest / maxQuotient)
	shift = max(0, (size+(exponent+1)*digitBits-1)/digitBits)
	scale := -math.Ldexp(1, (exponent-shift)*digitBits)
	for i, x := range k {
		minusK[i] = fft.Nearest(float64(x * scale))
	}
	return shift, true
}
