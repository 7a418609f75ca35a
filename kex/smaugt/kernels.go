//go:build (amd64 || arm64) && !purego

package smaugt

import (
	"runtime"

	"golang.org/x/sys/cpu"
)

//go:noescape
func mulAddVector(sum, f *poly, s *ternary)

func mulAdd(sum, f *poly, s *ternary) {
	if runtime.GOARCH == "arm64" || cpu.X86.HasAVX2 {
		mulAddVector(sum, f, s)
	} else {
		mulAddGeneric(sum, f, s)
	}
}
