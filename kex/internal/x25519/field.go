//go:build (amd64 || arm64 || arm.6) && !purego

package x25519

import (
	"encoding/binary"
	"math/bits"
)

// An element is any 256-bit number, modulo p = 2^255 - 19, low limb first. It is
// tight if it is below 2^255 + 2^23.
type element = [4]uint64

// mul sets z to the product of any x and y. The result is tight.
//
//go:noescape
func mul(z, x, y *element)

// square is mul of x by itself.
//
//go:noescape
func square(z, x *element)

// add returns the sum of tight x and y.
func add(x, y *element) (z element) {
	var carry uint64
	for i := range z {
		z[i], carry = bits.Add64(x[i], y[i], carry)
	}
	z[0] += 38 * carry // 2^256 = 38, and after a carry z is tiny
	return z
}

// sub returns the difference of tight x and y.
func sub(x, y *element) (z element) {
	var borrow uint64
	z[0], borrow = bits.Sub64(x[0], y[0], 0)
	z[1], borrow = bits.Sub64(x[1], y[1], borrow)
	z[2], borrow = bits.Sub64(x[2], y[2], borrow)
	z[3], borrow = bits.Sub64(x[3], y[3], borrow)
	z[0], borrow = bits.Sub64(z[0], 38*borrow, 0) // after a borrow z is large
	z[1], borrow = bits.Sub64(z[1], 0, borrow)
	z[2], borrow = bits.Sub64(z[2], 0, borrow)
	z[3] -= borrow
	return z
}

// decode ignores the top bit, as RFC 7748, Section 5, asks.
func decode(b []byte) (x element) {
	for i := range x {
		x[i] = binary.LittleEndian.Uint64(b[8*i:])
	}
	x[3] &^= 1 << 63
	return x
}

// encode writes the least residue of a tight x.
func encode(out *[32]byte, x *element) {
	// x is at least p exactly when x + 19 has bit 255, and the rest of that is then x - p.
	var reduced element
	carry := uint64(19)
	for i := range x {
		reduced[i], carry = bits.Add64(x[i], carry, 0)
	}
	mask := -(reduced[3] >> 63)
	reduced[3] &^= 1 << 63
	for i := range x {
		binary.LittleEndian.PutUint64(out[8*i:], x[i]^(x[i]^reduced[i])&mask)
	}
}

// encodeProduct writes x·y.
func encodeProduct(out *[32]byte, x, y element) {
	mul(&x, &x, &y)
	encode(out, &x)
}

// invert returns 1/z, or zero if z is zero.
func invert(z *element) element {
	// The inverse is z^(p-2), and p-2 is 250 one bits and then 01011.
	// Here onesN is z to the power of N one bits.
	ones2 := shiftIn(*z, 1, z)
	ones4 := shiftIn(ones2, 2, &ones2)
	ones5 := shiftIn(ones4, 1, z)
	ones10 := shiftIn(ones5, 5, &ones5)
	ones20 := shiftIn(ones10, 10, &ones10)
	ones25 := shiftIn(ones20, 5, &ones5)
	ones50 := shiftIn(ones25, 25, &ones25)
	ones100 := shiftIn(ones50, 50, &ones50)
	ones250 := shiftIn(shiftIn(ones100, 100, &ones100), 50, &ones50)
	return shiftIn(shiftIn(ones250, 2, z), 3, &ones2)
}

// shiftIn returns x^(2^n) · y.
func shiftIn(x element, n int, y *element) element {
	for range n {
		square(&x, &x)
	}
	mul(&x, &x, y)
	return x
}
