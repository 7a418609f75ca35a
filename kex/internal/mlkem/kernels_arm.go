//go:build arm.6 && !purego

package mlkem

import "golang.org/x/sys/cpu"

// Accelerated reports whether this machine has kernels of its own.
var Accelerated = cpu.ARM.HasNEON

// A call through a variable would move its operands to the heap, but they are there already.
var (
	ntt          = either(nttNEON, nttGeneric)
	inverseNTT   = either(inverseNTTNEON, inverseNTTGeneric)
	innerProduct = either(func(h *poly, f, g []poly) { innerProductNEON(h, f, g[:len(f)]) }, innerProductGeneric)
	add          = either(addNEON, addGeneric)
	sub          = either(subNEON, subGeneric)
	compress     = either(compressNEON, compressGeneric)
	decompress   = either(decompressNEON, decompressGeneric)
	pack         = either(packNEON, packGeneric)
	unpack       = either(unpackNEON, unpackGeneric)
	binomial     = either(binomialNEON, binomialGeneric)
)

func either[F any](kernel, twin F) F {
	if Accelerated {
		return kernel
	}
	return twin
}

// rejectVarTime needs no NEON.
//
//go:noescape
func rejectVarTime(out *[perBlock]int16, in *block) int

//go:noescape
func nttNEON(f *poly)

//go:noescape
func inverseNTTNEON(f *poly)

//go:noescape
func innerProductNEON(h *poly, f, other []poly)

//go:noescape
func addNEON(f, other *poly)

//go:noescape
func subNEON(f, other *poly)

//go:noescape
func compressNEON(f *poly, d int)

//go:noescape
func decompressNEON(f *poly, d int)

//go:noescape
func packNEON(out *packed, f *poly, d int)

//go:noescape
func unpackNEON(f *poly, in *packed, d int)

//go:noescape
func binomialNEON(f *poly, eta int)
