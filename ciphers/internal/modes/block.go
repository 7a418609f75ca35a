// Package modes makes a cipher.Block of a cipher on four 32-bit words, with a
// counter mode and a GCM that encrypt many blocks at once and run in constant time.
package modes

import (
	"crypto/subtle"
	"encoding/binary"
	"fmt"
	"math/bits"
	"runtime"

	"golang.org/x/sys/cpu"
)

// Sizes in bytes.
const (
	BlockSize = 16
	BatchSize = 16 * BlockSize
)

// Words are a block in little-endian words.
type Words struct{ A, B, C, D uint32 }

func load(b []byte) Words {
	le := binary.LittleEndian
	return Words{le.Uint32(b), le.Uint32(b[4:]), le.Uint32(b[8:]), le.Uint32(b[12:])}
}

func (w Words) store(b []byte) {
	le := binary.LittleEndian
	le.PutUint32(b[12:], w.D)
	le.PutUint32(b[8:], w.C)
	le.PutUint32(b[4:], w.B)
	le.PutUint32(b, w.A)
}

// plus adds n to the big-endian number in the last four bytes, with no carry out of them.
func (w Words) plus(n int) Words {
	w.D = bits.ReverseBytes32(bits.ReverseBytes32(w.D) + uint32(n))
	return w
}

// A Cipher is a block cipher with its key. It may be a [Batcher] too.
type Cipher interface {
	Encrypt(Words) Words
	Decrypt(Words) Words
}

// A Batcher has a kernel in AVX2 or NEON.
type Batcher interface {
	// XORBatch is GCTR (SP 800-38D, Algorithm 3). dst may be src.
	XORBatch(dst, src *[BatchSize]byte, counter Words)

	// KeyStream is XORBatch of zeros. A pointer that went through this interface would move a buffer to the heap.
	KeyStream(counter Words) [BatchSize]byte
}

// A Block is a cipher.Block. cipher.NewCTR and cipher.NewGCM find its methods of those names.
type Block struct {
	cipher Cipher
	kernel Batcher // nil if there is none for this machine
}

// New returns c as a [Block].
func New(c Cipher) *Block {
	b := &Block{cipher: c}
	if runtime.GOARCH != "amd64" || cpu.X86.HasAVX2 {
		b.kernel, _ = c.(Batcher)
	}
	return b
}

func (*Block) BlockSize() int            { return BlockSize }
func (b *Block) Encrypt(dst, src []byte) { b.cipher.Encrypt(load(src)).store(dst) }
func (b *Block) Decrypt(dst, src []byte) { b.cipher.Decrypt(load(src)).store(dst) }

// Format keeps the round keys out of logs.
func (*Block) Format(f fmt.State, _ rune) { fmt.Fprint(f, "block cipher") }

// gctr is Algorithm 3 of SP 800-38D.
func (b *Block) gctr(dst, src []byte, counter Words) {
	for b.kernel != nil && len(src) >= BatchSize {
		b.kernel.XORBatch((*[BatchSize]byte)(dst), (*[BatchSize]byte)(src), counter)
		dst, src, counter = dst[BatchSize:], src[BatchSize:], counter.plus(BatchSize/BlockSize)
	}
	if b.kernel != nil && len(src) > 2*BlockSize {
		stream := b.kernel.KeyStream(counter)
		subtle.XORBytes(dst, src, stream[:])
		return
	}
	for len(src) > 0 {
		var stream [BatchSize]byte
		for i := 0; i < min(len(src), BatchSize); i += BlockSize {
			b.cipher.Encrypt(counter).store(stream[i:])
			counter = counter.plus(1)
		}
		done := subtle.XORBytes(dst, src, stream[:])
		dst, src = dst[done:], src[done:]
	}
}
