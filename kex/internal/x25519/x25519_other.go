//go:build (!amd64 && !arm64 && !arm.6) || purego

package x25519

// Base sets public to the point of private.
func Base(public, private *[32]byte) { basePortable(public, private) }

// Multiply sets product to private times point, and reports whether that is not zero.
func Multiply(product, private, point *[32]byte) bool {
	return multiplyPortable(product, private, point)
}

// Exchange is [Base] and [Multiply].
func Exchange(public, product, private, point *[32]byte) bool {
	return exchangePortable(public, product, private, point)
}
