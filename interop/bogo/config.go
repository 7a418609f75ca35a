package main

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/internal/engine/identity"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/pki/anchor"
	"github.com/hybridtls/hybridtls/kex"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/tlsext"
)

const earlierVersions = "TLS 1.2 and earlier are crypto/tls's"

// handshake runs the handshake that f describes.
func (s *shim) handshake(socket net.Conn, f *flags) (conn, error) {
	config := s.config(f)
	if f.has("no-tls13") || config.MaxVersion != 0 && config.MaxVersion < tls.VersionTLS13 {
		skip(earlierVersions)
	}
	if f.has("quic") {
		c := newQUICConn(socket, config, options(f, config), f)
		return c, c.Handshake()
	}
	if f.has("enable-early-data") {
		skip("0-RTT is for QUIC only")
	}
	if f.has("quic-transport-params") {
		skip("only a QUIC connection can be given transport parameters")
	}
	wrap := tlsext.Client
	if f.has("server") {
		wrap = tlsext.Server
	}
	c := wrap(socket, config, options(f, config)...)
	err := c.Handshake()
	report := c.Report()
	turnedDown := !f.has("server") && report.Version == "" && errors.Is(err, tls.AlertError(70)) // protocol_version
	if report.Engine == "crypto/tls" || turnedDown {
		skip(earlierVersions)
	}
	return c, err
}

func (s *shim) config(f *flags) *tls.Config {
	config := &tls.Config{
		ServerName:             f.text("host-name"),
		InsecureSkipVerify:     true, // the runner decides with -verify-fail
		MinVersion:             uint16(f.number("min-version")),
		MaxVersion:             uint16(f.number("max-version")),
		SessionTicketsDisabled: f.has("no-ticket"),
		ClientSessionCache:     &s.cache,
		Time:                   func() time.Time { return s.clock },
	}
	copy(s.ticketKey[:], f.bytes("ticket-key"))
	config.SetSessionTicketKeys([][32]byte{s.ticketKey})
	for _, credential := range append(f.credentials, f) {
		if credential.has("cert-file") && !credential.has("delegated-credential") { // which we can never present
			config.Certificates = append(config.Certificates, certificate(credential))
		}
	}
	for _, id := range anchors(f, "available-trust-anchors") { // we list only IDs for which we have a chain
		cert := config.Certificates[0]
		must(0, tlsext.SetTrustAnchor(&cert, tlsext.TrustAnchor{ID: id, OnlyIfAsked: true}))
		config.Certificates = append(config.Certificates, cert)
	}
	if f.has("verify-fail") && (f.has("verify-peer") || f.has("require-any-client-certificate")) {
		config.VerifyConnection = func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 || state.DidResume && !f.has("reverify-on-resume") {
				return nil
			}
			return errors.New("shim: the certificate is not trusted")
		}
	}
	if f.has("server") {
		configureServer(config, f)
	} else {
		configureClient(config, f)
	}
	return config
}

func certificate(f *flags) tls.Certificate {
	cert := must(tlsext.LoadX509KeyPair(f.text("cert-file"), f.text("key-file")))
	cert.OCSPStaple = f.bytes("ocsp-response")
	if list := f.bytes("signed-cert-timestamps"); len(list) > 2 {
		cert.SignedCertificateTimestamps = split(list[2:], 2)
	}
	cert.SupportedSignatureAlgorithms = codes[tls.SignatureScheme](f, "signing-prefs")
	if f.has("cert-properties") {
		properties := must(anchor.ParseProperties(f.bytes("cert-properties")))
		properties.OnlyIfAsked = f.has("must-match-issuer")
		anchor.Attach(&cert, properties)
	}
	return cert
}

func anchors(f *flags, name string) (ids []string) {
	for _, id := range split(f.bytes(name), 1) {
		ids = append(ids, anchor.ID(id).String())
	}
	return ids
}

// split cuts up a list of strings whose length fields have width bytes.
func split(list []byte, width int) (items [][]byte) {
	for len(list) > 0 {
		end := width + int(list[width-1])
		if width == 2 {
			end += int(list[0]) << 8
		}
		items, list = append(items, list[width:end]), list[end:]
	}
	return items
}

func protocols(list string) (names []string) {
	for _, name := range split([]byte(list), 1) {
		names = append(names, string(name))
	}
	return names
}

func authorities(list string) (names [][]byte) {
	if list == "<EMPTY>" || list == "<NULL>" {
		return nil
	}
	for name := range strings.SplitSeq(list, ",") {
		names = append(names, must(hex.DecodeString(name)))
	}
	return names
}

var errCallback = errors.New("shim: the callback fails")

