package handshake

import (
	"crypto/tls"

	"github.com/hybridtls/hybridtls/internal/engine/identity"
	"github.com/hybridtls/hybridtls/internal/engine/wire"
	"github.com/hybridtls/hybridtls/internal/stdtls/tlsfield"
)

// chooseCertificate asks the same sources as crypto/tls. The result's Cert is nil
// if they have nothing for this server.
func (c *Client) chooseCertificate(server *wire.Acceptable) (identity.Own, error) {
	get := c.settings.Config.GetClientCertificate
	if get == nil {
		own, _ := identity.Choose(c.settings, "", server) // crypto/tls too passes over one that it cannot use
		return own, nil
	}
	info := &tls.CertificateRequestInfo{
		AcceptableCAs:    server.Authorities.Clone(),
		SignatureSchemes: wire.Decode[tls.SignatureScheme](server.Schemes),
		Version:          tls.VersionTLS13,
	}
	tlsfield.RequestContext.Set(info, c.ctx)
	cert, err := get(info)
	if err != nil || cert == nil || len(cert.Certificate) == 0 {
		return identity.Own{}, err
	}
	return identity.Use(c.settings, cert, server.Schemes)
}
