//go:build !amd64 || purego

package ntru

func convolve(sum, a, wrapped []int64) { convolveGeneric(sum, a, wrapped) }
