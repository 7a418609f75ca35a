// Package fft computes with real polynomials modulo xⁿ+1 in Fourier form, for n
// a power of two from 2 to 1024 (Falcon specification 1.2, Sections 3.5 and 3.6).
//
// Nothing here branches on a value, divides or takes a root, and every machine
// gives the same bits.
package fft

import (
	"math"
	"math/bits"
)

// A Poly holds a polynomial's n/2 values at ζⱼ = exp(iπ(4j+1)/n); those at the
// other roots are their conjugates. In this order −ζⱼ is half a slice after ζⱼ,
// and ζⱼ² is root j of the next degree down, so Split and Merge move no data.
type Poly []Complex

// A Number is a type of coefficient.
type Number interface {
	int8 | int16 | uint16 | float64
}

// New returns the Fourier form of the coefficients.
func New[T Number](coefficients []T) Poly {
	return From(make(Poly, len(coefficients)/2), coefficients)
}

// From sets p to the Fourier form of 2·len(p) coefficients, and returns p.
func From[T Number](p Poly, coefficients []T) Poly {
	for i := range p {
		j := reverse(i, len(p))
		p[i] = Complex{float64(coefficients[j]), float64(coefficients[j+len(p)])}
	}
	for h := 1; h < len(p); h *= 2 {
		merge(p, mergeRoots[h:2*h])
	}
	return p
}

// Coefficients writes p's coefficients to dst, and destroys p.
func Coefficients(dst []float64, p Poly) {
	p.splitFully()
	for i, c := range p {
		j := reverse(i, len(p))
		dst[j], dst[j+len(p)] = c.Re, c.Im
	}
}

// Round writes p's coefficients to dst as by [Nearest], and destroys p.
func Round(dst []int16, p Poly) {
	p.splitFully()
	for i, c := range p {
		j := reverse(i, len(p))
		dst[j], dst[j+len(p)] = int16(Nearest(c.Re)), int16(Nearest(c.Im))
	}
}

// Nearest rounds x, of magnitude below 2⁵¹, to an integer. The addition leaves
// that integer in the low bits of the mantissa.
func Nearest(x float64) int64 {
	const shifter = 3 << 51
	return int64(math.Float64bits(x+shifter) - math.Float64bits(shifter))
}

func (p Poly) splitFully() {
	for h := len(p) / 2; h > 0; h /= 2 {
		split(p, p, splitRoots[h:2*h])
	}
}

// reversed holds the 9-bit reversal of each index.
var reversed = func() (table [maxDegree / 2]uint16) {
	for i := range table {
		table[i] = bits.Reverse16(uint16(i)) >> 7
	}
	return table
}()

// reverse reverses the bits of an index below size, a power of two.
func reverse(i, size int) int { return int(reversed[i]) * size >> 9 }

// Halves returns the first and the second half of p.
func (p Poly) Halves() (Poly, Poly) { return p[:len(p)/2], p[len(p)/2:] }

// Split is splitfft (Algorithm 1). It sets p's halves to a₀ and a₁, where
// a(x) = a₀(x²) + x·a₁(x²). p may be a.
func (p Poly) Split(a Poly) { split(p, a[:len(p)], splitRoots[len(p)/2:len(p)]) }

// Merge is mergefft (Algorithm 2). It undoes [Poly.Split], in place.
func (p Poly) Merge() { merge(p, mergeRoots[len(p)/2:len(p)]) }

// SplitDegree4 is [Poly.Split] for a Poly of two values.
func SplitDegree4(u, v Complex) (even, odd Complex) {
	const w = math.Sqrt2 / 4 // 1/(2ζ) is w − w·i
	re, im := u.Re-v.Re, u.Im-v.Im
	return u.Add(v).Scale(0.5), Complex{float64((re + im) * w), float64((im - re) * w)}
}

// MergeDegree4 undoes [SplitDegree4].
func MergeDegree4(even, odd Complex) (u, v Complex) {
	const w = math.Sqrt2 / 2 // ζ is w + w·i
	odd = Complex{float64((odd.Re - odd.Im) * w), float64((odd.Re + odd.Im) * w)}
	return even.Add(odd), even.Sub(odd)
}

// Scale multiplies p by x.
func (p Poly) Scale(x float64) {
	for i := range p {
		p[i] = p[i].Scale(x)
	}
}

// Mul sets p to a·b.
func (p Poly) Mul(a, b Poly) { mul(p, a[:len(p)], b[:len(p)]) }

// AddMul adds a·b to p.
func (p Poly) AddMul(a, b Poly) { addMul(p, a[:len(p)], b[:len(p)]) }

// AddMulDiff adds (a − b)·c to p.
func (p Poly) AddMulDiff(a, b, c Poly) { addMulDiff(p, a[:len(p)], b[:len(p)], c[:len(p)]) }
