package modes

import (
	"crypto/cipher"
	"crypto/subtle"
	"encoding/binary"
	"fmt"
	"math/bits"
)

type ctr struct {
	*Block
	high, low uint64          // of the next counter block
	last      [BlockSize]byte // of the key stream
	unused    []byte          // the rest of that
}

// NewCTR returns the counter mode of SP 800-38A. Like cipher.NewCTR, it panics unless iv is one block.
func (b *Block) NewCTR(iv []byte) cipher.Stream {
	if len(iv) != BlockSize {
		panic(fmt.Sprintf("ciphers: the IV is %d bytes, want %d", len(iv), BlockSize))
	}
	return &ctr{Block: b, high: binary.BigEndian.Uint64(iv), low: binary.BigEndian.Uint64(iv[8:])}
}

func (c *ctr) XORKeyStream(dst, src []byte) {
	if len(dst) < len(src) {
		panic("ciphers: the output is shorter than the input")
	}
	for len(src) > 0 {
		var done int
		switch {
		case len(c.unused) > 0:
			done = subtle.XORBytes(dst, src, c.unused)
			c.unused = c.unused[done:]
		case len(src) < BlockSize:
			c.unused = c.last[:]
			c.cipher.Encrypt(c.take(1)).store(c.unused)
		default: // GCTR does not carry out of the last word, so it must stop there
			blocks := min(uint64(len(src)/BlockSize), 1<<32-uint64(uint32(c.low)))
			done = int(blocks) * BlockSize
			c.gctr(dst, src[:done], c.take(blocks))
		}
		dst, src = dst[done:], src[done:]
	}
}

// take returns the counter block, and moves on by so many.
func (c *ctr) take(blocks uint64) Words {
	var block [BlockSize]byte
	binary.BigEndian.PutUint64(block[:], c.high)
	binary.BigEndian.PutUint64(block[8:], c.low)
	low, carry := bits.Add64(c.low, blocks, 0)
	c.high, c.low = c.high+carry, low
	return load(block[:])
}
