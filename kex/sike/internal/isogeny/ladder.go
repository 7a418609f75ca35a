package isogeny

import (
	"github.com/hybridtls/hybridtls/kex/sike/internal/field"
	"github.com/hybridtls/hybridtls/kex/sike/internal/scalar"
)

// cross sets x to 2(X1X2 − Z1Z2) and z to 2(X1Z2 − Z1X2), below 4p and 6p,
// for the points f and g.
func (f *folded[F]) cross(x, z *field.Element[F], g *folded[F]) {
	var t field.Element[F]
	z.Mul(&f.diff, &g.sum)
	t.Mul(&f.sum, &g.diff)
	field.LazyAddSub(x, z, z, &t)
}

// A ladder holds M = P + [k mod 2^t]Q and N = M − [2^t]Q before bit t of k.
type ladder[F field.Fp] struct {
	m, n    Point[F]
	swapped field.Choice
}

// step takes in one bit. g is [2^t]Q: a one adds it to M, a zero takes it from N.
func (l *ladder[F]) step(bit uint64, g *folded[F]) {
	l.swapTo(field.Choice(bit ^ 1))
	var f folded[F]
	var x, z field.Element[F]
	f.set(&l.m)
	f.cross(&x, &z, g)
	x.Square(&x)
	z.Square(&z)
	l.m.X.Mul(&x, &l.n.Z)
	l.m.Z.Mul(&z, &l.n.X)
}

func (l *ladder[F]) swapTo(swapped field.Choice) {
	field.Swap(l.swapped^swapped, &l.m.X, &l.n.X)
	field.Swap(l.swapped^swapped, &l.m.Z, &l.n.Z)
	l.swapped = swapped
}

// Combine returns P + [k]Q for a k of at most the given number of bits.
func (e *Curve[F]) Combine(b Basis[F], k scalar.Int, bits int) Point[F] {
	l := ladder[F]{m: b[0], n: b[2]}
	var g folded[F]
	for t := range bits {
		g.set(&b[1])
		l.step(k.Bit(t), &g)
		e.Double(&b[1], 1)
	}
	l.swapTo(0)
	return l.m
}

// MultiplyOdd returns [k]p for an odd k of at most the given number of bits.
func (e *Curve[F]) MultiplyOdd(p Point[F], k scalar.Int, bits int) Point[F] {
	twice := p
	e.Double(&twice, 1)
	return e.Combine(Basis[F]{p, twice, p}, k.Half(), bits-1)
}

// A FixedBasis is a basis with the doublings of Q done in advance.
type FixedBasis[F field.Fp] struct {
	Basis   Basis[F]
	doubles []folded[F]
}

// Fix prepares b for scalars of at most the given number of bits.
func (e *Curve[F]) Fix(b Basis[F], bits int) *FixedBasis[F] {
	fixed := &FixedBasis[F]{b, make([]folded[F], bits)}
	for t := range fixed.doubles {
		fixed.doubles[t].set(&b[1])
		e.Double(&b[1], 1)
	}
	return fixed
}

// Combine returns P + [k]Q, in the same coordinates as [Curve.Combine].
func (b *FixedBasis[F]) Combine(k scalar.Int) Point[F] {
	l := ladder[F]{m: b.Basis[0], n: b.Basis[2]}
	for t := range b.doubles {
		l.step(k.Bit(t), &b.doubles[t])
	}
	l.swapTo(0)
	return l.m
}
