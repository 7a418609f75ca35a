//go:build !arm.6 || purego

package keccak

import "crypto/sha3"

// NewSHAKE256 returns the fastest SHAKE256 for one stream, which here is the library's.
func NewSHAKE256() *sha3.SHAKE { return sha3.NewSHAKE256() }
