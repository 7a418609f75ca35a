//go:build !purego

package gcm

import "golang.org/x/sys/cpu"

// hashPMULL adds one or more whole blocks to the hash. The size is in bytes.
//
//go:noescape
func hashPMULL(key, sum *element, data *byte, size int)

func (*HashKey) fill() {}

func (k *HashKey) addBlocks(sum *Sum, data []byte) {
	if cpu.ARM64.HasPMULL {
		hashPMULL(&k.powers[0][15], sum, &data[0], len(data))
	} else {
		k.addBlocksGeneric(sum, data)
	}
}
