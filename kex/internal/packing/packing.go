// Package packing writes the coefficients of a polynomial as a string of bits,
// with the least significant bit first. Its time depends only on the lengths.
package packing

import "encoding/binary"

// Append adds the values to b. Each must fit in width bits, of which there may
// be 16 at most, and together they must fill a multiple of 32 bits.
func Append[T uint16 | uint32](b []byte, values []T, width uint) []byte {
	var pending uint64
	var count uint
	for _, v := range values {
		pending |= uint64(v) << (count & 31)
		count += width
		if count >= 32 {
			b = binary.LittleEndian.AppendUint32(b, uint32(pending))
			pending >>= 32
			count -= 32
		}
	}
	return b
}

// Read fills values from the start of b, as [Append] wrote them, and reports
// whether they are all below limit.
func Read[T uint16 | uint32](values []T, b []byte, width uint, limit uint32) bool {
	var pending uint64
	var count uint
	var excess uint32
	mask := uint32(1)<<width - 1
	for i := range values {
		if count < width {
			pending |= uint64(binary.LittleEndian.Uint32(b)) << (count & 31)
			b = b[4:]
			count += 32
		}
		value := uint32(pending) & mask
		values[i] = T(value)
		excess |= limit - 1 - value
		pending >>= width & 31
		count -= width
	}
	return excess>>31 == 0
}
