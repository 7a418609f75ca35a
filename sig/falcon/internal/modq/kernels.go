package modq

// NTT transforms p in place, and returns it under its new type.
func (p Poly) NTT() NTTPoly {
	nttGeneric(p)
	return NTTPoly(p)
}

// Inverse undoes [Poly.NTT] in place, and returns p under its new type.
func (p NTTPoly) Inverse() Poly {
	inverseGeneric(p)
	return Poly(p)
}

// Mul multiplies p by b.
func (p NTTPoly) Mul(b NTTPoly) { mulGeneric(p, b) }

// SquaredDistance returns the squared norm of a − b, centred.
func SquaredDistance(a, b Poly) int64 { return squaredDistanceGeneric(a, b) }
