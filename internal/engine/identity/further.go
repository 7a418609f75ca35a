package identity

import (
	"crypto/x509"
	"net"
	"slices"

	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/engine/wire"
	"github.com/hybridtls/hybridtls/internal/judge"
	"github.com/hybridtls/hybridtls/internal/pki/format"
)

// ACMEProtocol is for a handshake that only shows the certificate of a challenge (RFC 8737).
const ACMEProtocol = "acme-tls/1"

// FurtherForClient returns a rule's chain in the place of the one that a server would have
// presented. The result's Scheme is nil unless the client can verify it for the name that it asked for.
func FurtherForClient(s *settings.Settings, host string, conn net.Conn, client *wire.Acceptable) Own {
	return further(s, client, func(leaf *x509.Certificate) bool {
		switch {
		case host != "":
			return leaf.VerifyHostname(host) == nil
		case s.Policy >= judge.RequireAll: // a client that names nobody has nothing to lose
			return true
		case conn == nil:
			return false
		}
		local, _ := settings.AddressOf(settings.Ask(conn.LocalAddr)) // a client sends no name if it dials an address
		return local.IsValid() && leaf.VerifyHostname(local.Addr().WithZone("").String()) == nil
	})
}

// FurtherForServer is [FurtherForClient] for a client that would have sent a certificate of its own.
func FurtherForServer(s *settings.Settings, server *wire.Acceptable) Own {
	return further(s, server, func(*x509.Certificate) bool { return true })
}

func further(s *settings.Settings, peer *wire.Acceptable, covers func(leaf *x509.Certificate) bool) Own {
	role := x509.ExtKeyUsageServerAuth
	if s.IsClient {
		role = x509.ExtKeyUsageClientAuth
	}
	for _, chain := range s.Ruled().Chains {
		leaf := chain.Certs[0]
		inRole := len(leaf.ExtKeyUsage) == 0 || slices.Contains(leaf.ExtKeyUsage, role) || slices.Contains(leaf.ExtKeyUsage, x509.ExtKeyUsageAny)
		isAsked := Anchor(chain.Pair, peer) != "" || !Withheld(chain.Pair, peer) && namesAnIssuer(peer, chain.Certs)
		if !inRole || !isAsked || !covers(leaf) || !canVerify(s, peer, chain.Certs) {
			continue
		}
		if own, _ := Use(s, chain.Pair, peer.Schemes); own.Scheme != nil && s.Policy.AllowsChain(own.Strength) {
			return own
		}
	}
	return Own{}
}

// canVerify reports whether nothing that we know would make the peer refuse a chain.
func canVerify(s *settings.Settings, peer *wire.Acceptable, chain []*x509.Certificate) bool {
	now := s.Now()
	for i, cert := range chain {
		if i > 0 && i == len(chain)-1 && format.SelfIssued(cert) {
			break
		}
		// No hello lists a scheme that is for CAs only, so those count as known to a peer that knows the leaf's.
		code, _ := s.Options.Set().SignedWith(cert)
		if s.Options.KnownScheme(code) == nil {
			code = SchemeFor(s.Options.Set().Schemes(), chain[0].PublicKey).CodePoint()
		}
		if now.Before(cert.NotBefore) || now.After(cert.NotAfter) || !peer.ChainSchemes().Has(uint16(code)) {
			return false
		}
	}
	return true
}

// namesAnIssuer reports whether the peer's list of CAs, if it has sent one, has one of the chain's.
func namesAnIssuer(peer *wire.Acceptable, chain []*x509.Certificate) bool {
	return peer.Authorities.Raw == nil ||
		slices.ContainsFunc(chain, func(cert *x509.Certificate) bool { return peer.Authorities.Has(string(cert.RawIssuer)) })
}

// HasOneFor reports whether a client's Certificates have one from a CA that the server takes, whatever its algorithm.
func HasOneFor(s *settings.Settings, server *wire.Acceptable) bool {
	return slices.ContainsFunc(Rank(s, "", server), func(c Candidate) bool { return c.fit&fitsAuthorities != 0 })
}
