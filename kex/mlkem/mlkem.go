// Package mlkem has ML-KEM (FIPS 203) as groups of its own. With no curve beside
// it they rest on one assumption alone, so they run only where named.
package mlkem

import (
	"crypto/tls"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/kex/internal/lattice"
)

// MLKEM512 returns ML-KEM-512.
func MLKEM512() hybrid.Group { return group(0x0200, "MLKEM512", lattice.MLKEM512) }

// MLKEM768 returns ML-KEM-768.
func MLKEM768() hybrid.Group { return group(0x0201, "MLKEM768", lattice.MLKEM768) }

// MLKEM1024 returns ML-KEM-1024.
func MLKEM1024() hybrid.Group { return group(0x0202, "MLKEM1024", lattice.MLKEM1024) }

func group(id tls.CurveID, name string, kem hybrid.KEM) hybrid.Group {
	return hybrid.Group{ID: id, Name: name, KEM: kem, Class: hybrid.PostQuantum}
}
