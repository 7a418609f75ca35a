//go:build arm.6 && !purego

package chachapoly

import (
	"crypto/cipher"
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"math/bits"

	"golang.org/x/crypto/chacha20poly1305"
	"golang.org/x/sys/cpu"

	"github.com/hybridtls/hybridtls/internal/asm/room"
)

const (
	nonceSize = chacha20poly1305.NonceSize
	tagSize   = chacha20poly1305.Overhead
	blockSize = 64
	batchSize = 3 * blockSize
)

// xorBatches applies one or more batches of the key stream, and advances the state's counter.
//
//go:noescape
func xorBatches(dst, src *byte, batches int, state *[blockSize]byte)

// hashBlocks takes one or more whole blocks into Poly1305's sum, which stays below 5·2¹²⁸.
//
//go:noescape
func hashBlocks(sum *[5]uint32, r *[4]uint32, blocks []byte)

type aead struct {
	key [chacha20poly1305.KeySize]byte
}

func newAEAD(key []byte) (cipher.AEAD, error) {
	// The library refuses a wrong key, and every key in a program that may use only FIPS 140.
	library, err := chacha20poly1305.New(key)
	if err != nil || !cpu.ARM.HasNEON {
		return library, err
	}
	return &aead{[chacha20poly1305.KeySize]byte(key)}, nil
}

func (*aead) NonceSize() int { return nonceSize }
func (*aead) Overhead() int  { return tagSize }

// A message is the state of one encryption or decryption. No slice on these machines
// is long enough for the counter to wrap.
type message struct {
	_     [0]uint32 // without alignment, Go would clear the rest a byte at a time
	state [blockSize]byte
	first [batchSize]byte // of the key stream, which starts with Poly1305's key (Section 2.6)
	last  [batchSize]byte // for a partial batch
}

func (m *message) start(a *aead, nonce []byte) {
	if len(nonce) != nonceSize {
		panic("chachapoly: the nonce is not 12 bytes")
	}
	copy(m.state[:], "expand 32-byte k")
	copy(m.state[16:], a.key[:])
	copy(m.state[blockSize-nonceSize:], nonce)
	xorBatches(&m.first[0], &m.first[0], 1, &m.state)
}

// crypt applies the key stream from its second block.
func (m *message) crypt(dst, src []byte) {
	done := subtle.XORBytes(dst, src, m.first[blockSize:])
	if batches := (len(src) - done) / batchSize; batches > 0 {
		xorBatches(&dst[done], &src[done], batches, &m.state)
		done += batches * batchSize
	}
	if done < len(src) {
		copy(m.last[:], src[done:])
		xorBatches(&m.last[0], &m.last[0], 1, &m.state)
		copy(dst[done:len(src)], m.last[:])
	}
}

// tag is that of Section 2.8.
func (m *message) tag(additionalData, ciphertext []byte) [tagSize]byte {
	var lengths [tagSize]byte
	binary.LittleEndian.PutUint64(lengths[:], uint64(len(additionalData)))
	binary.LittleEndian.PutUint64(lengths[8:], uint64(len(ciphertext)))
	return poly1305((*[32]byte)(m.first[:]), additionalData, ciphertext, lengths[:])
}

// poly1305 is Section 2.5, on parts that it pads with zeros to whole blocks.
func poly1305(key *[32]byte, parts ...[]byte) (tag [tagSize]byte) {
	word := func(i int) uint32 { return binary.LittleEndian.Uint32(key[4*i:]) }
	r := [4]uint32{word(0) & 0x0FFFFFFF, word(1) & 0x0FFFFFFC, word(2) & 0x0FFFFFFC, word(3) & 0x0FFFFFFC}
	var sum [5]uint32
	for _, part := range parts {
		whole := len(part) &^ (tagSize - 1)
		if whole > 0 {
			hashBlocks(&sum, &r, part[:whole])
		}
		if whole < len(part) {
			var last [tagSize]byte
			copy(last[:], part[whole:])
			hashBlocks(&sum, &r, last[:])
		}
	}
	// The sum is at least p = 2¹³⁰ − 5 exactly when 5 more reach 2¹³⁰. In 128 bits, subtracting p then adds 5.
	carry := uint32(5)
	for _, w := range sum[:4] {
		_, carry = bits.Add32(w, carry, 0)
	}
	total := uint64((sum[4] + carry) >> 2 * 5)
	for i, w := range sum[:4] {
		total += uint64(w) + uint64(word(4+i))
		binary.LittleEndian.PutUint32(tag[4*i:], uint32(total))
		total >>= 32
	}
	return tag
}

func (a *aead) Seal(dst, nonce, plaintext, additionalData []byte) []byte {
	var m message
	m.start(a, nonce)
	dst, out := room.Extend(dst, len(plaintext)+tagSize, plaintext, additionalData)
	m.crypt(out, plaintext)
	tag := m.tag(additionalData, out[:len(plaintext)])
	copy(out[len(plaintext):], tag[:])
	return dst
}

var errOpen = errors.New("chachapoly: message authentication failed")

// Open decrypts nothing unless the tag is right.
func (a *aead) Open(dst, nonce, ciphertext, additionalData []byte) ([]byte, error) {
	var m message
	m.start(a, nonce)
	size := len(ciphertext) - tagSize
	if size < 0 {
		return nil, errOpen
	}
	if tag := m.tag(additionalData, ciphertext[:size]); subtle.ConstantTimeCompare(tag[:], ciphertext[size:]) != 1 {
		return nil, errOpen
	}
	dst, out := room.Extend(dst, size, ciphertext[:size], additionalData)
	m.crypt(out, ciphertext[:size])
	return dst, nil
}
