package field

import "testing"

func TestPairs(t *testing.T) {
	eachPrime(t, testPairs[P434], testPairs[P503], testPairs[P610], testPairs[P751])
}

// testPairs compares pairs with single elements, up to the greatest weights.
func testPairs[F Fp](t *testing.T) {
	m := newModel[F]()
	for range rounds(1000) {
		a, b, c, d := m.element(2), m.element(2), m.element(2), m.element(2)
		x, y := NewPair(a, b), NewPair(c, d)
		check := func(what string, got *Pair[F], first, second Element[F]) {
			t.Helper()
			u, v := got.Split()
			for _, e := range [][2]Element[F]{{u, first}, {v, second}} {
				re, im := m.value(e[1])
				m.check(t, what, e[0], 2, re, im)
			}
		}
		check("new pair", &x, a, b)

		terms := map[Term[F]]Element[F]{
			x.First(): a, x.Second(): b, x.Sum(): a.Plus(b), x.Difference(): a.Minus(b),
			y.First(): c, y.Second(): d, y.Sum(): c.Plus(d), y.Difference(): c.Minus(d),
		}
		var z Pair[F]
		for first, u := range terms {
			for second, v := range terms {
				if m.IntN(8) == 0 {
					z.Set(first, second)
					check("terms", &z, u, v)
				}
			}
		}

		z = x
		z.Fold(&z)
		z.Sub(&z, &y)
		u, v := a.Plus(b).Minus(c), a.Minus(b).Minus(d)
		check("weight 3", &z, u, v)
		heavy := z
		heavy.Add(&heavy, &x)
		check("weight 4", &heavy, u.Plus(a), v.Plus(b))
		x.Mul(&z, &x)
		check("product", &x, u.Times(a), v.Times(b))
		y.Add(&y, &y)
		heavy.Mul(&heavy, &y)
		check("product of weights 4 and 2", &heavy, u.Plus(a).Times(c.Twice()), v.Plus(b).Times(d.Twice()))
		z.Square(&z)
		check("square", &z, u.Squared(), v.Squared())

		swap := Choice(m.IntN(2))
		both := [2]Pair[F]{x, z}
		if SwapPairs(swap, &both[0], &both[1]); both[swap] != x || both[1-swap] != z {
			t.Fatalf("SwapPairs(%d) is wrong", swap)
		}
	}
}

func BenchmarkPair(b *testing.B) {
	eachPrime(b, benchmarkPair[P434], benchmarkPair[P503], benchmarkPair[P610], benchmarkPair[P751])
}

func benchmarkPair[F Fp](b *testing.B) {
	u, v := New[F](3, 5).Inverse(), New[F](7, 11).Inverse()
	x, y, z := NewPair(u, v), NewPair(v, u), Pair[F]{}
	run := func(name string, op func()) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				op()
			}
		})
	}
	run("mul", func() { x.Mul(&x, &y) })
	run("square", func() { x.Square(&x) })
	run("fold", func() { z.Fold(&x) })
	run("convert", func() { x = NewPair(x.Split()) })
}
