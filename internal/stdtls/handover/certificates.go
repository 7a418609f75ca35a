package handover

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"

	"github.com/hybridtls/hybridtls/internal/engine/identity"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/engine/wire"
	"github.com/hybridtls/hybridtls/internal/judge"
	"github.com/hybridtls/hybridtls/internal/pki/anchor"
	"github.com/hybridtls/hybridtls/report"
)

// applyToCertificates makes crypto/tls present what our engine would, as far as it can.
func (n narrowing) applyToCertificates(config *tls.Config) error {
	s := n.settings
	if identity.InOrder(s) {
		return nil
	}
	for _, i := range identity.OneOfEachKind(s) {
		if _, r, err := n.vet(&s.Config.Certificates[i]); r == unusable && n.lacks != nil {
			return err
		}
	}
	several := n.asServer && (len(s.Config.Certificates) > 1 || len(s.Ruled().Chains) > 0)
	if several && n.alone {
		config.Certificates = nil // so that every hello is left to pick
	} else {
		config.Certificates = n.inOrder()
	}
	//lint:ignore SA1019 pick honours it, and vets what it finds there.
	config.NameToCertificate = nil
	if several || config.GetCertificate != nil {
		config.GetCertificate = n.pick
	}
	if get := config.GetClientCertificate; get != nil {
		config.GetClientCertificate = func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return n.vetted(get(request))
		}
	}
	return nil
}

// inOrder returns the certificates that may be presented, best first. crypto/tls
// takes the first that suits.
func (n narrowing) inOrder() []tls.Certificate {
	list := n.settings.Config.Certificates
	if len(list) == 0 {
		return nil
	}
	var current, outOfDate [unusable + 1][]tls.Certificate
	isCurrent := identity.Current(n.settings)
	for i := range list {
		cert, r, _ := n.vet(&list[i])
		if anchor.Of(cert).Gated() {
			continue
		}
		if r < forbidden && !isCurrent(i) {
			outOfDate[r] = append(outOfDate[r], *cert)
		} else {
			current[r] = append(current[r], *cert)
		}
	}
	if allowed := slices.Concat(slices.Concat(current[:forbidden]...), slices.Concat(outOfDate[:]...)); len(allowed) > 0 {
		return allowed
	}
	return current[unusable] // so that the error names the key
}

// pick is a server's GetCertificate. It asks the same sources as the engine.
func (n narrowing) pick(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	config := n.settings.Config
	client := wire.Acceptable{Schemes: wire.Encode(hello.SignatureSchemes), CertSchemes: chainSchemes(hello.SignatureSchemes)}
	nameless := *hello // the name has been weighed by then
	nameless.ServerName = ""
	var cert *tls.Certificate
	if config.GetCertificate != nil && (len(config.Certificates) == 0 || hello.ServerName != "") {
		var err error
		if cert, err = config.GetCertificate(hello); err != nil {
			return nil, err
		}
	}
	further := identity.FurtherForClient(n.settings, hello.ServerName, hello.Conn, &client).Cert
	if further != nil && !slices.Contains(hello.SupportedProtos, identity.ACMEProtocol) && nameless.SupportsCertificate(further) == nil {
		return n.vetted(further, nil)
	}
	if cert = cmp.Or(cert, identity.ByName(config, hello.ServerName)); cert != nil {
		return n.vetted(cert, nil)
	}
	if len(config.Certificates) < 2 && len(n.settings.Ruled().Chains) == 0 {
		return nil, nil
	}
	var fallback *tls.Certificate
	var refusal error
	for _, candidate := range identity.Rank(n.settings, hello.ServerName, &client) {
		cert, _, err := n.vet(candidate.Cert)
		switch {
		case err != nil:
			refusal = err
		case nameless.SupportsCertificate(cert) == nil:
			return cert, nil
		case fallback == nil:
			fallback = cert
		}
	}
	if fallback != nil {
		return fallback, nil // for crypto/tls to say what is wrong with it
	}
	return nil, refusal
}

