//go:build !purego

package fft

import (
	"github.com/klauspost/cpuid/v2"
	"golang.org/x/sys/cpu"
)

// An Intel core changes its voltage and clock when it takes up 256-bit floating point after
// a pause. That costs a signature between other work four times what the kernels save.
var useKernels = cpu.X86.HasAVX2 && cpuid.CPU.VendorID != cpuid.Intel

func split1(p, a, roots Poly) { splitGeneric(p, a, roots) }
func merge1(p, roots Poly)    { mergeGeneric(p, roots) }
