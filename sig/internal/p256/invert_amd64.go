//go:build !purego

package p256

import "math/bits"

// This is the inversion of Bernstein and Yang, "Fast constant-time gcd computation and modular
// inversion". By their Theorem 11.2, ⌊(49·256 + 57)/17⌋ = 741 division steps suffice for 256 bits.
const (
	batches       = 13
	stepsPerRun   = 19
	stepsPerBatch = 3 * stepsPerRun
)

// A signed is a number in two's complement, low limb first.
type signed = [5]uint64

// mix sets z to (ux + vy + cm)/2⁵⁷, with the c in [0, 2⁵⁷) that makes the division exact.
// The sum must be below 2³¹⁹ in magnitude. z may be x or y.
//
//go:noescape
func mix(z, x, y *signed, u, v int64, m *modulus)

// invert returns 1/x modulo m, for an x in [1, m).
func (m *modulus) invert(x [4]uint64) [4]uint64 {
	// Modulo m, f = dx and g = ex throughout. Since |u| + |v| ≤ 2⁵⁷, and likewise
	// for q and r, a batch adds at most m to the magnitudes of d and e.
	f, g := signed(m[:5]), signed{x[0], x[1], x[2], x[3]}
	d, e := signed{}, signed{1}
	minusDelta := int64(-1)
	for range batches {
		t := batch(&minusDelta, int64(f[0]), int64(g[0]))
		oldF, oldD := f, d
		mix(&f, &f, &g, t.u, t.v, m) // here c is zero
		mix(&g, &oldF, &g, t.q, t.r, m)
		mix(&d, &d, &e, t.u, t.v, m)
		mix(&e, &oldD, &e, t.q, t.r, m)
	}
	// Now f is ±1, so the inverse is fd. Adding 16m puts that in (0, 32m).
	sixteen := signed{m[0] << 4, m[1]<<4 | m[0]>>60, m[2]<<4 | m[1]>>60, m[3]<<4 | m[2]>>60, m[3] >> 60}
	mix(&d, &d, &sixteen, int64(f[0])<<stepsPerBatch, 1<<stepsPerBatch, m)
	for multiple, i := sixteen, 0; i < 5; i++ {
		var less signed
		var borrow uint64
		for j := range d {
			less[j], borrow = bits.Sub64(d[j], multiple[j], borrow)
		}
		for j := range d {
			d[j] = less[j] ^ (less[j]^d[j])&-borrow
		}
		mix(&multiple, &multiple, &multiple, 1<<(stepsPerBatch-1), 0, m) // halves it while it is even
	}
	return [4]uint64(d[:4])
}

// A transition takes f and g to uf + vg and qf + rg, each halved once for every step.
type transition struct{ u, v, q, r int64 }

// batch takes the low limbs of f and g, which alone decide its steps.
func batch(minusDelta *int64, f, g int64) transition {
	t := transition{u: 1, r: 1}
	for range 3 {
		s := run(minusDelta, f, g)
		f, g = (s.u*f+s.v*g)>>stepsPerRun, (s.q*f+s.r*g)>>stepsPerRun
		t = transition{s.u*t.u + s.v*t.q, s.u*t.v + s.v*t.r, s.q*t.u + s.r*t.q, s.q*t.v + s.r*t.r}
	}
	return t
}

// run keeps f, u and v as three signed fields of one word, 21 bits apart, and g, q and r in another.
// u and r start at 2¹⁹, so that every halving is exact, and no field grows beyond that in magnitude.
func run(state *int64, f, g int64) transition {
	const field, unit = 21, 1 << stepsPerRun
	f, g = f&(unit-1)+unit<<field, g&(unit-1)+unit<<(2*field)
	minusDelta := *state
	for range stepsPerRun {
		// An odd g gains f, or loses it if δ > 0. In that last case f becomes the old g, and δ is negated.
		positive, odd := minusDelta>>63, -(g & 1)
		swap := positive & odd
		f, g = f^(f^g)&swap, (g-swap+(f^positive)&odd)>>1
		minusDelta = minusDelta ^ swap + ^swap
	}
	*state = minusDelta
	middle := func(x int64) int64 { return (x + 1<<(field-1)) << (64 - 2*field) >> (64 - field) }
	top := func(x int64) int64 { return (x + 1<<(2*field-1)) >> (2 * field) }
	return transition{middle(f), top(f), middle(g), top(g)}
}
