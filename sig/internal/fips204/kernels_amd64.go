//go:build !purego

package fips204

import "golang.org/x/sys/cpu"

// Accelerated reports whether this machine has kernels of its own.
var Accelerated = cpu.X86.HasAVX2

func ntt(f *poly) {
	if Accelerated {
		nttAVX2(f)
	} else {
		nttGeneric(f)
	}
}

func inverseNTT(f *poly) {
	if Accelerated {
		inverseNTTAVX2(f)
	} else {
		inverseNTTGeneric(f)
	}
}

func innerProduct(h *poly, f, g []poly) {
	if Accelerated {
		innerProductAVX2(h, &f[0], &g[:len(f)][0], len(f))
	} else {
		innerProductGeneric(h, f, g)
	}
}

func add(f, g *poly) {
	if Accelerated {
		addAVX2(f, g)
	} else {
		addGeneric(f, g)
	}
}

func sub(f, g *poly) {
	if Accelerated {
		subAVX2(f, g)
	} else {
		subGeneric(f, g)
	}
}

func reaches(f *poly, bound int) bool {
	if Accelerated {
		return reachesAVX2(f, bound)
	}
	return reachesGeneric(f, bound)
}

func decompose(high, low, f *poly, r *rounding) {
	if Accelerated {
		decomposeAVX2(high, low, f, r.gamma2, r.reciprocal, r.wrap)
	} else {
		decomposeGeneric(high, low, f, r)
	}
}

func differences(set *subset, f, g *poly) {
	if Accelerated {
		differencesAVX2(set, f, g)
	} else {
		differencesGeneric(set, f, g)
	}
}

func packHigh(out *packedHigh, f *poly, d int) {
	if Accelerated {
		packHighAVX2(out, f, d)
	} else {
		packHighGeneric(out, f, d)
	}
}

func unpack(f *poly, in *packed, top, d int) {
	if Accelerated {
		unpackAVX2(f, in, top, d)
	} else {
		unpackGeneric(f, in, top, d)
	}
}
