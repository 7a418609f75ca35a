//go:build !purego

package p256

import (
	"math/big"
	"math/rand/v2"
	"testing"
)

// TestKernels gives the formulas limbs that make long carries, on the curve or
// not, and works them out again with math/big.
func TestKernels(t *testing.T) {
	if !hasKernels {
		t.Skip("needs MULX and ADX")
	}
	p := curve.Params().P
	unit := new(big.Int).ModInverse(new(big.Int).Lsh(big.NewInt(1), 256), p)
	draw := func() (*big.Int, element) {
		edges := []uint64{0, 0, 1, 1<<64 - 1, 1<<64 - 1, 1<<64 - 2, 1 << 63, 1 << 32, prime[1], prime[3], prime[3] - 1, rand.Uint64()}
		x := new(big.Int)
		for range 4 {
			x.Lsh(x, 64).Or(x, new(big.Int).SetUint64(edges[rand.N(len(edges))]))
		}
		e := limbsOf(x.Mod(x, p))
		return x.Mod(x.Mul(x, unit), p), e
	}
	times := func(factors ...*big.Int) *big.Int {
		x := big.NewInt(1)
		for _, f := range factors {
			x.Mul(x, f)
		}
		return x.Mod(x, p)
	}
	minus := func(a, b *big.Int) *big.Int { return times(new(big.Int).Sub(a, b)) }
	same := func(got point, x, y, z *big.Int) bool {
		return got == point{newElement(x), newElement(y), newElement(z)}
	}
	n := big.NewInt
	for range 10000 {
		var a, b point
		var x1, y1, z1, x2, y2, z2 *big.Int
		x1, a[0] = draw()
		y1, a[1] = draw()
		z1, a[2] = draw()
		x2, b[0] = draw()
		y2, b[1] = draw()
		z2, b[2] = draw()

		var product element
		if mul(&product, &a[0], &b[0]); product != limbsOf(times(x1, x2, new(big.Int).Lsh(n(1), 256))) {
			t.Fatalf("mul(%x, %x) is wrong", a[0], b[0])
		}

		got := a
		double(&got)
		slope, s := times(n(3), minus(times(x1, x1), times(z1, z1, z1, z1))), times(n(4), x1, y1, y1)
		x := minus(times(slope, slope), times(n(2), s))
		if !same(got, x, minus(times(slope, minus(s, x)), times(n(8), y1, y1, y1, y1)), times(n(2), y1, z1)) {
			t.Fatalf("double(%x) is wrong", a)
		}

		got = a
		addDistinct(&got, &b)
		u, v := times(x1, z2, z2), times(y1, z2, z2, z2)
		run, rise := minus(times(x2, z1, z1), u), minus(times(y2, z1, z1, z1), v)
		x = minus(minus(times(rise, rise), times(run, run, run)), times(n(2), u, run, run))
		if !same(got, x, minus(times(rise, minus(times(u, run, run), x)), times(v, run, run, run)), times(z1, z2, run)) {
			t.Fatalf("addDistinct(%x, %x) is wrong", a, b)
		}
	}
}
