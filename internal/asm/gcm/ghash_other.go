//go:build (!amd64 && !arm64) || purego

package gcm

func (*HashKey) fill() {}

func (k *HashKey) addBlocks(sum *Sum, data []byte) { k.addBlocksGeneric(sum, data) }
