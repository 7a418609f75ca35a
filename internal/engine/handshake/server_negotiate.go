package handshake

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"slices"
	"strings"
	"sync"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/internal/engine/alert"
	"github.com/hybridtls/hybridtls/internal/engine/facts"
	"github.com/hybridtls/hybridtls/internal/engine/identity"
	"github.com/hybridtls/hybridtls/internal/engine/keysched"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/engine/wire"
	"github.com/hybridtls/hybridtls/internal/judge"
	"github.com/hybridtls/hybridtls/internal/stdtls/tlsfield"
	"github.com/hybridtls/hybridtls/report"
)

func (s *Server) noteOffer() {
	s.facts.ServerName = string(s.hello.ServerName)
	s.facts.Offer = facts.NewOffer(s.hello.Groups, s.hello.Schemes, s.endpoint.Options)
}

// settleVersionAndConfig checks that the hello offers TLS 1.3, and finds its config.
// It returns a [HandOver] if the connection needs an earlier version.
func (s *Server) settleVersionAndConfig() error {
	hasTLS13 := s.hello.Versions.Has(tls.VersionTLS13)
	if !hasTLS13 && s.stream != nil && s.endpoint.Required() == judge.Prefer {
		return s.handOver(s.base)
	}
	config, err := s.askForConfig() // even about a hello that we refuse, which is how a proxy learns its name
	switch {
	case err != nil:
		return err
	case !hasTLS13 && s.quic != nil:
		return alert.Errorf(alert.ProtocolVersion, "client did not offer TLS 1.3, which QUIC needs")
	case !hasTLS13:
		s.facts.Version = min(s.hello.LegacyVersion, tls.VersionTLS12)
		return settings.RefuseKeyExchange(report.PeerTLS12)
	case s.settings == nil:
		if s.settings, err = identity.Resolve(s.endpoint, config); err != nil {
			return err
		}
	}
	if s.settings.CappedBelowTLS13() {
		if s.facts.ECHAccepted {
			return alert.Errorf(alert.ProtocolVersion, "Encrypted Client Hello needs TLS 1.3, which MaxVersion rules out")
		}
		return s.handOver(withoutCallbacks(s.settings.Config))
	}
	s.facts.Version = tls.VersionTLS13
	return nil
}

func (s *Server) askForConfig() (*tls.Config, error) {
	if s.base.GetConfigForClient == nil {
		return s.base, nil
	}
	info := s.helloInfo()
	chosen, err := s.base.GetConfigForClient(info)
	if s.quic != nil {
		s.quic.SetNetConn(info.Conn)
		s.endpoint = s.endpoint.On(s.transport.NetConn())
	}
	return cmp.Or(chosen, s.base), err
}

// unparsed returns the error for a first hello that we cannot parse. crypto/tls may be more forgiving.
func (s *Server) unparsed(err error) error {
	if s.endpoint.Options.HandOverUnparsed && s.stream != nil {
		return s.handOver(s.base)
	}
	return err
}

// maxStdEntries bounds the lists of a hello that is handed over. crypto/tls spends
// many milliseconds on the thousands of entries that would fit.
const maxStdEntries = 1024

func (s *Server) handOver(config *tls.Config) error {
	h := &s.hello
	if n := max(h.CipherSuites.Len(), h.Groups.Len(), h.ALPN.Len(), h.Extensions.Len()); n > maxStdEntries {
		return alert.Errorf(alert.IllegalParameter, "ClientHello has a list of %d entries, over the limit of %d for crypto/tls", n, maxStdEntries)
	}
	return &HandOver{Config: config}
}

// withoutCallbacks keeps crypto/tls from asking a second time about the hello.
func withoutCallbacks(config *tls.Config) *tls.Config {
	if config.GetConfigForClient != nil || config.GetEncryptedClientHelloKeys != nil {
		config = config.Clone()
		config.GetConfigForClient, config.GetEncryptedClientHelloKeys, config.EncryptedClientHelloKeys = nil, nil, nil
	}
	return config
}

// engineKey marks the context of a hello that our engine shows to a callback.
type engineKey struct{}

