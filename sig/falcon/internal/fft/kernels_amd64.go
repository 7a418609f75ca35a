//go:build !purego

package fft

import (
	"github.com/klauspost/cpuid/v2"
	"golang.org/x/sys/cpu"
)

// An Intel core changes its voltage and clock when it takes up 256-bit floating point after
// a pause. That costs a signature between other work four times what the kernels save.
var useKernels = cpu.X86.HasAVX2 && cpuid.CPU.VendorID != cpuid.Intel

//go:noescape
func splitAVX2(p, a, roots Poly)

//go:noescape
func mergeAVX2(p, roots Poly)

//go:noescape
func mulAVX2(p, a, b Poly)

//go:noescape
func addMulAVX2(p, a, b Poly)

//go:noescape
func addMulDiffAVX2(p, a, b, c Poly)

// wide reports whether the kernels can walk p, whose length is a power of two.
func wide(p Poly) bool { return useKernels && len(p) >= 2 }

func split(p, a, roots Poly) {
	if wide(roots) {
		splitAVX2(p, a, roots)
	} else {
		splitGeneric(p, a, roots)
	}
}

func merge(p, roots Poly) {
	if wide(roots) {
		mergeAVX2(p, roots)
	} else {
		mergeGeneric(p, roots)
	}
}

func mul(p, a, b Poly) {
	if wide(p) {
		mulAVX2(p, a, b)
	} else {
		mulGeneric(p, a, b)
	}
}

func addMul(p, a, b Poly) {
	if wide(p) {
		addMulAVX2(p, a, b)
	} else {
		addMulGeneric(p, a, b)
	}
}

func addMulDiff(p, a, b, c Poly) {
	if wide(p) {
		addMulDiffAVX2(p, a, b, c)
	} else {
		addMulDiffGeneric(p, a, b, c)
	}
}
