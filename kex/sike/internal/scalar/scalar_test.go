package scalar

import (
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"
)

func fromBig(n *big.Int) Int {
	b := n.Bytes()
	slices.Reverse(b)
	return FromBytes(b)
}

func TestRing(t *testing.T) {
	source := rand.NewChaCha8([32]byte{})
	for prime, exponents := range map[int][]int{2: {216, 250, 305, 372}, 3: {137, 159, 192, 239}} {
		for _, exponent := range exponents {
			r := NewRing(prime, exponent)
			modulus := new(big.Int).Exp(big.NewInt(int64(prime)), big.NewInt(int64(exponent)), nil)
			values := []*big.Int{big.NewInt(-1), big.NewInt(-2), big.NewInt(0), big.NewInt(1), big.NewInt(6)}
			for range 20 {
				b := make([]byte, 64)
				source.Read(b)
				values = append(values, new(big.Int).SetBytes(b))
			}
			for _, x := range values {
				x.Mod(x, modulus)
			}
			if r.Bits != values[0].BitLen() || !r.Contains(fromBig(values[0])) || r.Contains(fromBig(modulus)) {
				t.Errorf("%d^%d: the range is wrong", prime, exponent)
			}

			for _, x := range values {
				check := func(what string, got Int, want *big.Int) {
					if got != fromBig(want.Mod(want, modulus)) {
						t.Fatalf("%d^%d: %s of %x is %x, want %x", prime, exponent, what, x, got, want)
					}
				}
				for _, y := range values {
					check("a sum", r.Add(fromBig(x), fromBig(y)), new(big.Int).Add(x, y))
					check("a difference", r.Sub(fromBig(x), fromBig(y)), new(big.Int).Sub(x, y))
					check("a product", r.Mul(fromBig(x), fromBig(y)), new(big.Int).Mul(x, y))
				}
				inverse := new(big.Int).ModInverse(x, modulus)
				if r.IsUnitVarTime(fromBig(x)) != (inverse != nil) {
					t.Fatalf("%d^%d: IsUnitVarTime(%x) is wrong", prime, exponent, x)
				}
				if inverse != nil {
					check("the inverse", r.Inverse(fromBig(x)), inverse)
				}
			}
		}
	}
}
