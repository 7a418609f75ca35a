package fips204

import (
	"encoding/binary"
	"math/bits"
)

// packedSize is the size of a polynomial whose coefficients have d bits.
func packedSize(d int) int { return n / 8 * d }

// appendPacked is BitPack (Algorithm 17). Modulo q, top minus each coefficient must fit in d bits.
func appendPacked(out []byte, f *poly, top, d int) []byte {
	var pending uint64
	count := 0
	for _, x := range f {
		x = int32(top) - x
		pending |= uint64(x+x>>31&q) << (count & 63)
		if count += d; count >= 32 {
			out = binary.LittleEndian.AppendUint32(out, uint32(pending))
			pending, count = pending>>32, count-32
		}
	}
	return out
}

// stage moves a polynomial of width d from the front of *in to where a kernel may read past its end.
func stage(buffer *packed, in *[]byte, d int) *packed {
	*in = (*in)[copy(buffer[:], (*in)[:packedSize(d)]):]
	return buffer
}

// appendHintVarTime is HintBitPack (Algorithm 20), for a hint with at most ω ones.
func (s *Set) appendHintVarTime(out []byte, hint []subset) []byte {
	out = append(out, make([]byte, s.omega+s.k)...)
	y, index := out[len(out)-s.omega-s.k:], 0
	for i := range hint {
		for j, word := range hint[i] {
			for ; word != 0; word &= word - 1 {
				y[index] = byte(64*j + bits.TrailingZeros64(word))
				index++
			}
		}
		y[s.omega+i] = byte(index)
	}
	return out
}

// parseHintVarTime is HintBitUnpack (Algorithm 21). It returns the positions of each row's ones.
func (s *Set) parseHintVarTime(y []byte) (rows [maxK][]byte, ok bool) {
	rest, start := y[:s.omega], 0
	for i, b := range y[s.omega:] {
		end := int(b)
		if end < start || end > s.omega {
			return rows, false
		}
		rows[i], rest, start = y[start:end], y[end:s.omega], end
		for j := 1; j < len(rows[i]); j++ {
			if rows[i][j-1] >= rows[i][j] {
				return rows, false
			}
		}
	}
	for _, b := range rest {
		if b != 0 {
			return rows, false
		}
	}
	return rows, true
}