// chainSchemes stands in for a peer's list for chains, which crypto/tls hides. A peer
// that takes one classical signature can verify them all, and any other does not prefer them.
func chainSchemes(offered []tls.SignatureScheme) wire.Codes {
	if len(offered) == 0 || slices.ContainsFunc(offered, knownToAll) {
		offered = slices.Concat(settings.ClassicalChainSchemes, offered)
	}
	return wire.Encode(offered)
}

// vetted passes the result of a caller's callback through vet.
func (n narrowing) vetted(cert *tls.Certificate, err error) (*tls.Certificate, error) {
	if err != nil || cert == nil || len(cert.Certificate) == 0 {
		return cert, err
	}
	cert, _, err = n.vet(cert)
	return cert, err
}

// A rank orders certificates for crypto/tls, best first.
type rank int

const (
	postQuantum  rank = iota
	classical         // in its key or in its chain
	foreignChain      // classical, yet with a signature that many peers cannot verify
	forbidden         // by the policy or the schemes option
	unusable
)

// vet returns cert limited to the schemes in use, and an error if it ranks too low to be presented.
func (n narrowing) vet(cert *tls.Certificate) (*tls.Certificate, rank, error) {
	s := n.settings
	key := identity.PublicKey(cert)
	scheme := identity.SchemeFor(s.Options.SigningSchemes(), key)
	if key != nil && !hasKey(key) {
		what := fmt.Sprintf("a certificate whose key is a %T", key)
		if scheme != nil {
			what = "a certificate whose key is for " + scheme.Name()
		}
		if n.lacks != nil {
			return cert, unusable, n.lacks(what)
		}
		return cert, unusable, fmt.Errorf("tls: versions before TLS 1.3 cannot use %s", what)
	}
	if anchor.Of(cert).Gated() {
		if n.lacks != nil {
			return cert, unusable, n.lacks("a chain that is only for peers which name its trust anchor")
		}
		return cert, forbidden, errors.New("tls: the chain is only for peers that name its trust anchor, which they cannot before TLS 1.3")
	}
	if s.Options.Schemes != nil {
		cert = limitSchemes(s, cert)
		if len(cert.SupportedSignatureAlgorithms) == 0 {
			return cert, forbidden, fmt.Errorf("tls: no signature scheme in use accepts a key that is a %T", key)
		}
	}
	switch {
	case signedOnlyWith(s, cert, HasScheme) && identity.Rate(s, scheme, cert.Certificate) >= judge.PostQuantum:
		return cert, postQuantum, nil
	case s.Policy >= judge.RequireAll:
		return cert, forbidden, settings.RefuseAuthentication(report.OwnCertificate)
	case !signedOnlyWith(s, cert, knownToAll):
		return cert, foreignChain, nil
	}
	return cert, classical, nil
}

func knownToAll(code tls.SignatureScheme) bool {
	return slices.Contains(settings.ClassicalChainSchemes, code)
}

func limitSchemes(s *settings.Settings, cert *tls.Certificate) *tls.Certificate {
	limited, allowed := *cert, cert.SupportedSignatureAlgorithms
	limited.SupportedSignatureAlgorithms = nil
	for _, scheme := range s.Options.Schemes {
		if code := scheme.CodePoint(); scheme.Accepts(identity.PublicKey(cert)) && (allowed == nil || slices.Contains(allowed, code)) {
			limited.SupportedSignatureAlgorithms = append(limited.SupportedSignatureAlgorithms, code)
		}
	}
	return &limited
}

// signedOnlyWith reports whether allowed holds for each signature of ours in cert's chain.
func signedOnlyWith(s *settings.Settings, cert *tls.Certificate, allowed func(tls.SignatureScheme) bool) bool {
	set := s.Options.Set()
	return !slices.ContainsFunc(cert.Certificate, func(der []byte) bool {
		parsed, err := identity.Peek(set, der)
		if err != nil {
			return false
		}
		code, _ := set.SignedWith(parsed)
		return s.Options.KnownScheme(code) != nil && !allowed(code)
	})
}
