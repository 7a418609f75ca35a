// Package lattice has the lattice KEMs from which the groups are put together.
package lattice

import (
	"crypto/tls"

	"github.com/cloudflare/circl/kem/kyber/kyber512"
	"github.com/cloudflare/circl/kem/kyber/kyber768"
	"github.com/cloudflare/circl/kem/mlkem/mlkem1024"
	"github.com/cloudflare/circl/kem/mlkem/mlkem512"
	"github.com/cloudflare/circl/kem/mlkem/mlkem768"

	"github.com/hybridtls/hybridtls/hybrid"
)

// ML-KEM is FIPS 203. Kyber is its third-round predecessor, which has the same
// sizes and gives other secrets.
var (
	MLKEM512  = hybrid.FromCircl(mlkem512.Scheme())
	MLKEM768  = hybrid.FromCircl(mlkem768.Scheme())
	MLKEM1024 = hybrid.FromCircl(mlkem1024.Scheme())
	Kyber512  = hybrid.FromCircl(kyber512.Scheme())
	Kyber768  = hybrid.FromCircl(kyber768.Scheme())
)

// Hybrid returns a post-quantum group of two parts in their order on the wire,
// which the name does not always give.
func Hybrid(id tls.CurveID, name string, first, second hybrid.KEM) hybrid.Group {
	return hybrid.Group{ID: id, Name: name, KEM: hybrid.Combine(first, second), Class: hybrid.PostQuantum}
}
