//go:build !arm.6 || purego

package keccak

import (
	"crypto/sha3"
	"runtime"

	"golang.org/x/sys/cpu"
)

// Here our permutation is faster than that of crypto/sha3 only on several states at a time.
var beatsLibrary = Ways > 1 && (runtime.GOARCH != "amd64" || cpu.X86.HasAVX2)

// NewSHAKE256 returns the fastest SHAKE256 for one stream, which here is the library's.
func NewSHAKE256() *sha3.SHAKE { return sha3.NewSHAKE256() }
