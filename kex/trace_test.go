package kex_test

import (
	"testing"

	"github.com/hybridtls/hybridtls/hybrid"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/trace"
	"github.com/hybridtls/hybridtls/kex/classical"
	"github.com/hybridtls/hybridtls/kex/x25519kyber"
)

// TestTrace counts both sides of one exchange.
func TestTrace(t *testing.T) {
	exchange := func(g hybrid.Group) trace.Case {
		return trace.Case{Name: g.Name, Run: func() {
			key := Must(g.KEM.GenerateKey())
			_, ciphertext, err := g.KEM.Encapsulate(key.PublicKey())
			Must(key.Decapsulate(Must(ciphertext, err)))
		}}
	}
	trace.Check(t, func() []trace.Case {
		return []trace.Case{exchange(x25519kyber.X25519MLKEM768()), exchange(classical.X448())}
	})
}
