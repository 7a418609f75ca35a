// Package x25519kyber has the hybrids of X25519 with ML-KEM, and with Kyber as it
// stood in the third round of NIST's process. [X25519MLKEM768] is the standard
// one, and the first choice of tlsext.
package x25519kyber

import (
	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/kex/classical"
	"github.com/hybridtls/hybridtls/kex/internal/lattice"
)

var x25519 = classical.X25519().KEM

// X25519MLKEM768 returns the group of RFC 10024.
func X25519MLKEM768() hybrid.Group {
	return lattice.Hybrid(0x11EC, "X25519MLKEM768", lattice.MLKEM768, x25519)
}

// X25519Kyber768Draft00 returns the forerunner of X25519MLKEM768, for older peers.
func X25519Kyber768Draft00() hybrid.Group {
	return lattice.Hybrid(0x6399, "X25519Kyber768Draft00", x25519, lattice.Kyber768)
}

// MLKEM512X25519 returns the smaller ML-KEM hybrid at IANA's code point.
func MLKEM512X25519() hybrid.Group {
	return lattice.Hybrid(0x11EA, "MLKEM512X25519", lattice.MLKEM512, x25519)
}

// X25519MLKEM512 returns x25519_mlkem512: MLKEM512X25519 at Open Quantum Safe's code point.
func X25519MLKEM512() hybrid.Group {
	return lattice.Hybrid(0x2FB6, "x25519_mlkem512", lattice.MLKEM512, x25519)
}

// X25519Kyber512Draft00 returns the smaller Kyber hybrid at Cloudflare's code point.
func X25519Kyber512Draft00() hybrid.Group {
	return lattice.Hybrid(0xFE30, "X25519Kyber512Draft00", x25519, lattice.Kyber512)
}

// X25519Kyber512 returns x25519_kyber512: X25519Kyber512Draft00 at Open Quantum Safe's code point.
func X25519Kyber512() hybrid.Group {
	return lattice.Hybrid(0x2F39, "x25519_kyber512", x25519, lattice.Kyber512)
}
