//go:build arm.6 && !purego

package keccak

import (
	"bytes"
	"crypto/sha3"
	"testing"
)

func TestSHAKE256InPieces(t *testing.T) {
	data := sha3.SumSHAKE128(nil, 3*rate)
	for size := range data {
		s, got, cut := NewSHAKE256(), make([]byte, len(data)), size*2/3
		s.Write(data[:cut])
		s.Write(data[cut:size])
		s.Read(got[:size])
		s.Read(got[size:])
		if !bytes.Equal(got, sha3.SumSHAKE256(data[:size], len(got))) {
			t.Fatalf("the hash of %d bytes differs from crypto/sha3's", size)
		}
	}
}
