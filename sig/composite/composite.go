// Package composite is Composite ML-DSA (RFC 10073), in which one key is an
// ML-DSA key and a traditional one. A signature is valid only if both of its
// halves are, so it holds as long as either algorithm does.
//
// It has the sixteen combinations that need no Brainpool curve, and signs with
// an empty context. Its TLS code points are from the range for private use.
package composite

import (
	"crypto"
	"crypto/sha256"
	"crypto/sha3"
	"crypto/sha512"
	"crypto/tls"
	"encoding/asn1"
	"slices"
	"strings"

	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/internal/fips204"
)

// All returns every combination, in the order of their OIDs.
func All() []sig.X509Scheme {
	list := make([]sig.X509Scheme, len(schemes))
	for i, s := range schemes {
		list[i] = s
	}
	return list
}

// MLDSA44P256 returns mldsa44_p256.
func MLDSA44P256() sig.X509Scheme { return Named("mldsa44_p256") }

// MLDSA44Ed25519 returns mldsa44_ed25519.
func MLDSA44Ed25519() sig.X509Scheme { return Named("mldsa44_ed25519") }

// MLDSA65P256 returns mldsa65_p256.
func MLDSA65P256() sig.X509Scheme { return Named("mldsa65_p256") }

// MLDSA65Ed25519 returns mldsa65_ed25519.
func MLDSA65Ed25519() sig.X509Scheme { return Named("mldsa65_ed25519") }

// MLDSA87P384 returns mldsa87_p384.
func MLDSA87P384() sig.X509Scheme { return Named("mldsa87_p384") }

// MLDSA87Ed448 returns mldsa87_ed448.
func MLDSA87Ed448() sig.X509Scheme { return Named("mldsa87_ed448") }

// Named returns the combination with a name such as "mldsa65_rsa3072_pss", or nil.
func Named(name string) sig.X509Scheme {
	for _, s := range schemes {
		if s.name == name {
			return s
		}
	}
	return nil
}

var schemes = []*scheme{
	{"mldsa44_rsa2048_pss", 37, "MLDSA44-RSA2048-PSS-SHA256", fips204.MLDSA44, rsaPSS(2048, crypto.SHA256)},
	{"mldsa44_rsa2048_pkcs1", 38, "MLDSA44-RSA2048-PKCS15-SHA256", fips204.MLDSA44, rsaPKCS1(2048, crypto.SHA256)},
	{"mldsa44_ed25519", 39, "MLDSA44-Ed25519-SHA512", fips204.MLDSA44, edwards25519},
	{"mldsa44_p256", 40, "MLDSA44-ECDSA-P256-SHA256", fips204.MLDSA44, p256},
	{"mldsa65_rsa3072_pss", 41, "MLDSA65-RSA3072-PSS-SHA512", fips204.MLDSA65, rsaPSS(3072, crypto.SHA256)},
	{"mldsa65_rsa3072_pkcs1", 42, "MLDSA65-RSA3072-PKCS15-SHA512", fips204.MLDSA65, rsaPKCS1(3072, crypto.SHA256)},
	{"mldsa65_rsa4096_pss", 43, "MLDSA65-RSA4096-PSS-SHA512", fips204.MLDSA65, rsaPSS(4096, crypto.SHA384)},
	{"mldsa65_rsa4096_pkcs1", 44, "MLDSA65-RSA4096-PKCS15-SHA512", fips204.MLDSA65, rsaPKCS1(4096, crypto.SHA384)},
	{"mldsa65_p256", 45, "MLDSA65-ECDSA-P256-SHA512", fips204.MLDSA65, p256},
	{"mldsa65_p384", 46, "MLDSA65-ECDSA-P384-SHA512", fips204.MLDSA65, p384},
	{"mldsa65_ed25519", 48, "MLDSA65-Ed25519-SHA512", fips204.MLDSA65, edwards25519},
	{"mldsa87_p384", 49, "MLDSA87-ECDSA-P384-SHA512", fips204.MLDSA87, p384},
	{"mldsa87_ed448", 51, "MLDSA87-Ed448-SHAKE256", fips204.MLDSA87, edwards448},
	{"mldsa87_rsa3072_pss", 52, "MLDSA87-RSA3072-PSS-SHA512", fips204.MLDSA87, rsaPSS(3072, crypto.SHA256)},
	{"mldsa87_rsa4096_pss", 53, "MLDSA87-RSA4096-PSS-SHA512", fips204.MLDSA87, rsaPSS(4096, crypto.SHA384)},
	{"mldsa87_p521", 54, "MLDSA87-ECDSA-P521-SHA512", fips204.MLDSA87, p521},
}

type scheme struct {
	name        string
	arc         int    // under 1.3.6.1.5.5.7.6
	algorithm   string // the label without its first word; it ends with the pre-hash
	mldsa       *fips204.Set
	traditional traditional
}

func (s *scheme) Name() string                   { return s.name }
func (s *scheme) CodePoint() tls.SignatureScheme { return tls.SignatureScheme(0xFF80 + s.arc) }
func (s *scheme) PostQuantum() bool              { return true }

func (s *scheme) OIDs() []asn1.ObjectIdentifier {
	return []asn1.ObjectIdentifier{{1, 3, 6, 1, 5, 5, 7, 6, s.arc}}
}

// label binds both halves to this combination. It is also ML-DSA's context.
func (s *scheme) label() []byte { return []byte("COMPSIG-" + s.algorithm) }

// representative is M', which both halves sign: Prefix, Label, len(ctx), ctx and PH(M).
func (s *scheme) representative(message []byte) []byte {
	return slices.Concat([]byte("CompositeAlgorithmSignatures2025"), s.label(), []byte{0}, s.preHash(message))
}

func (s *scheme) preHash(message []byte) []byte {
	switch {
	case strings.HasSuffix(s.algorithm, "-SHA256"):
		return new(sha256.Sum256(message))[:]
	case strings.HasSuffix(s.algorithm, "-SHA512"):
		return new(sha512.Sum512(message))[:]
	}
	return sha3.SumSHAKE256(message, 64)
}
