//go:build !purego

package fft

const useKernels = true

//go:noescape
func split1(p, a, roots Poly)

//go:noescape
func merge1(p, roots Poly)
