//go:build !purego

package ntru

import "golang.org/x/sys/cpu"

func convolve(sum, a, wrapped []int64) {
	n := len(a)
	if !cpu.X86.HasAVX2 || n < 16 {
		convolveGeneric(sum, a, wrapped)
		return
	}
	for ; len(sum) > 0; sum, wrapped = sum[n:], wrapped[2*n:] {
		convolveAVX2(sum[:n], a, wrapped[:2*n])
	}
}
