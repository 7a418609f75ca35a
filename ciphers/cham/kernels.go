//go:build (amd64 || arm64) && !purego

package cham

import "github.com/hybridtls/hybridtls/ciphers/internal/modes"

//go:noescape
func xorBatch(keys *round, rounds int, counter *modes.Words, dst, src *[modes.BatchSize]byte)

func (keys roundKeys) XORBatch(dst, src *[modes.BatchSize]byte, counter modes.Words) {
	xorBatch(&keys[0], len(keys), &counter, dst, src)
}

func (keys roundKeys) KeyStream(counter modes.Words) (stream [modes.BatchSize]byte) {
	keys.XORBatch(&stream, &stream, counter)
	return stream
}
