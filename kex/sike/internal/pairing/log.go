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
	rows          [][]field.Pair[F]  // rows[i][d] is γ^(−d·B^i), twice
	lastRow       []field.Element[F] // canonical
	strategy      isogeny.Strategy
}

func newLogTable[F field.Fp](g field.Element[F], order *scalar.Ring) *logTable[F] {
	t := &logTable[F]{prime: 2, window: 5, base: 32, pad: 1}
	raising := 5 * 3 // in quarters of a multiplication, with a squaring at three
	if order.Prime == 3 {
		t.prime, t.window, t.base, raising = 3, 3, 27, 3*7
	}
	t.rows = make([][]field.Pair[F], (order.Exponent+t.window-1)/t.window)
	t.strategy = isogeny.Optimal(len(t.rows), raising, 4)
	for range len(t.rows)*t.window - order.Exponent {
		t.pad *= t.prime
	}

	one, factor, stride := both(field.New[F](1, 0)), both(g.Conj()), t.pad
	for i := range t.rows {
		t.rows[i] = make([]field.Pair[F], t.base)
		power := one
		for d := 0; d < t.base; d += stride {
			t.rows[i][d] = power
			power.Mul(&power, &factor)
		}
		factor, stride = power, 1
	}
	for _, entry := range t.rows[len(t.rows)-1] {
		power, _ := entry.Split()
		t.lastRow = append(t.lastRow, power.Canonical())
	}
	return t
}

// logsVarTime returns the logarithms of both elements of h, and whether they are
// powers of g.
func (t *logTable[F]) logsVarTime(h field.Pair[F]) (logs [2]scalar.Int, ok bool) {
	var buffer [maxDigits][2]int
	digits := buffer[:len(t.rows)]
	if !t.solve(h, digits, t.strategy) {
		return logs, false
	}
	for i, log := range logs {
		for _, d := range slices.Backward(digits[1:]) {
			log = log.MulAdd(uint64(t.base), uint64(d[i]))
		}
		logs[i] = log.MulAdd(uint64(t.base/t.pad), uint64(digits[0][i]/t.pad))
	}
	return logs, true
}

// solve finds the top digits of the logarithms of h, whose other digits are 0.
func (t *logTable[F]) solve(h field.Pair[F], digits [][2]int, s isogeny.Strategy) bool {
	if len(digits) == 1 {
		first, second := h.Split()
		digits[0] = [2]int{slices.Index(t.lastRow, first.Conj().Canonical()), slices.Index(t.lastRow, second.Conj().Canonical())}
		return min(digits[0][0], digits[0][1]) >= 0
	}
	low := len(digits) - s[0]
	power := h
	raise(&power, t.prime, t.window*s[0])
	if !t.solve(power, digits[:low], s[1:low]) {
		return false
	}
	rows := t.rows[len(t.rows)-len(digits):]
	for i, d := range digits[:low] {
		power.Set(rows[i][d[0]].First(), rows[i][d[1]].Second())
		h.Mul(&h, &power)
	}
	return t.solve(h, digits[low:], s[low:])
}
