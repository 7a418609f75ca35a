//go:build (amd64 || arm64 || arm.6) && !purego

package x25519

import (
	"encoding/binary"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"
)

func value(x element) *big.Int {
	slices.Reverse(x[:])
	bytes, _ := binary.Append(nil, binary.BigEndian, x[:])
	return new(big.Int).SetBytes(bytes)
}

func plus(x, y *big.Int) *big.Int  { return new(big.Int).Add(x, y) }
func minus(x, y *big.Int) *big.Int { return new(big.Int).Sub(x, y) }
func times(x, y *big.Int) *big.Int { return new(big.Int).Mul(x, y) }

var tightBound = value(element{1 << 23, 0, 0, 1 << 63})

// edgy returns an element whose limbs are mostly those at which carries turn.
func edgy(random *rand.Rand, tight bool) (x element) {
	limbs := []uint64{0, 0, 1, 18, 19, 37, 38, 1<<23 - 1, 1<<32 - 1, 1<<64 - 1<<32, 1<<63 - 1, 1 << 63, 1<<64 - 39, 1<<64 - 20, 1<<64 - 19, 1<<64 - 1, 1<<64 - 1, random.Uint64()}
	for i := range x {
		x[i] = limbs[random.IntN(len(limbs))]
	}
	if tight && value(x).Cmp(tightBound) >= 0 {
		x[3] &^= 1 << 63
		if random.IntN(4) == 0 {
			x = element{x[0] % (1 << 23), 0, 0, 1 << 63}
		}
	}
	return x
}

func TestKernelsOnEdgeValues(t *testing.T) {
	if !hasKernels {
		t.Skip("this CPU cannot run the kernels")
	}
	check := func(what string, got element, want *big.Int, tight bool) {
		t.Helper()
		if new(big.Int).Mod(minus(value(got), want), prime).Sign() != 0 || tight && value(got).Cmp(tightBound) >= 0 {
			t.Fatalf("%s gives %x", what, got)
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		x, y := edgy(random, false), edgy(random, false)
		product, squared := x, x
		mul(&product, &product, &y)
		square(&squared, &squared)
		check("mul", product, times(value(x), value(y)), true)
		check("square", squared, times(value(x), value(x)), true)

		var in [5]element
		var v [5]*big.Int
		for i := range in {
			in[i] = edgy(random, true)
			v[i] = value(in[i])
		}
		check("add", add(&in[0], &in[1]), plus(v[0], v[1]), false)
		check("sub", sub(&in[0], &in[1]), minus(v[0], v[1]), false)
		var encoded [32]byte
		encode(&encoded, &in[0])
		if encoded != littleEndian(new(big.Int).Mod(v[0], prime)) {
			t.Fatalf("%x is encoded as %x", in[0], encoded)
		}

		state, swap := in, random.Uint64N(2)
		ladderStep(&state, swap)
		a, b, c, d := plus(v[1], v[2]), minus(v[1], v[2]), plus(v[3], v[4]), minus(v[3], v[4])
		if swap == 1 {
			a, b, c, d = c, d, a, b
		}
		aa, bb, sum, difference := times(a, a), times(b, b), plus(times(d, a), times(c, b)), minus(times(d, a), times(c, b))
		e := minus(aa, bb)
		for i, want := range []*big.Int{v[0], times(aa, bb), times(e, plus(aa, times(big.NewInt(121665), e))), times(sum, sum), times(v[0], times(difference, difference))} {
			check("ladderStep", state[i], want, true)
		}

		p := [4]element(in[:4])
		addAffine(&p, &affine{x, y, in[4]})
		a, b, c = times(minus(v[1], v[0]), value(y)), times(plus(v[1], v[0]), value(x)), times(v[3], v[4])
		e, f, g, h := minus(b, a), minus(v[2], c), plus(v[2], c), plus(b, a)
		for i, want := range []*big.Int{times(e, f), times(g, h), times(f, g), times(e, h)} {
			check("addAffine", p[i], want, true)
		}
	}
}
