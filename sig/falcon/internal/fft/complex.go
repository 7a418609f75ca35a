package fft

import "math/bits"

// A Complex stands in for complex128, whose products the compiler may fuse with
// sums on some machines. Here each product is rounded by a conversion, so
// results are the same everywhere.
type Complex struct{ Re, Im float64 }

// Add returns a + b.
func (a Complex) Add(b Complex) Complex { return Complex{a.Re + b.Re, a.Im + b.Im} }

// Sub returns a − b.
func (a Complex) Sub(b Complex) Complex { return Complex{a.Re - b.Re, a.Im - b.Im} }

// Mul returns a·b.
func (a Complex) Mul(b Complex) Complex {
	return Complex{float64(a.Re*b.Re) - float64(a.Im*b.Im), float64(a.Im*b.Re) + float64(a.Re*b.Im)}
}

// Scale returns a·x.
func (a Complex) Scale(x float64) Complex { return Complex{float64(a.Re * x), float64(a.Im * x)} }

// Conj returns the conjugate of a.
func (a Complex) Conj() Complex { return Complex{a.Re, -a.Im} }

// Norm returns the square of a's magnitude.
func (a Complex) Norm() float64 { return float64(a.Re*a.Re) + float64(a.Im*a.Im) }

const maxDegree = 1024

// Entries h to 2h−1 of mergeRoots are the first h roots ζ at degree 4h, and
// those of splitRoots are 1/(2ζ).
var mergeRoots, splitRoots = func() (merge, split [maxDegree / 2]Complex) {
	for h := 1; h < len(merge); h *= 2 {
		for j := range h {
			angle := (4*j + 1) * maxDegree / (4 * h)
			merge[h+j] = Complex{cos(angle), cos(maxDegree/2 - angle)}
			split[h+j] = merge[h+j].Conj().Scale(0.5)
		}
	}
	return merge, split
}()

// cos returns the cosine of k·π/1024, for |k| < 1024. It sums the Taylor series
// in 62-bit fixed point, because math.Cos rounds differently from one machine to another.
func cos(k int) float64 {
	if k = max(k, -k); k > maxDegree/2 {
		return -cos(maxDegree - k)
	}
	const one, pi = 1 << 62, 0xC90FDAA22168C235
	mul := func(a, b uint64) uint64 {
		hi, lo := bits.Mul64(a, b)
		return hi<<2 | lo>>62
	}
	x := mul(pi, uint64(k)*(one/maxDegree))
	square, sum := mul(x, x), uint64(one)
	for j := uint64(24); j > 0; j -= 2 {
		sum = one - mul(square, sum)/(j*(j-1))
	}
	return float64(int64(sum)) / one
}
