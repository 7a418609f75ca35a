package falcon

import (
	"encoding/binary"
	"errors"
	"math/bits"

	"github.com/hybridtls/hybridtls/sig/falcon/internal/modq"
)

// Every encoding packs its fields high bit first, lowest degree first
// (Section 3.11).
const (
	hBits    = 14   // width of a coefficient of h
	bigFBits = 8    // width of a coefficient of F
	maxS2    = 2047 // largest magnitude of a coefficient of s2
)

// pack appends the low width bits of each coefficient. They fill whole bytes.
func pack[T int8 | uint16](dst []byte, poly []T, width int) []byte {
	var acc uint32
	held := 0
	for _, c := range poly {
		acc = acc<<width | uint32(c)&(1<<width-1)
		for held += width; held >= 8; held -= 8 {
			dst = append(dst, byte(acc>>(held-8)))
		}
	}
	return dst
}

// unpackSigned fills poly from two's-complement fields of at most 8 bits, in
// constant time. It reports false if one has the forbidden value −2^(width−1).
func unpackSigned(poly []int8, src []byte, width int) bool {
	var acc uint32
	var forbidden int32
	held := 0
	for i := range poly {
		if held < width {
			acc, src = acc<<8|uint32(src[0]), src[1:]
			held += 8
		}
		c := int32(acc<<(32-held)) >> (32 - width)
		held -= width
		forbidden |= c + 1<<(width-1) - 1
		poly[i] = int8(c)
	}
	return forbidden >= 0
}

// unpackModQ fills h from 14-bit fields, and reports whether all are below q.
func unpackModQ(h modq.Poly, src []byte) bool {
	const mask = 1<<hBits - 1
	var over uint16
	for ; len(h) >= 4; h, src = h[4:], src[7:] {
		front, back := binary.BigEndian.Uint32(src), binary.BigEndian.Uint32(src[3:])
		a, b := uint16(front>>18), uint16(front>>4)&mask
		c, d := uint16(back>>14)&mask, uint16(back)&mask
		h[0], h[1], h[2], h[3] = a, b, c, d
		over |= (modq.Q - 1 - a) | (modq.Q - 1 - b) | (modq.Q - 1 - c) | (modq.Q - 1 - d)
	}
	return over>>15 == 0
}

// compressVarTime is Compress (Algorithm 17), without its padding to a fixed
// length. It appends s2: for each coefficient a sign bit, the low 7 bits of the
// magnitude, and the rest in unary. It reports false if one is too large.
func compressVarTime(dst []byte, s2 []int16) ([]byte, bool) {
	var acc uint64
	var held uint
	for _, c := range s2 {
		sign := int32(c) >> 31
		magnitude := uint(int32(c) ^ sign - sign)
		if magnitude > maxS2 {
			return nil, false
		}
		unary := magnitude>>7 + 1
		acc = (acc<<8|uint64(sign&0x80)|uint64(magnitude&0x7F))<<unary | 1
		held += 8 + unary
		if held >= 32 {
			held -= 32
			dst = binary.BigEndian.AppendUint32(dst, uint32(acc>>held))
		}
	}
	for acc <<= 64 - held; held > 0; held -= min(held, 8) {
		dst = append(dst, byte(acc>>56))
		acc <<= 8
	}
	return dst, true
}

var errMalformed = errors.New("falcon: signature is cut short or not canonically encoded")

// decompressVarTime is Decompress (Algorithm 18). It returns the bytes after s2,
// and leaves the caller to check that they are padding.
// Each s2 has exactly one encoding that it accepts.
func decompressVarTime(s2 []int16, src []byte) (rest []byte, err error) {
	var window uint64 // the next bits, at the top; zeros past the end of src
	var held, used uint
	for i := range s2 {
		if held < 24 { // the longest coefficient
			window, held = peek(src, used/8)<<(used%8), 64-used%8
		}
		zeros := uint(bits.LeadingZeros64(window<<8 | 1))
		magnitude := zeros<<7 | uint(window>>56)&0x7F
		sign := int16(int64(window) >> 63)
		// Negative zero wraps around, so one test catches it too.
		if magnitude+uint(sign) > maxS2+uint(sign) {
			return nil, errMalformed
		}
		s2[i] = int16(magnitude) ^ sign - sign
		length := 9 + zeros
		window <<= length % 64
		held -= length
		used += length
	}
	if fill := -used % 8; src[(used-1)/8]&(1<<fill-1) != 0 {
		return nil, errMalformed
	}
	return src[(used+7)/8:], nil
}

// peek returns the 8 bytes at an offset of at most len(src), extended with zeros.
func peek(src []byte, offset uint) uint64 {
	if src = src[offset:]; len(src) >= 8 {
		return binary.BigEndian.Uint64(src)
	}
	var tail [8]byte
	copy(tail[:], src)
	return binary.BigEndian.Uint64(tail[:])
}
