package gauss

import (
	"encoding/binary"
	"math/bits"
)

const (
	seedSize   = 56
	lanes      = 8
	bufferSize = 64 * lanes
)

// A cipher is Falcon's variant of ChaCha20. The counter is XORed into the last
// two words of the state, and each eight blocks are interleaved word by word,
// so x/crypto's cipher cannot stand in for it.
type cipher struct {
	state   [16]uint32
	counter uint64
}

func newCipher(seed []byte) cipher {
	c := cipher{counter: binary.LittleEndian.Uint64(seed[48:])}
	for i := range 4 {
		c.state[i] = binary.LittleEndian.Uint32([]byte("expand 32-byte k")[4*i:])
	}
	for i := range 12 {
		c.state[4+i] = binary.LittleEndian.Uint32(seed[4*i:])
	}
	return c
}

// next fills out with the next eight blocks.
func (c *cipher) next(out *[bufferSize]byte) {
	var last [2][lanes]uint32
	for lane := range lanes {
		last[0][lane] = c.state[14] ^ uint32(c.counter)
		last[1][lane] = c.state[15] ^ uint32(c.counter>>32)
		c.counter++
	}
	blocks(out, &c.state, &last)
}

// blocksGeneric computes a block of state for each lane, with that lane's last two words.
func blocksGeneric(out *[bufferSize]byte, state *[16]uint32, last *[2][lanes]uint32) {
	in := *state
	for lane := range lanes {
		in[14], in[15] = last[0][lane], last[1][lane]
		x := in
		for range 10 {
			x[0], x[4], x[8], x[12] = quarterRound(x[0], x[4], x[8], x[12])
			x[1], x[5], x[9], x[13] = quarterRound(x[1], x[5], x[9], x[13])
			x[2], x[6], x[10], x[14] = quarterRound(x[2], x[6], x[10], x[14])
			x[3], x[7], x[11], x[15] = quarterRound(x[3], x[7], x[11], x[15])

			x[0], x[5], x[10], x[15] = quarterRound(x[0], x[5], x[10], x[15])
			x[1], x[6], x[11], x[12] = quarterRound(x[1], x[6], x[11], x[12])
			x[2], x[7], x[8], x[13] = quarterRound(x[2], x[7], x[8], x[13])
			x[3], x[4], x[9], x[14] = quarterRound(x[3], x[4], x[9], x[14])
		}
		for word := range x {
			binary.LittleEndian.PutUint32(out[4*(lanes*word+lane):], x[word]+in[word])
		}
	}
}

func quarterRound(a, b, c, d uint32) (_, _, _, _ uint32) {
	a += b
	d = bits.RotateLeft32(d^a, 16)
	c += d
	b = bits.RotateLeft32(b^c, 12)
	a += b
	d = bits.RotateLeft32(d^a, 8)
	c += d
	return a, bits.RotateLeft32(b^c, 7), c, d
}
