package field

import (
	"testing"

	"github.com/hybridtls/hybridtls/internal/testing/timing"
)

// TestTimingKernels compares operands of zero with random ones.
func TestTimingKernels(t *testing.T) {
	timing.ByHand(t)
	eachPrime(t, testTimingKernels[P434], testTimingKernels[P503], testTimingKernels[P610], testTimingKernels[P751])
}

func testTimingKernels[F Fp](t *testing.T) {
	type operands struct{ x, y Element[F] }
	m := newModel[F]()
	var z, w Element[F]
	var p, q Pair[F]
	experiment := func(samples, repeats int, op func(x, y *Element[F])) timing.Experiment[*operands] {
		return timing.Experiment[*operands]{
			Samples: samples,
			Prepare: func(fixed bool) *operands {
				in := &operands{m.element(2), m.element(2)}
				var zero operands
				var clear Choice
				if fixed {
					clear = 1
				}
				Swap(clear, &in.x, &zero.x)
				Swap(clear, &in.y, &zero.y)
				return in
			},
			Run: func(in *operands) {
				for range repeats {
					op(&in.x, &in.y)
				}
			},
		}
	}
	for name, op := range map[string]func(x, y *Element[F]){
		"mul":    z.Mul,
		"square": func(x, _ *Element[F]) { z.Square(x) },
		"fpMul":  func(x, y *Element[F]) { fpMul(&z.re, &x.re, &y.re) },
		"pairs": func(x, y *Element[F]) {
			p = NewPair(*x, *y)
			q.Fold(&p)
			q.Square(&q)
			q.Add(&q, &p)
			q.Sub(&q, &p)
			q.Mul(&q, &p)
			z, w = q.Split()
		},
		"reduced": func(x, y *Element[F]) { z = x.Plus(*y).Minus(*x) },
		"swap":    func(x, _ *Element[F]) { Swap(x.IsZero(), &z, &w) },
	} {
		t.Run(name, func(t *testing.T) { experiment(100_000, 8, op).WantConstant(t) })
	}
	t.Run("inverse", func(t *testing.T) {
		experiment(10_000, 1, func(x, _ *Element[F]) { z = x.Inverse() }).WantConstant(t)
	})

	// The control ends a product with a subtraction that only some values need.
	t.Run("control", func(t *testing.T) {
		experiment(100_000, 8, func(x, y *Element[F]) {
			z.Mul(x, y)
			if x.re[1]&1 == 1 {
				lazySub(&z, &z, y)
			}
		}).WantLeak(t)
	})
}
