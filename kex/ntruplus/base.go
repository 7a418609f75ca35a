package ntruplus

// This file has the arithmetic of transformed polynomials (Section 6.2). Their coefficients are at most q.

// mul sets out to a∘b. The arguments may alias.
func (r *ring) mul(out, a, b []uint32) {
	for i, root := range r.roots {
		if at := i * r.d; r.d == 3 {
			mul3((*[3]uint32)(out[at:]), (*[3]uint32)(a[at:]), (*[3]uint32)(b[at:]), root)
		} else {
			mul4((*[4]uint32)(out[at:]), (*[4]uint32)(a[at:]), (*[4]uint32)(b[at:]), root)
		}
	}
}

// mul3 multiplies modulo x³ − root.
func mul3(out, a, b *[3]uint32, root factor) {
	w1, w2 := root.times(a[1]), root.times(a[2])
	out[0], out[1], out[2] = reduce(a[0]*b[0]+w2*b[1]+w1*b[2]),
		reduce(a[1]*b[0]+a[0]*b[1]+w2*b[2]),
		reduce(a[2]*b[0]+a[1]*b[1]+a[0]*b[2])
}

// mul4 multiplies modulo x⁴ − root.
func mul4(out, a, b *[4]uint32, root factor) {
	w1, w2, w3 := root.times(a[1]), root.times(a[2]), root.times(a[3])
	out[0], out[1], out[2], out[3] = reduce(a[0]*b[0]+w3*b[1]+w2*b[2]+w1*b[3]),
		reduce(a[1]*b[0]+a[0]*b[1]+w3*b[2]+w2*b[3]),
		reduce(a[2]*b[0]+a[1]*b[1]+a[0]*b[2]+w3*b[3]),
		reduce(a[3]*b[0]+a[2]*b[1]+a[1]*b[2]+a[0]*b[3])
}

// invert sets out to the inverse of a, which it must not alias, and reports whether there is one.
// It inverts the product of all the norms, and takes the inverse of each from that.
func (r *ring) invert(out, a []uint32) bool {
	var norms, before [maxN / 4]uint32
	product := uint32(1)
	for i, root := range r.roots {
		if at := i * r.d; r.d == 3 {
			norms[i] = adjugate3((*[3]uint32)(out[at:]), (*[3]uint32)(a[at:]), root)
		} else {
			norms[i] = adjugate4((*[4]uint32)(out[at:]), (*[4]uint32)(a[at:]), root)
		}
		before[i], product = product, reduce(product*norms[i])
	}
	rest := inverse(product)
	for i := len(r.roots) - 1; i >= 0; i-- {
		scale, part := reduce(rest*before[i]), out[i*r.d:][:r.d]
		for j := range part {
			part[j] = reduce(part[j] * scale)
		}
		rest = reduce(rest * norms[i])
	}
	return product != 0
}

// adjugate3 sets out so that its product with a is a constant, and returns that.
func adjugate3(out, a *[3]uint32, root factor) (norm uint32) {
	w1, w2 := root.times(a[1]), root.times(a[2])
	out[0] = reduce(a[0]*a[0] + (q-w1)*a[2])
	out[1] = reduce(w2*a[2] + (q-a[0])*a[1])
	out[2] = reduce(a[1]*a[1] + (q-a[0])*a[2])
	return reduce(a[0]*out[0] + w1*out[2] + w2*out[1])
}

// adjugate4 does the same in two steps: a(x)·a(−x) has only even powers, and its product with its own conjugate is a constant.
func adjugate4(out, a *[4]uint32, root factor) (norm uint32) {
	var even [4]uint32
	conjugate := [4]uint32{a[0], q - a[1], a[2], q - a[3]}
	mul4(&even, a, &conjugate, root)
	mul4(out, &conjugate, &[4]uint32{even[0], 0, q - even[2], 0}, root)
	return reduce(even[0]*even[0] + root.times(even[2])*(q-even[2]))
}