func (s *Server) helloInfo() *tls.ClientHelloInfo {
	info := &tls.ClientHelloInfo{
		CipherSuites:      wire.Decode[uint16](s.hello.CipherSuites),
		ServerName:        s.facts.ServerName,
		SupportedCurves:   wire.Decode[tls.CurveID](s.hello.Groups),
		SupportedPoints:   bytes.Clone(s.hello.PointFormats),
		SignatureSchemes:  wire.Decode[tls.SignatureScheme](s.hello.Schemes),
		SupportedProtos:   s.hello.ALPN.Texts(),
		SupportedVersions: wire.Decode[uint16](s.hello.Versions),
		Extensions:        make([]uint16, 0, 20),
		Conn:              s.transport.NetConn(),
		HelloRetryRequest: s.facts.Retried,
	}
	for t := range s.hello.Extensions.All() {
		info.Extensions = append(info.Extensions, uint16(t))
	}
	if s.hello.Versions == nil {
		for v := min(s.hello.LegacyVersion, tls.VersionTLS13); v >= tls.VersionTLS10; v-- {
			info.SupportedVersions = append(info.SupportedVersions, v)
		}
	}
	config := s.base
	if s.settings != nil {
		config = s.settings.Config
	}
	tlsfield.HelloConfig.Set(info, config)
	tlsfield.HelloContext.Set(info, context.WithValue(s.ctx, engineKey{}, true))
	return info
}

// OnEngine reports whether a callback has got hello from a [Server], and not from crypto/tls.
func OnEngine(hello *tls.ClientHelloInfo) bool {
	return hello.Context() != nil && hello.Context().Value(engineKey{}) != nil
}

// sameOffer reports whether two hellos agree in all that a retry may not change.
func sameOffer(first, second *wire.ClientHello) bool {
	same := first.LegacyVersion == second.LegacyVersion && bytes.Equal(first.Random, second.Random) &&
		bytes.Equal(first.SessionID, second.SessionID) && bytes.Equal(first.CipherSuites, second.CipherSuites) &&
		bytes.Equal(first.ECH, wire.InnerECH) == bytes.Equal(second.ECH, wire.InnerECH)
	for _, t := range []wire.Extension{
		wire.ExtServerName, wire.ExtVersions, wire.ExtGroups, wire.ExtSchemes, wire.ExtCertSchemes, wire.ExtAuthorities, wire.ExtTrustAnchors,
		wire.ExtALPN, wire.ExtCookie, wire.ExtPSKModes, wire.ExtStatusRequest, wire.ExtSCT, wire.ExtQUICParameters, wire.ExtHeldCertificates,
	} {
		a, b := first.Extensions.Find(t), second.Extensions.Find(t)
		same = same && bytes.Equal(a, b) && (a == nil) == (b == nil)
	}
	return same
}

// negotiate settles the cipher suite and the group.
func (s *Server) negotiate() error {
	suite := s.chooseSuite()
	if suite == nil && s.settings.Policy >= judge.RequireCNSA2 {
		return settings.RefuseKeyExchange(report.NotCNSA2)
	}
	if suite == nil {
		return alert.Errorf(alert.HandshakeFailure, "no cipher suite supported by both client and server")
	}
	s.setSuite(suite)
	s.group = s.chooseGroup()
	if s.group == nil {
		return s.noCommonGroup()
	}
	s.facts.Group = s.group.ID
	return nil
}

// isAESGCM has the suites that crypto/tls knows, and whether each shows that a client has hardware for AES.
var isAESGCM = sync.OnceValue(func() map[uint16]bool {
	known := make(map[uint16]bool)
	for _, suite := range append(tls.CipherSuites(), tls.InsecureCipherSuites()...) {
		known[suite.ID] = strings.Contains(suite.Name, "_GCM_") && !strings.HasPrefix(suite.Name, "TLS_RSA_")
	}
	return known
})

// prefersChaCha goes by the first suite of any version that crypto/tls knows, as that does.
func prefersChaCha(offered wire.Codes) bool {
	for i := range offered.Len() {
		if aes, known := isAESGCM()[offered.At(i)]; known {
			return !aes
		}
	}
	return false
}

func (s *Server) chooseSuite() *keysched.Suite {
	offered := s.hello.CipherSuites
	for _, suite := range s.settings.Suites(prefersChaCha(offered)) {
		if offered.Has(suite.ID) {
			return suite
		}
	}
	return nil
}

