package modq

import "math/bits"

// A factor is a constant w as the fraction w/q, scaled by 2⁶⁴ and rounded up.
type factor uint64

func newFactor(w uint16) factor {
	quotient, _ := bits.Div64(uint64(w), 0, Q)
	return factor(quotient + 1)
}

// times returns x·w mod q, which is q times the fractional part of x·w/q.
func (w factor) times(x uint32) uint32 {
	return uint32((uint64(x)*uint64(w)>>32 + 1) * Q >> 32)
}

// roots returns the powers of psi, a root of x¹⁰²⁴+1, in bit-reversed order.
// Entries m to 2m−1 serve the layer with m blocks, at either degree.
func roots(psi uint16) (table [maxDegree]uint16) {
	power := uint16(1)
	for i := range uint16(maxDegree) {
		table[bits.Reverse16(i)>>6] = power
		power = mul(power, psi)
	}
	return table
}

const psi, psiInverse = 7, 8778

var zetas, inverseZetas = factors(roots(psi)), factors(roots(psiInverse))

func factors(values [maxDegree]uint16) (table [maxDegree]factor) {
	for i, w := range values {
		table[i] = newFactor(w)
	}
	return table
}

// inverseOf returns 1/n mod q, for a divisor n of q−1.
func inverseOf(n int) uint16 { return uint16(Q - (Q-1)/n) }

// nttGeneric works on 32 bits, where sums need no reduction between layers.
func nttGeneric(p []uint16) {
	var buf [maxDegree]uint32
	a := buf[:len(p)]
	for i, c := range p {
		a[i] = uint32(c)
	}
	k := 1
	for half := len(a) / 2; half > 2; half /= 2 {
		for block := a; len(block) > 0; block, k = block[2*half:], k+1 {
			lo, hi, w := block[:half], block[half:][:half], zetas[k]
			for j, x := range lo {
				y := w.times(hi[j])
				lo[j], hi[j] = x+y, x+Q-y
			}
		}
	}
	// The last two layers, and the reduction.
	one := zetas[0]
	for ; len(a) >= 4; a, p, k = a[4:], p[4:], k+1 {
		u, v := zetas[k].times(a[2]), zetas[k].times(a[3])
		x0, y0 := a[0]+u, zetas[2*k].times(a[1]+v)
		x1, y1 := a[0]+Q-u, zetas[2*k+1].times(a[1]+Q-v)
		p[0], p[1] = uint16(one.times(x0+y0)), uint16(one.times(x0+Q-y0))
		p[2], p[3] = uint16(one.times(x1+y1)), uint16(one.times(x1+Q-y1))
	}
}

func inverseGeneric(p []uint16) {
	const offset = Q * maxDegree // above every sum, so differences stay positive
	var buf [maxDegree]uint32
	a := buf[:len(p)]
	// The first two layers.
	for in, out, k := p, a, len(p)/4; len(in) >= 4; in, out, k = in[4:], out[4:], k+1 {
		x0, y0 := uint32(in[0]+in[1]), inverseZetas[2*k].times(uint32(in[0]+Q-in[1]))
		x1, y1 := uint32(in[2]+in[3]), inverseZetas[2*k+1].times(uint32(in[2]+Q-in[3]))
		out[0], out[2] = x0+x1, inverseZetas[k].times(x0+offset-x1)
		out[1], out[3] = y0+y1, inverseZetas[k].times(y0+offset-y1)
	}
	for half := 4; half < len(a); half *= 2 {
		for block, k := a, len(a)/(2*half); len(block) > 0; block, k = block[2*half:], k+1 {
			lo, hi, w := block[:half], block[half:][:half], inverseZetas[k]
			for j, x := range lo {
				lo[j], hi[j] = x+hi[j], w.times(x+offset-hi[j])
			}
		}
	}
	scale := newFactor(inverseOf(len(p)))
	for i, x := range a {
		p[i] = uint16(scale.times(x))
	}
}
