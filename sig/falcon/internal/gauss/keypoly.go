package gauss

import (
	"crypto/sha3"
	"encoding/binary"
)

const drawSize = 16 // random bytes

// KeyPoly fills poly, of degree 512 or 1024, with a candidate for f or g
// (Algorithm 5, lines 1 to 6). It draws from a table, where equation 3.29 suggests
// SamplerZ. The coefficients have an odd sum, which the specification does not ask
// for. Timing shows only how often the last one was drawn to make it so.
func KeyPoly(poly []int8, random *sha3.SHAKE) {
	var buf [1024 * drawSize]byte
	defer clear(buf[:])
	random.Read(buf[:])
	size := len(buf) / len(poly) // one draw at degree 1024, the sum of two at 512
	var sum int8
	for i := range poly {
		poly[i] = sumOfDraws(buf[i*size:][:size])
		sum += poly[i]
	}
	for last := &poly[len(poly)-1]; sum&1 == 0; sum += *last {
		sum -= *last
		random.Read(buf[:size])
		*last = sumOfDraws(buf[:size])
	}
}

func sumOfDraws(random []byte) (sum int8) {
	const low = 1<<63 - 1
	for ; len(random) >= drawSize; random = random[drawSize:] {
		first, second := binary.LittleEndian.Uint64(random), binary.LittleEndian.Uint64(random[8:])
		magnitude := 1 + tailCount(second&low)
		magnitude &= (first&low-keyZero)>>63 - 1
		sign := int8(int64(first) >> 63)
		sum += int8(magnitude) ^ sign - sign
	}
	return sum
}

// tailCount counts the entries of keyTail above a 63-bit value.
func tailCount(u uint64) (count uint64) {
	for i := 0; i < len(keyTail); i += 5 {
		t := (*[5]uint64)(keyTail[i:])
		count += (u-t[0])>>63 + (u-t[1])>>63 + (u-t[2])>>63 + (u-t[3])>>63 + (u-t[4])>>63
	}
	return count
}
