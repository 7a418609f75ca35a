package fips204

import (
	"crypto/rand"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/timing"
)

// TestTimingSign compares a key whose s₁ and s₂ are nearly all zero with random keys. It times whole
// signatures, so it also shows that the number of attempts, and where each stops, say nothing of them.
func TestTimingSign(t *testing.T) {
	timing.ByHand(t)
	if !Accelerated {
		t.Skip("circl signs on this machine")
	}
	s := MLDSA44
	type input struct {
		key *privateKey
		s1  poly
	}
	experiment := timing.Experiment[*input]{
		Samples: 20_000,
		Prepare: func(fixed bool) *input {
			var seed [64]byte
			rand.Read(seed[:])
			secrets := make([]poly, s.l+s.k)
			s.expandS(secrets, seed[:])
			if fixed {
				for i := range secrets {
					clear(secrets[i][8:]) // what is left makes t₀ as random as any key's
				}
			}
			in := &input{s1: secrets[0]}
			in.key = s.completeKey(seed[:32], seed[32:], secrets)
			return in
		},
		Run: func(in *input) { Must(in.key.Sign(zeros, nil)) },
	}
	t.Run("sign", func(t *testing.T) { experiment.WantConstant(t) })

	// The control also multiplies by part of s₁ the schoolbook way, and skips its zeros.
	var product [2 * n]int32
	experiment.Run = func(in *input) {
		signature := Must(in.key.Sign(zeros, nil))
		for i, c := range in.s1 {
			if c != 0 {
				for j, x := range signature[:n/4] {
					product[i+j] += c * int32(x)
				}
			}
		}
	}
	t.Run("control", func(t *testing.T) { experiment.WantLeak(t) })
}
