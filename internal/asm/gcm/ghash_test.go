package gcm

import (
	"bytes"
	"crypto/sha3"
	"encoding/binary"
	"testing"
)

// multiplyVarTime is Algorithm 1, on blocks as big-endian halves.
func multiplyVarTime(x, y [2]uint64) (z [2]uint64) {
	for i := range 128 {
		if x[i/64]<<(i%64)>>63 == 1 {
			z = [2]uint64{z[0] ^ y[0], z[1] ^ y[1]}
		}
		y = [2]uint64{y[0]>>1 ^ y[1]&1*(0xE1<<56), y[1]>>1 | y[0]<<63}
	}
	return z
}

// Factors with every bit set give the most carries, and the last key becomes one.
func TestHashAndItsTwin(t *testing.T) {
	halves := func(b []byte) [2]uint64 { return [2]uint64{binary.BigEndian.Uint64(b), binary.BigEndian.Uint64(b[8:])} }
	inputs := [][]byte{make([]byte, 600), sha3.SumSHAKE128(nil, 600), bytes.Repeat([]byte{0xFF}, 600)}
	for _, h := range append(inputs, append([]byte{0x9E}, inputs[2]...)) {
		var key HashKey
		key.Set((*[blockSize]byte)(h))
		for _, data := range inputs {
			var want [2]uint64
			for size := blockSize; size <= len(data); size += blockSize {
				block := halves(data[size-blockSize:])
				want = multiplyVarTime([2]uint64{want[0] ^ block[0], want[1] ^ block[1]}, halves(h))
				var got, twin Sum
				key.Add(&got, data[:size])
				key.addBlocksGeneric(&twin, data[:size])
				if got != (Sum{want[1], want[0]}) || twin != got {
					t.Fatalf("with the key %.16x, %d bytes give %x, and %x in portable code; want %x in reverse", h, size, got, twin, want)
				}
			}
		}
	}
}
