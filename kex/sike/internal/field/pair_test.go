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

		terms := []Term[F]{x.First(), x.Second(), x.Sum(), x.Difference(), y.First(), y.Second(), y.Sum(), y.Difference()}
		values := []Element[F]{a, b, a.Plus(b), a.Minus(b), c, d, c.Plus(d), c.Minus(d)}
		i, j := m.IntN(len(terms)), m.IntN(len(terms))
		var z Pair[F]
		z.Set(terms[i], terms[j])
		check("terms", &z, values[i], values[j])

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
		SwapPairs(swap, &both[0], &both[1])
		if both[swap] != x || both[1-swap] != z {
			t.Fatalf("SwapPairs(%d) is wrong", swap)
		}
	}
}

func TestWeightsAreEnforced(t *testing.T) {
	var z, one, two, three, four, less Pair[P434]
	one.packGeneric(&Element[P434]{}, &Element[P434]{})
	two.addGeneric(&one, &one)
	three.addGeneric(&two, &one)
	four.addGeneric(&two, &two)
	less.subGeneric(&one, &one)
	less.subGeneric(&less, &one)
	for name, breach := range map[string]func(){
		"weight 5":           func() { z.addGeneric(&four, &one) },
		"weight 6 in a term": func() { z.setGeneric(one.First(), three.Sum()) },
		"weights 4 and 3":    func() { z.mulGeneric(&four, &three) },
		"square of weight 4": func() { z.squareGeneric(&four) },
		"subtrahend":         func() { z.setGeneric(two.Difference(), one.First()) },
		"third subtraction":  func() { z.subGeneric(&less, &one) },
	} {
		t.Run(name, func(t *testing.T) {
			defer func() {
				if recover() != overweight {
					t.Error("it was allowed")
				}
			}()
			breach()
		})
	}
}

func BenchmarkPair(b *testing.B) {
	eachPrime(b, benchmarkPair[P434], benchmarkPair[P503], benchmarkPair[P610], benchmarkPair[P751])
}

func benchmarkPair[F Fp](b *testing.B) {
	u, v := New[F](3, 5).Inverse(), New[F](7, 11).Inverse()
	x, y, z := NewPair(u, v), NewPair(v, u), Pair[F]{}
	benchmarkOp(b, "mul", func() { x.Mul(&x, &y) })
	benchmarkOp(b, "square", func() { x.Square(&x) })
	benchmarkOp(b, "fold", func() { z.Fold(&x) })
	benchmarkOp(b, "convert", func() { x = NewPair(x.Split()) })
}
