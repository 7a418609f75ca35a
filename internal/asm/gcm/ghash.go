package gcm

import (
	"encoding/binary"
	"math/bits"
)

const (
	blockSize = 16
	batchSize = 16 * blockSize
)

// An element belongs to POLYVAL's field. GHASH is POLYVAL of the reversed
// blocks, with a key that is multiplied by x (RFC 8452, Appendix A).
type element = [2]uint64

// A Sum is the state of GHASH. The zero value is that before any block.
type Sum = element

// A table has the powers of that key from the 16th down, and then the sum of each one's halves.
// Only the kernels for amd64 need more than the first power.
type table = [2][16]element

// A HashKey is a key of GHASH. Unlike the GCM that crypto/cipher gives to ciphers
// other than AES, it looks nothing up by the key or the data.
type HashKey struct{ powers table }

// Set takes the hash subkey H (Section 6.4).
func (k *HashKey) Set(h *[blockSize]byte) {
	high, low := binary.BigEndian.Uint64(h[:]), binary.BigEndian.Uint64(h[8:])
	overflow := -(high >> 63)
	k.powers[0][15] = element{low<<1 ^ overflow&1, (high<<1 | low>>63) ^ overflow&(0xC2<<56)}
	k.fill()
}

// Add adds data to the sum, and pads it to whole blocks.
func (k *HashKey) Add(sum *Sum, data []byte) {
	for len(data) >= blockSize {
		size := min(len(data)&^(blockSize-1), batchSize)
		k.addBlocks(sum, data[:size])
		data = data[size:]
	}
	if len(data) > 0 {
		var last [blockSize]byte
		copy(last[:], data)
		k.addBlocks(sum, last[:])
	}
}

// Finish adds two lengths, which it takes in bytes, and writes the hash to out (Algorithm 4, step 5).
func (k *HashKey) Finish(out *[blockSize]byte, sum *Sum, additionalSize, size int) {
	binary.BigEndian.PutUint64(out[:], 8*uint64(additionalSize))
	binary.BigEndian.PutUint64(out[8:], 8*uint64(size))
	k.addBlocks(sum, out[:])
	binary.BigEndian.PutUint64(out[:], sum[1])
	binary.BigEndian.PutUint64(out[8:], sum[0])
}

// addBlocksGeneric multiplies by Karatsuba's method, and divides by x¹²⁸ one word at a time.
func (k *HashKey) addBlocksGeneric(sum *Sum, data []byte) {
	h := k.powers[0][15]
	for ; len(data) > 0; data = data[blockSize:] {
		low, high := sum[0]^binary.BigEndian.Uint64(data[8:]), sum[1]^binary.BigEndian.Uint64(data)
		c1, c0 := carryless(low, h[0])
		c3, c2 := carryless(high, h[1])
		m1, m0 := carryless(low^high, h[0]^h[1])
		c1, c2 = c1^m0^c0^c2, c2^m1^c1^c3
		c1 ^= c0<<63 ^ c0<<62 ^ c0<<57
		c2 ^= c0 ^ c0>>1 ^ c0>>2 ^ c0>>7 ^ c1<<63 ^ c1<<62 ^ c1<<57
		c3 ^= c1 ^ c1>>1 ^ c1>>2 ^ c1>>7
		*sum = Sum{c2, c3}
	}
}

// carryless multiplies polynomials over GF(2) with the integer multiplier. Its factors
// keep only every fourth bit, so a place that sums at most 15 terms cannot carry into
// the next that counts. The top four bits of x, which would make that 16, go apart.
func carryless(x, y uint64) (high, low uint64) {
	const fourth, top = 0x1111111111111111, 0xF << 60
	for i := range 4 {
		mask := uint64(fourth) << i
		var sumHigh, sumLow uint64
		for j := range 4 {
			h, l := bits.Mul64(x&^top&(fourth<<j), y&(fourth<<((i-j)&3)))
			sumHigh, sumLow = sumHigh^h, sumLow^l
		}
		h, l := bits.Mul64(x&top, y&mask)
		high, low = high^sumHigh&mask^h, low^sumLow&mask^l
	}
	return high, low
}
