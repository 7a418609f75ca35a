package handover

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"slices"

	"github.com/hybridtls/hybridtls/internal/stdtls/tlsfield"
)

// A Role is what a shared config is for. crypto/tls tells a callback nothing of
// that, so where the caller has not said, this file has to guess.
type Role uint8

const (
	Either Role = iota
	Client
	Server
)

// Check fails if a handshake has the other role.
func (r Role) Check(isClient bool) error {
	switch {
	case r == Client && !isClient:
		return errors.New("tls: a config that was made for a client is used by a server")
	case r == Server && isClient:
		return errors.New("tls: a config that was made for a server is used by a client, or its ClientAuth has been raised since")
	}
	return nil
}

// configIsClient guesses only so that a mistake is reported early. Each handshake
// is judged in the role that it has.
func (r Role) configIsClient(c *tls.Config) bool {
	if r != Either {
		return r == Client
	}
	serves := c.GetCertificate != nil || c.GetConfigForClient != nil || len(c.Certificates) > 0 &&
		(c.ClientAuth != tls.NoClientCert || c.RootCAs == nil && c.ServerName == "" && !c.InsecureSkipVerify)
	return !serves
}

// stateIsClient tells the role in which config is being asked to approve a peer.
// Only a client gets a certificate unasked, and in TLS 1.3 only a server has its
// exporter by then. A client's config never gets this far on a server.
func stateIsClient(r Role, config *tls.Config, state *tls.ConnectionState) bool {
	return r == Client || len(state.PeerCertificates) > 0 &&
		(config.ClientAuth == tls.NoClientCert || state.Version == tls.VersionTLS13 && tlsfield.StateExporter.Get(state) == nil)
}

// peerIsServer infers the role from nothing but the certificate of the peer.
func peerIsServer(state *tls.ConnectionState) bool {
	if len(state.PeerCertificates) == 0 {
		return false
	}
	leaf := state.PeerCertificates[0]
	named := leaf.VerifyHostname(state.ServerName) == nil
	if len(state.VerifiedChains) > 0 && state.ServerName != "" {
		return named // as a client would have checked
	}
	return named || !slices.Contains(leaf.ExtKeyUsage, x509.ExtKeyUsageClientAuth)
}
