//go:build !purego

package gauss

//go:noescape
func blocks(out *[bufferSize]byte, state *[16]uint32, last *[2][lanes]uint32)
