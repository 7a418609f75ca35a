// Package isogeny is x-only arithmetic on Montgomery curves y² = x³ + Ax² + x
// over Fp², and the chains of isogenies between them. It runs in constant time
// and does not allocate, except to build tables and to record a dual.
//
// The sign of a compressed ciphertext depends on the projective coordinates that
// the ladder, tripling and the steps of degree 3 give. Their results may be
// scaled by elements of Fp, but by nothing else.
package isogeny

import "github.com/hybridtls/hybridtls/kex/sike/internal/field"

// A Point is x = X/Z, and stands for a point and its negative. Z is 0 at infinity.
type Point[F field.Fp] struct{ X, Z field.Element[F] }

// At returns the point (x : 1).
func At[F field.Fp](x field.Element[F]) Point[F] { return Point[F]{x, field.New[F](1, 0)} }

// Equal reports whether p and q have the same x, and neither is at infinity.
func (p Point[F]) Equal(q Point[F]) field.Choice {
	return p.X.Times(q.Z).Equal(q.X.Times(p.Z)) &^ p.Z.IsZero() &^ q.Z.IsZero()
}

// A Basis is P, Q and P − Q.
type Basis[F field.Fp] [3]Point[F]

// Affine returns the three x-coordinates.
func (b Basis[F]) Affine() (x [3]field.Element[F]) {
	field.Invert(&b[0].Z, &b[1].Z, &b[2].Z)
	for i, p := range b {
		x[i] = p.X.Times(p.Z)
	}
	return x
}

// A Curve has the coefficient A = a/c.
type Curve[F field.Fp] struct {
	plus, minus, c4 field.Element[F] // a + 2c, a − 2c and 4c
}

func newCurve[F field.Fp](a, c field.Element[F]) Curve[F] {
	c2 := c.Twice()
	return Curve[F]{a.Plus(c2), a.Minus(c2), c2.Twice()}
}

// NewCurve returns the curve with the coefficient a.
func NewCurve[F field.Fp](a field.Element[F]) Curve[F] { return newCurve(a, field.New[F](1, 0)) }

// CurveThrough returns the curve on which x holds x(P), x(Q) and x(P − Q).
func CurveThrough[F field.Fp](x [3]field.Element[F]) Curve[F] {
	// A = (1 − x1x2 − x1x3 − x2x3)² / 4x1x2x3 − x1 − x2 − x3
	sum, product := x[0].Plus(x[1]), x[0].Times(x[1])
	c := product.Times(x[2]).Twice().Twice()
	t := field.New[F](1, 0).Minus(product).Minus(sum.Times(x[2]))
	return newCurve(t.Squared().Minus(c.Times(sum.Plus(x[2]))), c)
}

// coefficient returns A as a fraction.
func (e *Curve[F]) coefficient() (a, c field.Element[F]) { return e.plus.Plus(e.minus).Twice(), e.c4 }

// A returns the coefficient.
func (e *Curve[F]) A() field.Element[F] {
	a, c := e.coefficient()
	return a.Times(c.Inverse())
}

// Equal reports whether e and other are elliptic curves with the same A.
func (e *Curve[F]) Equal(other *Curve[F]) field.Choice {
	return Point[F]{e.plus, e.c4}.Equal(Point[F]{other.plus, other.c4}) & e.IsElliptic()
}

// IsElliptic reports whether A is finite and not ±2.
func (e *Curve[F]) IsElliptic() field.Choice {
	return 1 &^ e.plus.IsZero() &^ e.minus.IsZero() &^ e.c4.IsZero()
}

// HasFullTwoTorsion reports whether A² − 4 is a square.
func (e *Curve[F]) HasFullTwoTorsion() field.Choice { return e.plus.Times(e.minus).IsSquare() }

// HasSquareNeighbours reports whether A + 2 and A − 2 are both squares.
func (e *Curve[F]) HasSquareNeighbours() field.Choice {
	return e.plus.Times(e.c4).IsSquare() & e.minus.Times(e.c4).IsSquare()
}

// J returns the j-invariant, 256(A² − 3)³ / (A² − 4).
func (e *Curve[F]) J() field.Element[F] {
	a, c := e.coefficient()
	cc := c.Squared()
	t := a.Squared().Minus(cc.Twice()).Minus(cc)
	denominator := t.Minus(cc).Times(cc.Squared())
	return t.Squared().Times(t).Times(field.New[F](256, 0)).Times(denominator.Inverse())
}

// YSquared returns XZ(X² + aXZ + Z²), which is (yZ²)² on the curve with A = a.
func YSquared[F field.Fp](a field.Element[F], p Point[F]) field.Element[F] {
	xz := p.X.Times(p.Z)
	return xz.Times(p.X.Squared().Plus(a.Times(xz)).Plus(p.Z.Squared()))
}

// Double replaces p by [2^n]p.
func (e *Curve[F]) Double(p *Point[F], n int) {
	curve, point := e.pair(), p.pair()
	double(&curve, &point, n)
	p.X, p.Z = point.Split()
}

// Triple replaces p by [3^n]p.
func (e *Curve[F]) Triple(p *Point[F], n int) {
	curve, point := e.pair(), p.pair()
	triple(&curve, &point, n)
	p.X, p.Z = point.Split()
}

// HasOrder3 reports whether p has order exactly 3.
func (e *Curve[F]) HasOrder3(p Point[F]) field.Choice {
	finite := 1 &^ p.Z.IsZero()
	e.Triple(&p, 1)
	return finite & p.Z.IsZero()
}
