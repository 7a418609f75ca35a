package mlkem

import (
	"crypto/sha3"
	"encoding/binary"
	"testing"

	"github.com/hybridtls/hybridtls/internal/asm/keccak"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/trace"
)

func TestTraceKernels(t *testing.T) {
	var f, g [3]poly
	var bytes packed
	var s keccak.States
	var candidates [perBlock]int16
	public := block(sha3.SumSHAKE128(nil, len(block{})))
	secret := func(fill func([]byte)) {
		fill(bytes[:])
		binary.Decode(bytes[:], binary.LittleEndian, &s.Lanes[0])
		for i := range f {
			unpackGeneric(&f[i], &bytes, 11)
			unpackGeneric(&g[i], &bytes, 4)
		}
	}
	kernel := func(name string, run, twin func()) trace.Case {
		return trace.Case{Name: name, Secret: secret, Run: run, Twin: twin}
	}
	trace.Check(t, func() []trace.Case {
		return []trace.Case{
			kernel("two permutations", s.Permute, func() { sha3.Sum256(bytes[:rate256]) }),
			kernel("ntt", func() { ntt(&f[0]) }, func() { nttGeneric(&f[0]) }),
			kernel("inverseNTT", func() { inverseNTT(&f[0]) }, func() { inverseNTTGeneric(&f[0]) }),
			kernel("innerProduct", func() { innerProduct(&g[0], f[:], f[:]) }, func() { innerProductGeneric(&g[0], f[:], f[:]) }),
			kernel("add", func() { add(&f[0], &g[0]) }, func() { addGeneric(&f[0], &g[0]) }),
			kernel("sub", func() { sub(&f[0], &g[0]) }, func() { subGeneric(&f[0], &g[0]) }),
			kernel("compress", func() { compress(&f[0], 10) }, func() { compressGeneric(&f[0], 10) }),
			kernel("decompress", func() { decompress(&g[0], 10) }, func() { decompressGeneric(&g[0], 10) }),
			kernel("pack", func() { pack(&bytes, &f[0], 12) }, func() { packGeneric(&bytes, &f[0], 12) }),
			kernel("unpack", func() { unpack(&f[0], &bytes, 12) }, func() { unpackGeneric(&f[0], &bytes, 12) }),
			kernel("binomial", func() { binomial(&g[0], 2) }, func() { binomialGeneric(&g[0], 2) }),
			{Name: "reject", Run: func() { rejectVarTime(&candidates, &public) }, Twin: func() { rejectGenericVarTime(&candidates, &public) }},
		}
	})
}

// The public key stays the same, because expanding it may take any time.
func TestTraceKEM(t *testing.T) {
	trace.Check(t, func() []trace.Case {
		s, oracle, seed, m := MLKEM768, oracles[MLKEM768], make([]byte, 64), make([]byte, 32)
		key := s.deriveKey(seed[:32], seed[32:])
		_, private := oracle.DeriveKeyPair(seed)
		var c []byte
		// Decapsulation accepts the ciphertext if the first byte of m is even, and else rejects it.
		secret := func(fill func([]byte)) {
			fill(m)
			fill(key.z[:])
			_, c, _ = s.encapsulate(key.ek, m)
			c[0] ^= m[0] & 1
		}
		return []trace.Case{
			{Name: "key generation",
				Run:  func() { s.deriveKey(seed[:32], seed[32:]) },
				Twin: func() { oracle.DeriveKeyPair(seed) }},
			{Name: "encapsulation", Secret: secret,
				Run:  func() { s.encapsulate(key.ek, m) },
				Twin: func() { oracle.EncapsulateDeterministically(Must(oracle.UnmarshalBinaryPublicKey(key.ek)), m) }},
			{Name: "decapsulation", Secret: secret,
				Run:  func() { Must(key.Decapsulate(c)) },
				Twin: func() { Must(oracle.Decapsulate(private, c)) }},
		}
	})
}
