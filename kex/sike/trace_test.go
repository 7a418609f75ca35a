package sike

import (
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/trace"
)

func TestTrace(t *testing.T) {
	trace.Check(t, func() []trace.Case {
		return []trace.Case{{Name: schemes[0].name, Run: func() { exchange(schemes[0]) }}}
	})
}

// The first key accepts the ciphertext, and the others reject it.
func TestTraceDecapsulation(t *testing.T) {
	trace.Check(t, func() []trace.Case {
		s := schemes[0]
		key := Must(s.GenerateKey())
		_, ciphertext, _ := s.Encapsulate(key.PublicKey())
		next := key
		secret := func(func([]byte)) { key, next = next, Must(s.GenerateKey()) }
		return []trace.Case{{Name: s.name, Secret: secret, Run: func() { Must(key.Decapsulate(ciphertext)) }}}
	})
}
