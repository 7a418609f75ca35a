package settings

import (
	"crypto/tls"
	"fmt"
	"sync"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/internal/pki/certpath"
	"github.com/hybridtls/hybridtls/kex"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/ecdsafalcon"
	"github.com/hybridtls/hybridtls/sig/falcon"
	"github.com/hybridtls/hybridtls/sig/mldsa"
)

var (
	defaultGroups = kex.Default()
	allGroups     = kex.All()
	allSchemes    = sync.OnceValue(func() []sig.Scheme { return certpath.Builtin().Schemes() })
)

// defaultSchemes lists what a peer may sign with when no scheme is named, in the
// order of the hello. A built-in scheme without a row runs only where it is named.
//
// A side that trusts only the system's roots offers only the rows marked system.
// A peer may have a private chain beside its public one, and would present that
// if we offered its scheme. No public CA issues Falcon certificates, and before
// Go 1.27 crypto/x509 cannot use an ML-DSA root that the system has.
var defaultSchemes = []struct {
	scheme sig.Scheme
	system bool
}{
	{mldsa.MLDSA44(), x509HasMLDSA},
	{mldsa.MLDSA65(), x509HasMLDSA},
	{mldsa.MLDSA87(), x509HasMLDSA},
	{falcon.Falcon512(), false},
	{falcon.Falcon1024(), false},
	{falcon.FalconPadded512(), false},
	{falcon.FalconPadded1024(), false},
	{ecdsafalcon.P256Falcon512(), false},
	{ecdsafalcon.P521Falcon1024(), false},
	{ecdsafalcon.P256FalconPadded512(), false},
	{ecdsafalcon.P521FalconPadded1024(), false},
	{sig.ECDSAP256(), true},
	{sig.RSAPSS256(), true},
	{sig.Ed25519(), true},
	{sig.RSAPSS384(), true},
	{sig.RSAPSS512(), true},
	{sig.ECDSAP384(), true},
	{sig.ECDSAP521(), true},
}

var (
	// DefaultSchemes returns every row of [defaultSchemes].
	DefaultSchemes = sync.OnceValue(func() []sig.Scheme { return listSchemes(false) })

	systemSchemes = sync.OnceValue(func() []sig.Scheme { return listSchemes(true) })
)

func listSchemes(systemOnly bool) (list []sig.Scheme) {
	for _, row := range defaultSchemes {
		if row.system || !systemOnly {
			list = append(list, row.scheme)
		}
	}
	return list
}

// PKCS1Schemes may sign certificates in TLS 1.3, but not handshakes.
var PKCS1Schemes = []tls.SignatureScheme{tls.PKCS1WithSHA256, tls.PKCS1WithSHA384, tls.PKCS1WithSHA512}

// ClassicalChainSchemes are the signatures that any peer knows in a chain. SHA-1
// is among them for the sake of old roots, whose own signature nobody checks.
var ClassicalChainSchemes = append([]tls.SignatureScheme{
	tls.ECDSAWithP256AndSHA256, tls.ECDSAWithP384AndSHA384, tls.ECDSAWithP521AndSHA512, tls.Ed25519,
	tls.PSSWithSHA256, tls.PSSWithSHA384, tls.PSSWithSHA512, tls.PKCS1WithSHA1, tls.ECDSAWithSHA1,
}, PKCS1Schemes...)

var legacySchemeNames = map[tls.SignatureScheme]string{
	tls.PKCS1WithSHA256: "rsa_pkcs1_sha256",
	tls.PKCS1WithSHA384: "rsa_pkcs1_sha384",
	tls.PKCS1WithSHA512: "rsa_pkcs1_sha512",
	tls.PKCS1WithSHA1:   "rsa_pkcs1_sha1",
	tls.ECDSAWithSHA1:   "ecdsa_sha1",
}

// KnownGroup returns the named or built-in group with the given code point, or nil.
func (o *Options) KnownGroup(id tls.CurveID) *hybrid.Group {
	if g := FindGroup(o.Groups, id); g != nil {
		return g
	}
	return FindGroup(allGroups, id)
}

// GroupName returns the name of any code point.
func (o *Options) GroupName(id tls.CurveID) string {
	if g := o.KnownGroup(id); g != nil {
		return g.Name
	}
	return fmt.Sprintf("0x%04X", uint16(id))
}

// KnownScheme returns the named or built-in scheme with the given code point, or nil.
func (o *Options) KnownScheme(code tls.SignatureScheme) sig.Scheme {
	if s := FindScheme(o.Schemes, code); s != nil {
		return s
	}
	return FindScheme(allSchemes(), code)
}

// SchemeName returns the name of any code point.
func (o *Options) SchemeName(code tls.SignatureScheme) string {
	if s := o.KnownScheme(code); s != nil {
		return s.Name()
	}
	if s := o.Set().SchemeFor(code); s != nil {
		return s.Name()
	}
	if name, ok := legacySchemeNames[code]; ok {
		return name
	}
	return fmt.Sprintf("0x%04X", uint16(code))
}

// SigningSchemes returns the schemes that our own keys may use. A certificate
// in the config names its scheme well enough, so by default that is all of them.
func (o *Options) SigningSchemes() []sig.Scheme {
	if o.Schemes != nil {
		return o.Schemes
	}
	return allSchemes()
}
