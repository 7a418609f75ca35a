// Package room finds the place for the output of an AEAD.
package room

import (
	"slices"
	"unsafe"
)

// Extend returns dst with size more bytes, and those bytes. Like the standard library, it panics
// if writing them would spoil an input, because a wrong ciphertext would get a right tag.
func Extend(dst []byte, size int, in, additionalData []byte) (whole, out []byte) {
	whole = slices.Grow(dst, size)[:len(dst)+size]
	out = whole[len(dst):]
	if overlap(out, in) && &out[0] != &in[0] || overlap(out, additionalData) {
		panic("ciphers: the output overlaps an input")
	}
	return whole, out
}

func overlap(a, b []byte) bool {
	return len(a) > 0 && len(b) > 0 &&
		uintptr(unsafe.Pointer(&a[0])) <= uintptr(unsafe.Pointer(&b[len(b)-1])) &&
		uintptr(unsafe.Pointer(&b[0])) <= uintptr(unsafe.Pointer(&a[len(a)-1]))
}
