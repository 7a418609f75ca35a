// Package modq computes with polynomials modulo q and xⁿ+1, for n = 512 or 1024.
// Everything in it is constant-time.
package modq

// Q is Falcon's modulus.
const Q = 12289

const maxDegree = 1024

// A Poly holds coefficients in [0, q), lowest degree first.
type Poly []uint16

// An NTTPoly holds a polynomial's values, in [0, q), at the roots of xⁿ+1
// (Falcon specification 1.2, Section 3.5).
type NTTPoly []uint16

// From sets p to small, whose magnitudes are below q, and returns p.
func From[T int8 | int16](p Poly, small []T) Poly {
	for i, c := range small[:len(p)] {
		p[i] = uint16(int16(c) + int16(c)>>15&Q)
	}
	return p
}

// Small writes p's centred coefficients, and reports whether all are within ±127.
func (p Poly) Small(dst []int8) bool {
	var over int32
	for i, c := range p {
		x := centre(int32(c))
		over |= (127 - x) | (127 + x)
		dst[i] = int8(x)
	}
	return over >= 0
}

// centre maps [0, q) to the residues of least magnitude.
func centre(x int32) int32 { return x - (Q/2-x)>>31&Q }

// mul returns a·b mod q, for a product below 2²⁸. The quotient's estimate is
// exact, since its error is less than 2²⁸/2⁴² and so less than 1/q.
func mul(a, b uint16) uint16 {
	x := uint32(a) * uint32(b)
	return uint16(x - uint32(uint64(x)*(1<<42/Q+1)>>42)*Q)
}

// pow returns xᵉ mod q. The exponent is public.
func pow(x uint16, e uint) uint16 {
	result := uint16(1)
	for ; e > 0; e >>= 1 {
		if e&1 == 1 {
			result = mul(result, x)
		}
		x = mul(x, x)
	}
	return result
}

// NTT transforms p in place, and returns it under its new type.
func (p Poly) NTT() NTTPoly {
	ntt(p)
	return NTTPoly(p)
}

// Inverse undoes [Poly.NTT] in place, and returns p under its new type.
func (p NTTPoly) Inverse() Poly {
	inverse(p)
	return Poly(p)
}

// SquaredDistance returns the squared norm of a − b, centred.
func SquaredDistance(a, b Poly) int64 { return squaredDistance(a, b[:len(a)]) }

// Mul multiplies p by b.
func (p NTTPoly) Mul(b NTTPoly) { mulValues(p, b[:len(p)]) }

// Div divides p by d, and reports whether d is invertible.
func (p NTTPoly) Div(d NTTPoly) bool {
	// Montgomery's trick: invert the product of all values, and peel them off.
	product := uint16(1)
	for i := range p {
		p[i] = mul(p[i], product)
		product = mul(product, d[i])
	}
	rest := pow(product, Q-2)
	for i := len(p) - 1; i >= 0; i-- {
		p[i] = mul(p[i], rest)
		rest = mul(rest, d[i])
	}
	return product != 0
}

func mulGeneric(p, b NTTPoly) {
	for i, x := range b[:len(p)] {
		p[i] = mul(p[i], x)
	}
}

func squaredDistanceGeneric(a, b Poly) (sum int64) {
	for i, y := range b[:len(a)] {
		d := int32(a[i]) - int32(y)
		d = centre(d + d>>31&Q)
		sum += int64(d * d)
	}
	return sum
}
