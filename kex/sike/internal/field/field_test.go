package field

import (
	"bytes"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"
)

// A model computes with math/big what the package computes with limbs.
type model[F Fp] struct {
	*rand.Rand
	p, rInverse *big.Int
}

func newModel[F Fp]() model[F] {
	var x F
	e := map[int][2]int64{7: {216, 137}, 8: {250, 159}, 10: {305, 192}, 12: {372, 239}}[len(x)]
	one := big.NewInt(1)
	p := new(big.Int).Exp(big.NewInt(3), big.NewInt(e[1]), nil)
	p.Lsh(p, uint(e[0])).Sub(p, one)
	r := new(big.Int).Lsh(one, uint(64*len(x)))
	return model[F]{rand.New(rand.NewPCG(1, uint64(len(x)))), p, r.ModInverse(r, p)}
}

func integer[F Fp](x F) *big.Int {
	n := new(big.Int)
	for i := len(x) - 1; i >= 0; i-- {
		n.Lsh(n, 64).Or(n, new(big.Int).SetUint64(x[i]))
	}
	return n
}

func (m model[F]) times(k int64) *big.Int { return new(big.Int).Mul(m.p, big.NewInt(k)) }

// part returns a number below bound·p. Most are at an edge: beside a multiple of
// p, or with limbs of all zeros and all ones.
func (m model[F]) part(bound int64) (x F) {
	kind := m.IntN(3)
	for i := range len(x) {
		x[i] = m.Uint64()
		if kind == 0 {
			x[i] = [...]uint64{0, 1, 1 << 63, 1<<64 - 1, 1<<64 - 1}[m.IntN(5)]
		}
	}
	x[len(x)-1] %= uint64(bound) * modulusOf[F]().p[len(x)-1]
	if kind == 1 {
		n := m.times(m.Int64N(bound))
		n.Add(n, big.NewInt(m.Int64N(5)-2)).Mod(n, m.times(bound))
		b := n.Bytes()
		slices.Reverse(b)
		return readLimbs[F](b)
	}
	return x
}

func (m model[F]) element(bound int64) Element[F] { return Element[F]{m.part(bound), m.part(bound)} }

func (m model[F]) value(x Element[F]) (re, im *big.Int) {
	re, im = integer(x.re), integer(x.im)
	return re.Mul(re, m.rInverse).Mod(re, m.p), im.Mul(im, m.rInverse).Mod(im, m.p)
}

// check requires got to be re + im·i, with parts below bound·p.
func (m model[F]) check(t *testing.T, what string, got Element[F], bound int64, re, im *big.Int) {
	t.Helper()
	a, b := m.value(got)
	if a.Cmp(new(big.Int).Mod(re, m.p)) != 0 || b.Cmp(new(big.Int).Mod(im, m.p)) != 0 {
		t.Fatalf("%s is wrong: %x", what, got)
	}
	if limit := m.times(bound); integer(got.re).Cmp(limit) >= 0 || integer(got.im).Cmp(limit) >= 0 {
		t.Fatalf("%s is not below %dp: %x", what, bound, got)
	}
}

func plus(x, y *big.Int) *big.Int  { return new(big.Int).Add(x, y) }
func minus(x, y *big.Int) *big.Int { return new(big.Int).Sub(x, y) }
func times(x, y *big.Int) *big.Int { return new(big.Int).Mul(x, y) }

func eachPrime[T interface{ Run(string, func(T)) bool }](t T, p434, p503, p610, p751 func(T)) {
	t.Run("p434", p434)
	t.Run("p503", p503)
	t.Run("p610", p610)
	t.Run("p751", p751)
}

func rounds(n int) int {
	if testing.Short() {
		return n / 20
	}
	return n
}

func TestArithmetic(t *testing.T) {
	eachPrime(t, testArithmetic[P434], testArithmetic[P503], testArithmetic[P610], testArithmetic[P751])
}

func testArithmetic[F Fp](t *testing.T) {
	m := newModel[F]()
	for range rounds(2000) {
		x, y := m.element(12), m.element(12)
		a, b := m.value(x)
		c, d := m.value(y)
		m.check(t, "product", x.Times(y), 2, minus(times(a, c), times(b, d)), plus(times(a, d), times(b, c)))
		m.check(t, "square", x.Squared(), 2, minus(times(a, a), times(b, b)), times(plus(a, a), b))

		x, y = m.element(2), m.element(2)
		a, b = m.value(x)
		c, d = m.value(y)
		m.check(t, "sum", x.Plus(y), 2, plus(a, c), plus(b, d))
		m.check(t, "difference", x.Minus(y), 2, minus(a, c), minus(b, d))
		m.check(t, "conjugate", x.Conj(), 2, a, new(big.Int).Neg(b))
		m.check(t, "canonical form", x.Canonical(), 1, a, b)
		if zero := a.Sign() == 0 && b.Sign() == 0; (x.IsZero() == 1) != zero {
			t.Fatalf("IsZero(%x) is not %v", x, zero)
		}
		swap := Choice(m.IntN(2))
		pair := [2]Element[F]{x, y}
		Swap(swap, &pair[0], &pair[1])
		if pair[swap] != x || pair[1-swap] != y {
			t.Fatalf("Swap(%d) is wrong", swap)
		}
	}
}

