package falcon

import (
	"math/rand/v2"
	"slices"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/timing"
)

// TestTimingSign compares one key with many. Each sample loads its key afresh,
// so that the fixed one is no warmer in the cache.
func TestTimingSign(t *testing.T) {
	timing.ByHand(t)
	s := falcon512
	type input struct {
		key *PrivateKey
		f   []int8
	}
	load := func(encoded []byte) input {
		in := input{Must(s.NewPrivateKey(encoded)), make([]int8, s.n())}
		unpackSigned(in.f, encoded[1:], s.fgBits)
		return in
	}
	var keys [][]byte
	for i := range 64 {
		keys = append(keys, s.generateKeyVarTime(shake([]byte{byte(i)})).Bytes())
	}
	// The fixed key is an odd one out: its f has the most zeros.
	nonzero := func(key []byte) int { return len(slices.DeleteFunc(load(key).f, func(c int8) bool { return c == 0 })) }
	slices.SortFunc(keys, func(a, b []byte) int { return nonzero(a) - nonzero(b) })

	experiment := timing.Experiment[input]{
		Samples: 40_000,
		Prepare: func(fixed bool) input {
			if fixed {
				return load(keys[0])
			}
			return load(keys[rand.N(len(keys))])
		},
		Run: func(in input) { Must(in.key.Sign(nil, testMessage, nil)) },
	}
	t.Run("sign", func(t *testing.T) { experiment.WantConstant(t) })

	// The control also multiplies by f the schoolbook way, and skips its zeros.
	var product [2 * maxDegree]int32
	experiment.Run = func(in input) {
		signature := Must(in.key.Sign(nil, testMessage, nil))
		for i, c := range in.f {
			if c != 0 {
				for j, x := range signature[:s.n()] {
					product[i+j] += int32(c) * int32(x)
				}
			}
		}
	}
	t.Run("control", func(t *testing.T) { experiment.WantLeak(t) })
}
