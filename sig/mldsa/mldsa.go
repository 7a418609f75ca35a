// Package mldsa is ML-DSA (FIPS 204) for TLS 1.3 and X.509, on every supported
// Go release. It signs and verifies with circl, and signs in the hedged mode
// with an empty context.
//
// Public keys are circl's on Go 1.26. From Go 1.27 they are crypto/mldsa's, so
// crypto/tls can use the keys from this package, and the schemes take the keys
// that crypto/x509 parses. circl's keys are accepted on every release.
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

	"github.com/hybridtls/hybridtls/sig"
)

// MLDSA44 returns mldsa44, of NIST category 2.
func MLDSA44() sig.X509Scheme { return scheme44 }

// MLDSA65 returns mldsa65, of NIST category 3.
func MLDSA65() sig.X509Scheme { return scheme65 }

// MLDSA87 returns mldsa87, of NIST category 5.
func MLDSA87() sig.X509Scheme { return scheme87 }

var (
	scheme44 = newScheme("mldsa44", 0x0904, 17, mldsa44.Scheme(), mldsa44.SignTo)
	scheme65 = newScheme("mldsa65", 0x0905, 18, mldsa65.Scheme(), mldsa65.SignTo)
	scheme87 = newScheme("mldsa87", 0x0906, 19, mldsa87.Scheme(), mldsa87.SignTo)
)

type scheme struct {
	sig.X509Scheme // handles circl's keys
	circl          sign.Scheme

	// signHedged exists because circl's Scheme only signs deterministically.
	signHedged func(key sign.PrivateKey, message, signature []byte) error
}

func newScheme[K sign.PrivateKey](name string, code tls.SignatureScheme, lastArc int, circl sign.Scheme,
	signTo func(key K, message, context []byte, hedged bool, signature []byte) error) *scheme {
	oid := asn1.ObjectIdentifier{2, 16, 840, 1, 101, 3, 4, 3, lastArc}
	return &scheme{
		X509Scheme: sig.FromCircl(circl, sig.Identity{Name: name, CodePoint: code, OID: oid, PostQuantum: true}),
		circl:      circl,
		signHedged: func(key sign.PrivateKey, message, signature []byte) error {
			return signTo(key.(K), message, nil, true, signature)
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
	return crypto.SignMessage(key, rand.Reader, message, crypto.Hash(0))
}