func TestInversesAndRoots(t *testing.T) {
	eachPrime(t, testInversesAndRoots[P434], testInversesAndRoots[P503], testInversesAndRoots[P610], testInversesAndRoots[P751])
}

func testInversesAndRoots[F Fp](t *testing.T) {
	m, one := newModel[F](), New[F](1, 0)
	if zero := (Element[F]{}); zero.Inverse().IsZero()&zero.InverseVarTime().IsZero()&zero.IsSquare() == 0 {
		t.Error("0 must be a square and its own inverse")
	}
	norm := func(a, b *big.Int) *big.Int { return plus(times(a, a), times(b, b)) }
	for range rounds(300) {
		x, y := m.element(2), m.element(2)
		if x.IsZero()|y.IsZero() == 1 {
			continue
		}
		u, v := x, y
		Invert(&u, &v)
		if x.Times(u).Equal(one)&y.Times(v).Equal(one)&x.Inverse().Equal(u)&x.InverseVarTime().Equal(u) == 0 {
			t.Fatalf("an inverse of %x or %x is wrong", x, y)
		}

		square := big.Jacobi(norm(m.value(x)), m.p) == 1
		if _, ok := x.Sqrt(); (ok == 1) != square || x.IsSquare() != ok {
			t.Fatalf("%x: want square = %v", x, square)
		}
		root, _ := x.Squared().Sqrt()
		a, b := m.value(root)
		if root.Equal(x)|root.Equal(x.Neg()) == 0 || square && big.Jacobi(a, m.p) < 0 || !square && big.Jacobi(b, m.p) > 0 {
			t.Fatalf("the root of the square of %x is %x", x, root)
		}
	}
}

func TestEncoding(t *testing.T) {
	eachPrime(t, testEncoding[P434], testEncoding[P503], testEncoding[P610], testEncoding[P751])
}

func testEncoding[F Fp](t *testing.T) {
	m := newModel[F]()
	for range rounds(1000) {
		raw := m.element(2)
		a, b := integer(raw.re), integer(raw.im)
		encoded := appendLimbs(appendLimbs(nil, raw.re), raw.im)
		x, ok := Decode[F](encoded)
		if reduced := a.Cmp(m.p) < 0 && b.Cmp(m.p) < 0; (ok == 1) != reduced {
			t.Fatalf("Decode(%x) reports %d", encoded, ok)
		} else if !reduced {
			continue
		}
		m.check(t, "decoded element", x, 2, a, b)
		if got := x.Append(nil); !bytes.Equal(got, encoded) {
			t.Fatalf("%x encodes again as %x", encoded, got)
		}
		if a.Sign() == 0 {
			a = b
		}
		if x.IsOdd() != Choice(a.Bit(0)) {
			t.Fatalf("the parity of %x is wrong", encoded)
		}
	}
}

// TestKernels compares the kernels that this processor runs with their portable
// twins, limb for limb, with and without aliasing.
func TestKernels(t *testing.T) {
	eachPrime(t, testKernels[P434], testKernels[P503], testKernels[P610], testKernels[P751])
}

func testKernels[F Fp](t *testing.T) {
	type kernel func(z, x, y *Element[F])
	m := newModel[F]()
	for name, k := range map[string]struct {
		bound        int64
		chosen, twin kernel
	}{
		"mul":    {12, (*Element[F]).Mul, mulGeneric[F]},
		"square": {12, func(z, x, _ *Element[F]) { z.Square(x) }, func(z, x, _ *Element[F]) { squareGeneric(z, x) }},
		"add":    {12, lazyAdd[F], lazyAddGeneric[F]},
		"sub":    {12, lazySub[F], lazySubGeneric[F]},
		"fpMul":  {12, func(z, x, y *Element[F]) { fpMul(&z.re, &x.re, &y.re) }, func(z, x, y *Element[F]) { fpMulGeneric(&z.re, &x.re, &y.re) }},
	} {
		for range rounds(2000) {
			operands := [3]Element[F]{m.element(k.bound), m.element(k.bound), m.element(k.bound)}
			for _, at := range [][3]int{{0, 1, 2}, {1, 1, 2}, {2, 1, 2}, {1, 1, 1}} {
				got, want := operands, operands
				k.chosen(&got[at[0]], &got[at[1]], &got[at[2]])
				k.twin(&want[at[0]], &want[at[1]], &want[at[2]])
				if got != want {
					t.Fatalf("%s%v of %x:\n got %x\nwant %x", name, at, operands, got, want)
				}
			}
		}
	}
}

func BenchmarkField(b *testing.B) {
	eachPrime(b, benchmarkField[P434], benchmarkField[P503], benchmarkField[P610], benchmarkField[P751])
}

func benchmarkField[F Fp](b *testing.B) {
	x, y := New[F](3, 5).Inverse(), New[F](7, 11).Inverse()
	benchmarkOp(b, "mul", func() { x.Mul(&x, &y) })
	benchmarkOp(b, "square", func() { x.Square(&x) })
	benchmarkOp(b, "inverse", func() { x = x.Inverse() })
}

func benchmarkOp(b *testing.B, name string, op func()) {
	b.Run(name, func(b *testing.B) {
		for b.Loop() {
			op()
		}
	})
}
