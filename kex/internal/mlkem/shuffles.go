//go:build (amd64 || arm64) && !purego

package mlkem

import "sync"

// shuffles has, for each subset of eight words, the indices of the bytes that gather it.
var shuffles = sync.OnceValue(func() *[256][16]byte {
	table := new([256][16]byte)
	for subset := range table {
		mask := table[subset][:0]
		for word := range byte(8) {
			if subset>>word&1 == 1 {
				mask = append(mask, 2*word, 2*word+1)
			}
		}
	}
	return table
})
