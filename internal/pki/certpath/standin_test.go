package certpath

import (
	"math/big"
	"testing"
)

func TestStandInKey(t *testing.T) {
	if standInSignature(); standInKey.N.BitLen() != 2048 || standInKey.E != 3 {
		t.Errorf("the modulus has %d bits, and the exponent is %d", standInKey.N.BitLen(), standInKey.E)
	}
	p := randomFactor(683, big.NewInt(3))
	if !p.ProbablyPrime(8) || p.BitLen() != 683 || new(big.Int).Mod(standInKey.N, p).Sign() == 0 {
		t.Error("a factor is not a fresh prime of 683 bits")
	}
}

// BenchmarkStandInPrimes is nearly all that the stand-in adds to a program's start.
func BenchmarkStandInPrimes(b *testing.B) {
	for b.Loop() {
		for _, bits := range standInFactorBits {
			randomFactor(bits, big.NewInt(3))
		}
	}
}
