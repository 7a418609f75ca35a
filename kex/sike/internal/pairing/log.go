package pairing

import (
	"slices"

	"github.com/hybridtls/hybridtls/kex/sike/internal/field"
	"github.com/hybridtls/hybridtls/kex/sike/internal/isogeny"
	"github.com/hybridtls/hybridtls/kex/sike/internal/scalar"
)

// maxDigits is the length of the longest logarithm: 3^239 in base 27.
const maxDigits = 80

// A logTable solves logarithms to a base g of order ℓ^e and norm 1 by
// Pohlig–Hellman, in digits of base B = ℓ^window.
//
// If the window does not divide e, the lowest digit is the short one: the table
// acts as if g were γ^pad for a γ whose order is a power of B. The lowest digit
// is then a multiple of pad, and no other is ever looked up in row 0.
type logTable[F field.Fp] struct {
	prime, window int
	base, pad     int
	rows          [][]field.Element[F] // rows[i][d] is γ^(−d·B^i), canonical
	strategy      isogeny.Strategy
}

func newLogTable[F field.Fp](g field.Element[F], order *scalar.Ring) *logTable[F] {
	t := &logTable[F]{prime: 2, window: 5, base: 32, pad: 1}
	raising := 5 * 3 // in quarters of a multiplication, with a squaring at three
	if order.Prime == 3 {
		t.prime, t.window, t.base, raising = 3, 3, 27, 3*7
	}
	t.rows = make([][]field.Element[F], (order.Exponent+t.window-1)/t.window)
	t.strategy = isogeny.Optimal(len(t.rows), raising, 4)
	for range len(t.rows)*t.window - order.Exponent {
		t.pad *= t.prime
	}

	factor, stride := g.Conj(), t.pad
	for i := range t.rows {
		t.rows[i] = make([]field.Element[F], t.base)
		power := field.New[F](1, 0)
		for d := 0; d < t.base; d += stride {
			t.rows[i][d] = power.Canonical()
			power.Mul(&power, &factor)
		}
		factor, stride = power, 1
	}
	return t
}

// logVarTime returns the logarithm of h, and whether h is a power of g.
func (t *logTable[F]) logVarTime(h field.Element[F]) (log scalar.Int, ok bool) {
	var buffer [maxDigits]int
	digits := buffer[:len(t.rows)]
	if !t.solve(h, digits, t.strategy) {
		return log, false
	}
	for _, d := range slices.Backward(digits[1:]) {
		log = log.MulAdd(uint64(t.base), uint64(d))
	}
	return log.MulAdd(uint64(t.base/t.pad), uint64(digits[0]/t.pad)), true
}

// solve finds the top digits of the logarithm of h, whose other digits are 0.
func (t *logTable[F]) solve(h field.Element[F], digits []int, s isogeny.Strategy) bool {
	rows := t.rows[len(t.rows)-len(digits):]
	if len(digits) == 1 {
		digits[0] = slices.Index(rows[0], h.Conj().Canonical())
		return digits[0] >= 0
	}
	low := len(digits) - s[0]
	power := h
	raise(&power, t.prime, t.window*s[0])
	if !t.solve(power, digits[:low], s[1:low]) {
		return false
	}
	for i, d := range digits[:low] {
		h.Mul(&h, &rows[i][d])
	}
	return t.solve(h, digits[low:], s[low:])
}
