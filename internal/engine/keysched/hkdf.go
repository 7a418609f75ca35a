package keysched

import (
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/binary"
	"fmt"
)

// A Value is a secret or a digest, no longer than the largest hash.
type Value struct {
	bytes [sha512.Size384]byte
	size  uint8
}

// NewValue returns a copy of b, which must fit.
func NewValue(b []byte) (v Value) {
	v.size = uint8(copy(v.bytes[:len(b)], b))
	return v
}

// Bytes returns the content of v, without copying it.
func (v *Value) Bytes() []byte { return v.bytes[:v.size] }

// mac is HMAC (RFC 2104) for a key no longer than the hash. It is written out
// because crypto/hmac allocates five times for each key, and a handshake has
// some twenty-five keys. A test holds it to crypto/hkdf.
func (s *Suite) mac(key Value, message []byte) Value {
	blockSize := sha512.BlockSize
	if s.HashSize == sha256.Size {
		blockSize = sha256.BlockSize
	}
	var buf [2 * sha512.BlockSize]byte
	block := buf[:blockSize]
	copy(block, key.Bytes())
	xorEach(block, 0x36)
	inner := s.Digest(append(block, message...))
	xorEach(block, 0x36^0x5c)
	return s.Digest(append(block, inner.Bytes()...))
}

// xorEach changes every byte of a block, eight at a time.
func xorEach(block []byte, pad uint64) {
	for ; len(block) >= 8; block = block[8:] {
		binary.LittleEndian.PutUint64(block, binary.LittleEndian.Uint64(block)^pad*0x0101010101010101)
	}
}

const labelPrefix = "tls13 "

// appendLabel appends an HkdfLabel (RFC 8446, Section 7.1).
func appendLabel(b []byte, label string, context []byte, size int) []byte {
	b = append(b, byte(size>>8), byte(size), byte(len(labelPrefix)+len(label)))
	b = append(append(b, labelPrefix...), label...)
	return append(append(b, byte(len(context))), context...)
}

// expand is HKDF-Expand-Label for an output no longer than the hash.
func (s *Suite) expand(secret Value, label string, context []byte, size int) Value {
	info := appendLabel(make([]byte, 0, 96), label, context, size)
	block := s.mac(secret, append(info, 1))
	return NewValue(block.bytes[:size])
}

// Export is the exporter of RFC 8446, Section 7.5.
func (s *Suite) Export(secret Value, label string, context []byte, size int) ([]byte, error) {
	if limit := 255 - len(labelPrefix); len(label) > limit {
		return nil, fmt.Errorf("tls: exporter label is %d bytes, over the limit of %d", len(label), limit)
	}
	if limit := 255 * s.HashSize; size < 0 || size > limit {
		return nil, fmt.Errorf("tls: cannot export %d bytes: the range is 0 to %d", size, limit)
	}
	secret = s.derive(secret, label, s.Digest(nil))
	digest := s.Digest(context)
	return hkdf.Expand(s.NewHash, secret.Bytes(), string(appendLabel(nil, "exporter", digest.Bytes(), size)), size)
}
