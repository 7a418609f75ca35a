// Package kex lists the key-exchange groups of the packages below it. The research
// groups are in neither list. A program that wants one imports kex/newhope,
// kex/ntruplus, kex/smaugt, kex/mceliece or, for SIKE, which is broken, kex/x448sike.
package kex

import (
	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/kex/classical"
	"github.com/hybridtls/hybridtls/kex/mlkem"
	"github.com/hybridtls/hybridtls/kex/nistkyber"
	"github.com/hybridtls/hybridtls/kex/x25519kyber"
	"github.com/hybridtls/hybridtls/kex/x448kyber"
)

// Default returns the groups that run when none is named, most preferred first.
func Default() []hybrid.Group {
	return []hybrid.Group{
		x25519kyber.X25519MLKEM768(),
		nistkyber.SecP256r1MLKEM768(),
		nistkyber.SecP384r1MLKEM1024(),
		x25519kyber.X25519Kyber768Draft00(),
		classical.X25519(),
		classical.P256(),
		classical.P384(),
		classical.P521(),
	}
}

// All returns the default groups, and then those that run only where named.
func All() []hybrid.Group {
	return append(Default(),
		x25519kyber.MLKEM512X25519(),
		x25519kyber.X25519MLKEM512(),
		x25519kyber.X25519Kyber512Draft00(),
		x25519kyber.X25519Kyber512(),
		x448kyber.MLKEM1024X448(),
		x448kyber.X448MLKEM768(),
		x448kyber.X448Kyber768(),
		nistkyber.SecP256r1Kyber768Draft00(),
		nistkyber.P256MLKEM512(),
		nistkyber.P384MLKEM768(),
		nistkyber.P521MLKEM1024(),
		mlkem.MLKEM512(),
		mlkem.MLKEM768(),
		mlkem.MLKEM1024(),
		classical.X448(),
	)
}
