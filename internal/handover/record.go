package handover

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/rsa"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/hybridtls/hybridtls/internal/identity"
	"github.com/hybridtls/hybridtls/internal/outcome"
	"github.com/hybridtls/hybridtls/internal/settings"
	"github.com/hybridtls/hybridtls/internal/wire"
)

// Record fills o from what crypto/tls shows of a handshake. What it does not
// show is taken to be classical.
func (g Guard) Record(o *outcome.Outcome, state *tls.ConnectionState) {
	o.HandedOver, o.NoStdHybrid = true, !hasHybrid(&o.Settings)
	o.Version, o.CipherSuite, o.Group = state.Version, state.CipherSuite, state.CurveID
	o.ALPN, o.Resumed, o.Retried = state.NegotiatedProtocol, state.DidResume, state.HelloRetryRequest
	if state.ServerName != "" {
		o.ServerName = state.ServerName
	}
	o.Auth = outcome.Auth{Peer: state.PeerCertificates}
	if len(state.VerifiedChains) > 0 && o.Config != nil && o.Verifies() {
		o.Chains = state.VerifiedChains
	}
	if len(o.Peer) > 0 {
		o.PeerPostQuantum = recordKey(o, !o.IsClient, o.Peer[0].PublicKey) && identity.PostQuantumPath(o.Set(), o.Chains)
	}
	if o.Config != nil && o.CipherSuite != 0 {
		g.recordOwn(o, state)
	}
	if o.Resumed {
		// Only under this policy do guardSessions' checks vouch for the past.
		o.OwnPostQuantum = o.Policy == settings.RequireAll
		o.ClassicalPast = !o.OwnPostQuantum
	}
}

func (g Guard) recordOwn(o *outcome.Outcome, state *tls.ConnectionState) {
	config, chain := o.Config, outcome.LocalChain(state)
	if chain == nil && !o.IsClient && len(config.Certificates) == 1 && config.GetCertificate == nil {
		chain = config.Certificates[0].Certificate
	}
	switch {
	case len(chain) > 0:
		if o.IsClient {
			o.ClientScheme = outcome.UnknownScheme
		}
		if leaf, err := identity.Parse(o.Set(), chain[0]); err == nil {
			o.OwnPostQuantum = recordKey(o, o.IsClient, leaf.PublicKey) && identity.PostQuantumChain(o.Set(), chain)
		}
	case !o.IsClient:
		for _, kind := range []string{"ECDSA", "RSA"} { // suites before TLS 1.3 name it
			if strings.Contains(tls.CipherSuiteName(o.CipherSuite), kind) {
				o.ServerKey = strings.ToLower(kind)
			}
		}
	case !state.HandshakeComplete && (len(config.Certificates) > 0 || config.GetClientCertificate != nil):
		// A client is judged before it has chosen, so all its choices must be good.
		o.ClientScheme = outcome.UnknownScheme
		o.OwnPostQuantum = g.Narrow && o.Policy == settings.RequireAll ||
			config.GetClientCertificate == nil && !slices.ContainsFunc(config.Certificates, func(cert tls.Certificate) bool {
				_, r, _ := g.vet(&o.Settings, &cert)
				return r != postQuantum
			})
	}
}

// recordKey notes the scheme that a key implies, and reports whether it is post-quantum.
func recordKey(o *outcome.Outcome, ofClient bool, key crypto.PublicKey) bool {
	_, isRSA := key.(*rsa.PublicKey)
	_, isECDSA := key.(*ecdsa.PublicKey)
	scheme := o.Set().SchemeOf(key)
	switch {
	case isRSA && !ofClient:
		o.ServerKey = "rsa"
	case isECDSA && !ofClient && o.Version < tls.VersionTLS13: // where the curve does not fix the hash
		o.ServerKey = "ecdsa"
	case scheme == nil || isRSA || isECDSA && o.Version < tls.VersionTLS13:
	case ofClient:
		o.ClientScheme = scheme.CodePoint()
	default:
		o.ServerScheme = scheme.CodePoint()
	}
	return scheme != nil && scheme.PostQuantum()
}

// reportMismatch tells the observers of a client with which a shared config has
// no group in common. crypto/tls refuses it without asking for our approval.
func reportMismatch(s settings.Settings, config *tls.Config, hello *tls.ClientHelloInfo) {
	s.IsClient = false
	common := func(id tls.CurveID) bool { return HasGroup(id) && settings.FindGroup(s.UsedGroups, id) != nil }
	if s.Use(config) != nil || !slices.Contains(hello.SupportedVersions, tls.VersionTLS13) || slices.ContainsFunc(hello.SupportedCurves, common) {
		return
	}
	o := &outcome.Outcome{Settings: s, Conn: hello.Conn, Version: tls.VersionTLS13, HandedOver: true, NoStdHybrid: !hasHybrid(&s)}
	offer := wire.ClientHello{ServerName: []byte(hello.ServerName), Groups: encode(hello.SupportedCurves)}
	offer.Schemes = encode(hello.SignatureSchemes)
	o.NoteOffer(&offer)
	err := o.Enforce()
	if err == nil {
		err = errors.New("tls: no key exchanges supported by both client and server")
	}
	o.Finish(err)
}

func overUDP(conn net.Conn) bool {
	return conn != nil && conn.LocalAddr() != nil && conn.LocalAddr().Network() == "udp"
}

func encode[T ~uint16](list []T) (codes wire.Codes) {
	for _, code := range list {
		codes = binary.BigEndian.AppendUint16(codes, uint16(code))
	}
	return codes
}

// checkNamed holds a connection to the options that crypto/tls knows nothing of.
func (g Guard) checkNamed(o *outcome.Outcome) error {
	// Before TLS 1.3 a client is judged before it learns the group. Narrowed, it accepts only named ones.
	pending := g.Narrow && o.IsClient && !o.Resumed && o.Group == 0 && strings.Contains(tls.CipherSuiteName(o.CipherSuite), "ECDHE")
	if o.Groups != nil && !pending && settings.FindGroup(o.UsedGroups, o.Group) == nil {
		return fmt.Errorf("tls: the handshake chose %s, which is not one of the named groups", o.GroupName(o.Group))
	}
	if len(o.Peer) == 0 {
		return nil
	}
	if key := o.Peer[0].PublicKey; o.Schemes != nil && identity.SchemeFor(o.Schemes, key) == nil {
		return fmt.Errorf("tls: none of the named signature schemes accepts the peer's key, a %T", key)
	}
	if len(o.CRLs) > 0 {
		return identity.VerifyChain(o, o.Peer)
	}
	return nil
}
