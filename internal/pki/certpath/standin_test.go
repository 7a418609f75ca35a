package certpath

import (
	"math/big"
	"testing"
)

func TestStandInKey(t *testing.T) {
	if sound.signature(); sound.key.N.BitLen() != 2048 || sound.key.E != 3 {
		t.Errorf("the modulus has %d bits, and the exponent is %d", sound.key.N.BitLen(), sound.key.E)
	}
	p := randomFactor(683, big.NewInt(3))
	if !p.ProbablyPrime(8) || p.BitLen() != 683 || new(big.Int).Mod(sound.key.N, p).Sign() == 0 {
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
