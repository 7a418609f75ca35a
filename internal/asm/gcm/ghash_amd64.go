//go:build !purego

package gcm

import "golang.org/x/sys/cpu"

var hasHashKernels = cpu.X86.HasAVX && cpu.X86.HasPCLMULQDQ

// fillPowers completes a table that has only the first power.
//
//go:noescape
func fillPowers(powers *table)

// hashBlocks adds from 1 to 16 whole blocks to the hash. The size is in bytes.
//
//go:noescape
func hashBlocks(powers *table, sum *element, data *byte, size int)

func (k *HashKey) fill() {
	if hasHashKernels {
		fillPowers(&k.powers)
	}
}

func (k *HashKey) addBlocks(sum *Sum, data []byte) {
	if hasHashKernels {
		hashBlocks(&k.powers, sum, &data[0], len(data))
	} else {
		k.addBlocksGeneric(sum, data)
	}
}
