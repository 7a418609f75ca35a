// Package x448 is the function of RFC 7748. It makes a public key from a table of
// multiples of the base point, and on ARM it has kernels of its own. Elsewhere it
// uses circl's field and ladder, which those kernels are tested against.
package x448

import (
	"crypto/subtle"

	"github.com/cloudflare/circl/math/fp448"
)

// Size is the length of a scalar and of a point, in bytes.
const Size = 56

// An element is any 448-bit number, modulo p = 2^448 - 2^224 - 1, low byte first.
type element = fp448.Elt

// Outside the ladder, kernels for sums and differences would be no faster than circl.

func add(z, x, y *element) { fp448.Add(z, x, y) }
func sub(z, x, y *element) { fp448.Sub(z, x, y) }

func clamp(private *[Size]byte) [Size]byte {
	k := *private
	k[0] &^= 3
	k[Size-1] |= 128
	return k
}

// shiftIn returns x^(2^n) · y.
func shiftIn(x element, n int, y *element) element {
	for range n {
		square(&x, &x)
	}
	mul(&x, &x, y)
	return x
}

// ones returns x to the power of n one bits.
func ones(x *element, n int) element {
	switch {
	case n == 1:
		return *x
	case n%2 == 1:
		return shiftIn(ones(x, n-1), 1, x)
	}
	half := ones(x, n/2)
	return shiftIn(half, n/2, &half)
}

// inverse returns x^(p-2), which is 1/x or zero. In binary, p-2 is 223 ones, 0, 222 ones, 0 and 1.
func inverse(x *element) element {
	run := ones(x, 222)
	return shiftIn(shiftIn(shiftIn(run, 1, x), 223, &run), 2, x)
}

// encodeQuotient writes the least residue of x/z, or zero if z is zero.
func encodeQuotient(out *[Size]byte, x, z *element) {
	quotient := inverse(z)
	mul(&quotient, &quotient, x)
	fp448.Modp(&quotient)
	*out = quotient
}

func isZero(b *[Size]byte) bool { return subtle.ConstantTimeCompare(b[:], make([]byte, Size)) == 1 }
