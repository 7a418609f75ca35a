package handover

import (
	"crypto/tls"
	"fmt"
	"slices"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/internal/identity"
	"github.com/hybridtls/hybridtls/internal/settings"
	"github.com/hybridtls/hybridtls/report"
)

// narrow makes crypto/tls offer no more than s allows.
func (g Guard) narrow(s *settings.Settings, config *tls.Config) error {
	if err := g.checkNames(s); err != nil {
		return err
	}
	config.CurvePreferences = nil
	for _, group := range s.UsedGroups {
		config.CurvePreferences = append(config.CurvePreferences, group.ID)
	}
	if known := settings.Filter(config.CurvePreferences, HasGroup); len(known) > 0 { // an empty list would mean the defaults
		config.CurvePreferences = known
	}
	if s.Policy != settings.Prefer {
		config.MinVersion = tls.VersionTLS13
		if !hasHybrid(s) {
			return settings.Refuse(report.DisabledByGODEBUG)
		}
	}
	if s.IsClient && s.Host != "" {
		config.ServerName = s.Host
	}
	if get := config.GetEncryptedClientHelloKeys; get != nil {
		config.GetEncryptedClientHelloKeys = func(hello *tls.ClientHelloInfo) ([]tls.EncryptedClientHelloKey, error) {
			return get(g.unwrapConn(hello))
		}
	}
	return g.narrowCertificates(s, config)
}

func hasHybrid(s *settings.Settings) bool {
	return slices.ContainsFunc(s.UsedGroups, func(g hybrid.Group) bool { return settings.PostQuantum(g) && HasGroup(g.ID) })
}

// checkNames refuses the options that crypto/tls could not honour.
func (g Guard) checkNames(s *settings.Settings) error {
	if g.Lacks == nil {
		return nil
	}
	if s.Groups != nil || len(s.Config.CurvePreferences) > 0 {
		for _, group := range s.UsedGroups {
			if !HasGroup(group.ID) {
				return g.Lacks("the group " + group.Name)
			}
		}
	}
	for _, scheme := range s.Schemes {
		if !HasScheme(scheme.CodePoint()) {
			return g.Lacks("the signature scheme " + scheme.Name())
		}
	}
	if s.KeyShares != nil && (s.IsClient || g.Live == nil) { // a shared config's role is only a guess
		return g.Lacks("a choice of key shares")
	}
	return nil
}

func (g Guard) narrowCertificates(s *settings.Settings, config *tls.Config) error {
	// crypto/tls takes the first certificate that suits, so the order decides.
	var ranked [unusable + 1][]tls.Certificate
	for i := range s.Config.Certificates {
		cert, r, err := g.vet(s, &s.Config.Certificates[i])
		switch {
		case r == unusable && g.Lacks != nil:
			return err
		case r != forbidden:
			ranked[r] = append(ranked[r], *cert)
		}
	}
	if config.Certificates = slices.Concat(ranked[:forbidden]...); len(config.Certificates) == 0 {
		config.Certificates = ranked[unusable] // so that the error names the key
	}
	vetted := func(cert *tls.Certificate, err error) (*tls.Certificate, error) {
		if err != nil || cert == nil || len(cert.Certificate) == 0 {
			return cert, err
		}
		cert, _, err = g.vet(s, cert)
		return cert, err
	}
	if get := config.GetCertificate; get != nil {
		onlyByName := len(s.Config.Certificates) > 0
		config.GetCertificate = func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			if onlyByName && hello.ServerName == "" {
				return nil, nil
			}
			return vetted(get(g.unwrapConn(hello)))
		}
	}
	if get := config.GetClientCertificate; get != nil {
		config.GetClientCertificate = func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return vetted(get(request))
		}
	}
	return nil
}

// A rank orders certificates for crypto/tls, best first.
type rank int

const (
	postQuantum  rank = iota
	classical         // in its key or in its chain
	foreignChain      // crypto/tls can present it, and could not verify it
	forbidden         // by the policy or the schemes option
	unusable
)

// vet returns cert limited to the schemes in use, and an error if it ranks too low to be presented.
func (g Guard) vet(s *settings.Settings, cert *tls.Certificate) (*tls.Certificate, rank, error) {
	key := identity.PublicKey(cert)
	scheme := identity.SchemeFor(s.SigningSchemes(), key)
	if key != nil && !hasKey(key) {
		what := fmt.Sprintf("a certificate whose key is a %T", key)
		if scheme != nil {
			what = "a certificate whose key is for " + scheme.Name()
		}
		if g.Lacks != nil {
			return cert, unusable, g.Lacks(what)
		}
		return cert, unusable, fmt.Errorf("tls: versions before TLS 1.3 cannot use %s", what)
	}
	if s.Schemes != nil {
		if cert = limitSchemes(s, cert); len(cert.SupportedSignatureAlgorithms) == 0 {
			return cert, forbidden, fmt.Errorf("tls: no signature scheme in use accepts a key that is a %T", key)
		}
	}
	if scheme != nil && scheme.PostQuantum() && identity.PostQuantumChain(s.Set(), cert.Certificate) && stdChain(s, cert) {
		return cert, postQuantum, nil
	}
	if s.Policy == settings.RequireAll {
		return cert, forbidden, settings.Refuse(report.OwnCertificate)
	}
	if !stdChain(s, cert) {
		return cert, foreignChain, nil
	}
	return cert, classical, nil
}

func limitSchemes(s *settings.Settings, cert *tls.Certificate) *tls.Certificate {
	limited, allowed := *cert, cert.SupportedSignatureAlgorithms
	limited.SupportedSignatureAlgorithms = nil
	for _, scheme := range s.Schemes {
		if code := scheme.CodePoint(); scheme.Accepts(identity.PublicKey(cert)) && (allowed == nil || slices.Contains(allowed, code)) {
			limited.SupportedSignatureAlgorithms = append(limited.SupportedSignatureAlgorithms, code)
		}
	}
	return &limited
}

// stdChain reports whether cert's chain has no signature of ours that crypto/tls lacks.
func stdChain(s *settings.Settings, cert *tls.Certificate) bool {
	return !slices.ContainsFunc(cert.Certificate, func(der []byte) bool {
		parsed, err := identity.Parse(s.Set(), der)
		if err != nil {
			return false
		}
		code, _ := s.Set().SignedWith(parsed)
		return s.KnownScheme(code) != nil && !HasScheme(code)
	})
}
