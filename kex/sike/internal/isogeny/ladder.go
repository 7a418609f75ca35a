package isogeny

import (
	"github.com/hybridtls/hybridtls/kex/sike/internal/field"
	"github.com/hybridtls/hybridtls/kex/sike/internal/scalar"
)

// A ladder holds M = P + [k mod 2^t]Q and N = M − [2^t]Q before bit t of k.
type ladder[F field.Fp] struct {
	m, n    field.Pair[F]
	swapped field.Choice
}

func newLadder[F field.Fp](b Basis[F]) ladder[F] { return ladder[F]{m: b[0].pair(), n: b[2].pair()} }

// step takes in one bit. g is [2^t]Q, folded: a one adds it to M, a zero takes it
// from N.
func (l *ladder[F]) step(bit uint64, g *field.Pair[F]) {
	l.swapTo(field.Choice(bit ^ 1))
	var t field.Pair[F]
	cross(&t, &l.m, g)
	t.Square(&t)
	l.m.Set(l.n.Second(), l.n.First())
	l.m.Mul(&l.m, &t)
}

func (l *ladder[F]) swapTo(swapped field.Choice) {
	field.SwapPairs(l.swapped^swapped, &l.m, &l.n)
	l.swapped = swapped
}

// Combine returns P + [k]Q for a k of at most the given number of bits.
func (e *Curve[F]) Combine(b Basis[F], k scalar.Int, bits int) Point[F] {
	l, curve, q := newLadder(b), e.pair(), b[1].pair()
	var g field.Pair[F]
	for t := range bits {
		g.Fold(&q)
		l.step(k.Bit(t), &g)
		double(&curve, &q, 1)
	}
	l.swapTo(0)
	return pointOf(&l.m)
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
	doubles []field.Pair[F] // folded
}

// Fix prepares b for scalars of at most the given number of bits.
func (e *Curve[F]) Fix(b Basis[F], bits int) *FixedBasis[F] {
	fixed := &FixedBasis[F]{b, make([]field.Pair[F], bits)}
	curve, q := e.pair(), b[1].pair()
	for t := range fixed.doubles {
		fixed.doubles[t].Fold(&q)
		double(&curve, &q, 1)
	}
	return fixed
}

// Combine returns P + [k]Q, in the same coordinates as [Curve.Combine].
func (b *FixedBasis[F]) Combine(k scalar.Int) Point[F] {
	l := newLadder(b.Basis)
	for t := range b.doubles {
		l.step(k.Bit(t), &b.doubles[t])
	}
	l.swapTo(0)
	return pointOf(&l.m)
}
