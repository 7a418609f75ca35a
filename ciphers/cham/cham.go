// Package cham has the block cipher CHAM-128 as revised in 2019, and a cipher suite
// that runs it under GCM. That is for research: its code point is for private use,
// and no other TLS stack knows it. It runs on TCP, where both peers name it:
//
//	tlsext.WithSuites(cham.CHAM128GCM())
//
// The cipher is that of Koo and others (ICISC 2017, Section 2.2), with the 112 and
// 120 rounds of Roh and others (ICISC 2019). The designers define it on words, and
// we read those as little-endian. Crypto++ reads them as big-endian, and has the
// rounds of 2017. CHAM-64 is left out, because a block of 64 bits is unsafe in TLS.
//
// No branch or index depends on a key or on the data. The counter mode and GCM
// encrypt 16 blocks at once, with AVX2 or NEON.
package cham

import (
	"crypto"
	"crypto/cipher"
	"encoding/binary"
	"fmt"
	"math/bits"

	"github.com/hybridtls/hybridtls/ciphers"
	"github.com/hybridtls/hybridtls/ciphers/internal/modes"
)

// CHAM128GCM returns TLS_CHAM_128_GCM_SHA256, whose key has 128 bits.
func CHAM128GCM() ciphers.Suite {
	return modes.Suite(0xFFC2, "TLS_CHAM_128_GCM_SHA256", crypto.SHA256, 16, NewCipher)
}

// A round has the two words that it mixes in, in the order in which the kernels read them.
type round struct{ number, key uint32 }

// The number of rounds is a multiple of four.
type roundKeys []round

// NewCipher returns CHAM-128 with a key of 16 or 32 bytes. For this block,
// cipher.NewCTR and cipher.NewGCM return modes of our own.
func NewCipher(key []byte) (cipher.Block, error) {
	switch len(key) {
	case 16:
		return modes.New(schedule(key, 112)), nil
	case 32:
		return modes.New(schedule(key, 120)), nil
	}
	return nil, fmt.Errorf("cham: key is %d bytes, want 16 or 32", len(key))
}

func schedule(key []byte, rounds int) roundKeys {
	var rk [16]uint32
	words := len(key) / 4
	for i := range words {
		k := binary.LittleEndian.Uint32(key[4*i:])
		rk[i] = k ^ bits.RotateLeft32(k, 1) ^ bits.RotateLeft32(k, 8)
		rk[(i+words)^1] = k ^ bits.RotateLeft32(k, 1) ^ bits.RotateLeft32(k, 11)
	}
	keys := make(roundKeys, rounds)
	for i := range keys {
		keys[i] = round{uint32(i), rk[i%(2*words)]}
	}
	return keys
}

// Encrypt takes an even and an odd round at a time.
func (keys roundKeys) Encrypt(x modes.Words) modes.Words {
	for ; len(keys) >= 2; keys = keys[2:] {
		even, odd := keys[0], keys[1]
		x = modes.Words{
			A: x.C,
			B: x.D,
			C: bits.RotateLeft32((x.A^even.number)+(bits.RotateLeft32(x.B, 1)^even.key), 8),
			D: bits.RotateLeft32((x.B^odd.number)+(bits.RotateLeft32(x.C, 8)^odd.key), 1),
		}
	}
	return x
}

func (keys roundKeys) Decrypt(x modes.Words) modes.Words {
	for i := len(keys) - 2; i >= 0; i -= 2 {
		even, odd := keys[i], keys[i+1]
		b := (bits.RotateLeft32(x.D, -1) - (bits.RotateLeft32(x.A, 8) ^ odd.key)) ^ odd.number
		a := (bits.RotateLeft32(x.C, -8) - (bits.RotateLeft32(b, 1) ^ even.key)) ^ even.number
		x = modes.Words{A: a, B: b, C: x.A, D: x.B}
	}
	return x
}
