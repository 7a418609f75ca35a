package keccak

import (
	"bytes"
	"crypto/sha3"
	"slices"
	"testing"
)

func TestNumbered(t *testing.T) {
	for f, sum := range map[SHAKE]func([]byte, int) []byte{SHAKE128: sha3.SumSHAKE128, SHAKE256: sha3.SumSHAKE256} {
		for length := range 129 {
			prefix, count, size := sum(nil, length), 1+length%9, 8*(1+length%50)
			step, suffix := 1+length%3, sum(nil, length%5)
			var want []byte
			for i := range count {
				want = append(want, sum(slices.Concat(prefix, []byte{byte(i * step)}, suffix), size)...)
			}
			for _, numbered := range []func([]byte, int, []byte, int, ...byte){f.Stepped, f.numberedInTurn} {
				got := make([]byte, len(want))
				if numbered(got, size, prefix, step, suffix...); !bytes.Equal(got, want) {
					t.Fatalf("rate %d: %d outputs of %d bytes are wrong for a prefix of %d", f, count, size, length)
				}
			}
		}
	}
}