// chooseGroup takes a post-quantum group even at the price of a retry. Among
// equals it avoids a retry, and then follows our order.
func (s *Server) chooseGroup() (best *hybrid.Group) {
	bestRank := -1
	for i := range s.settings.Groups {
		group, rank := &s.settings.Groups[i], 0
		if settings.PostQuantum(*group) {
			rank += 2
		}
		if s.hello.KeyShares.Find(group.ID) != nil {
			rank++
		}
		if rank > bestRank && s.hello.Groups.Has(uint16(group.ID)) {
			best, bestRank = group, rank
		}
	}
	return best
}

func (s *Server) noCommonGroup() error {
	if s.settings.Policy >= judge.RequireCNSA2 {
		return settings.RefuseKeyExchange(report.NotCNSA2)
	}
	if s.settings.Policy != judge.Prefer {
		return settings.RefuseKeyExchange(s.facts.ForJudge(s.settings).WhyClassical)
	}
	var names []string
	for _, id := range wire.Decode[tls.CurveID](s.facts.Offer.Groups.List()) {
		names = append(names, s.settings.Options.GroupName(id))
	}
	return alert.Errorf(alert.HandshakeFailure, "no key exchanges supported by both client and server; the client offers %s", strings.Join(names, ", "))
}

func (s *Server) chooseProtocol() error {
	ours, offered := s.settings.Config.NextProtos, s.hello.ALPN
	if i := slices.IndexFunc(ours, offered.Has); i >= 0 {
		s.facts.ALPN = ours[i]
		return nil
	}
	// Like crypto/tls, let an HTTP/1.1 client through to a server that lists only h2.
	fallback := slices.Contains(ours, "h2") && offered.Has("http/1.1")
	if fallback && s.settings.Options.OptionalALPN || (fallback || len(ours) == 0 || offered.Raw == nil) && !s.needsProtocol() {
		return nil
	}
	var names [][]byte
	for name := range offered.All() {
		if len(names) < 8 {
			names = append(names, name)
		}
	}
	return alert.Errorf(alert.NoApplicationProtocol, "client requested unsupported application protocols (%q)", names)
}

// chooseCertificate asks the same sources as crypto/tls, in the same order.
func (s *Server) chooseCertificate() (own identity.Own, err error) {
	config, client, host := s.settings.Config, &s.hello.Acceptable, s.facts.ServerName
	if client.Schemes == nil {
		return own, alert.Errorf(alert.MissingExtension, "client did not send signature_algorithms")
	}
	var cert *tls.Certificate
	if config.GetCertificate != nil && (len(config.Certificates) == 0 || host != "") {
		if cert, err = config.GetCertificate(s.helloInfo()); err != nil {
			return own, err
		}
	}
	if own := identity.FurtherForClient(s.settings, host, s.transport.NetConn(), client); own.Scheme != nil && s.facts.ALPN != identity.ACMEProtocol {
		return own, nil
	}
	if cert == nil {
		cert = identity.ByName(config, host)
	}
	if identity.Withheld(cert, client) {
		if cert = nil; len(config.Certificates) == 0 {
			return own, identity.ErrNotAsked
		}
	}
	switch {
	case cert != nil:
		own, err = identity.Use(s.settings, cert, client.Schemes)
	case len(config.Certificates) == 0:
		err = alert.Wrap(alert.UnrecognizedName, identity.ErrNoCertificates)
	case len(config.Certificates) > 1 && identity.InOrder(s.settings):
		first := identity.First(config, s.helloInfo().SupportsCertificate)
		own, err = identity.Use(s.settings, cmp.Or(first, &config.Certificates[0]), client.Schemes)
	default:
		own, err = identity.Choose(s.settings, host, client)
	}
	return own, err
}

// authorities returns the names of the CAs that we trust for clients. They are
// only a hint, so it returns none unless they all fit beside what is already taken.
func (s *Server) authorities(taken int) wire.Strings {
	pool := s.settings.Config.ClientCAs
	if pool == nil {
		return wire.Strings{}
	}
	//lint:ignore SA1019 It leaves out only the system's roots, which we would not list.
	names, err := wire.NewStrings(2, pool.Subjects())
	if err != nil || taken+len(names.Raw) > wire.MaxAuthorities {
		return wire.Strings{}
	}
	return names
}
