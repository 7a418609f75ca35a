//go:build !purego

package field

import "testing"

func needAVX2(t *testing.T) {
	if !useAVX2 {
		t.Skip("this processor has no AVX2")
	}
}

func TestPairsWithoutAVX2(t *testing.T) {
	needAVX2(t)
	useAVX2 = false
	defer func() { useAVX2 = true }()
	TestPairs(t)
}

// TestLargestDigits fills the columns of a product as far as the weights allow,
// which random operands never do, and compares it with the portable twin's.
func TestLargestDigits(t *testing.T) {
	needAVX2(t)
	eachPrime(t, testLargestDigits[P434], testLargestDigits[P503], testLargestDigits[P610], testLargestDigits[P751])
}

func testLargestDigits[F Fp](t *testing.T) {
	m := newModel[F]()
	top := m.p.BitLen() / digitBits
	topDigit := int32(1) << ((m.p.BitLen() - 1) % digitBits)
	// Each bit of signs makes one part negative.
	largest := func(weight int32, signs int) (x Pair[F]) {
		for part := range 4 {
			factor := weight * int32(1-signs>>part&1*2)
			for i := range top {
				*x.digit(part, i) = factor << (digitBits - 1)
			}
			*x.digit(part, top) = factor * (topDigit - 1)
		}
		return x
	}
	check := func(got, x, y Pair[F]) {
		t.Helper()
		var u, v, want Pair[F]
		u.first, u.second = x.Split()
		v.first, v.second = y.Split()
		want.mulGeneric(&u, &v)
		if first, second := got.Split(); first.Equal(want.first)&second.Equal(want.second) == 0 {
			t.Fatalf("the product of %x and %x is wrong", x, y)
		}
		for part := range 4 {
			for i := range modulusOf[F]().digits {
				limit := int32(1) << (digitBits - 1)
				if i >= top {
					limit = topDigit >> ((i - top) * digitBits)
				}
				if digit := *got.digit(part, i); max(digit, -digit) > limit {
					t.Fatalf("the product of %x and %x has a weight above 1", x, y)
				}
			}
		}
	}
	for signs := range 1 << 8 {
		var z Pair[F]
		for _, weights := range [][2]int32{{3, 3}, {4, 2}, {2, 4}} {
			x, y := largest(weights[0], signs), largest(weights[1], signs>>4)
			z.Mul(&x, &y)
			check(z, x, y)
		}
		x := largest(3, signs)
		z.Square(&x)
		check(z, x, x)
	}
}
