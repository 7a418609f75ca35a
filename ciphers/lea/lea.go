// Package lea has the block cipher LEA, a Korean standard that is also in ISO/IEC
// 29192-2, and cipher suites that run it under GCM. They are for research: their
// code points are for private use, and no other TLS stack knows them. They run on
// TCP, where both peers name them:
//
//	tlsext.WithSuites(lea.LEA128GCM())
//
// No branch or index depends on a key or on the data. The counter mode and GCM
// encrypt 16 blocks at once, with AVX2 or NEON.
//
// Comments cite Hong and others, "LEA: A 128-Bit Block Cipher for Fast Encryption
// on Common Processors" (WISA 2013).
package lea

import (
	"crypto"
	"crypto/cipher"
	"encoding/binary"
	"fmt"
	"math/bits"

	"github.com/hybridtls/hybridtls/ciphers"
	"github.com/hybridtls/hybridtls/ciphers/internal/modes"
)

// LEA128GCM returns TLS_LEA_128_GCM_SHA256.
func LEA128GCM() ciphers.Suite {
	return modes.Suite(0xFFC0, "TLS_LEA_128_GCM_SHA256", crypto.SHA256, 16, NewCipher)
}

// LEA256GCM returns TLS_LEA_256_GCM_SHA384.
func LEA256GCM() ciphers.Suite {
	return modes.Suite(0xFFC1, "TLS_LEA_256_GCM_SHA384", crypto.SHA384, 32, NewCipher)
}

// roundKeys has six words for each round. The number of rounds is a multiple of four.
type roundKeys [][6]uint32

// NewCipher returns LEA with a key of 16, 24 or 32 bytes. For this block,
// cipher.NewCTR and cipher.NewGCM return modes of our own.
func NewCipher(key []byte) (cipher.Block, error) {
	if len(key) != 16 && len(key) != 24 && len(key) != 32 {
		return nil, fmt.Errorf("lea: key is %d bytes, want 16, 24 or 32", len(key))
	}
	return modes.New(schedule(key)), nil
}

// schedule is Section 2.3. Each round updates up to six words of the key, going round it.
func schedule(key []byte) roundKeys {
	delta := [...]uint32{0xC3EFE9DB, 0x44626B02, 0x79E27C8A, 0x78DF30EC, 0x715EA49E, 0xC785DA0A, 0xE04EF22A, 0xE5C40957}
	rotations := [...]int{1, 3, 6, 11, 13, 17}
	var t [8]uint32
	words := len(key) / 4
	for i := range words {
		t[i] = binary.LittleEndian.Uint32(key[4*i:])
	}
	keys, next := make(roundKeys, 16+2*words), 0
	for i := range keys {
		k := &keys[i]
		for j, by := range rotations[:min(words, len(k))] {
			t[next] = bits.RotateLeft32(t[next]+bits.RotateLeft32(delta[i%words], i+j), by)
			k[j], next = t[next], (next+1)%words
		}
		if words == 4 {
			k[3], k[4], k[5] = k[1], k[3], k[1]
		}
	}
	return keys
}

// Encrypt is Section 2.4.
func (keys roundKeys) Encrypt(x modes.Words) modes.Words {
	for i := range keys {
		k := &keys[i]
		x = modes.Words{
			A: bits.RotateLeft32((x.A^k[0])+(x.B^k[1]), 9),
			B: bits.RotateLeft32((x.B^k[2])+(x.C^k[3]), -5),
			C: bits.RotateLeft32((x.C^k[4])+(x.D^k[5]), -3),
			D: x.A,
		}
	}
	return x
}

func (keys roundKeys) Decrypt(x modes.Words) modes.Words {
	for i := len(keys) - 1; i >= 0; i-- {
		k, a := &keys[i], x.D
		b := (bits.RotateLeft32(x.A, -9) - (a ^ k[0])) ^ k[1]
		c := (bits.RotateLeft32(x.B, 5) - (b ^ k[2])) ^ k[3]
		d := (bits.RotateLeft32(x.C, 3) - (c ^ k[4])) ^ k[5]
		x = modes.Words{A: a, B: b, C: c, D: d}
	}
	return x
}
