package handshake

import (
	"crypto/tls"
	"slices"

	"github.com/hybridtls/hybridtls/internal/engine/identity"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/engine/wire"
	"github.com/hybridtls/hybridtls/internal/stdtls/tlsfield"
)

// chooseCertificate asks the same sources as crypto/tls. The result's Cert is nil
// if they have nothing for this server.
func (c *Client) chooseCertificate(server *wire.Acceptable) (identity.Own, error) {
	get := c.settings.Config.GetClientCertificate
	if get == nil && !identity.InOrder(c.settings) {
		if own := identity.FurtherForServer(c.settings, server); own.Scheme != nil && identity.HasOneFor(c.settings, server) {
			return own, nil
		}
		own, _ := identity.Choose(c.settings, "", server) // crypto/tls too passes over one that it cannot use
		return own, nil
	}
	info := &tls.CertificateRequestInfo{
		AcceptableCAs:    server.Authorities.Clone(),
		SignatureSchemes: wire.Decode[tls.SignatureScheme](server.Schemes),
		Version:          tls.VersionTLS13,
	}
	if get == nil {
		get = func(info *tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return identity.First(c.settings.Config, info.SupportsCertificate), nil
		}
	}
	further := identity.FurtherForServer(c.settings, server)
	if further.Scheme != nil { // so that the callback says whether it would have sent one, and not whether the server takes its key
		info.SignatureSchemes = slices.Concat(info.SignatureSchemes, settings.ClassicalChainSchemes)
	}
	tlsfield.RequestContext.Set(info, c.ctx)
	cert, err := get(info)
	switch {
	case err != nil:
		return identity.Own{}, c.callbackFailed(err)
	case cert == nil || len(cert.Certificate) == 0:
		return identity.Own{}, nil
	case further.Scheme != nil:
		return further, nil
	case identity.Withheld(cert, server):
		return identity.Own{}, nil
	}
	return identity.Use(c.settings, cert, server.Schemes)
}
