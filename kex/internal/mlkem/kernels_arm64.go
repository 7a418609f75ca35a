//go:build !purego

package mlkem

// Accelerated reports whether this machine has kernels of its own.
const Accelerated = true

func innerProduct(h *poly, f, g []poly) { innerProductNEON(h, &f[0], &g[:len(f)][0], len(f)) }

func rejectVarTime(out *[perBlock]int16, in *block) int { return rejectNEON(out, in, shuffles()) }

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
func compress(f *poly, d int)

//go:noescape
func decompress(f *poly, d int)

//go:noescape
func pack(out *packed, f *poly, d int)

//go:noescape
func unpack(f *poly, in *packed, d int)

//go:noescape
func binomial(f *poly, eta int)

//go:noescape
func rejectNEON(out *[perBlock]int16, in *block, shuffles *[256][16]byte) int
