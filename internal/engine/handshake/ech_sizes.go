package handshake

import (
	"crypto/tls"
	"encoding"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/hybridtls/hybridtls/internal/engine/identity"
	"github.com/hybridtls/hybridtls/internal/engine/session"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/engine/wire"
	"github.com/hybridtls/hybridtls/internal/pki/anchor"
)

// Under Encrypted Client Hello, the size of what we send must not show which site was asked for
// (RFC 9849, Section 6.1.3). So each thing is padded to the most that it could take for any site.
// What callbacks will give is unknown, so nothing is smaller than the largest of its kind so far either.

// These are the bytes that we allow for parts of a flight whose size may depend on the site.
const (
	roomForExtensions = 512 // and for Finished, the messages' headers, and a signature that comes out long
	roomForRequest    = 512
	roomForAnchors    = identity.MaxAvailable * (1 + anchor.MaxID)
)

func roundUp(size, block int) int { return (size + block - 1) / block * block }

// sitesHaveConfigs reports whether sites may differ in more than their chains.
func (s *Server) sitesHaveConfigs() bool { return s.endpoint.Origin.GetConfigForClient != nil }

// padsFlight holds unless every site gets the same flight anyway.
func (s *Server) padsFlight() bool {
	config := s.settings.Config
	return s.hiddenName && (s.sitesHaveConfigs() || config.GetCertificate != nil || len(config.Certificates) > 1 ||
		len(s.settings.Ruled().Chains) > 0 || s.settings.Options.ECHFlightSize > 0)
}

// flightSize returns the size for a flight that needs so many bytes, and whose claims have been written.
func (s *Server) flightSize(own identity.Own, needed int) int {
	sizes := s.settings.Sizes()
	if s.facts.Resumed {
		return sizes.ResumedFlight.Raise(roundUp(needed, roomForExtensions))
	}
	request := roomForRequest
	for _, m := range s.facts.Messages.List() {
		if m.Type == wire.TypeCertificateRequest {
			request = max(request, int(m.Size))
		}
	}
	most := roomForExtensions + request + identity.Largest(s.settings, own.Cert)
	if s.hello.Anchors.Raw != nil {
		most += roomForAnchors
	}
	return sizes.ServerFlight.Raise(roundUp(max(needed, most, s.settings.Options.ECHFlightSize), 1<<10))
}

// sendPaddedOnStream writes the flight, and leaves the padding to its records.
func (s *Server) sendPaddedOnStream(own identity.Own, extensions wire.EncryptedExtensions) error {
	if err := s.sendFlight(own, extensions); err != nil {
		return err
	}
	s.stream.PadFlight(s.flightSize(own, len(s.out.Buf)) - len(s.out.Buf))
	return nil
}

// sendPaddedOnQUIC has no records, so a reserved transport parameter takes the padding. The signature
// covers that, and ECDSA's and Falcon's vary in length by a few bytes. That tells nothing if all our
// keys are of one scheme. Otherwise we write the flight again, until it comes out at just the right size.
func (s *Server) sendPaddedOnQUIC(own identity.Own, extensions wire.EncryptedExtensions) error {
	const (
		verifyHeader = wire.HeaderSize + 2 + 2
		leastPadding = 1 // for the number of the try, so that a signer without randomness gives another signature
		mostPadding  = settings.MaxQUICPadding
		mostTries    = 256 // Falcon-1024 varies the most, and fits one time in eleven
		mostVariance = 64  // a scheme that varies by more would hardly ever fit
	)
	rewind, err := s.checkpoint()
	if err != nil {
		return err
	}
	parameters := extensions.QUICParameters
	extensions.QUICParameters = withPadding(parameters, leastPadding, 0)
	if err := s.sendClaims(own, extensions); err != nil {
		return err
	}
	needed, mixed := len(s.out.Buf)+wire.HeaderSize+s.keys.suite.HashSize, false
	if !s.facts.Resumed {
		needed, mixed = needed+verifyHeader+identity.SignatureSize(own.Scheme, own.Signer.Public()), identity.MixesSchemes(s.settings, own)
	}
	size := s.flightSize(own, needed)
	for try, padding := 0, leastPadding+size-needed; ; try++ {
		if err := rewind(); err != nil {
			return err
		}
		extensions.QUICParameters = withPadding(parameters, min(padding, mostPadding), byte(try))
		if err := s.sendFlight(own, extensions); err != nil {
			return err
		}
		missing := size - len(s.out.Buf)
		hopeless := try == mostTries-1 || try > 0 && max(missing, -missing) > mostVariance
		if padding += missing; missing == 0 || !mixed || hopeless || padding < leastPadding || padding > mostPadding {
			return nil
		}
	}
}

// withPadding adds a parameter of size bytes, which every peer must ignore.
func withPadding(parameters []byte, size int, first byte) []byte {
	const reserved, fourBytes = 31*1000 + 27, 0x80 << 24 // RFC 9000, Sections 18.1 and 16
	header := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, fourBytes|reserved), fourBytes|uint32(size))
	return slices.Concat(parameters, header, []byte{first}, make([]byte, size-1))
}

// checkpoint returns a function that takes back the messages which are written from now on.
func (c *core) checkpoint() (rewind func() error, err error) {
	written, messages := len(c.builder().Buf), c.facts.Messages
	transcript, err := c.keys.transcript.(encoding.BinaryMarshaler).MarshalBinary()
	return func() error {
		c.out.Buf, c.facts.Messages = c.out.Buf[:written], messages
		return c.keys.transcript.(encoding.BinaryUnmarshaler).UnmarshalBinary(transcript)
	}, err
}

// padAnswer hides whether the site has asked for a certificate. On QUIC a client's last flight has no place for padding.
func (c *Client) padAnswer() {
	if c.stream == nil || !c.facts.ECHAccepted || c.facts.Resumed {
		return
	}
	const room = 256 // for all but the chain and the signature
	needed := len(c.out.Buf)
	size := roundUp(max(needed, room+identity.Largest(c.settings, nil)), room)
	c.stream.PadFlight(c.settings.Sizes().ClientFlight.Raise(size) - needed)
}

// padTicket returns the state of stored with dots after its name, which no name in a hello has.
// The ticket's length shows twice: now, and in the client's next outer hello (Section 6.1.2).
func (s *Server) padTicket(stored *session.Session, state *tls.SessionState, extra [][]byte) (*tls.SessionState, error) {
	const longestName, block, lengthField = 255, 512, 3
	needed := 0
	for _, entry := range state.Extra {
		needed += lengthField + len(entry)
	}
	size := roundUp(needed+max(0, longestName-len(stored.ServerName)), block)
	if s.sitesHaveConfigs() { // of which only some may ask for the client's chain, which a ticket holds
		largest := &s.settings.Sizes().StreamTicket
		if s.quic != nil {
			largest = &s.settings.Sizes().QUICTicket
		}
		// No stranger may make everybody's tickets large, and no client may make them too large to use.
		strange := len(stored.Peer) > 0 && len(stored.Chains) == 0 || len(stored.ServerName) > longestName
		if !strange && size <= s.helloLimit()/4 {
			largest.Raise(size)
		}
		size = max(size, largest.Raise(0))
	}
	stored.ServerName += strings.Repeat(".", size-needed)
	return stored.State(state.EarlyData, extra)
}

func unpadName(padded string) string { return strings.TrimRight(padded, ".") }
