package modes

import (
	"crypto"
	"crypto/cipher"
	"crypto/subtle"
	"errors"
	"fmt"

	"github.com/hybridtls/hybridtls/ciphers"
	"github.com/hybridtls/hybridtls/internal/asm/gcm"
	"github.com/hybridtls/hybridtls/internal/asm/room"
)

const (
	usualNonceSize = 12
	maxPlaintext   = (1<<32 - 2) * BlockSize // SP 800-38D, Section 5.2.1.1
)

// Suite returns the suite of a cipher under GCM. newCipher must return a [Block].
func Suite(id uint16, name string, hash crypto.Hash, keySize int, newCipher func([]byte) (cipher.Block, error)) ciphers.Suite {
	newAEAD := func(key []byte) (cipher.AEAD, error) {
		if len(key) != keySize {
			return nil, fmt.Errorf("ciphers: the key for %s is %d bytes, want %d", name, len(key), keySize)
		}
		block, err := newCipher(key)
		if err != nil {
			return nil, err
		}
		return block.(*Block).NewGCM(usualNonceSize, BlockSize)
	}
	return ciphers.Suite{ID: id, Name: name, Hash: hash, KeySize: keySize, RecordLimit: gcm.RecordLimit, NewAEAD: newAEAD}
}

type aead struct {
	*Block
	hash               gcm.HashKey
	nonceSize, tagSize int
}

// NewGCM returns the GCM of SP 800-38D. An output must start where its input does, or not overlap it.
func (b *Block) NewGCM(nonceSize, tagSize int) (cipher.AEAD, error) {
	if nonceSize < 1 || tagSize < 12 || tagSize > BlockSize {
		return nil, fmt.Errorf("ciphers: GCM cannot have nonces of %d bytes and tags of %d", nonceSize, tagSize)
	}
	a := &aead{Block: b, nonceSize: nonceSize, tagSize: tagSize}
	var h [BlockSize]byte
	b.Encrypt(h[:], h[:])
	a.hash.Set(&h)
	return a, nil
}

func (a *aead) NonceSize() int { return a.nonceSize }
func (a *aead) Overhead() int  { return a.tagSize }

// start returns J₀ (Algorithm 4, step 2).
func (a *aead) start(nonce []byte) Words {
	block := [BlockSize]byte{BlockSize - 1: 1}
	if copy(block[:], nonce) != usualNonceSize {
		var sum gcm.Sum
		a.hash.Add(&sum, nonce)
		a.hash.Finish(&block, &sum, 0, len(nonce))
	}
	return load(block[:])
}

// tag is steps 5 and 6 of Algorithm 4.
func (a *aead) tag(start Words, ciphertext, additionalData []byte) (tag [BlockSize]byte) {
	var sum gcm.Sum
	var mask [BlockSize]byte
	a.hash.Add(&sum, additionalData)
	a.hash.Add(&sum, ciphertext)
	a.hash.Finish(&tag, &sum, len(additionalData), len(ciphertext))
	a.cipher.Encrypt(start).store(mask[:])
	subtle.XORBytes(tag[:], tag[:], mask[:])
	return tag
}

// Seal has no way to return an error, so it panics at a misuse as the standard library's does.
func (a *aead) Seal(dst, nonce, plaintext, additionalData []byte) []byte {
	if len(nonce) != a.nonceSize || uint64(len(plaintext)) > maxPlaintext {
		panic("ciphers: the nonce has the wrong length, or the message is too long")
	}
	start := a.start(nonce)
	dst, out := room.Extend(dst, len(plaintext)+a.tagSize, plaintext, additionalData)
	a.gctr(out[:len(plaintext)], plaintext, start.plus(1))
	tag := a.tag(start, out[:len(plaintext)], additionalData)
	copy(out[len(plaintext):], tag[:])
	return dst
}

var errOpen = errors.New("ciphers: message authentication failed")

// Open decrypts nothing unless the tag is right.
func (a *aead) Open(dst, nonce, ciphertext, additionalData []byte) ([]byte, error) {
	size := len(ciphertext) - a.tagSize
	if len(nonce) != a.nonceSize || size < 0 || uint64(size) > maxPlaintext {
		return nil, errOpen
	}
	start := a.start(nonce)
	tag := a.tag(start, ciphertext[:size], additionalData)
	if subtle.ConstantTimeCompare(tag[:a.tagSize], ciphertext[size:]) != 1 {
		return nil, errOpen
	}
	dst, out := room.Extend(dst, size, ciphertext[:size], additionalData)
	a.gctr(out, ciphertext[:size], start.plus(1))
	return dst, nil
}
