package identity

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/hybridtls/hybridtls/internal/engine/alert"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/engine/wire"
	"github.com/hybridtls/hybridtls/internal/judge"
	"github.com/hybridtls/hybridtls/internal/pki/certpath"
	"github.com/hybridtls/hybridtls/sig"
)

// Own is one of our certificates, with the scheme that will prove it.
type Own struct {
	Cert     *tls.Certificate
	Signer   crypto.Signer
	Scheme   sig.Scheme
	Strength judge.Strength // of the scheme and the chain
}

// ErrNoCertificates is crypto/tls's error for a server with nothing to present.
var ErrNoCertificates = errors.New("tls: no certificates configured")

// Use prepares cert for a peer that accepts the given schemes. The result's
// Scheme is nil if the key can make none of them.
func Use(s *settings.Settings, cert *tls.Certificate, accepted wire.Codes) (Own, error) {
	signer, ok := cert.PrivateKey.(crypto.Signer)
	if !ok || len(cert.Certificate) == 0 {
		return Own{}, alert.Errorf(alert.HandshakeFailure, "a certificate needs a chain and a crypto.Signer, but has %d certificates and a %T",
			len(cert.Certificate), cert.PrivateKey)
	}
	key, allowed := signer.Public(), cert.SupportedSignatureAlgorithms
	schemes := s.Options.SigningSchemes()
	if _, isRSA := key.(*rsa.PublicKey); isRSA && s.Options.Schemes == nil {
		schemes = inPeersOrder(schemes, accepted) // as in crypto/tls, the peer chooses the hash
	}
	for _, scheme := range schemes {
		code := scheme.CodePoint()
		if scheme.Accepts(key) && (allowed == nil || slices.Contains(allowed, code)) && accepted.Has(uint16(code)) {
			return Own{Cert: cert, Signer: signer, Scheme: scheme, Strength: Rate(s, scheme, cert.Certificate)}, nil
		}
	}
	return Own{Cert: cert, Signer: signer}, nil
}

// inPeersOrder returns those of schemes that are for RSA and that the peer accepts.
func inPeersOrder(schemes []sig.Scheme, accepted wire.Codes) (ordered []sig.Scheme) {
	for i := range accepted.Len() {
		if code := tls.SignatureScheme(accepted.At(i)); tls.PSSWithSHA256 <= code && code <= tls.PSSWithSHA512 && settings.FindScheme(ordered, code) == nil {
			ordered = append(ordered, settings.FindScheme(schemes, code))
		}
	}
	return ordered
}

// Rate rates a chain in DER whose key signs with scheme, which may be nil.
func Rate(s *settings.Settings, scheme sig.Scheme, chain [][]byte) judge.Strength {
	if scheme == nil || !scheme.PostQuantum() {
		return judge.Classical
	}
	certs, err := parseChain(s.Options.Set(), make([]*x509.Certificate, 0, 4), chain)
	if err != nil {
		return judge.Classical
	}
	return judge.RateChain(s.Options.Set(), certs)
}

// CheckOwn fails if the policy would not pass a handshake in which we present such a chain.
func CheckOwn(s *settings.Settings, chain judge.Strength) error {
	return withAlert(judge.Judge(&judge.Facts{KeyExchange: judge.CNSA2, Own: chain}, s.Policy, nil), nil).Err
}

// parseChain appends the chain to certs, as far as it parses. See [Peek].
func parseChain(set *certpath.Set, certs []*x509.Certificate, chain [][]byte) ([]*x509.Certificate, error) {
	for _, der := range chain {
		cert, err := Peek(set, der)
		if err != nil {
			return certs, err
		}
		certs = append(certs, cert)
	}
	return certs, nil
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

// Resolve is [settings.Endpoint.Resolve], and also fails if the config has a
// certificate that could never be presented, or is a server's and has none that
// could meet the policy.
func Resolve(e settings.Endpoint, config *tls.Config) (*settings.Settings, error) {
	s, err := e.Resolve(config)
	if err != nil {
		return nil, err
	}
	best := judge.Classical
	for _, i := range OneOfEachKind(s) {
		cert := &config.Certificates[i]
		key := PublicKey(cert)
		scheme := SchemeFor(s.Options.SigningSchemes(), key)
		if scheme == nil && !s.Options.SkipUnusable && !leftToStd(s, key) {
			if known := s.Options.Set().SchemeOf(key); sig.CAOnly(known) {
				return nil, fmt.Errorf("tls: the key of Certificates[%d] is %s, which is for CAs only and cannot sign a handshake", i, known.Name())
			}
			return nil, fmt.Errorf("tls: no signature scheme in use accepts the key of Certificates[%d], a %T; name one in tlsext.WithSchemes", i, cert.PrivateKey)
		}
		if !s.Policy.AllowsChain(best) {
			best = max(best, Rate(s, scheme, cert.Certificate))
		}
	}
	switch {
	case s.IsClient || config.GetCertificate != nil || config.GetConfigForClient != nil:
	case s.Ruled().Pending || len(s.Ruled().Chains) > 0:
	case len(config.Certificates) == 0 && s.Options.CheckAfterHello && s.Policy < judge.RequireAll: // a session may yet resume
	case len(config.Certificates) == 0:
		return nil, alert.Wrap(alert.UnrecognizedName, ErrNoCertificates)
	case !s.Policy.AllowsChain(best):
		return nil, CheckOwn(s, best)
	}
	return s, nil
}

// leftToStd reports whether key is one that crypto/tls would put up with in a
// config, such as an RSA key that is too small for TLS 1.3.
func leftToStd(s *settings.Settings, key crypto.PublicKey) bool {
	switch key.(type) {
	case *rsa.PublicKey, *ecdsa.PublicKey, nil:
		return s.Options.Schemes == nil
	}
	return false
}

// PostQuantumKeysRefused reports whether the config has post-quantum keys, and
// none of them is for one of the accepted schemes.
func PostQuantumKeysRefused(s *settings.Settings, accepted wire.Codes) (refused bool) {
	for key := range ownKeys(s) {
		for _, scheme := range s.Options.SigningSchemes() {
			if scheme.PostQuantum() && scheme.Accepts(key) {
				if accepted.Has(uint16(scheme.CodePoint())) {
					return false
				}
				refused = true
			}
		}
	}
	return refused
}

// HasPostQuantumKey reports whether a certificate that we have chosen, or any that we could have, has such a key.
func HasPostQuantumKey(s *settings.Settings, chosen Own) bool {
	keys := slices.Collect(ownKeys(s))
	if chosen.Cert != nil {
		keys = append(keys, PublicKey(chosen.Cert))
	}
	return slices.ContainsFunc(keys, func(key crypto.PublicKey) bool {
		scheme := s.Options.Set().SchemeOf(key)
		return scheme != nil && scheme.PostQuantum()
	})
}

// ownKeys yields a key of each kind that the config's Certificates have, and those of the rules.
func ownKeys(s *settings.Settings) iter.Seq[crypto.PublicKey] {
	return func(yield func(crypto.PublicKey) bool) {
		for _, i := range OneOfEachKind(s) {
			if !yield(PublicKey(&s.Config.Certificates[i])) {
				return
			}
		}
		for _, chain := range s.Ruled().Chains {
			if !yield(PublicKey(chain.Pair)) {
				return
			}
		}
	}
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
	return table[wildcardFor(host)]
}

// wildcardFor returns host with a star for its first label.
func wildcardFor(host string) string {
	if _, parent, ok := strings.Cut(host, "."); ok {
		return "*." + parent
	}
	return "*"
}
