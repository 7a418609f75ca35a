// Package pairing finds the coordinates of a point of the starting curve E6 in a
// fixed basis of its 2^e2- or 3^e3-torsion, by reduced Tate pairings and discrete
// logarithms (Naehrig and Renes, ePrint 2019/499).
//
// The logarithms take variable time. That is harmless in compression, where they
// follow from the key or ciphertext that is about to be published.
package pairing

import "github.com/hybridtls/hybridtls/kex/sike/internal/field"

// StartA is the coefficient of the starting curve.
const StartA = 6

// A Point is a finite point of E6.
type Point[F field.Fp] struct{ X, Y field.Element[F] }

// YSquared returns x³ + 6x² + x.
func YSquared[F field.Fp](x field.Element[F]) field.Element[F] {
	return x.Plus(field.New[F](StartA, 0)).Times(x).Times(x).Plus(x)
}

// TwiceYProduct returns 2·y(P)·y(Q), given x(P), x(Q) and x(P − Q).
func TwiceYProduct[F field.Fp](x [3]field.Element[F]) field.Element[F] {
	sum := x[0].Plus(x[1]).Plus(x[2]).Plus(field.New[F](StartA, 0))
	return sum.Times(x[0].Minus(x[1]).Squared()).Minus(YSquared(x[0])).Minus(YSquared(x[1]))
}

func (p Point[F]) tangentSlope() field.Element[F] {
	derivative := p.X.Times(field.New[F](3, 0)).Plus(field.New[F](2*StartA, 0)).Times(p.X).Plus(field.New[F](1, 0))
	return derivative.Times(p.Y.Twice().InverseVarTime())
}

// add returns p + q, given the slope of the line through them.
func (p Point[F]) add(q Point[F], slope field.Element[F]) Point[F] {
	x := slope.Squared().Minus(field.New[F](StartA, 0)).Minus(p.X).Minus(q.X)
	return Point[F]{x, slope.Times(p.X.Minus(x)).Minus(p.Y)}
}

// A line is the function with a zero of order ℓ at T and a pole at [ℓ]T:
//
//	ℓ = 2: (y + ax + c) / (x − x([2]T))
//	ℓ = 3: (x² + ax + by + c) / (x − x([3]T))
//
// The final exponentiation removes factors in Fp, so multiplying by the
// conjugate of the denominator serves for dividing by it.
type line[F field.Fp] struct{ a, b, c, poleConj field.Element[F] }

// linesOf returns the factors of the function with a zero of order ℓ^e at t. The
// last is ax + by + c, for the T of order ℓ.
func linesOf[F field.Fp](t Point[F], prime, exponent int) (lines []line[F], last line[F]) {
	lines = make([]line[F], exponent-1)
	for i := range lines {
		l := &lines[i]
		tangent := t.tangentSlope()
		next := t.add(t, tangent)
		if prime == 2 {
			l.a, l.c = tangent.Neg(), tangent.Times(t.X).Minus(t.Y)
		} else {
			// The tangent times the chord through T and [2]T, over their common vertical.
			chord := next.Y.Minus(t.Y).Times(next.X.Minus(t.X).InverseVarTime())
			l.a = next.X.Plus(field.New[F](StartA, 0)).Plus(tangent.Times(chord))
			l.b = tangent.Plus(chord).Neg()
			l.c = t.X.Plus(l.a).Times(t.X).Plus(l.b.Times(t.Y)).Neg()
			next = t.add(next, chord)
		}
		l.poleConj, t = next.X.Conj(), next
	}
	if prime == 2 {
		last.a = field.New[F](1, 0)
	} else {
		last.a, last.b = t.tangentSlope().Neg(), field.New[F](1, 0)
	}
	last.c = last.a.Times(t.X).Plus(last.b.Times(t.Y)).Neg()
	return lines, last
}

// millerFunctions are the functions of two fixed points, side by side.
type millerFunctions[F field.Fp] struct {
	prime int
	lines []linePair[F]
	last  linePair[F]
}

type linePair[F field.Fp] struct{ a, b, c, poleConj field.Pair[F] }

func pairLines[F field.Fp](p, q line[F]) linePair[F] {
	return linePair[F]{field.NewPair(p.a, q.a), field.NewPair(p.b, q.b), field.NewPair(p.c, q.c), field.NewPair(p.poleConj, q.poleConj)}
}

func newMillerFunctions[F field.Fp](p, q Point[F], prime, exponent int) millerFunctions[F] {
	ofP, lastOfP := linesOf(p, prime, exponent)
	ofQ, lastOfQ := linesOf(q, prime, exponent)
	m := millerFunctions[F]{prime, make([]linePair[F], len(ofP)), pairLines(lastOfP, lastOfQ)}
	for i := range m.lines {
		m.lines[i] = pairLines(ofP[i], ofQ[i])
	}
	return m
}

func both[F field.Fp](x field.Element[F]) field.Pair[F] { return field.NewPair(x, x) }

// at evaluates the two functions, each up to a factor in Fp.
func (m *millerFunctions[F]) at(w Point[F]) (ofP, ofQ field.Element[F]) {
	x, y, xx, xConj := both(w.X), both(w.Y), both(w.X.Squared()), both(w.X.Conj())
	f := both(field.New[F](1, 0))
	var value, t field.Pair[F]
	for i := range m.lines {
		l := &m.lines[i]
		if m.prime == 2 {
			t.Add(&l.c, &y)
		} else {
			t.Mul(&l.b, &y)
			t.Add(&t, &xx)
			t.Add(&t, &l.c)
		}
		value.Mul(&l.a, &x)
		value.Add(&value, &t) // weight 3 or 4
		t.Sub(&xConj, &l.poleConj)
		value.Mul(&value, &t)
		raise(&f, m.prime, 1)
		f.Mul(&f, &value)
	}
	value.Mul(&m.last.a, &x)
	t.Mul(&m.last.b, &y)
	value.Add(&value, &t)
	value.Add(&value, &m.last.c)
	raise(&f, m.prime, 1)
	f.Mul(&f, &value)
	return f.Split()
}

// raise replaces x by x^(prime^n).
func raise[F field.Fp](x *field.Pair[F], prime, n int) {
	var square field.Pair[F]
	for range n {
		if prime == 2 {
			x.Square(x)
		} else {
			square.Square(x)
			x.Mul(x, &square)
		}
	}
}
