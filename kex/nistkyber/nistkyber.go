// Package nistkyber has the hybrids of the NIST curves with ML-KEM, and with Kyber
// as it stood in the third round of NIST's process.
package nistkyber

import (
	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/kex/classical"
	"github.com/hybridtls/hybridtls/kex/internal/lattice"
)

var p256, p384, p521 = classical.P256().KEM, classical.P384().KEM, classical.P521().KEM

// SecP256r1MLKEM768 returns the P-256 hybrid of RFC 10024.
func SecP256r1MLKEM768() hybrid.Group {
	return lattice.Hybrid(0x11EB, "SecP256r1MLKEM768", p256, lattice.MLKEM768)
}

// SecP384r1MLKEM1024 returns the P-384 hybrid of RFC 10024.
func SecP384r1MLKEM1024() hybrid.Group {
	return lattice.Hybrid(0x11ED, "SecP384r1MLKEM1024", p384, lattice.MLKEM1024)
}

// SecP256r1Kyber768Draft00 returns the forerunner of SecP256r1MLKEM768, for older peers.
func SecP256r1Kyber768Draft00() hybrid.Group {
	return lattice.Hybrid(0x639A, "SecP256r1Kyber768Draft00", p256, lattice.Kyber768)
}

// P256MLKEM512 returns Open Quantum Safe's p256_mlkem512.
func P256MLKEM512() hybrid.Group {
	return lattice.Hybrid(0x2F4B, "p256_mlkem512", p256, lattice.MLKEM512)
}

// P384MLKEM768 returns Open Quantum Safe's p384_mlkem768.
func P384MLKEM768() hybrid.Group {
	return lattice.Hybrid(0x2F4C, "p384_mlkem768", p384, lattice.MLKEM768)
}

// P521MLKEM1024 returns Open Quantum Safe's p521_mlkem1024.
func P521MLKEM1024() hybrid.Group {
	return lattice.Hybrid(0x2F4D, "p521_mlkem1024", p521, lattice.MLKEM1024)
}
