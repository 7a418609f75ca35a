package wire

import (
	"encoding/binary"
	"iter"
	"slices"

	"golang.org/x/crypto/cryptobyte"
)

// Codes is a list of two-byte code points as it stands on the wire.
type Codes []byte

// Len returns the number of code points.
func (c Codes) Len() int { return len(c) / 2 }

// At returns the i-th code point.
func (c Codes) At(i int) uint16 { return binary.BigEndian.Uint16(c[2*i:]) }

// Has reports whether code is in the list.
func (c Codes) Has(code uint16) bool {
	for i := range c.Len() {
		if c.At(i) == code {
			return true
		}
	}
	return false
}

// Decode returns a copy of the list in the caller's type.
func Decode[T ~uint16](c Codes) []T {
	if len(c) == 0 {
		return nil
	}
	list := make([]T, c.Len())
	for i := range list {
		list[i] = T(c.At(i))
	}
	return list
}

// Encode undoes [Decode].
func Encode[T ~uint16](list []T) Codes {
	if len(list) == 0 {
		return nil
	}
	c := make(Codes, 0, 2*len(list))
	for _, code := range list {
		c = c.With(uint16(code))
	}
	return c
}

// With returns the list with code appended.
func (c Codes) With(code uint16) Codes { return binary.BigEndian.AppendUint16(c, code) }

// Strings is a list of non-empty byte strings as it stands on the wire.
type Strings struct {
	Raw   []byte
	width int // of each string's length field
}

// NewStrings returns a list in which each length field has width bytes. An item
// that is too long for that is an error.
func NewStrings[T ~string | ~[]byte](width int, items []T) (Strings, error) {
	if len(items) == 0 {
		return Strings{}, nil
	}
	var b Builder
	for _, item := range items {
		vector := b.Open(width)
		b.Buf = append(b.Buf, item...)
		b.Close(vector)
	}
	return Strings{b.Buf, width}, b.Err
}

// Has reports whether item is in the list.
func (l Strings) Has(item string) bool {
	for s := range l.All() {
		if string(s) == item {
			return true
		}
	}
	return false
}

// All yields the strings in order.
func (l Strings) All() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		s := cryptobyte.String(l.Raw)
		var item []byte
		for len(s) > 0 && readVector(&s, l.width, &item) && yield(item) {
		}
	}
}

// Len returns the number of strings.
func (l Strings) Len() (n int) {
	for range l.All() {
		n++
	}
	return n
}

// Texts returns a copy of each string, with two allocations in all.
func (l Strings) Texts() []string {
	if l.Raw == nil {
		return nil
	}
	texts, rest := make([]string, 0, l.Len()), string(l.Raw)
	for item := range l.All() {
		rest = rest[l.width:]
		texts, rest = append(texts, rest[:len(item)]), rest[len(item):]
	}
	return texts
}

// Clone returns a copy of each string.
func (l Strings) Clone() (list [][]byte) {
	for item := range l.All() {
		list = append(list, slices.Clone(item))
	}
	return list
}

// readVector reads a vector whose length field has width bytes. An empty
// vector is not nil, so that nil can stand for an absent one.
func readVector[T ~[]byte](s *cryptobyte.String, width int, out *T) bool {
	var length, content []byte
	if !s.ReadBytes(&length, width) {
		return false
	}
	n := 0
	for _, b := range length {
		n = n<<8 | int(b)
	}
	if !s.ReadBytes(&content, n) {
		return false
	}
	*out = content[:n:n]
	return true
}

// readFilled reads a vector that must not be empty.
func readFilled[T ~[]byte](s *cryptobyte.String, width int, out *T) bool {
	return readVector(s, width, out) && len(*out) > 0
}

func readCodes(s *cryptobyte.String, width int, out *Codes) bool {
	return readFilled(s, width, out) && len(*out)%2 == 0
}

// readStrings reads a non-empty list, and returns how many strings it has, or
// zero if it is malformed.
func readStrings(s *cryptobyte.String, width int, out *Strings) (n int) {
	out.width = width
	if !readVector(s, 2, &out.Raw) {
		return 0
	}
	var item []byte
	for rest := cryptobyte.String(out.Raw); !rest.Empty(); n++ {
		if !readFilled(&rest, width, &item) {
			return 0
		}
	}
	return n
}

// Tagged is a list of entries that each have a two-byte tag and a vector, as it
// stands on the wire. Extensions and key shares have this form.
type Tagged[T ~uint16] []byte

// All yields the entries in order.
func (l Tagged[T]) All() iter.Seq2[T, cryptobyte.String] {
	return func(yield func(T, cryptobyte.String) bool) {
		for rest := []byte(l); len(rest) >= 4; {
			end := 4 + int(binary.BigEndian.Uint16(rest[2:]))
			if end > len(rest) || !yield(T(binary.BigEndian.Uint16(rest)), rest[4:end:end]) {
				return
			}
			rest = rest[end:]
		}
	}
}

// Len returns the number of entries.
func (l Tagged[T]) Len() (n int) {
	for range l.All() {
		n++
	}
	return n
}

// With returns the list with an entry appended. Data that is too long for its
// length field is too long for any message, so writing the list then fails.
func (l Tagged[T]) With(tag T, data []byte) Tagged[T] {
	l = binary.BigEndian.AppendUint16(l, uint16(tag))
	l = binary.BigEndian.AppendUint16(l, uint16(len(data)))
	return append(l, data...)
}

// Find returns the entry with the given tag, or nil.
func (l Tagged[T]) Find(tag T) []byte {
	for t, data := range l.All() {
		if t == tag {
			return data
		}
	}
	return nil
}

// check reports whether the entries fill the list, and whether their tags differ.
func (l Tagged[T]) check() (whole, distinct bool) {
	tags, size := make([]T, 0, 32), 0
	for tag, data := range l.All() {
		tags = append(tags, tag)
		size += 4 + len(data)
	}
	slices.Sort(tags) // a hostile list has thousands of entries
	return size == len(l), len(slices.Compact(tags)) == len(tags)
}
