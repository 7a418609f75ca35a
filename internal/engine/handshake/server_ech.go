package handshake

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/hybridtls/hybridtls/internal/engine/alert"
	"github.com/hybridtls/hybridtls/internal/engine/identity"
	"github.com/hybridtls/hybridtls/internal/engine/sealed"
	"github.com/hybridtls/hybridtls/internal/engine/wire"
	"github.com/hybridtls/hybridtls/internal/pki/anchor"
)

// The sections in this file are those of RFC 9849.

// openHello replaces the first hello, m, by the one within it if we can decrypt that
// (Section 7.1). It returns the hello with which the handshake goes on.
func (s *Server) openHello(m wire.Message) (wire.Message, error) {
	if s.hello.ECH == nil {
		return m, nil
	}
	keys, err := s.echKeys(s.base)
	if err != nil || s.hasInnerHello() && len(keys) == 0 { // a server in front of us has decrypted it (Section 7.2)
		return m, err
	}
	receiver, inner, err := sealed.Open(keys, m, &s.hello)
	if err != nil || receiver == nil {
		return m, err
	}
	s.ech, s.facts.ECHAccepted, s.facts.ECHKEM = receiver, true, receiver.KEM
	return inner, s.parseInner(inner)
}

// openSecondHello is that for the hello which answers our retry (Section 7.1.1).
func (s *Server) openSecondHello(m wire.Message) (wire.Message, error) {
	if s.ech == nil {
		return m, nil
	}
	inner, err := s.ech.OpenSecond(m, &s.hello)
	if err != nil {
		return nil, err
	}
	return inner, s.parseInner(inner)
}

func (s *Server) parseInner(inner wire.Message) error {
	if err := s.hello.Parse(inner); err != nil {
		return err
	}
	if !s.hasInnerHello() {
		return alert.Errorf(alert.IllegalParameter, "the inner ClientHello is not marked as one")
	}
	older := slices.ContainsFunc(wire.Decode[uint16](s.hello.Versions), func(v uint16) bool { return v <= tls.VersionTLS12 && v >= 0x0300 })
	if older || !s.hello.Versions.Has(tls.VersionTLS13) {
		return alert.Errorf(alert.IllegalParameter, "the inner ClientHello offers a version before TLS 1.3")
	}
	return nil
}

func (s *Server) hasInnerHello() bool { return bytes.Equal(s.hello.ECH, wire.InnerECH) }

func (s *Server) echKeys(config *tls.Config) ([]tls.EncryptedClientHelloKey, error) {
	if get := config.GetEncryptedClientHelloKeys; get != nil {
		return get(s.helloInfo())
	}
	return config.EncryptedClientHelloKeys, nil
}

// retryConfigs returns those for a client whose hello we could not decrypt, or nil.
func (s *Server) retryConfigs() ([]byte, error) {
	keys, err := s.echKeys(s.settings.Config) // which crypto/tls asks for in every handshake
	if err != nil || s.hello.ECH == nil || s.hasInnerHello() {
		return nil, err
	}
	return sealed.RetryConfigs(keys)
}

// confirmInServerHello replaces the end of the random value in m, if we answer an inner hello (Section 7.2).
func (s *Server) confirmInServerHello(m wire.Message) {
	if s.hasInnerHello() {
		const randomEnd = wire.HeaderSize + 2 + 32
		signal := m[randomEnd-wire.ConfirmationSize : randomEnd]
		clear(signal)
		proof := s.confirmation(slices.Concat(s.firstRound, s.message), m, false)
		copy(signal, proof.Bytes())
	}
}

// confirmInRetry fills in the extension with which retry ends (Section 7.2.1).
func (s *Server) confirmInRetry(firstHash []byte, retry wire.Message) {
	if s.hasInnerHello() {
		proof := s.confirmation(firstHash, retry, true)
		copy(retry[len(retry)-wire.ConfirmationSize:], proof.Bytes())
	}
}

// padName gives every name the same length for a ticket. The client's next outer hello
// shows the length of that (Section 6.1.2). No name in a hello ends in a dot.
func padName(name string) string {
	const longest = 255
	return name + strings.Repeat(".", max(0, longest-len(name)))
}

func unpadName(padded string) string { return strings.TrimRight(padded, ".") }

// padFlight makes a chain look as large as our largest, in whole blocks for the sake of
// those that a callback has (Section 6.1.3). QUIC has no records, so there a parameter takes the padding.
func (s *Server) padFlight(chosen *tls.Certificate, extensions *wire.EncryptedExtensions) {
	const block, most = 1 << 10, 32 << 10
	asked := &s.hello.Acceptable
	const entry, extension, list, item = 5, 4, 2, 2
	size := func(chain [][]byte, cert *tls.Certificate) (n int) {
		for _, der := range chain {
			n += entry + len(der)
		}
		if asked.OCSP && len(cert.OCSPStaple) > 0 {
			n += extension + 4 + len(cert.OCSPStaple)
		}
		if scts := cert.SignedCertificateTimestamps; asked.SCT && len(scts) > 0 {
			n += extension + list + item*len(scts) + len(slices.Concat(scts...))
		}
		return n
	}
	largest := size(chosen.Certificate, chosen)
	for i := range s.settings.Config.Certificates {
		cert := &s.settings.Config.Certificates[i]
		largest = max(largest, size(cert.Certificate, cert))
	}
	for _, chain := range s.settings.Ruled().Chains {
		largest = max(largest, size(chain.Pair.Certificate, chain.Pair))
	}
	sent, omitted := shorten(chosen.Certificate, asked.Held)
	own := size(sent, chosen) + omitted.Size()
	if asked.Anchors.Raw != nil {
		largest += extension + extension + list + identity.MaxAvailable*(1+anchor.MaxID)
	}
	if s.facts.Anchor != "" {
		own += extension
	}
	if ids := extensions.Anchors.Raw; ids != nil {
		own += extension + list + len(ids)
	}
	padding := min((max(largest, own)+block-1)/block*block-own, most)
	if s.quic == nil {
		s.stream.PadFlight(padding)
		return
	}
	const reserved, fourBytes = 31*1000 + 27, 0x80 << 24 // RFC 9000, Sections 18.1 and 16
	header := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, fourBytes|reserved), fourBytes|uint32(padding))
	extensions.QUICParameters = slices.Concat(extensions.QUICParameters, header, make([]byte, padding))
}
