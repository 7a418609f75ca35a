package wire

import (
	"bytes"
	"crypto/sha256"
	"iter"
	"slices"

	"golang.org/x/crypto/cryptobyte"
)

// A Digest names a certificate by the start of its SHA-256 hash. Two that collide
// can only make a handshake fail, since a chain is verified all the same.
type Digest [8]byte

// DigestOf returns that of a certificate.
func DigestOf(der []byte) Digest {
	sum := sha256.Sum256(der)
	return Digest(sum[:])
}

// Digests is a list of those as it stands on the wire, in [ExtHeldCertificates].
type Digests []byte

// With returns the list with d appended.
func (l Digests) With(d Digest) Digests { return append(l, d[:]...) }

// Len returns the number of digests.
func (l Digests) Len() int { return len(l) / len(Digest{}) }

// All yields the digests in order.
func (l Digests) All() iter.Seq[Digest] {
	return func(yield func(Digest) bool) {
		for d := range slices.Chunk(l, len(Digest{})) {
			if !yield(Digest(d)) {
				return
			}
		}
	}
}

// Has reports whether d is in the list.
func (l Digests) Has(d Digest) bool {
	for other := range l.All() {
		if other == d {
			return true
		}
	}
	return false
}

// digestsMark starts the extension, to tell it from other private uses of its number.
var digestsMark = []byte("CAs1")

func (l Digests) write(b *Builder) {
	if l != nil {
		b.Extension(ExtHeldCertificates, slices.Concat(digestsMark, l))
	}
}

// Size returns the bytes of the list as an extension.
func (l Digests) Size() int {
	if l == nil {
		return 0
	}
	const header = 4
	return header + len(digestsMark) + len(l)
}

// readDigests takes all of data, and returns nil unless that is such a list.
func readDigests(data *cryptobyte.String) Digests {
	list, marked := bytes.CutPrefix(*data, digestsMark)
	data.Skip(len(*data))
	if !marked || len(list) == 0 || len(list)%len(Digest{}) != 0 {
		return nil
	}
	return list
}
