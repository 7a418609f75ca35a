package settings

import (
	"crypto/tls"
	"errors"

	"github.com/hybridtls/hybridtls/internal/engine/sealed"
)

// resolveECH returns the config to which a client encrypts its hello, and checks a server's keys.
func (s *Settings) resolveECH() (*sealed.Target, error) {
	config := s.Config
	switch {
	case !s.IsClient && s.Options.SkipUnusable: // crypto/tls minds a bad key only when it meets ECH
		return nil, nil
	case !s.IsClient:
		return nil, sealed.CheckKeys(config.EncryptedClientHelloKeys)
	case config.EncryptedClientHelloConfigList == nil:
		return nil, nil
	case config.MinVersion != 0 && config.MinVersion < tls.VersionTLS13:
		return nil, errors.New("tls: MinVersion must be >= VersionTLS13 if EncryptedClientHelloConfigList is populated")
	case s.CappedBelowTLS13():
		return nil, errors.New("tls: MaxVersion must be >= VersionTLS13 if EncryptedClientHelloConfigList is populated")
	}
	return s.Memory().echTarget(config.EncryptedClientHelloConfigList)
}

// AllowsOlder reports whether a client's config would let it use a version before TLS 1.3.
func (s *Settings) AllowsOlder() bool {
	return s.Config.MinVersion < tls.VersionTLS13 && s.ECH == nil
}

// ForPublicName returns the settings of a client whose ECH has been rejected. It
// goes on only to learn, from the holder of the public name, which configs to try
// next. It shows no certificate, and keeps no session (RFC 9849, Section 6.1.7).
func (s *Settings) ForPublicName() *Settings {
	public, config := *s, s.Config.Clone()
	public.Endpoint, public.Config, public.Announced = s.AtPublicName(s.ECH.PublicName), config, nil
	config.Certificates, config.GetClientCertificate, config.ClientSessionCache = nil, nil, nil

	// As in crypto/tls, this callback takes the place of every other check of the
	// config's. It lifts neither the policy nor the revocation lists, which need a verified chain.
	config.VerifyPeerCertificate, config.VerifyConnection = nil, config.EncryptedClientHelloRejectionVerify
	config.InsecureSkipVerify = config.VerifyConnection != nil && !s.NeedsVerifiedChain()
	return &public
}
