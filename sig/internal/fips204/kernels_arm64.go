//go:build !purego

package fips204

// Accelerated reports whether this machine has kernels of its own.
const Accelerated = true

func innerProduct(h *poly, f, g []poly) { innerProductNEON(h, &f[0], &g[:len(f)][0], len(f)) }

func reaches(f *poly, bound int) bool { return reachesNEON(f, bound) != 0 }

func decompose(high, low, f *poly, r *rounding) {
	decomposeNEON(high, low, f, r.gamma2, r.reciprocal, r.wrap)
}

//go:noescape
func ntt(f *poly)

//go:noescape
func inverseNTT(f *poly)

//go:noescape
func innerProductNEON(h, f, other *poly, k int)

//go:noescape
func add(f, other *poly)

//go:noescape
func sub(f, other *poly)

//go:noescape
func reachesNEON(f *poly, bound int) int

//go:noescape
func decomposeNEON(high, low, f *poly, gamma2, reciprocal, wrap int)

//go:noescape
func differences(set *subset, f, other *poly)

//go:noescape
func packHigh(out *packedHigh, f *poly, d int)

//go:noescape
func unpack(f *poly, in *packed, top, d int)
