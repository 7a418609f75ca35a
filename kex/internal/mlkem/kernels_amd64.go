//go:build !purego

package mlkem

import "golang.org/x/sys/cpu"

// Accelerated reports whether this machine has kernels of its own.
var Accelerated = cpu.X86.HasAVX2 && cpu.X86.HasPOPCNT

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

func compress(f *poly, d int) {
	if Accelerated {
		compressAVX2(f, d, int(quotient(1<<(d+12)+q>>1)))
	} else {
		compressGeneric(f, d)
	}
}

func decompress(f *poly, d int) {
	if Accelerated {
		decompressAVX2(f, d)
	} else {
		decompressGeneric(f, d)
	}
}

func pack(out *packed, f *poly, d int) {
	if Accelerated {
		packAVX2(out, f, d)
	} else {
		packGeneric(out, f, d)
	}
}

func unpack(f *poly, in *packed, d int) {
	if Accelerated {
		unpackAVX2(f, in, d)
	} else {
		unpackGeneric(f, in, d)
	}
}

func binomial(f *poly, eta int) {
	if Accelerated {
		binomialAVX2(f, eta)
	} else {
		binomialGeneric(f, eta)
	}
}

func rejectVarTime(out *[perBlock]int16, in *block) int {
	if Accelerated {
		return rejectAVX2(out, in, shuffles())
	}
	return rejectGenericVarTime(out, in)
}
