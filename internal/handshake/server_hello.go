package handshake

import (
	"bytes"
	"crypto/tls"
	"errors"
	"slices"
	"strings"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/internal/alert"
	"github.com/hybridtls/hybridtls/internal/identity"
	"github.com/hybridtls/hybridtls/internal/keysched"
	"github.com/hybridtls/hybridtls/internal/settings"
	"github.com/hybridtls/hybridtls/internal/tlsfield"
	"github.com/hybridtls/hybridtls/internal/wire"
	"github.com/hybridtls/hybridtls/report"
)

// settleConfig finds the config for this hello, or that the hello is not for us.
func (s *Server) settleConfig() error {
	if s.stream != nil && s.UsesECH(s.config) {
		return ErrHandOver
	}
	if !s.hello.Versions.Has(tls.VersionTLS13) {
		switch {
		case s.quic != nil:
			return alert.Errorf(alert.ProtocolVersion, "client did not offer TLS 1.3, which QUIC needs")
		case s.Policy != settings.Prefer:
			s.Version = min(s.hello.LegacyVersion, tls.VersionTLS12)
			return settings.Refuse(report.PeerTLS12)
		}
		return ErrHandOver
	}
	if get := s.config.GetConfigForClient; get != nil {
		info := s.helloInfo()
		config, err := get(info)
		if s.Conn == nil {
			s.Conn = info.Conn // where quic-go's wrapper has put the addresses
		}
		if err != nil {
			return err
		}
		if config == nil {
			config = s.config
		}
		if err := useForServer(&s.Settings, config); err != nil {
			return err
		}
	}
	if s.quic != nil && s.UsesECH(s.Config) {
		return errors.New("tls: on QUIC, a config from GetConfigForClient cannot turn on Encrypted Client Hello")
	}
	if s.CappedBelowTLS13() || s.UsesECH(s.Config) {
		return ErrHandOver
	}
	s.Version = tls.VersionTLS13
	return nil
}

func (s *Server) helloInfo() *tls.ClientHelloInfo {
	info := &tls.ClientHelloInfo{
		CipherSuites:      wire.Decode[uint16](s.hello.CipherSuites),
		ServerName:        s.ServerName,
		SupportedCurves:   wire.Decode[tls.CurveID](s.hello.Groups),
		SupportedPoints:   bytes.Clone(s.hello.PointFormats),
		SignatureSchemes:  wire.Decode[tls.SignatureScheme](s.hello.Schemes),
		SupportedVersions: wire.Decode[uint16](s.hello.Versions),
		Extensions:        make([]uint16, 0, 20),
		Conn:              s.Conn,
		HelloRetryRequest: s.Retried,
	}
	for protocol := range s.hello.ALPN.All() {
		info.SupportedProtos = append(info.SupportedProtos, string(protocol))
	}
	for t := range s.hello.Extensions.All() {
		info.Extensions = append(info.Extensions, uint16(t))
	}
	tlsfield.HelloContext.Set(info, s.ctx)
	return info
}

// checkHello applies the rules of RFC 8446, Sections 4.1.2 and 9.2, and of RFC 9001, Section 8.
func (s *Server) checkHello() error {
	h := &s.hello
	missing := func(name string) error {
		return alert.Errorf(alert.MissingExtension, "client did not send %s", name)
	}
	switch {
	case h.LegacyVersion <= 0x0300: // Appendix D.5
		return alert.Errorf(alert.ProtocolVersion, "client sent the legacy version of SSL")
	case len(h.Compression) != 1 || h.Compression[0] != 0:
		return alert.Errorf(alert.IllegalParameter, "TLS 1.3 client offered compression")
	case h.Groups == nil && h.KeyShares == nil && h.PSKs != nil:
		return alert.Errorf(alert.HandshakeFailure, "client offers only to resume without a key exchange")
	case h.Groups == nil:
		return missing("supported_groups")
	case h.KeyShares == nil:
		return missing("key_share")
	case h.PSKs == nil && h.Schemes == nil:
		return missing("signature_algorithms")
	case h.PSKs != nil && h.PSKModes == nil:
		return missing("psk_key_exchange_modes")
	case s.quic != nil && h.QUICParameters == nil:
		return missing("its QUIC transport parameters")
	case s.quic == nil && h.QUICParameters != nil:
		return wire.Unsolicited(wire.ExtQUICParameters, wire.TypeClientHello)
	case s.quic != nil && len(h.SessionID) > 0:
		return alert.Errorf(alert.IllegalParameter, "client asked for compatibility mode on QUIC")
	}
	return nil
}

