// Package format reads and writes keys, certificates, requests and revocation lists
// of any signature scheme, in DER, PEM and PKCS #7, #8 and #12. It trusts nothing.
package format

import (
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"encoding/asn1"
	"slices"
	"sync"

	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/composite"
	"github.com/hybridtls/hybridtls/sig/ecdsafalcon"
	"github.com/hybridtls/hybridtls/sig/ed448"
	"github.com/hybridtls/hybridtls/sig/falcon"
	"github.com/hybridtls/hybridtls/sig/mldsa"
	"github.com/hybridtls/hybridtls/sig/slhdsa"
	"github.com/hybridtls/hybridtls/sig/xmss"
)

// A Table is the schemes whose keys and signatures are understood. It never
// changes, and is safe for concurrent use. Keep it rather than make one for
// each use: it remembers the signatures between CAs that it has verified.
type Table struct {
	schemes []sig.Scheme // those that can sign a handshake
	caOnly  []sig.Scheme
	all     []sig.Scheme
	byOID   map[string]sig.X509Scheme // by the DER of the OID
	cache   cache
}

// Builtin returns the table of ML-DSA, Falcon, ECDSA with Falcon, composite
// ML-DSA, SLH-DSA, XMSS, the schemes of [sig.Classical], and Ed448.
func Builtin() *Table { return builtin() }

var builtin = sync.OnceValue(func() *Table {
	var standard []sig.Scheme
	for _, scheme := range slices.Concat(composite.All(), slhdsa.All(), xmss.All()) {
		standard = append(standard, scheme)
	}
	return newTable(slices.Concat([]sig.Scheme{
		mldsa.MLDSA44(), mldsa.MLDSA65(), mldsa.MLDSA87(),
		falcon.Falcon512(), falcon.Falcon1024(), falcon.FalconPadded512(), falcon.FalconPadded1024(),
		ecdsafalcon.P256Falcon512(), ecdsafalcon.P521Falcon1024(),
		ecdsafalcon.P256FalconPadded512(), ecdsafalcon.P521FalconPadded1024(),
	}, standard, sig.Classical(), []sig.Scheme{ed448.Ed448()}))
})

// With returns a table of the given schemes and the built-in ones. Those that
// are a [sig.X509Scheme] bring their encodings. Where two schemes have the same
// code point or OID, the one given first wins, and a built-in one loses.
func With(schemes ...sig.Scheme) *Table {
	return newTable(slices.Concat(schemes, Builtin().schemes, Builtin().caOnly))
}

func newTable(schemes []sig.Scheme) *Table {
	s := &Table{byOID: make(map[string]sig.X509Scheme)}
	var classical []sig.Scheme
	taken := make(map[tls.SignatureScheme]bool)
	for _, scheme := range schemes {
		if scheme == nil || taken[scheme.CodePoint()] {
			continue
		}
		taken[scheme.CodePoint()] = true
		switch {
		case sig.CAOnly(scheme):
			s.caOnly = append(s.caOnly, scheme)
		case scheme.PostQuantum():
			s.schemes = append(s.schemes, scheme)
		default:
			classical = append(classical, scheme)
		}
		if x, ok := scheme.(sig.X509Scheme); ok {
			for _, oid := range x.OIDs() {
				// An invalid OID is in no file, and is reported on writing one.
				if der, err := asn1.Marshal(oid); err == nil && s.byOID[string(der)] == nil {
					s.byOID[string(der)] = sig.Family(x)
				}
			}
		}
	}
	s.schemes = append(s.schemes, classical...)
	s.all = slices.Concat(s.schemes, s.caOnly)
	return s
}

// Schemes returns the schemes of the table that can sign a handshake, the post-quantum ones first.
func (s *Table) Schemes() []sig.Scheme { return slices.Clone(s.schemes) }

// AllSchemes returns [Table.Schemes], and then those that are for CAs only.
func (s *Table) AllSchemes() []sig.Scheme { return slices.Clone(s.all) }

// SchemeOf returns the first scheme that accepts key, or nil.
func (s *Table) SchemeOf(key crypto.PublicKey) sig.Scheme {
	for _, scheme := range s.all {
		if scheme.Accepts(key) {
			return scheme
		}
	}
	return nil
}

// SchemeFor returns the scheme that has a code point, or nil. It also finds a
// [sig.Family], which is all that [Table.SignedWith] can tell of some signatures.
func (s *Table) SchemeFor(code tls.SignatureScheme) sig.Scheme {
	for _, scheme := range s.all {
		if scheme.CodePoint() == code {
			return scheme
		}
		if x, ok := scheme.(sig.X509Scheme); ok && sig.Family(x).CodePoint() == code {
			return sig.Family(x)
		}
	}
	return nil
}

// encoderOf returns the scheme that encodes key, or nil to leave it to crypto/x509.
func (s *Table) encoderOf(key crypto.PublicKey) sig.X509Scheme {
	for _, scheme := range s.all {
		if x, ok := scheme.(sig.X509Scheme); ok && x.Accepts(key) {
			return x
		}
	}
	return nil
}

// SignedWith returns the TLS code point of the algorithm with which cert was
// signed, or 0 if it has none, and whether that algorithm is post-quantum. It
// does not check the signature. ECDSA is named by its hash, whatever the curve,
// and XMSS by its [sig.Family], since only the issuer's key has the parameter set.
func (s *Table) SignedWith(cert *x509.Certificate) (code tls.SignatureScheme, postQuantum bool) {
	if code, ok := classicalCodes[cert.SignatureAlgorithm]; ok {
		return code, false
	}
	if scheme := s.SignatureScheme(cert.Raw); scheme != nil {
		return scheme.CodePoint(), scheme.PostQuantum()
	}
	return 0, false
}

var classicalCodes = map[x509.SignatureAlgorithm]tls.SignatureScheme{
	x509.SHA1WithRSA:      tls.PKCS1WithSHA1,
	x509.SHA256WithRSA:    tls.PKCS1WithSHA256,
	x509.SHA384WithRSA:    tls.PKCS1WithSHA384,
	x509.SHA512WithRSA:    tls.PKCS1WithSHA512,
	x509.SHA256WithRSAPSS: tls.PSSWithSHA256,
	x509.SHA384WithRSAPSS: tls.PSSWithSHA384,
	x509.SHA512WithRSAPSS: tls.PSSWithSHA512,
	x509.ECDSAWithSHA1:    tls.ECDSAWithSHA1,
	x509.ECDSAWithSHA256:  tls.ECDSAWithP256AndSHA256,
	x509.ECDSAWithSHA384:  tls.ECDSAWithP384AndSHA384,
	x509.ECDSAWithSHA512:  tls.ECDSAWithP521AndSHA512,
	x509.PureEd25519:      tls.Ed25519,
}
