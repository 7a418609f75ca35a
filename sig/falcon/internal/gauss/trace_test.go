package gauss

import (
	"testing"

	"github.com/hybridtls/hybridtls/internal/trace"
)

func TestTrace(t *testing.T) {
	var c cipher
	var out [bufferSize]byte
	secret := func(fill func([]byte)) {
		fill(out[:seedSize])
		c = newCipher(out[:seedSize])
	}
	trace.Check(t, func() []trace.Case {
		twin := func() { blocksGeneric(&out, &c.state, new([2][lanes]uint32)) }
		return []trace.Case{{Name: "ChaCha20", Secret: secret, Run: func() { c.next(&out) }, Twin: twin}}
	})
}
