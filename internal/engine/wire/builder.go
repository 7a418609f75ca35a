package wire

import (
	"encoding/binary"
	"fmt"
)

// A Builder appends the fields of messages to a buffer. Unlike cryptobyte's it
// allocates nothing for a nested vector. The zero value is ready for use.
type Builder struct {
	Buf []byte
	Err error // set once a vector has outgrown its length field
}

// A Vector is a length field that waits for [Builder.Close].
type Vector struct{ start, width int }

func (b *Builder) Uint8(v uint8)   { b.Buf = append(b.Buf, v) }
func (b *Builder) Uint16(v uint16) { b.Buf = binary.BigEndian.AppendUint16(b.Buf, v) }
func (b *Builder) Uint32(v uint32) { b.Buf = binary.BigEndian.AppendUint32(b.Buf, v) }
func (b *Builder) Uint64(v uint64) { b.Buf = binary.BigEndian.AppendUint64(b.Buf, v) }
func (b *Builder) Raw(v []byte)    { b.Buf = append(b.Buf, v...) }

// Open starts a vector whose length field has width bytes.
func (b *Builder) Open(width int) Vector {
	b.Buf = append(b.Buf, "\x00\x00\x00"[:width]...)
	return Vector{len(b.Buf), width}
}

// Close ends each of the vectors here.
func (b *Builder) Close(vectors ...Vector) {
	for _, v := range vectors {
		n := len(b.Buf) - v.start
		if limit := 1<<(8*v.width) - 1; n > limit && b.Err == nil {
			b.Err = fmt.Errorf("tls: a field of %d bytes is over the protocol's limit of %d", n, limit)
		}
		for i := range v.width {
			b.Buf[v.start-1-i] = byte(n >> (8 * i))
		}
	}
}

// Bytes appends a whole vector.
func (b *Builder) Bytes(width int, v []byte) {
	vector := b.Open(width)
	b.Raw(v)
	b.Close(vector)
}

// String appends a whole vector.
func (b *Builder) String(width int, v string) {
	vector := b.Open(width)
	b.Buf = append(b.Buf, v...)
	b.Close(vector)
}

// OpenMessage starts a handshake message.
func (b *Builder) OpenMessage(t Type) Vector {
	b.Uint8(uint8(t))
	return b.Open(3)
}

// CloseMessage ends the message that v opened, and returns it.
func (b *Builder) CloseMessage(v Vector) Message {
	b.Close(v)
	return b.Buf[v.start-HeaderSize:]
}

// OpenExtension starts an extension.
func (b *Builder) OpenExtension(t Extension) Vector {
	b.Uint16(uint16(t))
	return b.Open(2)
}

// Extension appends a whole extension.
func (b *Builder) Extension(t Extension, data []byte) {
	b.Uint16(uint16(t))
	b.Bytes(2, data)
}

// flag appends an empty extension if present is set.
func (b *Builder) flag(t Extension, present bool) {
	if present {
		b.Extension(t, nil)
	}
}

// opaque appends an extension, unless data is nil.
func (b *Builder) opaque(t Extension, data []byte) {
	if data != nil {
		b.Extension(t, data)
	}
}

// number appends an extension that consists of one two-byte number.
func (b *Builder) number(t Extension, v uint16) { b.Extension(t, []byte{byte(v >> 8), byte(v)}) }

// list appends an extension that consists of one vector, unless that is nil.
func (b *Builder) list(t Extension, width int, v []byte) {
	if v != nil {
		extension := b.OpenExtension(t)
		b.Bytes(width, v)
		b.Close(extension)
	}
}
