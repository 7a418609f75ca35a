//go:build !purego

package fft

import "golang.org/x/sys/cpu"

// The tests of this package run the kernels on Intel's CPUs too.
func init() { useKernels = cpu.X86.HasAVX2 }
