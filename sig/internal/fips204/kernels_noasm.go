//go:build (!amd64 && !arm64) || purego

package fips204

// Accelerated reports whether this machine has kernels of its own.
const Accelerated = false

func ntt(f *poly)                               { nttGeneric(f) }
func inverseNTT(f *poly)                        { inverseNTTGeneric(f) }
func innerProduct(h *poly, f, g []poly)         { innerProductGeneric(h, f, g) }
func add(f, g *poly)                            { addGeneric(f, g) }
func sub(f, g *poly)                            { subGeneric(f, g) }
func reaches(f *poly, bound int) bool           { return reachesGeneric(f, bound) }
func decompose(high, low, f *poly, r *rounding) { decomposeGeneric(high, low, f, r) }
func differences(set *subset, f, g *poly)       { differencesGeneric(set, f, g) }
func packHigh(out *packedHigh, f *poly, d int)  { packHighGeneric(out, f, d) }
func unpack(f *poly, in *packed, top, d int)    { unpackGeneric(f, in, top, d) }
