package fips204

import (
	"encoding/binary"
	"runtime"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/trace"
)

func TestTraceKernels(t *testing.T) {
	var f, g [4]poly
	var bytes packed
	var high packedHigh
	var set subset
	var reached [1]bool
	secret := func(fill func([]byte)) {
		fill(bytes[:])
		unpack(&f[0], &bytes, 1<<20, 20)
		unpack(&g[0], &bytes, 1<<10, 10)
	}
	kernel := func(name string, run, twin func()) trace.Case {
		return trace.Case{Name: name, Secret: secret, Run: run, Twin: twin}
	}
	r := &MLDSA44.rounding
	trace.Check(t, func() []trace.Case {
		return []trace.Case{
			kernel("ntt", func() { ntt(&f[0]) }, func() { nttGeneric(&f[0]) }),
			kernel("inverseNTT", func() { inverseNTT(&f[0]) }, func() { inverseNTTGeneric(&f[0]) }),
			kernel("innerProduct", func() { innerProduct(&g[0], f[:], f[:]) }, func() { innerProductGeneric(&g[0], f[:], f[:]) }),
			kernel("add", func() { add(&f[0], &g[0]) }, func() { addGeneric(&f[0], &g[0]) }),
			kernel("sub", func() { sub(&f[0], &g[0]) }, func() { subGeneric(&f[0], &g[0]) }),
			kernel("reaches", func() { reached[0] = reaches(&f[0], r.gamma2) }, func() { reached[0] = reachesGeneric(&f[0], r.gamma2) }),
			kernel("decompose", func() { decompose(&g[0], &g[1], &f[0], r) }, func() { decomposeGeneric(&g[0], &g[1], &f[0], r) }),
			kernel("differences", func() { differences(&set, &f[0], &g[0]) }, func() { differencesGeneric(&set, &f[0], &g[0]) }),
			kernel("packHigh", func() { packHigh(&high, &g[0], 6) }, func() { packHighGeneric(&high, &g[0], 6) }),
			kernel("unpack", func() { unpack(&f[0], &bytes, 1<<17, 18) }, func() { unpackGeneric(&f[0], &bytes, 1<<17, 18) }),
		}
	})
}

// filledKey has ρ = 0, because expanding the matrix may take any time.
func filledKey(s *Set, fill func([]byte)) *privateKey {
	b, secrets := make([]byte, SeedSize+(s.l+s.k)*n), make([]poly, s.l+s.k)
	fill(b)
	for i, x := range b[SeedSize:] {
		secrets[i/n][i%n] = int32(int(x)%(2*s.eta+1) - s.eta)
	}
	return s.completeKey(zeros, b[:SeedSize], secrets)
}

// throwsAway reports whether sampleInBall refuses a byte for this seed.
func (s *Set) throwsAway(seed []byte) bool {
	stream := make([]byte, 8+s.tau)
	hash(stream, seed)
	for i, j := range stream[8:] {
		if int(j) > n-s.tau+i {
			return true
		}
	}
	return false
}

// An attempt may show which check stops it, and which bytes its challenge throws away. So the
// bounds here pass everything, and the challenge is one that keeps every byte, and short enough to find.
func TestTraceSecrets(t *testing.T) {
	runtime.MemProfileRate = 0 // or else it samples allocations at random
	trace.Check(t, func() []trace.Case {
		var cases []trace.Case
		for _, set := range []*Set{MLDSA44, MLDSA65} {
			s := *set
			s.beta, s.omega, s.tau = -q, maxK*n, 20
			k, w, rnd := s.deriveKey(zeros), new(workspace), make([]byte, 32)
			attempt := func() {
				k.begin(w, nil, nil, rnd)
				if k.attempt(w) != accepted {
					t.Fatal("the attempt stopped early")
				}
				appendPacked(w.masks.out[0][:0], &w.y[0], s.gamma1(), s.zBits)
			}
			cases = append(cases, trace.Case{Name: s.Circl.Name() + ", one attempt", Run: attempt, Secret: func(fill func([]byte)) {
				k = filledKey(&s, fill)
				fill(rnd)
				for attempt(); s.throwsAway(w.commitment[:s.commitmentSize]); attempt() {
					binary.BigEndian.PutUint32(rnd, binary.BigEndian.Uint32(rnd)+1)
				}
			}})
		}
		expanded := MLDSA44.deriveKey(zeros).Expanded()
		return append(cases, trace.Case{
			Name:   "ML-DSA-44, reading a private key",
			Secret: func(fill func([]byte)) { expanded = filledKey(MLDSA44, fill).Expanded() },
			Run:    func() { Must(MLDSA44.ParsePrivateKey(expanded)) },
		})
	})
}

// Signing takes 4.36 attempts on average, so three signatures with 13 attempts between them show its cost.
func TestTrace(t *testing.T) {
	if testing.Short() {
		t.Skip("this only measures")
	}
	trace.Check(t, func() []trace.Case {
		s, messages := MLDSA44, [][]byte{[]byte("5"), []byte("8"), []byte("10")}
		k, w, attempts := s.deriveKey(zeros), new(workspace), len(messages)
		for _, message := range messages {
			for k.begin(w, message, nil, zeros); k.attempt(w) != accepted; {
				attempts++
			}
		}
		if attempts != 13 {
			t.Fatalf("these messages take %d attempts", attempts)
		}
		var signature []byte
		return []trace.Case{
			{Name: "three signatures", Run: func() {
				for _, message := range messages {
					signature = Must(k.sign(message, nil, zeros))
				}
			}},
			{Name: "verification", Run: func() { k.Verify(messages[2], nil, signature) }},
			{Name: "a new public key", Run: func() { s.newPublicKey(k.encoded) }},
		}
	})
}
