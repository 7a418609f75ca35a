package pairing

import (
	"github.com/hybridtls/hybridtls/kex/sike/internal/field"
	"github.com/hybridtls/hybridtls/kex/sike/internal/scalar"
)

// A Basis holds the tables for one basis P, Q.
type Basis[F field.Fp] struct {
	order, cofactor *scalar.Ring
	p, q            millerFunction[F]
	logs            *logTable[F] // to the base e(P, Q)
}

// NewBasis builds the tables for p and q, whose order is the modulus of order.
// The moduli of the two rings multiply to one more than the field's prime.
func NewBasis[F field.Fp](p, q Point[F], order, cofactor *scalar.Ring) *Basis[F] {
	b := &Basis[F]{
		order:    order,
		cofactor: cofactor,
		p:        newMillerFunction(p, order.Prime, order.Exponent),
		q:        newMillerFunction(q, order.Prime, order.Exponent),
	}
	f := b.p.at(q)
	b.logs = newLogTable(b.reduce(f, f.Inverse()), order)
	return b
}

// reduce raises f to the power (p − 1)·cofactor, given 1/f.
func (b *Basis[F]) reduce(f, inverse field.Element[F]) field.Element[F] {
	f = f.Conj().Times(inverse)
	raise(&f, b.cofactor.Prime, b.cofactor.Exponent)
	return f
}

// CoordinatesVarTime returns μ and ν with w = [μ]P + [ν]Q, up to a point whose
// order divides the cofactor. It fails if w is not on the curve, or is one of the
// few multiples of P and Q at which a line vanishes.
func (b *Basis[F]) CoordinatesVarTime(w Point[F]) (mu, nu scalar.Int, ok bool) {
	return b.logsVarTime(b.pair(w))
}

// OrientVarTime is [Basis.CoordinatesVarTime] for a w whose sign is secret. It
// first negates w or not, in constant time, by a rule that looks only at its
// pairing with P. Timing then shows the coordinates only up to their sign.
func (b *Basis[F]) OrientVarTime(w *Point[F]) (mu, nu scalar.Int, ok bool) {
	withP, withQ := b.pair(*w)
	conjP, conjQ, minusY := withP.Conj(), withQ.Conj(), w.Y.Neg()
	negate := withP.Minus(conjP).IsOdd()
	field.Swap(negate, &withP, &conjP)
	field.Swap(negate, &withQ, &conjQ)
	field.Swap(negate, &w.Y, &minusY)
	return b.logsVarTime(withP, withQ)
}

// pair returns e(P, w) and e(Q, w).
func (b *Basis[F]) pair(w Point[F]) (withP, withQ field.Element[F]) {
	fp, fq := b.p.at(w), b.q.at(w)
	inverseP, inverseQ := fp, fq
	field.Invert(&inverseP, &inverseQ)
	return b.reduce(fp, inverseP), b.reduce(fq, inverseQ)
}

func (b *Basis[F]) logsVarTime(withP, withQ field.Element[F]) (mu, nu scalar.Int, ok bool) {
	nu, okP := b.logs.logVarTime(withP)
	mu, okQ := b.logs.logVarTime(withQ)
	return b.order.Neg(mu), nu, okP && okQ
}
