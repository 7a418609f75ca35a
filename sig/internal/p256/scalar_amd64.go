//go:build !purego

package p256

import (
	"encoding/binary"
	"math/bits"
)

// A scalar is a number below 2²⁵⁶, low limb first. Nothing in this file branches on one.
type scalar [4]uint64

// A modulus has five limbs, of which the last is zero, and then -1/m modulo 2⁶⁴.
type modulus [6]uint64

var (
	groupOrder = modulus{0xF3B9CAC2FC632551, 0xBCE6FAADA7179E84, 1<<64 - 1, 0xFFFFFFFF00000000, 0, 0xCCD1C8AAEE00BC4F}
	fieldOrder = modulus{prime[0], prime[1], prime[2], prime[3], 0, 1}
)

func (m *modulus) low() scalar { return scalar(m[:4]) }

// scalarOf reads 32 bytes, high byte first.
func scalarOf(b []byte) (x scalar) {
	for i := range x {
		x[i] = binary.BigEndian.Uint64(b[24-8*i:])
	}
	return x
}

func (x scalar) bytes() []byte {
	b := make([]byte, 32)
	for i, limb := range x {
		binary.BigEndian.PutUint64(b[24-8*i:], limb)
	}
	return b
}

// A choice is a secret 0 or 1.
type choice uint64

func isZero(x scalar) choice {
	all := x[0] | x[1] | x[2] | x[3]
	return choice(^(all | -all) >> 63)
}

// pick returns x if c is 1, and y if it is 0.
func (c choice) pick(x, y scalar) scalar {
	for i := range y {
		y[i] ^= (x[i] ^ y[i]) & -uint64(c)
	}
	return y
}

// subtract returns x - y modulo 2²⁵⁶, and whether x < y.
func subtract(x, y scalar) (scalar, choice) {
	var borrow uint64
	for i := range x {
		x[i], borrow = bits.Sub64(x[i], y[i], borrow)
	}
	return x, choice(borrow)
}

// reduced returns x + top·2²⁵⁶ modulo n. That sum must be below 2n.
func (x scalar) reduced(top uint64) scalar {
	less, below := subtract(x, groupOrder.low())
	return (below &^ choice(top)).pick(x, less)
}

// plus adds modulo n. Both terms must be below n.
func (x scalar) plus(y scalar) scalar {
	var carry uint64
	for i := range x {
		x[i], carry = bits.Add64(x[i], y[i], carry)
	}
	return x.reduced(carry)
}

// times returns xy/2²⁵⁶ modulo n, by Montgomery's method. Both factors must be below n.
func (x scalar) times(y scalar) scalar {
	var t [9]uint64
	for i := range y {
		addProduct(t[i:], x, y[i])
		addProduct(t[i:], groupOrder.low(), t[i]*groupOrder[5])
	}
	return scalar(t[4:8]).reduced(t[8])
}

// addProduct adds x·y to the first six limbs of t.
func addProduct(t []uint64, x scalar, y uint64) {
	var pending, carry uint64
	for i := range x {
		high, low := bits.Mul64(x[i], y)
		low, carry = bits.Add64(low, pending, 0)
		high += carry
		t[i], carry = bits.Add64(t[i], low, 0)
		pending = high + carry
	}
	t[4], carry = bits.Add64(t[4], pending, 0)
	t[5] += carry
}
