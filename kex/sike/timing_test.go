package sike

import (
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/timing"
	"github.com/hybridtls/hybridtls/kex/sike/internal/field"
)

type decapsulation struct {
	key        *PrivateKey
	ciphertext []byte
}

// TestTimingDecapsulate compares a scalar of few one bits with random scalars,
// and acceptance with rejection. The ciphertext is the same throughout, because
// its public checks may take any time. All primes share the code above the field.
func TestTimingDecapsulate(t *testing.T) {
	timing.ByHand(t)
	for _, s := range []*Scheme{P434(), P434Compressed()} {
		sparse := Must(s.generateKey(func(n int) []byte { return append([]byte{2}, make([]byte, n-1)...) }))
		_, ciphertext := seal(s, sparse)
		altered := Flipped(ciphertext, 8*len(ciphertext)-1)
		var keys []*PrivateKey
		for range 64 {
			keys = append(keys, Must(s.generateKey(randomBytes)))
		}

		experiment := func(other func() decapsulation, run func(decapsulation)) timing.Experiment[decapsulation] {
			return timing.Experiment[decapsulation]{
				Samples: 1000,
				Prepare: func(fixed bool) decapsulation {
					in := other()
					if fixed {
						in = decapsulation{sparse, ciphertext}
					}
					return decapsulation{unspent(in.key), slices.Clone(in.ciphertext)}
				},
				Run: run,
			}
		}
		randomKey := func() decapsulation { return decapsulation{keys[rand.N(len(keys))], ciphertext} }
		rejected := func() decapsulation { return decapsulation{sparse, altered} }
		decapsulate := func(in decapsulation) { Must(in.key.Decapsulate(in.ciphertext)) }
		t.Run(s.name+"/scalar", func(t *testing.T) { experiment(randomKey, decapsulate).WantConstant(t) })
		t.Run(s.name+"/rejection", func(t *testing.T) { experiment(rejected, decapsulate).WantConstant(t) })

		// The control pays for one addition of points per one bit, as a ladder
		// that branched would.
		x := field.New[field.P434](3, 5)
		leaky := func(in decapsulation) {
			decapsulate(in)
			_, key := in.key.secrets()
			for _, b := range key.Scalar {
				for range 6 * bits.OnesCount8(b) {
					x.Mul(&x, &x)
				}
			}
		}
		t.Run(s.name+"/control", func(t *testing.T) { experiment(randomKey, leaky).WantLeak(t) })
	}
}