func configureClient(config *tls.Config, f *flags) {
	config.NextProtos = protocols(f.text("advertise-alpn"))
	if f.has("ech-config-list") {
		config.EncryptedClientHelloConfigList = f.bytes("ech-config-list")
		config.EncryptedClientHelloRejectionVerify = func(state tls.ConnectionState) error {
			if f.has("expect-ech-name-override") {
				expect("the public name", state.ServerName, f.text("expect-ech-name-override"))
			} else if f.has("expect-no-ech-name-override") {
				broken("the public name is checked")
			}
			return nil
		}
	}
	if f.credentials != nil {
		return // the engine chooses among them
	}
	config.GetClientCertificate = func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
		if f.has("fail-cert-callback") {
			return nil, errCallback
		}
		checkWishes(f, request.SignatureSchemes)
		if f.has("expect-client-ca-list") {
			expect("the list of CAs", request.AcceptableCAs, authorities(f.text("expect-client-ca-list")))
		}
		return &append(config.Certificates, tls.Certificate{})[0], nil
	}
}

func configureServer(config *tls.Config, f *flags) {
	switch {
	case f.has("require-any-client-certificate"):
		config.ClientAuth = tls.RequireAnyClientCert
	case f.has("verify-peer"):
		config.ClientAuth = tls.RequestClientCert
	}
	for i, encoded := range f.values["ech-server-config"] {
		config.EncryptedClientHelloKeys = append(config.EncryptedClientHelloKeys, tls.EncryptedClientHelloKey{
			Config:      must(base64.StdEncoding.DecodeString(encoded)),
			PrivateKey:  must(base64.StdEncoding.DecodeString(f.values["ech-server-key"][i])),
			SendAsRetry: f.values["ech-is-retry-config"][i] == "1",
		})
	}
	if f.has("use-client-ca-list") {
		config.ClientCAs = x509.NewCertPool()
		for _, name := range authorities(f.text("use-client-ca-list")) {
			config.ClientCAs.AddCert(&x509.Certificate{Raw: name, RawSubject: name})
		}
	}
	switch {
	case f.has("reject-alpn"):
		config.NextProtos = []string{"not offered"}
	case f.text("select-alpn") != "" && !f.has("decline-alpn"):
		config.NextProtos = []string{f.text("select-alpn")}
	}
	if f.has("fail-cert-callback") {
		config.Certificates = nil
		config.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return nil, errCallback }
	}
	if !slices.ContainsFunc([]string{"fail-early-callback", "expect-peer-verify-pref", "expect-advertised-alpn"}, f.has) {
		return // with a callback, the server would count on several sites, and pad QUIC's parameters under ECH
	}
	config.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		if f.has("fail-early-callback") {
			return nil, errCallback
		}
		checkWishes(f, hello.SignatureSchemes)
		if f.has("expect-advertised-alpn") {
			expect("the list of protocols", hello.SupportedProtos, protocols(f.text("expect-advertised-alpn")))
		}
		return nil, nil
	}
}

func options(f *flags, config *tls.Config) (list []tlsext.Option) {
	if f.has("curves") {
		list = append(list, tlsext.WithGroups(groups(f, "curves")...))
	}
	if f.has("key-shares") || f.has("no-key-shares") {
		list = append(list, tlsext.WithKeyShares(groups(f, "key-shares")...))
	}
	if f.has("requested-trust-anchors") {
		list = append(list, tlsext.WithTrustAnchors(anchors(f, "requested-trust-anchors")...))
	}
	if f.has("verify-prefs") {
		list = append(list, tlsext.WithSchemes(schemes(f, config)...))
	}
	return list
}

func groups(f *flags, name string) (list []hybrid.Group) {
	for _, id := range codes[tls.CurveID](f, name) {
		group := settings.FindGroup(kex.All(), id)
		if group == nil {
			skip(fmt.Sprintf("there is no group %d", id))
		}
		list = append(list, *group)
	}
	return list
}

// schemes returns those that the peer may sign with. Our option covers both
// sides' signatures, so it gets one for our own key too.
func schemes(f *flags, config *tls.Config) []sig.Scheme {
	wanted := codes[tls.SignatureScheme](f, "verify-prefs")
	all := tlsext.DefaultSchemes()
	list := settings.Filter(all, func(s sig.Scheme) bool { return slices.Contains(wanted, s.CodePoint()) })
	for i := range config.Certificates {
		if own := identity.SchemeFor(all, identity.PublicKey(&config.Certificates[i])); !slices.Contains(list, own) {
			list = append(list, own)
		}
	}
	if len(list) == 0 {
		return all // it names only schemes that TLS 1.3 forbids, and that must be refused anyway
	}
	return list
}
