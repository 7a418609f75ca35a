// Package mldsa is ML-DSA (FIPS 204) for TLS 1.3 and X.509, on every supported
// Go release. It signs in the hedged mode with an empty context. The code is
// our own on amd64 with AVX2 and on arm64, and circl's elsewhere.
//
// Public keys are circl's on Go 1.26. From Go 1.27 they are crypto/mldsa's, so
// crypto/tls can use the keys from this package, and the schemes take the keys
// that crypto/x509 parses. circl's keys are accepted on every release. The
// private keys of those two packages sign with their own code.
package mldsa

import (
	"crypto"
	"crypto/rand"
	"crypto/tls"
	"encoding/asn1"
	"fmt"

	"github.com/cloudflare/circl/sign"
	"github.com/cloudflare/circl/sign/mldsa/mldsa44"
	"github.com/cloudflare/circl/sign/mldsa/mldsa65"
	"github.com/cloudflare/circl/sign/mldsa/mldsa87"

	"github.com/hybridtls/hybridtls/internal/sidecar"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/internal/fips204"
)

// MLDSA44 returns mldsa44, of NIST category 2.
func MLDSA44() sig.X509Scheme { return scheme44 }

// MLDSA65 returns mldsa65, of NIST category 3.
func MLDSA65() sig.X509Scheme { return scheme65 }

// MLDSA87 returns mldsa87, of NIST category 5.
func MLDSA87() sig.X509Scheme { return scheme87 }

var (
	scheme44 = newScheme[mldsa44.PublicKey]("mldsa44", 0x0904, 17, fips204.MLDSA44)
	scheme65 = newScheme[mldsa65.PublicKey]("mldsa65", 0x0905, 18, fips204.MLDSA65)
	scheme87 = newScheme[mldsa87.PublicKey]("mldsa87", 0x0906, 19, fips204.MLDSA87)
)

type scheme struct {
	sig.X509Scheme // handles circl's keys
	set            *fips204.Set

	// besideCircl returns nil for any but one of circl's keys of this set.
	besideCircl func(key crypto.PublicKey) *verifier
}

// newScheme takes the type of circl's public keys.
func newScheme[K any](name string, code tls.SignatureScheme, lastArc int, set *fips204.Set) *scheme {
	oid := asn1.ObjectIdentifier{2, 16, 840, 1, 101, 3, 4, 3, lastArc}
	var verifiers sidecar.Map[K, verifier]
	return &scheme{
		X509Scheme: sig.FromCircl(set.Circl, sig.Identity{Name: name, CodePoint: code, OID: oid, PostQuantum: true}),
		set:        set,
		besideCircl: func(key crypto.PublicKey) *verifier {
			if k, ok := key.(*K); ok && k != nil {
				return verifiers.Of(k)
			}
			return nil
		},
	}
}

func (s *scheme) GenerateKey() (crypto.Signer, error) {
	seed := make([]byte, seedSize)
	rand.Read(seed)
	return s.newPrivateKey(seed, nil)
}

func (s *scheme) Sign(key crypto.Signer, message []byte) ([]byte, error) {
	if !s.Accepts(key.Public()) {
		return nil, fmt.Errorf("mldsa: this %T is not a key for %s", key, s.Name())
	}
	switch key.(type) {
	case *mldsa44.PrivateKey, *mldsa65.PrivateKey, *mldsa87.PrivateKey: // their own Sign does not hedge
		return s.set.SignWithCircl(key.(sign.PrivateKey), message, nil)
	}
	return crypto.SignMessage(key, rand.Reader, message, crypto.Hash(0))
}