// checkSecondHello allows only the changes that a retry calls for (Section 4.1.2).
func checkSecondHello(first, second *wire.ClientHello, group *hybrid.Group) error {
	if share := second.KeyShares.Find(group.ID); share == nil || len(second.KeyShares) != 4+len(share) {
		return alert.Errorf(alert.IllegalParameter, "second ClientHello does not have a key share for %s alone", group.Name)
	}
	if second.EarlyData {
		return alert.Errorf(alert.IllegalParameter, "second ClientHello offers early data")
	}
	same := first.LegacyVersion == second.LegacyVersion && bytes.Equal(first.Random, second.Random) &&
		bytes.Equal(first.SessionID, second.SessionID) && bytes.Equal(first.CipherSuites, second.CipherSuites)
	for _, t := range []wire.Extension{
		wire.ExtServerName, wire.ExtVersions, wire.ExtGroups, wire.ExtSchemes, wire.ExtCertSchemes, wire.ExtAuthorities,
		wire.ExtALPN, wire.ExtCookie, wire.ExtPSKModes, wire.ExtStatusRequest, wire.ExtSCT, wire.ExtQUICParameters,
	} {
		a, b := first.Extensions.Find(t), second.Extensions.Find(t)
		same = same && bytes.Equal(a, b) && (a == nil) == (b == nil)
	}
	if !same {
		return alert.Errorf(alert.IllegalParameter, "second ClientHello differs from the first in more than a retry allows")
	}
	return nil
}

// negotiate settles the cipher suite, the group and the application protocol.
func (s *Server) negotiate() error {
	suite := chooseSuite(s.hello.CipherSuites)
	if suite == nil {
		return alert.Errorf(alert.HandshakeFailure, "no cipher suite supported by both client and server")
	}
	s.setSuite(suite)
	if s.group = s.chooseGroup(); s.group == nil {
		if s.Policy != settings.Prefer {
			return settings.Refuse(s.WhyClassical())
		}
		return alert.Errorf(alert.HandshakeFailure, "no key exchanges supported by both client and server; the client offers %s",
			strings.Join(s.Report().OfferedGroups, ", "))
	}
	s.Group = s.group.ID
	return s.chooseProtocol()
}

func chooseSuite(offered wire.Codes) *keysched.Suite {
	var favourite *keysched.Suite
	for i := 0; i < offered.Len() && favourite == nil; i++ {
		favourite = keysched.SuiteByID(offered.At(i))
	}
	for _, suite := range keysched.Suites(favourite != nil && favourite.ID == tls.TLS_CHACHA20_POLY1305_SHA256) {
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
	for i := range s.UsedGroups {
		group, rank := &s.UsedGroups[i], 0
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

func (s *Server) chooseProtocol() error {
	offers := func(protocol string) bool {
		for offered := range s.hello.ALPN.All() {
			if string(offered) == protocol {
				return true
			}
		}
		return false
	}
	ours := s.Config.NextProtos
	if i := slices.IndexFunc(ours, offers); i >= 0 {
		s.ALPN = ours[i]
		return nil
	}
	// Like crypto/tls, let an HTTP/1.1 client through to a server that lists only h2.
	optional := len(ours) == 0 || s.hello.ALPN.Raw == nil || slices.Contains(ours, "h2") && offers("http/1.1")
	if optional && s.quic == nil {
		return nil
	}
	offered := s.hello.ALPN.Clone()
	return alert.Errorf(alert.NoApplicationProtocol, "client requested unsupported application protocols (%q)", offered[:min(len(offered), 8)])
}

// chooseCertificate asks the same sources as crypto/tls, in the same order.
func (s *Server) chooseCertificate() (own identity.Own, err error) {
	wishes := &s.hello.Wishes
	if wishes.Schemes == nil {
		return own, alert.Errorf(alert.MissingExtension, "client did not send signature_algorithms")
	}
	var cert *tls.Certificate
	if get := s.Config.GetCertificate; get != nil && (len(s.Config.Certificates) == 0 || s.ServerName != "") {
		if cert, err = get(s.helloInfo()); err != nil {
			return own, err
		}
	}
	if cert == nil {
		cert = identity.ByName(s.Config, s.ServerName)
	}
	switch {
	case cert != nil:
		own, err = identity.Use(&s.Settings, cert, wishes)
	case len(s.Config.Certificates) == 0:
		err = alert.Wrap(alert.UnrecognizedName, identity.ErrNoCertificates)
	default:
		own, err = identity.Choose(&s.Settings, s.Config.Certificates, s.ServerName, wishes)
	}
	if err != nil {
		return own, err
	}
	if own.Scheme == nil {
		return own, s.noCommonScheme(wishes)
	}
	return own, s.adopt(own)
}
