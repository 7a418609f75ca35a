// Package lattice has the lattice KEMs from which the groups are put together.
package lattice

import (
	"crypto/tls"

	"github.com/cloudflare/circl/kem"
	"github.com/cloudflare/circl/kem/kyber/kyber512"
	"github.com/cloudflare/circl/kem/kyber/kyber768"
	"github.com/cloudflare/circl/kem/mlkem/mlkem1024"
	"github.com/cloudflare/circl/kem/mlkem/mlkem512"
	"github.com/cloudflare/circl/kem/mlkem/mlkem768"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/kex/internal/mlkem"
)

// ML-KEM is FIPS 203. Kyber is its third-round predecessor, which has the same
// sizes and gives other secrets.
var (
	MLKEM512  = faster(mlkem.MLKEM512, mlkem512.Scheme())
	MLKEM768  = faster(mlkem.MLKEM768, mlkem768.Scheme())
	MLKEM1024 = faster(mlkem.MLKEM1024, mlkem1024.Scheme())
	Kyber512  = hybrid.FromCircl(kyber512.Scheme())
	Kyber768  = hybrid.FromCircl(kyber768.Scheme())
)

// faster returns our ML-KEM where it has kernels, and circl's elsewhere.
func faster(ours *mlkem.Scheme, circl kem.Scheme) hybrid.KEM {
	if mlkem.Accelerated {
		return ours
	}
	return hybrid.FromCircl(circl)
}

// Hybrid returns a post-quantum group of two parts in their order on the wire,
// which the name does not always give.
func Hybrid(id tls.CurveID, name string, first, second hybrid.KEM) hybrid.Group {
	return hybrid.Group{ID: id, Name: name, KEM: hybrid.Combine(first, second), Class: hybrid.PostQuantum}
}
