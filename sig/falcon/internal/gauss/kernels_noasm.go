//go:build (!amd64 && !arm64) || purego

package gauss

func blocks(out *[bufferSize]byte, state *[16]uint32, last *[2][lanes]uint32) {
	blocksGeneric(out, state, last)
}
