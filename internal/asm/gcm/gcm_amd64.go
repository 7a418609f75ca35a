//go:build !purego

package gcm

import (
	"crypto/cipher"
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"math/bits"

	"github.com/klauspost/cpuid/v2"
	"golang.org/x/sys/cpu"

	"github.com/hybridtls/hybridtls/internal/asm/room"
)

const (
	nonceSize    = 12
	tagSize      = 16
	maxPlaintext = (1<<32 - 2) * blockSize // Section 5.2.1.1
)

// x/sys/cpu reports VAES only together with AVX-512, which Zen 3 lacks.
var hasKernels = cpu.X86.HasAVX2 && cpu.X86.HasAES && cpu.X86.HasPCLMULQDQ && cpu.X86.HasVPCLMULQDQ && cpuid.CPU.Has(cpuid.VAES)

var hasWideKernel = cpu.X86.HasAVX512F && cpu.X86.HasAVX512BW

// wideFrom is the size from which the 512-bit kernel runs. An Intel core stalls when
// it takes up such vectors after a pause, which costs a handshake far more than they save.
var wideFrom = 8 << 10

// subWord applies the S-box to each byte.
func subWord(word uint32) uint32

// encryptBatch is GCTR (Algorithm 3), from the given counter block.
//
//go:noescape
func encryptBatch(keys *[60]uint32, rounds int, counter *[blockSize]byte, dst, src *[batchSize]byte)

//go:noescape
func encryptAndHash256(keys *[60]uint32, rounds int, counter *[blockSize]byte, dst, src *byte, powers *table, sum *element, hashed *byte, batches int)

//go:noescape
func encryptAndHash512(keys *[60]uint32, rounds int, counter *[blockSize]byte, dst, src *byte, powers *table, sum *element, hashed *byte, batches int)

type aead struct {
	HashKey
	keys   [60]uint32
	rounds int
}

// New returns AES-GCM with nonces of 12 bytes and tags of 16. An output must
// start where its input does, or not overlap it.
func New(key []byte) (cipher.AEAD, error) {
	if !hasKernels || len(key) != 16 && len(key) != 32 {
		return newStandard(key)
	}
	a := new(aead)
	a.expand(key)
	var h [batchSize]byte
	encryptBatch(&a.keys, a.rounds, new([blockSize]byte), &h, &h)
	a.Set((*[blockSize]byte)(h[:]))
	return a, nil
}

// expand is KeyExpansion (FIPS 197, Algorithm 2), on little-endian words.
func (a *aead) expand(key []byte) {
	nk, w, rcon := len(key)/4, &a.keys, uint8(1)
	a.rounds = nk + 6
	for i := range nk {
		w[i] = binary.LittleEndian.Uint32(key[4*i:])
	}
	for i, temp := nk, w[nk-1]; i < 4*(a.rounds+1); i++ {
		switch i & (nk - 1) {
		case 0:
			temp = subWord(bits.RotateLeft32(temp, -8)) ^ uint32(rcon)
			rcon = rcon<<1 ^ rcon>>7*0x1B
		case 4:
			temp = subWord(temp)
		}
		temp ^= w[i-nk]
		w[i] = temp
	}
}

func (*aead) NonceSize() int { return nonceSize }
func (*aead) Overhead() int  { return tagSize }

// A message is the state of one encryption or decryption.
type message struct {
	*aead
	counter [blockSize]byte
	sum     element
	buffer  [batchSize]byte // for a last, partial batch
}

func (m *message) start(nonce, additionalData []byte, size int) {
	if len(nonce) != nonceSize || uint64(size) > maxPlaintext {
		panic("gcm: the nonce is not 12 bytes, or the message is too long")
	}
	copy(m.counter[:], nonce)
	m.Add(&m.sum, additionalData)
}

