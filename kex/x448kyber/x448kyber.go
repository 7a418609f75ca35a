// Package x448kyber has the hybrids of X448 with ML-KEM, and with Kyber as it
// stood in the third round of NIST's process. They run only where named.
package x448kyber

import (
	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/kex/classical"
	"github.com/hybridtls/hybridtls/kex/internal/lattice"
)

var x448 = classical.X448().KEM

// MLKEM1024X448 returns the group of draft-preussmattsson-tls-mlkem1024-x448.
func MLKEM1024X448() hybrid.Group {
	return lattice.Hybrid(0x11EF, "MLKEM1024X448", lattice.MLKEM1024, x448)
}

// X448MLKEM768 returns Open Quantum Safe's x448_mlkem768.
func X448MLKEM768() hybrid.Group {
	return lattice.Hybrid(0x2FB7, "x448_mlkem768", lattice.MLKEM768, x448)
}

// X448Kyber768 returns Open Quantum Safe's x448_kyber768.
func X448Kyber768() hybrid.Group {
	return lattice.Hybrid(0x2F90, "x448_kyber768", x448, lattice.Kyber768)
}
