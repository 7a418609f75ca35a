package ntru

import (
	"slices"

	"github.com/hybridtls/hybridtls/sig/falcon/internal/modq"
)

// solveIntegers solves f·G − g·F = q for odd integers, if they are coprime.
// This is the case n = 1 of Algorithm 6.
//
// It is the extended GCD of Bernstein and Yang ("Fast constant-time gcd
// computation and modular inversion"), taken a digit's worth of steps at a time.
func solveIntegers(f, g poly) (F, G poly, ok bool) {
	length := max(f.planes(), g.planes())
	steps := (49*length*digitBits + 80) / 17 // their bound
	f.grow(length + 1)                       // the cofactors gain a few bits
	g.grow(length + 1)

	// Throughout, a = f·ua − g·va and b = f·ub − g·vb.
	a, b := slices.Clone(f.digits), slices.Clone(g.digits)
	zeros := func() []int64 { return make([]int64, length+1) }
	ua, va, ub, vb := zeros(), zeros(), zeros(), zeros()
	ua[0], vb[0] = 1, -1

	gInverse := g.digits[0] // modulo 8, and Newton's iteration doubles the bits
	for range 3 {
		gInverse *= 2 - gInverse*g.digits[0]
	}
	for delta := int64(1); steps > 0; steps -= digitBits {
		var m matrix
		m, delta = divsteps(delta, a[0], b[0])
		// Adding a multiple of (g, f) to (u, v) keeps f·u − g·v. These multiples
		// make u divisible by the radix, and then v is too.
		ka := lowDigit(-gInverse * (m.aa*ua[0] + m.ab*ub[0]))
		kb := lowDigit(-gInverse * (m.ba*ua[0] + m.bb*ub[0]))
		m.apply(a, b, 0, 0, f.digits)
		m.apply(ua, ub, ka, kb, g.digits)
		m.apply(va, vb, ka, kb, f.digits)
	}

	// Now a is the GCD or its negative.
	gcd := poly{1, a}
	gcd.carry(0)
	sign := gcd.digits[0]
	if gcd.planes() != 1 || sign*sign != 1 {
		return F, G, false
	}
	F, G = poly{1, va}, poly{1, ua}
	for i := range va {
		va[i] *= sign * modq.Q
		ua[i] *= sign * modq.Q
	}
	F.carry(0)
	G.carry(0)
	return F, G, true
}

func lowDigit(x int64) int64 { return x << (64 - digitBits) >> (64 - digitBits) }

// A matrix maps (a, b) to the radix times their values after a batch of steps.
type matrix struct{ aa, ab, ba, bb int64 }

// divsteps takes digitBits steps, which the low digits of a and b determine.
func divsteps(delta, a, b int64) (matrix, int64) {
	m := matrix{aa: 1, bb: 1}
	for range digitBits {
		odd := -(b & 1)
		swap := odd & (-delta >> 63)
		// If b is odd, add a to it, or subtract a when swapping.
		b += (a ^ swap - swap) & odd
		m.ba += (m.aa ^ swap - swap) & odd
		m.bb += (m.ab ^ swap - swap) & odd
		// When swapping, a takes the old b.
		a += b & swap
		m.aa = (m.aa + m.ba&swap) << 1
		m.ab = (m.ab + m.bb&swap) << 1
		b >>= 1
		delta = delta ^ swap - swap + 1
	}
	return m, delta
}

// apply sets (x, y) to (m·(x, y) + (kx, ky)·z)/radix, which must be exact.
func (m matrix) apply(x, y []int64, kx, ky int64, z []int64) {
	y, z = y[:len(x)], z[:len(x)]
	cx := (m.aa*x[0] + m.ab*y[0] + kx*z[0]) >> digitBits
	cy := (m.ba*x[0] + m.bb*y[0] + ky*z[0]) >> digitBits
	for i := 1; i < len(x); i++ {
		cx += m.aa*x[i] + m.ab*y[i] + kx*z[i]
		cy += m.ba*x[i] + m.bb*y[i] + ky*z[i]
		x[i-1], y[i-1] = cx&(radix-1), cy&(radix-1)
		cx >>= digitBits
		cy >>= digitBits
	}
	x[len(x)-1], y[len(x)-1] = cx, cy
}
