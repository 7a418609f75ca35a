package isogeny

import "github.com/hybridtls/hybridtls/kex/sike/internal/field"

// Inner loops work on pairs. There a point is (X, Z), of weight 1, or it is folded
// into (X + Z, X − Z). A curve is (4c, a + 2c), of weight at most 2.

func (p Point[F]) pair() field.Pair[F] { return field.NewPair(p.X, p.Z) }

func (e *Curve[F]) pair() field.Pair[F] { return field.NewPair(e.c4, e.plus) }

func pointOf[F field.Fp](pair *field.Pair[F]) (p Point[F]) {
	p.X, p.Z = pair.Split()
	return p
}

// cross sets t to 2(X1X2 − Z1Z2) and 2(X1Z2 − Z1X2), of weight 2, for the point p
// and the folded point g.
func cross[F field.Fp](t, p, g *field.Pair[F]) {
	t.Set(p.Difference(), p.Sum())
	t.Mul(t, g)
	t.Fold(t)
}

// A doubling holds the values from which both [2]P and [3]P follow. With
// s = (X + Z)² and d = (X − Z)², the first is (su : (s − d)w).
type doubling[F field.Fp] struct {
	folded  field.Pair[F]
	squares field.Pair[F] // s and d
	terms   field.Pair[F] // u = 4cd and (a + 2c)(s − d), whose sum is w
}

func (d *doubling[F]) set(curve, p *field.Pair[F]) {
	d.folded.Fold(p)
	d.squares.Square(&d.folded)
	d.terms.Set(d.squares.Second(), d.squares.Difference())
	d.terms.Mul(&d.terms, curve)
}

// double replaces p by [2^n]p.
func double[F field.Fp](curve, p *field.Pair[F], n int) {
	var d doubling[F]
	var t field.Pair[F]
	for range n {
		d.set(curve, p)
		p.Set(d.squares.First(), d.squares.Difference())
		t.Set(d.terms.First(), d.terms.Sum())
		p.Mul(p, &t)
	}
}

// triple replaces p by [3^n]p. One tripling is (X(4Z²w − su)² : Z(4X²w − su)²).
func triple[F field.Fp](curve, p *field.Pair[F], n int) {
	var d doubling[F]
	var h, t, w field.Pair[F]
	for range n {
		d.set(curve, p)
		h.Set(d.squares.First(), d.folded.First())
		t.Set(d.terms.First(), d.folded.Second())
		h.Mul(&h, &t) // su and X² − Z²
		t.Add(&h, &h)
		t.Set(d.squares.Sum(), t.Second()) // 2(X² + Z²) and 2(X² − Z²)
		w.Set(d.terms.Sum(), d.terms.Sum())
		t.Mul(&t, &w)
		t.Set(t.Difference(), t.Sum())
		h.Set(h.First(), h.First())
		t.Sub(&t, &h) // weight 3
		t.Square(&t)
		p.Mul(p, &t)
	}
}
