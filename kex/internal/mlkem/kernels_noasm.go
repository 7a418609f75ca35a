//go:build (!amd64 && !arm64 && !arm.6) || purego

package mlkem

// Accelerated reports whether this machine has kernels of its own.
const Accelerated = false

func ntt(f *poly)                                       { nttGeneric(f) }
func inverseNTT(f *poly)                                { inverseNTTGeneric(f) }
func innerProduct(h *poly, f, g []poly)                 { innerProductGeneric(h, f, g) }
func add(f, g *poly)                                    { addGeneric(f, g) }
func sub(f, g *poly)                                    { subGeneric(f, g) }
func compress(f *poly, d int)                           { compressGeneric(f, d) }
func decompress(f *poly, d int)                         { decompressGeneric(f, d) }
func pack(out *packed, f *poly, d int)                  { packGeneric(out, f, d) }
func unpack(f *poly, in *packed, d int)                 { unpackGeneric(f, in, d) }
func binomial(f *poly, eta int)                         { binomialGeneric(f, eta) }
func rejectVarTime(out *[perBlock]int16, in *block) int { return rejectGenericVarTime(out, in) }