// seek returns the counter block for an offset in the text. The tag's comes before the first.
func (m *message) seek(offset int) *[blockSize]byte {
	binary.BigEndian.PutUint32(m.counter[nonceSize:], uint32(2+offset/blockSize))
	return &m.counter
}

// encryptAndHash is GCTR of whole batches, from the given offset. Meanwhile it adds
// as many batches of hashed to the hash, which may be src, or be a batch behind dst.
func (m *message) encryptAndHash(offset int, dst, src, hashed []byte) {
	switch batches := len(dst) / batchSize; {
	case batches == 0:
	case hasWideKernel && len(dst) >= wideFrom:
		encryptAndHash512(&m.keys, m.rounds, m.seek(offset), &dst[0], &src[0], &m.powers, &m.sum, &hashed[0], batches)
	default:
		encryptAndHash256(&m.keys, m.rounds, m.seek(offset), &dst[0], &src[0], &m.powers, &m.sum, &hashed[0], batches)
	}
}

// encryptBuffer applies the key stream from the given offset to the buffer.
func (m *message) encryptBuffer(offset int) {
	encryptBatch(&m.keys, m.rounds, m.seek(offset), &m.buffer, &m.buffer)
}

// tag finishes the hash, and returns it encrypted (Algorithm 4, steps 5 and 6).
func (m *message) tag(additionalSize, size int) []byte {
	block := m.buffer[:blockSize]
	m.Finish((*[blockSize]byte)(block), &m.sum, additionalSize, size)
	m.encryptBuffer(-blockSize)
	return block
}

func (a *aead) Seal(dst, nonce, plaintext, additionalData []byte) []byte {
	return a.seal(dst, nonce, plaintext, nil, additionalData)
}

func (a *aead) SealWithSuffix(dst, nonce, plaintext []byte, suffix byte, additionalData []byte) []byte {
	return a.seal(dst, nonce, plaintext, []byte{suffix}, additionalData)
}

// seal takes a suffix of at most one byte, which always fits the last batch.
func (a *aead) seal(dst, nonce, plaintext, suffix, additionalData []byte) []byte {
	size, whole := len(plaintext)+len(suffix), len(plaintext)&^(batchSize-1)
	m := message{aead: a}
	m.start(nonce, additionalData, size)
	dst, out := room.Extend(dst, size+tagSize, plaintext, additionalData)
	if whole > 0 {
		encryptBatch(&a.keys, a.rounds, m.seek(0), (*[batchSize]byte)(out), (*[batchSize]byte)(plaintext))
		m.encryptAndHash(batchSize, out[batchSize:whole], plaintext[batchSize:], out)
		m.Add(&m.sum, out[whole-batchSize:whole])
	}
	rest := append(append(m.buffer[:0], plaintext[whole:]...), suffix...)
	m.encryptBuffer(whole)
	m.Add(&m.sum, rest)
	copy(out[whole:], rest)
	copy(out[size:], m.tag(len(additionalData), size))
	return dst
}

var errOpen = errors.New("gcm: message authentication failed")

// Open zeroes what it has decrypted if the tag is wrong.
func (a *aead) Open(dst, nonce, ciphertext, additionalData []byte) ([]byte, error) {
	size := len(ciphertext) - tagSize
	if size < 0 || uint64(size) > maxPlaintext {
		return nil, errOpen
	}
	m := message{aead: a}
	m.start(nonce, additionalData, size)
	dst, out := room.Extend(dst, size, ciphertext, additionalData)
	whole := size &^ (batchSize - 1)
	m.encryptAndHash(0, out[:whole], ciphertext, ciphertext)
	m.Add(&m.sum, ciphertext[whole:size])
	copy(m.buffer[:], ciphertext[whole:size])
	m.encryptBuffer(whole)
	copy(out[whole:], m.buffer[:])
	if subtle.ConstantTimeCompare(m.tag(len(additionalData), size), ciphertext[size:]) != 1 {
		clear(out)
		return nil, errOpen
	}
	return dst, nil
}
