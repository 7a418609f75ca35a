package handshake

import (
	"bytes"
	"crypto/tls"
	"slices"

	"github.com/hybridtls/hybridtls/internal/engine/alert"
	"github.com/hybridtls/hybridtls/internal/engine/sealed"
	"github.com/hybridtls/hybridtls/internal/engine/wire"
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
