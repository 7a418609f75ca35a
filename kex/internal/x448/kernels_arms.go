//go:build (arm64 || arm.6) && !purego

package x448

//go:noescape
func mul(z, x, y *element)

//go:noescape
func square(z, x *element)

// ladderStep doubles (x2 : z2), or (x3 : z3) if swap is 1, into the first, and
// puts their sum into the second. The state is x1, x2, z2, x3, z3.
//
//go:noescape
func ladderStep(state *[5]element, swap uint64)

// Multiply sets product to private times point, and reports whether that is not zero.
func Multiply(product, private, point *[Size]byte) bool {
	k, state := clamp(private), [5]element{*point, {1}, {}, *point, {1}}
	var previous byte
	for t := 8*Size - 1; t >= 0; t-- {
		bit := k[t/8] >> (t % 8) & 1
		ladderStep(&state, uint64(bit^previous))
		previous = bit
	}
	encodeQuotient(product, &state[1], &state[2]) // the last bit is zero, so no swap is left over
	return !isZero(product)
}
