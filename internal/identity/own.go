package identity

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hybridtls/hybridtls/internal/alert"
	"github.com/hybridtls/hybridtls/internal/settings"
	"github.com/hybridtls/hybridtls/internal/wire"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/report"
	"github.com/hybridtls/hybridtls/sig"
)

// Own is one of our certificates, with the scheme that will prove it.
type Own struct {
	Cert        *tls.Certificate
	Signer      crypto.Signer
	Scheme      sig.Scheme
	PostQuantum bool // the scheme, and every signature of the chain
}

// ErrNoCertificates is crypto/tls's error for a server with nothing to present.
var ErrNoCertificates = errors.New("tls: no certificates configured")

// Use prepares cert for a peer with the given wishes. The result's Scheme is
// nil if the peer accepts none that the key can make.
func Use(s *settings.Settings, cert *tls.Certificate, wishes *wire.Wishes) (Own, error) {
	signer, ok := cert.PrivateKey.(crypto.Signer)
	if !ok || len(cert.Certificate) == 0 {
		return Own{}, fmt.Errorf("tls: a certificate needs a chain and a crypto.Signer, but has %d certificates and a %T",
			len(cert.Certificate), cert.PrivateKey)
	}
	own, key := Own{Cert: cert, Signer: signer}, signer.Public()
	for _, scheme := range s.SigningSchemes() {
		code, allowed := scheme.CodePoint(), cert.SupportedSignatureAlgorithms
		if scheme.Accepts(key) && wishes.Schemes.Has(uint16(code)) && (allowed == nil || slices.Contains(allowed, code)) {
			own.Scheme = scheme
			own.PostQuantum = scheme.PostQuantum() && PostQuantumChain(s.Set(), cert.Certificate)
			break
		}
	}
	return own, nil
}

// Choose returns the candidate that best suits a peer, which may have named a
// host. The result's Scheme is nil if the peer could use none of them.
func Choose(s *settings.Settings, candidates []tls.Certificate, host string, wishes *wire.Wishes) (Own, error) {
	var best Own
	var unusable error
	bestFit := fit(-1)
	for i := range candidates {
		own, err := Use(s, &candidates[i], wishes)
		if err != nil {
			unusable = err
		}
		if own.Scheme == nil {
			continue
		}
		if len(candidates) == 1 && !s.IsClient {
			return own, nil
		}
		f := rate(s, own, host, wishes)
		// As in crypto/tls, a client does not show a certificate from another CA.
		if f > bestFit && (f&fitsAuthorities != 0 || !s.IsClient) {
			best, bestFit = own, f
		}
	}
	if best.Scheme == nil {
		return best, unusable
	}
	return best, nil
}

// A fit is a set of merits, in which one outweighs all those before it.
type fit int

const (
	hasPostQuantumKey fit = 1 << iota
	isPostQuantum
	maySign
	fitsAuthorities
	fitsChainSchemes
	fitsPolicy
	fitsHost
)

func rate(s *settings.Settings, own Own, host string, wishes *wire.Wishes) (f fit) {
	add := func(merit fit, has bool) {
		if has {
			f |= merit
		}
	}
	chainSchemes := wishes.CertSchemes
	if chainSchemes == nil {
		chainSchemes = wishes.Schemes
	}
	verifiable, trusted := true, wishes.Authorities.Raw == nil
	for i, der := range own.Cert.Certificate {
		cert, err := Parse(s.Set(), der)
		if err != nil {
			return f
		}
		add(fitsHost, i == 0 && (host == "" || cert.VerifyHostname(host) == nil))
		add(maySign, i == 0 && (cert.KeyUsage == 0 || cert.KeyUsage&x509.KeyUsageDigitalSignature != 0))
		if code, _ := s.Set().SignedWith(cert); !isRoot(cert, i, len(own.Cert.Certificate)) {
			verifiable = verifiable && chainSchemes.Has(uint16(code))
		}
		for name := range wishes.Authorities.All() {
			trusted = trusted || bytes.Equal(name, cert.RawIssuer)
		}
	}
	add(hasPostQuantumKey, own.Scheme.PostQuantum())
	add(isPostQuantum, own.PostQuantum)
	add(fitsChainSchemes, verifiable)
	add(fitsAuthorities, trusted)
	add(fitsPolicy, own.PostQuantum || s.Policy != settings.RequireAll)
	return f
}

// isRoot reports whether a chain ends in a root, whose own signature nobody checks.
func isRoot(cert *x509.Certificate, index, length int) bool {
	return index == length-1 && bytes.Equal(cert.RawSubject, cert.RawIssuer)
}

// PostQuantumChain reports whether every signature in a chain of ours is post-quantum.
func PostQuantumChain(set *pki.Set, chain [][]byte) bool {
	for _, der := range chain {
		cert, err := Parse(set, der)
		if err != nil {
			return false
		}
		if _, postQuantum := set.SignedWith(cert); !postQuantum {
			return false
		}
	}
	return len(chain) > 0
}

// PublicKey returns the public half of cert's private key, or nil.
func PublicKey(cert *tls.Certificate) crypto.PublicKey {
	if key, ok := cert.PrivateKey.(interface{ Public() crypto.PublicKey }); ok {
		return key.Public()
	}
	return nil
}

// SchemeFor returns the first of schemes that accepts key, or nil.
func SchemeFor(schemes []sig.Scheme, key crypto.PublicKey) sig.Scheme {
	for _, scheme := range schemes {
		if scheme.Accepts(key) {
			return scheme
		}
	}
	return nil
}

// CheckOwn returns an error if the config has a certificate that could never be
// presented, or is a server's and has none that could meet the policy.
func CheckOwn(s *settings.Settings) error {
	postQuantum := false
	for i := range s.Config.Certificates {
		cert := &s.Config.Certificates[i]
		key := PublicKey(cert)
		scheme := SchemeFor(s.SigningSchemes(), key)
		if scheme == nil && !leftToStd(s, key) {
			return fmt.Errorf("tls: no signature scheme in use accepts the key of Certificates[%d], a %T; name one in tlsext.WithSchemes", i, cert.PrivateKey)
		}
		postQuantum = postQuantum || s.Policy == settings.RequireAll &&
			scheme != nil && scheme.PostQuantum() && PostQuantumChain(s.Set(), cert.Certificate)
	}
	if s.IsClient || s.Config.GetCertificate != nil || s.Config.GetConfigForClient != nil {
		return nil
	}
	if len(s.Config.Certificates) == 0 {
		return alert.Wrap(alert.UnrecognizedName, ErrNoCertificates)
	}
	if s.Policy == settings.RequireAll && !postQuantum {
		return settings.Refuse(report.OwnCertificate)
	}
	return nil
}

// leftToStd reports whether key is one that crypto/tls would put up with in a
// config, such as an RSA key that is too small for TLS 1.3.
func leftToStd(s *settings.Settings, key crypto.PublicKey) bool {
	switch key.(type) {
	case *rsa.PublicKey, *ecdsa.PublicKey, nil:
		return s.Schemes == nil
	}
	return false
}

// ByName looks host up in the config's NameToCertificate, exactly and then as a wildcard.
func ByName(config *tls.Config, host string) *tls.Certificate {
	//lint:ignore SA1019 Deprecated, but crypto/tls still honours it.
	table := config.NameToCertificate
	if table == nil || len(config.Certificates) < 2 {
		return nil
	}
	host = strings.ToLower(host)
	if cert := table[host]; cert != nil || host == "" {
		return cert
	}
	if _, parent, ok := strings.Cut(host, "."); ok {
		return table["*."+parent]
	}
	return table["*"]
}
