package newhope

import "math/bits"

const q = 12289

// A poly has room for an element of the larger ring.
type poly [1024]uint32

// quotient returns ⌊x/q⌋ for x < 2³¹, without a division.
func quotient(x uint32) uint32 { return uint32(uint64(x) * (1<<45/q + 1) >> 45) }

// reduce returns x mod q for x < 2³¹.
func reduce(x uint32) uint32 { return x - quotient(x)*q }

// A factor is a public constant w, held as the fraction w/q in 32 bits, rounded up.
type factor uint32

func newFactor(w uint32) factor { return factor((uint64(w)<<32 + q - 1) / q) }

// times returns wx mod q, which is q times the fractional part of wx/q. It is exact for x < 28q.
func (w factor) times(x uint32) uint32 { return uint32(uint64(x*uint32(w)) * q >> 32) }

// mulAdd adds a∘b to sum, and reduces it. Coefficients may be below 12q, if those of a or b are below q.
func mulAdd(sum, a, b []uint32) {
	a, b = a[:len(sum)], b[:len(sum)]
	for i := range sum {
		sum[i] = reduce(sum[i] + a[i]*b[i])
	}
}

// A ring has the tables of the transforms in Z_q[X]/(Xⁿ + 1).
type ring struct {
	// Entry m+j is for butterfly j of the layer that joins transforms of length m.
	forward, backward []factor

	scale []factor // n⁻¹γ⁻ⁱ
}

// newRing takes γ, a primitive 2n-th root of unity.
func newRing(n int, gamma uint32) *ring {
	powers := []uint32{1}
	for i := range 2 * n {
		powers = append(powers, powers[i]*gamma%q)
	}
	r := &ring{forward: make([]factor, n), backward: make([]factor, n)}
	for m := 1; m < n; m *= 2 {
		for j := range m {
			r.forward[m+j] = newFactor(powers[(2*j+1)*n/(2*m)])
			r.backward[m+j] = newFactor(powers[2*n-j*n/m])
		}
	}
	inverseN := uint32(q - (q-1)/n)
	for i := range n {
		r.scale = append(r.scale, newFactor(inverseN*powers[2*n-i]%q))
	}
	return r
}

// ntt sets p to NTT(PolyBitRev(p)). It takes the output of sample, and leaves coefficients below 12q.
func (r *ring) ntt(p []uint32) { butterflies(p, r.forward) }

// inverseNTT sets p to NTT⁻¹(p). Coefficients are below q before and after.
func (r *ring) inverseNTT(p []uint32) {
	shift := bits.LeadingZeros16(uint16(len(p) - 1))
	for i := range p {
		if j := int(bits.Reverse16(uint16(i)) >> shift); i < j {
			p[i], p[j] = p[j], p[i]
		}
	}
	butterflies(p, r.backward)
	for i, w := range r.scale {
		p[i] = w.times(p[i])
	}
}

// butterflies transforms p from bit-reversed order to natural order. Each layer adds q to the bound of the coefficients.
func butterflies(p []uint32, table []factor) {
	for m := 1; m < len(p); m *= 2 {
		for j, w := range table[m : 2*m] {
			for i := j; i+m < len(p); i += 2 * m {
				even, odd := p[i], w.times(p[i+m])
				p[i], p[i+m] = even+odd, even+q-odd
			}
		}
	}
}
