package handover

import (
	"cmp"
	"crypto/tls"
	"net"
	"slices"
	"strings"

	"github.com/hybridtls/hybridtls/internal/engine/identity"
	"github.com/hybridtls/hybridtls/internal/engine/session"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/engine/wire"
)

// settle returns the settings of one handshake under a shared config, for the role that
// it turns out to have. Rules that are still pending are applied to the little that a
// callback is told: for a client the name, which may be empty, and never an address.
func settle(s *settings.Settings, isClient bool, name string) (*settings.Settings, error) {
	if s.IsClient == isClient && !s.Ruled().Pending {
		return s, nil
	}
	e := s.Endpoint
	if e.IsClient = isClient; !isClient {
		return e.On(nil).Resolve(s.Config)
	}
	// A session's key can be an address, which the handshake's state never has. Both must get the same rule.
	if name == "" || net.ParseIP(name) != nil || strings.Contains(name, ":") {
		name = s.Config.ServerName
	}
	return e.Dialing(name).Resolve(s.Config)
}

// forRules returns a server's own config again, if the rules need one that is guarded for this hello alone.
func forRules(e settings.Endpoint, config *tls.Config) *tls.Config {
	if !slices.ContainsFunc(e.Options.Rules, settings.Rules.NeedSocket) && len(e.Ruled().Chains) == 0 {
		return nil
	}
	config = config.Clone()
	keys := session.Keys(e, e.Origin) // where the caller rotates them
	if config.WrapSession == nil {
		config.WrapSession = keys.EncryptTicket
	}
	if config.UnwrapSession == nil {
		config.UnwrapSession = keys.DecryptTicket
	}
	return config
}

// presentByRules holds a client's certificate to the rule of the moment, which may have another.
func presentByRules(base *settings.Settings, lacks func(string) error, guarded *tls.Config) {
	if len(base.Options.Rules) == 0 || len(base.Config.Certificates) == 0 && base.Config.GetClientCertificate == nil {
		return
	}
	guarded.GetClientCertificate = func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
		s, err := settle(base, true, "")
		if err != nil {
			return nil, err
		}
		return narrowing{settings: s, lacks: lacks}.present(request)
	}
}

// present is a client's GetClientCertificate. It asks the same sources as the engine.
func (n narrowing) present(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
	s := n.settings
	server := wire.Acceptable{Schemes: wire.Encode(request.SignatureSchemes), CertSchemes: chainSchemes(request.SignatureSchemes)}
	server.Authorities, _ = wire.NewStrings(2, request.AcceptableCAs) // which have come in such a list
	further := identity.FurtherForServer(s, &server).Cert
	if further != nil && request.SupportsCertificate(further) != nil {
		further = nil
	}
	if get := s.Config.GetClientCertificate; get != nil {
		cert, err := get(request)
		if err == nil && cert != nil && len(cert.Certificate) > 0 {
			cert = cmp.Or(further, cert)
		}
		return n.vetted(cert, err)
	}
	if further != nil && identity.HasOneFor(s, &server) {
		return n.vetted(further, nil)
	}
	for _, cert := range n.inOrder() {
		if _, _, err := n.vet(&cert); err == nil && request.SupportsCertificate(&cert) == nil {
			return &cert, nil
		}
	}
	return new(tls.Certificate), nil
}
