package gauss

import (
	"encoding/binary"
	"testing"

	"github.com/hybridtls/hybridtls/internal/testing/trace"
)

func TestTrace(t *testing.T) {
	var c cipher
	var out [bufferSize]byte
	var word, sum uint64
	var x float64
	secret := func(fill func([]byte)) {
		fill(out[:seedSize])
		word, x = binary.LittleEndian.Uint64(out[:]), float64(out[8])/3
		c = newCipher(out[:seedSize])
	}
	trace.Check(t, func() []trace.Case {
		twin := func() { blocksGeneric(&out, &c.state, new([2][lanes]uint32)) }
		return []trace.Case{
			{Name: "ChaCha20", Secret: secret, Run: func() { c.next(&out) }, Twin: twin},
			{Name: "the steps of a trial", Secret: secret, Run: func() {
				sum += uint64(baseSampler(word>>56, word)+estimate(x, word)) + threshold(x, word)
			}},
		}
	})
}
