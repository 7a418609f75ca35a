package settings

import (
	"crypto/tls"
	"fmt"
	"strings"
	"sync"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/kex"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/sig"
)

var (
	defaultGroups = kex.Default()
	allGroups     = kex.All()

	allSchemes = sync.OnceValue(func() []sig.Scheme { return pki.Builtin().Schemes() })

	// DefaultSchemes returns the schemes that a peer may sign with when none is named.
	DefaultSchemes = sync.OnceValue(func() []sig.Scheme {
		return Filter(allSchemes(), func(s sig.Scheme) bool { return s.Name() != "ed448" })
	})

	// No public CA issues Falcon certificates. A client that trusts only the
	// system's roots would break a server that has a private Falcon chain beside
	// its public one, if it offered them.
	publicSchemes = sync.OnceValue(func() []sig.Scheme {
		return Filter(DefaultSchemes(), func(s sig.Scheme) bool { return !strings.Contains(s.Name(), "falcon") })
	})
)

// PKCS1Schemes may sign certificates in TLS 1.3, but not handshakes.
var PKCS1Schemes = []tls.SignatureScheme{tls.PKCS1WithSHA256, tls.PKCS1WithSHA384, tls.PKCS1WithSHA512}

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
