package ntruplus

import "slices"

const (
	q    = 3457
	maxN = 1152
)

// A poly has room for an element of the largest ring.
type poly [maxN]uint32

// reduce returns x mod q for x < 2³¹, without a division.
func reduce(x uint32) uint32 { return x - uint32(uint64(x)*(1<<43/q+1)>>43)*q }

// inverse returns x^(q−2), for x < q.
func inverse(x uint32) uint32 {
	result := uint32(1)
	for exponent := q - 2; exponent > 0; exponent >>= 1 {
		if exponent&1 == 1 {
			result = reduce(result * x)
		}
		x = reduce(x * x)
	}
	return result
}

// A factor is a public constant w, held as ⌈2³²w/q⌉.
type factor uint32

func newFactor(w uint32) factor { return factor((uint64(w%q)<<32 + q - 1) / q) }

// times returns wx mod q for x < 359q. The low half of the first product is the fractional part of wx/q.
func (w factor) times(x uint32) uint32 { return uint32(uint64(x*uint32(w)) * q >> 32) }

// A ring has the tables that split Z_q[x]/(xⁿ − x^(n/2) + 1) into rings Z_q[x]/(xᵈ − root), as in Section 6.2.
type ring struct {
	d      int
	layers []layer  // those after the initial one
	roots  []factor // one for each of the last rings

	sixth, omega factor // primitive sixth and third roots of unity

	// These undo the initial layer, and the growth in the inverses of the others.
	sumScale, differenceScale, half factor
}

// A layer splits each ring Z_q[x]/(x^(radix·m) − α^radix) into radix rings of degree m.
type layer struct {
	radix, m          int
	forward, backward [][2]factor // α and α² for each ring, and their inverses
}

func newRing(n, d int, zeta uint32, radices []int) *ring {
	order := 3 * n / d
	powers := make([]uint32, order)
	powers[0] = 1
	for i := range powers[1:] {
		powers[i+1] = powers[i] * zeta % q
	}
	power := func(exponent int) factor { return newFactor(powers[(exponent+order)%order]) }

	scale := inverse(uint32(n / d / 2))
	r := &ring{
		d: d, sixth: power(order / 6), omega: power(order / 3), half: newFactor(inverse(2)),
		sumScale: newFactor(scale), differenceScale: newFactor(scale * inverse(reduce(2*powers[order/6]-1))),
	}
	index, m := []int{order / 6, 5 * order / 6}, n/2
	for _, radix := range radices {
		m /= radix
		l := layer{radix: radix, m: m}
		var children []int
		for _, psi := range index {
			alpha := psi / radix
			l.forward = append(l.forward, [2]factor{power(alpha), power(2 * alpha)})
			l.backward = append(l.backward, [2]factor{power(-alpha), power(-2 * alpha)})
			for j := range radix {
				children = append(children, alpha+j*order/radix)
			}
		}
		r.layers, index = append(r.layers, l), children
	}
	for _, psi := range index {
		r.roots = append(r.roots, power(psi))
	}
	return r
}

// ntt transforms p, whose coefficients are below 4q. They stay below 20q, and end below q.
func (r *ring) ntt(p []uint32) {
	low, high := p[:len(p)/2], p[len(p)/2:]
	for i := range low {
		t := r.sixth.times(high[i])
		low[i], high[i] = low[i]+t, low[i]+high[i]+q-t
	}
	for i := 0; i < len(r.layers); i++ {
		switch l := &r.layers[i]; {
		case l.radix == 3:
			l.split3(p, r.omega)
		case (len(r.layers)-i)%2 == 1:
			l.split2(p)
		default:
			i++
			l.split4(p, &r.layers[i])
		}
	}
	for i := range p {
		p[i] = reduce(p[i])
	}
}

func (l *layer) split2(p []uint32) {
	m := l.m
	for k, alpha := range l.forward {
		a, b := p[2*k*m:][:m], p[(2*k+1)*m:][:m]
		for i := range a {
			t := alpha[0].times(b[i])
			a[i], b[i] = a[i]+t, a[i]+q-t
		}
	}
}

// split4 is split2 of this layer and of the next, in one pass.
func (l *layer) split4(p []uint32, next *layer) {
	m := next.m
	for k, alpha := range l.forward {
		w, w0, w1 := alpha[0], next.forward[2*k][0], next.forward[2*k+1][0]
		a, b, c, d := p[4*k*m:][:m], p[(4*k+1)*m:][:m], p[(4*k+2)*m:][:m], p[(4*k+3)*m:][:m]
		for i := range a {
			s, t := w.times(c[i]), w.times(d[i])
			low, high := a[i]+s, a[i]+q-s
			s, t = w0.times(b[i]+t), w1.times(b[i]+q-t)
			a[i], b[i], c[i], d[i] = low+s, low+q-s, high+t, high+q-t
		}
	}
}

func (l *layer) split3(p []uint32, omega factor) {
	m := l.m
	for k, alpha := range l.forward {
		a, b, c := p[3*k*m:][:m], p[(3*k+1)*m:][:m], p[(3*k+2)*m:][:m]
		for i := range a {
			t1, t2 := alpha[0].times(b[i]), alpha[1].times(c[i])
			t3 := omega.times(t1 + q - t2) // ω² is −1 − ω
			a[i], b[i], c[i] = a[i]+t1+t2, a[i]+q-t2+t3, a[i]+2*q-t1-t3
		}
	}
}

// inverseNTT undoes ntt. Coefficients are below q before and after, and below 288q between.
func (r *ring) inverseNTT(p []uint32) {
	bound := uint32(q)
	for _, l := range slices.Backward(r.layers) {
		if l.radix == 2 {
			l.join2(p, bound)
		} else {
			l.join3(p, bound, r.omega)
		}
		bound *= uint32(l.radix)
	}
	low, high := p[:len(p)/2], p[len(p)/2:]
	for i := range low {
		sum, top := r.sumScale.times(low[i]+high[i]), r.differenceScale.times(low[i]+bound-high[i])
		low[i], high[i] = r.half.times(sum+q-top), top
	}
}

// join2 is twice the inverse of split2. bound is a multiple of q that is above every coefficient.
func (l *layer) join2(p []uint32, bound uint32) {
	m := l.m
	for k, alpha := range l.backward {
		a, b := p[2*k*m:][:m], p[(2*k+1)*m:][:m]
		for i := range a {
			a[i], b[i] = a[i]+b[i], alpha[0].times(a[i]+bound-b[i])
		}
	}
}

// join3 is three times the inverse of split3.
func (l *layer) join3(p []uint32, bound uint32, omega factor) {
	m := l.m
	for k, alpha := range l.backward {
		a, b, c := p[3*k*m:][:m], p[(3*k+1)*m:][:m], p[(3*k+2)*m:][:m]
		for i := range a {
			t := omega.times(c[i] + bound - b[i])
			a[i], b[i], c[i] = a[i]+b[i]+c[i], alpha[0].times(a[i]+bound-b[i]+t), alpha[1].times(a[i]+bound-c[i]+q-t)
		}
	}
}
