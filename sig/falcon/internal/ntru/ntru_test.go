package ntru

import (
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/hybridtls/hybridtls/sig/falcon/internal/modq"
)

func randomPoly(random *rand.Rand, n, planes int) poly {
	p := newPoly(n, planes)
	for i := range p.digits {
		p.digits[i] = []int64{0, -1, -radix / 2, radix/2 - 1, random.Int64N(radix) - radix/2}[random.IntN(5)]
	}
	return p
}

func TestKernelMatchesSchoolbook(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for n := 1; n <= 512; n *= 2 {
		a, wrapped, want := randomPoly(random, n, 1), randomPoly(random, 2*n, 3), randomPoly(random, n, 3)
		a.digits[0] = -maxQuotient
		chosen, portable := slices.Clone(want.digits), slices.Clone(want.digits)
		convolve(chosen, a.digits, wrapped.digits)
		convolveGeneric(portable, a.digits, wrapped.digits)
		for j := range want.planes() {
			for k := range n {
				for i, d := range a.digits {
					want.plane(j)[k] += d * wrapped.plane(j)[n+k-i]
				}
			}
		}
		if !slices.Equal(chosen, want.digits) || !slices.Equal(portable, want.digits) {
			t.Errorf("degree %d differs", n)
		}
	}
}

func toBig(p poly) *big.Int {
	x := new(big.Int)
	for _, d := range slices.Backward(p.digits) {
		x.Add(x.Lsh(x, digitBits), big.NewInt(d))
	}
	return x
}

func TestSolveIntegers(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for i := range 300 {
		f, g := randomPoly(random, 1, 1+i%7*i/7), randomPoly(random, 1, 1+i%5*i/5)
		f.digits[0] |= 1
		g.digits[0] |= 1
		a, b := toBig(f), toBig(g)
		F, G, ok := solveIntegers(f, g)
		if coprime := new(big.Int).GCD(nil, nil, a, b).BitLen() == 1; ok != coprime {
			t.Fatalf("case %d: solved: %v, coprime: %v", i, ok, coprime)
		}
		if ok && a.Sub(a.Mul(a, toBig(G)), b.Mul(b, toBig(F))).Cmp(big.NewInt(modq.Q)) != 0 {
			t.Fatalf("case %d: f·G − g·F is not q", i)
		}
	}
}
