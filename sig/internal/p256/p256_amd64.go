//go:build !purego

package p256

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/fips140"
	"math/big"
	"sync"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"
	"golang.org/x/sys/cpu"
)

var hasKernels = cpu.X86.HasADX && cpu.X86.HasBMI2

// Verify is [ecdsa.VerifyASN1]. For P-256 with a digest of 32 bytes, it follows
// FIPS 186-5, Section 6.4.2, itself.
func Verify(key *ecdsa.PublicKey, digest, signature []byte) bool {
	if !hasKernels || fips140.Enabled() || key.Curve != elliptic.P256() || len(digest) != 32 {
		return ecdsa.VerifyASN1(key, digest, signature)
	}
	curve := key.Curve.Params()
	encoded, err := key.Bytes() // fails unless the point is on the curve
	r, s, ok := parseSignature(signature, curve.N)
	if err != nil || !ok {
		return false
	}
	inverse, u, v := s.ModInverse(s, curve.N), new(big.Int).SetBytes(digest), new(big.Int)
	u.Mod(u.Mul(u, inverse), curve.N)
	v.Mod(v.Mul(r, inverse), curve.N)
	var multiples [1 << (keyWindow - 2)]point
	oddMultiples(multiples[:], affine(new(big.Int).SetBytes(encoded[1:33]), new(big.Int).SetBytes(encoded[33:])))
	sum := combineVarTime(u, baseMultiples(), v, multiples[:])
	if sum.infinite() {
		return false
	}
	// The x that is r modulo n is X/Z². There are at most two to try.
	var zz element
	mul(&zz, &sum[2], &sum[2])
	for x := r; x.Cmp(curve.P) < 0; x.Add(x, curve.N) {
		scaled := newElement(x)
		if mul(&scaled, &scaled, &zz); scaled == sum[0] {
			return true
		}
	}
	return false
}

// parseSignature takes strict DER of two integers in [1, n).
func parseSignature(signature cryptobyte.String, n *big.Int) (r, s *big.Int, ok bool) {
	var pair cryptobyte.String
	integer := func(into *big.Int) bool { return pair.ReadASN1Integer(into) && into.Sign() > 0 && into.Cmp(n) < 0 }
	r, s = new(big.Int), new(big.Int)
	ok = signature.ReadASN1(&pair, asn1.SEQUENCE) && signature.Empty() && integer(r) && integer(s) && pair.Empty()
	return r, s, ok
}

// These are the widths of the signed digits. Each needs a table of 2^(width−2) points.
const keyWindow, baseWindow = 5, 9

var baseMultiples = sync.OnceValue(func() []point {
	curve, table := elliptic.P256().Params(), make([]point, 1<<(baseWindow-2))
	oddMultiples(table, affine(curve.Gx, curve.Gy))
	return table
})
