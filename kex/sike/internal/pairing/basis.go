package pairing

import (
	"github.com/hybridtls/hybridtls/kex/sike/internal/field"
	"github.com/hybridtls/hybridtls/kex/sike/internal/scalar"
)

// A Basis holds the tables for one basis P, Q.
type Basis[F field.Fp] struct {
	order, cofactor *scalar.Ring
	functions       millerFunctions[F]
	logs            *logTable[F] // to the base e(P, Q)
}

// NewBasis builds the tables for p and q, whose order is the modulus of order.
// The moduli of the two rings multiply to one more than the field's prime.
func NewBasis[F field.Fp](p, q Point[F], order, cofactor *scalar.Ring) *Basis[F] {
	b := &Basis[F]{order: order, cofactor: cofactor, functions: newMillerFunctions(p, q, order.Prime, order.Exponent)}
	f, _ := b.functions.at(q)
	base, _ := b.reduce(f, f)
	b.logs = newLogTable(base, order)
	return b
}

// reduce raises f and g to the power (p − 1)·cofactor.
func (b *Basis[F]) reduce(f, g field.Element[F]) (_, _ field.Element[F]) {
	inverseF, inverseG := f, g
	field.Invert(&inverseF, &inverseG)
	powers := field.NewPair(f.Conj().Times(inverseF), g.Conj().Times(inverseG))
	raise(&powers, b.cofactor.Prime, b.cofactor.Exponent)
	return powers.Split()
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
	return b.reduce(b.functions.at(w))
}

func (b *Basis[F]) logsVarTime(withP, withQ field.Element[F]) (mu, nu scalar.Int, ok bool) {
	logs, ok := b.logs.logsVarTime(field.NewPair(withP, withQ))
	return b.order.Neg(logs[1]), logs[0], ok
}
