//go:build !purego

package p256

import "math/bits"

// This is the inversion of Bernstein and Yang, "Fast constant-time gcd computation and modular
// inversion". By their Theorem 11.2, ⌊(49·256 + 57)/17⌋ = 741 division steps suffice for 256 bits.
const batches, stepsPerBatch = 13, 57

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
	delta := int64(1)
	for range batches {
		var u, v, q, r int64
		delta, u, v, q, r = divisionSteps(delta, int64(f[0]), int64(g[0]))
		oldF, oldD := f, d
		mix(&f, &f, &g, u, v, m) // here c is zero
		mix(&g, &oldF, &g, q, r, m)
		mix(&d, &d, &e, u, v, m)
		mix(&e, &oldD, &e, q, r, m)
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

// divisionSteps does one batch on the low limbs, which alone decide it. The
// whole numbers then become (uf + vg)/2⁵⁷ and (qf + rg)/2⁵⁷.
func divisionSteps(delta, f, g int64) (_, u, v, q, r int64) {
	u, r = 1, 1
	for range stepsPerBatch {
		// An odd g gains f, or loses it if δ > 0. In that last case f becomes the old g.
		positive, odd := -delta>>63, -(g & 1)
		g += (f ^ positive - positive) & odd
		q += (u ^ positive - positive) & odd
		r += (v ^ positive - positive) & odd
		swap := positive & odd
		delta = delta ^ swap - swap + 1
		f, u, v = f+g&swap, (u+q&swap)<<1, (v+r&swap)<<1
		g >>= 1
	}
	return delta, u, v, q, r
}
