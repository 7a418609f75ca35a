package mceliece

import "math/bits"

// An element of F_q = F₂[z]/(z¹² + z³ + 1) has the coefficient of zⁱ in bit i.
type element uint16

// A vector is 64 elements, bitsliced: word i has bit i of each, and element j is in bit j of the words.
type vector [m]uint64

// nonzero returns all ones if x is not zero, and otherwise zero.
func nonzero(x uint64) uint64 { return -((x | -x) >> 63) }

func parity(x uint64) uint64 { return uint64(bits.OnesCount64(x)) & 1 }

// broadcast returns 64 copies of e.
func broadcast(e element) (v vector) {
	for i := range v {
		v[i] = -uint64(e >> i & 1)
	}
	return v
}

// at returns element j.
func (v *vector) at(j int) (e element) {
	for i, word := range v {
		e |= element(word>>j&1) << i
	}
	return e
}

// sum returns the sum of the elements.
func (v *vector) sum() (e element) {
	for i, word := range v {
		e |= element(parity(word)) << i
	}
	return e
}

// push moves the elements up by one place, drops the last, and makes e the first.
func (v *vector) push(e element) {
	for i := range v {
		v[i] = v[i]<<1 | uint64(e>>i&1)
	}
}

func (v *vector) add(a *vector) {
	for i := range v {
		v[i] ^= a[i]
	}
}

// assign sets v to a if mask is all ones, and leaves it if mask is zero.
func (v *vector) assign(a *vector, mask uint64) {
	for i := range v {
		v[i] ^= (v[i] ^ a[i]) & mask
	}
}

// mul sets v to the products of the elements of a and b, by Horner's rule in z. The arguments may alias.
func (v *vector) mul(a, b *vector) {
	var r0, r1, r2, r3, r4, r5, r6, r7, r8, r9, r10, r11 uint64
	for i := m - 1; i >= 0; i-- {
		x := a[i]
		r0, r1, r2, r3, r4, r5, r6, r7, r8, r9, r10, r11 =
			r11^x&b[0], r0^x&b[1], r1^x&b[2], r2^r11^x&b[3], // z¹² is z³ + 1
			r3^x&b[4], r4^x&b[5], r5^x&b[6], r6^x&b[7],
			r7^x&b[8], r8^x&b[9], r9^x&b[10], r10^x&b[11]
	}
	*v = vector{r0, r1, r2, r3, r4, r5, r6, r7, r8, r9, r10, r11}
}

// scale multiplies each element by e.
func (v *vector) scale(e element) {
	factor := broadcast(e)
	v.mul(v, &factor)
}

// invert raises each element to the power q − 2.
func (v *vector) invert() {
	v.mul(v, v)
	square := *v
	for range m - 2 {
		square.mul(&square, &square)
		v.mul(v, &square)
	}
}

// extensionMul returns ab in F_q[y]/(y⁶⁴ + y³ + y + z). Element j of a vector is the coefficient of yʲ.
func extensionMul(a, b *vector) (product vector) {
	low := vector{0: 1<<3 | 1<<1, 1: 1} // y³ + y + z
	for j := t - 1; j >= 0; j-- {
		overflow, term := low, *a
		overflow.scale(product.at(t - 1))
		term.scale(b.at(j))
		product.push(0)
		product.add(&overflow)
		product.add(&term)
	}
	return product
}
