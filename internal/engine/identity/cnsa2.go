package identity

import (
	"crypto/x509"
	"slices"

	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/pki/certpath"
)

// CNSA2Path reports whether every key of a verified path is of ML-DSA-87, and so every signature that was checked.
func CNSA2Path(path []*x509.Certificate) bool {
	return !slices.ContainsFunc(path, func(cert *x509.Certificate) bool { return !settings.CNSA2Scheme.Accepts(cert.PublicKey) })
}

// CNSA2Chain is [CNSA2Path] for a chain in DER as we present it, which may lack its root.
func CNSA2Chain(set *certpath.Set, chain [][]byte) bool {
	certs, err := parseChain(set, nil, chain)
	return err == nil && cnsa2Chain(set, certs)
}

func cnsa2Chain(set *certpath.Set, chain []*x509.Certificate) bool {
	return len(chain) > 0 && CNSA2Path(chain) && !slices.ContainsFunc(chain, func(cert *x509.Certificate) bool {
		code, _ := set.SignedWith(cert)
		return code != settings.CNSA2Scheme.CodePoint()
	})
}
