//go:build !purego

package field

import "golang.org/x/sys/cpu"

var useKernels = cpu.X86.HasADX && cpu.X86.HasBMI2

// Accelerated reports whether all the assembly kernels are in use.
func Accelerated() bool { return useKernels && useAVX2 }
