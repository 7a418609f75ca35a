// Package x25519 is the function of RFC 7748. On ARM, and on amd64 with ADX and
// AVX2, it has kernels of its own, because X25519 is the largest cost of a handshake.
// Everywhere else it calls the libraries that those kernels are tested against.
package x25519

import (
	"filippo.io/edwards25519"
	circl "github.com/cloudflare/circl/dh/x25519"
)

// basePortable multiplies on the equivalent Edwards curve, where a table for the
// base point makes that faster than a ladder.
func basePortable(public, private *[32]byte) {
	n, _ := edwards25519.NewScalar().SetBytesWithClamping(private[:]) // fails only on another length
	copy(public[:], new(edwards25519.Point).ScalarBaseMult(n).BytesMontgomery())
}

func multiplyPortable(product, private, point *[32]byte) bool {
	return circl.Shared((*circl.Key)(product), (*circl.Key)(private), (*circl.Key)(point))
}

func exchangePortable(public, product, private, point *[32]byte) bool {
	basePortable(public, private)
	return multiplyPortable(product, private, point)
}
