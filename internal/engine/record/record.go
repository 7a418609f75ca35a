// Package record is the record layer of RFC 8446, Section 5. Buffers come from
// pools and go back as soon as they are empty, so an idle connection holds little.
package record

import (
	"crypto/cipher"
	"encoding/binary"
	"fmt"
	"sync"

	"github.com/hybridtls/hybridtls/internal/engine/keysched"
)

// A Type is a ContentType.
type Type uint8

const (
	ChangeCipherSpec Type = 20
	Alert            Type = 21
	Handshake        Type = 22
	ApplicationData  Type = 23

	sslv2 Type = 0x80 // no type, but the first byte of that protocol's hello
)

// Sizes in bytes.
const (
	HeaderSize    = 5
	MaxPlaintext  = 1 << 14
	maxCiphertext = MaxPlaintext + 256
	tagSize       = 16
	overhead      = HeaderSize + 1 + tagSize // around a protected payload

	// Batch is how much payload is worth one system call.
	Batch = 8 * MaxPlaintext

	smallSize  = 4 << 10 // what a connection holds while it waits
	mediumSize = HeaderSize + maxCiphertext
	largeSize  = Batch + 1<<10
)

// Check returns an error if a suite cannot protect records.
func Check(suite *keysched.Suite) error {
	if suite.RecordLimit < 2*Batch { // see [Writer.Worn]
		return fmt.Errorf("its limit is %d records, want at least %d", suite.RecordLimit, 2*Batch)
	}
	return new(keys).set(suite, keysched.Value{})
}

// keys protects one direction.
type keys struct {
	suite    *keysched.Suite
	secret   keysched.Value
	aead     cipher.AEAD // nil before the first secret
	iv       [keysched.IVSize]byte
	nonce    [keysched.IVSize]byte
	sequence uint64
}

// set checks each AEAD that a suite makes, because without one records would go unprotected.
func (k *keys) set(suite *keysched.Suite, secret keysched.Value) (err error) {
	key, iv := suite.TrafficKey(secret)
	k.suite, k.secret, k.sequence = suite, key, 0
	k.iv = [keysched.IVSize]byte(iv.Bytes())
	k.aead, err = suite.NewAEAD(k.secret.Bytes()) // passing key itself would move it to the heap
	k.secret = secret
	if err == nil && (k.aead == nil || k.aead.NonceSize() != keysched.IVSize || k.aead.Overhead() != tagSize) {
		k.aead, err = nil, fmt.Errorf("%s needs an AEAD with nonces of %d bytes and tags of %d", suite.Name, keysched.IVSize, tagSize)
	}
	return err
}

func (k *keys) update() error { return k.set(k.suite, k.suite.Update(k.secret)) }

// currentNonce returns the nonce for the present sequence number (Section 5.3).
func (k *keys) currentNonce() []byte {
	k.nonce = k.iv
	binary.BigEndian.PutUint64(k.nonce[4:], binary.BigEndian.Uint64(k.iv[4:])^k.sequence)
	return k.nonce[:]
}

var (
	smallBuffers  = sync.Pool{New: func() any { return new([smallSize]byte) }}
	mediumBuffers = sync.Pool{New: func() any { return new([mediumSize]byte) }}
	largeBuffers  = sync.Pool{New: func() any { return new([largeSize]byte) }}
)

// getBuffer returns an empty buffer with room for size bytes.
func getBuffer(size int) []byte {
	switch {
	case size <= smallSize:
		return smallBuffers.Get().(*[smallSize]byte)[:0]
	case size <= mediumSize:
		return mediumBuffers.Get().(*[mediumSize]byte)[:0]
	case size <= largeSize:
		return largeBuffers.Get().(*[largeSize]byte)[:0]
	}
	return make([]byte, 0, size)
}

func putBuffer(b []byte) {
	switch cap(b) {
	case smallSize:
		smallBuffers.Put((*[smallSize]byte)(b[:smallSize]))
	case mediumSize:
		mediumBuffers.Put((*[mediumSize]byte)(b[:mediumSize]))
	case largeSize:
		largeBuffers.Put((*[largeSize]byte)(b[:largeSize]))
	}
}

// move returns content in a buffer with room for size bytes, and gives up old.
func move(content, old []byte, size int) []byte {
	b := append(getBuffer(size), content...)
	putBuffer(old)
	return b
}
