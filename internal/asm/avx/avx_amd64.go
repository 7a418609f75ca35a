//go:build !purego

package avx

import "golang.org/x/sys/cpu"

func clearUpper() {
	if cpu.X86.HasAVX {
		vzeroupper()
	}
}

func vzeroupper()
