package probe

import (
	"crypto/tls"
	"net/netip"
	"slices"
	"strings"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/internal/engine/record"
	"github.com/hybridtls/hybridtls/internal/engine/wire"
	"github.com/hybridtls/hybridtls/sig"
)

// A hello is one question to the server.
type hello struct {
	groups  []hybrid.Group
	shares  []hybrid.Group // on TCP a hello may have none, so that the server must name its choice in a retry
	schemes []sig.Scheme   // if set, the handshake is run to its end

	anchors  []string // if not nil, the trust anchor IDs that it asks for
	identify bool     // with the options' certificate

	// These are for TCP only.
	newest uint16   // the highest version; TLS 1.3 if zero
	oldest uint16   // the lowest; any if zero
	suites []uint16 // all if nil; those of TLS 1.3 only if the handshake is run
	split  func(record []byte) [][]byte
}

// The suites that use a certificate, from IANA's registry, the modern ones first.
// Anonymous ones are left out, since mail servers prefer them and then show no chain.
var (
	suitesTLS13 = []uint16{0x1301, 0x1302, 0x1303, 0x1304, 0x1305}
	suitesECDSA = []uint16{
		0xC02B, 0xC02C, 0xCCA9, 0xC0AC, 0xC0AD, 0xC0AE, 0xC0AF, 0xC05C, 0xC05D, 0xC072, 0xC073, 0xC023, 0xC024, 0xC009, 0xC00A, 0xC008, 0xC007, 0xC006,
	}
	suitesECDHERSA = []uint16{0xC02F, 0xC030, 0xCCA8, 0xC060, 0xC061, 0xC076, 0xC077, 0xC027, 0xC028, 0xC013, 0xC014, 0xC012, 0xC011, 0xC010}
	suitesDHE      = []uint16{
		0x009E, 0x009F, 0xCCAA, 0xC09E, 0xC09F, 0xC0A2, 0xC0A3, 0xC052, 0xC053, 0x00BE, 0x00C4, 0x0067, 0x006B, 0x0033, 0x0039, 0x0045, 0x0088,
		0x009A, 0x0016, 0x0015, 0x00A2, 0x00A3, 0x0040, 0x006A, 0x0032, 0x0038, 0x0013,
	}
	suitesRSA = []uint16{
		0x009C, 0x009D, 0xC09C, 0xC09D, 0xC0A0, 0xC0A1, 0xC050, 0xC051, 0x00BA, 0x00C0, 0x003C, 0x003D, 0x002F, 0x0035, 0x0041, 0x0084,
		0x0096, 0x000A, 0x0007, 0x0005, 0x0004, 0x0009, 0x003B, 0x0002, 0x0001,
	}
	suitesNotECDSA = slices.Concat(suitesECDHERSA, suitesDHE, suitesRSA)
)

// otherGroups are classical ones that servers have and this module lacks. They
// have no KEM, and a server's choice among them is all that we can see.
var otherGroups = []hybrid.Group{
	{ID: 0x0100, Name: "ffdhe2048"}, {ID: 0x0101, Name: "ffdhe3072"}, {ID: 0x0102, Name: "ffdhe4096"},
	{ID: 0x0103, Name: "ffdhe6144"}, {ID: 0x0104, Name: "ffdhe8192"},
	{ID: 0x001F, Name: "brainpoolP256r1tls13"}, {ID: 0x0020, Name: "brainpoolP384r1tls13"}, {ID: 0x0021, Name: "brainpoolP512r1tls13"},
	{ID: 0x001A, Name: "brainpoolP256r1"}, {ID: 0x001B, Name: "brainpoolP384r1"}, {ID: 0x001C, Name: "brainpoolP512r1"},
	{ID: 0x0016, Name: "secp256k1"},
}

// otherSchemes are likewise: RSA with PKCS #1 and with PSS keys, ECDSA on the
// Brainpool curves, DSA, and SHA-1.
var otherSchemes = []uint16{0x0401, 0x0501, 0x0601, 0x0809, 0x080A, 0x080B, 0x081A, 0x081B, 0x081C, 0x0402, 0x0201, 0x0203, 0x0202}

// commonSchemes come first, because some servers read only the start of the list: ECDSA
// on P-256 and P-384, RSA with PSS and with PKCS #1, and Ed25519.
var commonSchemes = []uint16{0x0403, 0x0503, 0x0804, 0x0401, 0x0807}

// write returns the record of a hello that nobody means to finish. Its keys are
// fresh, and are dropped at once.
func (p *prober) write(h hello, random []byte) ([]byte, error) {
	m := wire.ClientHello{
		LegacyVersion: tls.VersionTLS12, Random: random[:32], Compression: []byte{0}, PointFormats: []byte{0},
		Others: wire.Extensions{}.With(wire.ExtExtendedSecret, nil).With(wire.ExtRenegotiation, []byte{0}),
	}
	if _, err := netip.ParseAddr(p.ServerName); err != nil {
		m.ServerName = []byte(strings.TrimSuffix(p.ServerName, "."))
	}
	var err error
	if m.ALPN, err = wire.NewStrings(1, p.ALPN); err != nil {
		return nil, err
	}
	for _, g := range h.groups {
		m.Groups = m.Groups.With(uint16(g.ID))
	}
	codes := slices.Clone(commonSchemes)
	for _, s := range p.usualFirst(p.Schemes) {
		codes = append(codes, uint16(s.CodePoint()))
	}
	for _, code := range append(codes, otherSchemes...) {
		if !m.Schemes.Has(code) {
			m.Schemes = m.Schemes.With(code)
		}
	}
	if m.CipherSuites = wire.Encode(h.suites); h.suites == nil && h.oldest < tls.VersionTLS13 {
		m.CipherSuites = wire.Encode(slices.Concat(suitesECDSA, suitesNotECDSA))
	}
	if h.newest != 0 {
		m.LegacyVersion = h.newest
	} else if err := offerTLS13(&m, h, random[32:]); err != nil {
		return nil, err
	}

	var b wire.Builder
	message := m.Append(&b)
	const hangs, safe = 256, 512 // some load balancers hang on the sizes between (RFC 7685)
	if size := len(message); size >= hangs && size < safe {
		m.Padding = make([]byte, safe-size)
		message = m.Append(&b)
	}
	return frame(min(m.LegacyVersion, tls.VersionTLS10), message), b.Err
}

func offerTLS13(m *wire.ClientHello, h hello, sessionID []byte) error {
	m.SessionID, m.PSKModes = sessionID, []byte{wire.PSKWithKeyExchange}
	m.CipherSuites = append(wire.Encode(suitesTLS13), m.CipherSuites...)
	for version := uint16(tls.VersionTLS13); version >= max(h.oldest, tls.VersionTLS10); version-- {
		m.Versions = m.Versions.With(version)
	}
	m.KeyShares = wire.Tagged[tls.CurveID]{}
	for _, g := range h.shares {
		key, err := g.KEM.GenerateKey()
		if err != nil {
			return err
		}
		m.KeyShares = m.KeyShares.With(g.ID, key.PublicKey())
	}
	return nil
}

// frame puts a handshake message into a record.
func frame(version uint16, payload []byte) []byte {
	var b wire.Builder
	b.Uint8(uint8(record.Handshake))
	b.Uint16(version)
	b.Bytes(2, payload)
	return b.Buf
}

// inSegments cuts a record as TCP does on a path with a small MTU.
func inSegments(whole []byte) [][]byte { return slices.Collect(slices.Chunk(whole, 1200)) }

// inRecords turns one record into two, and sends them together.
func inRecords(whole []byte) [][]byte {
	payload := whole[record.HeaderSize:]
	half := len(payload) / 2
	return [][]byte{append(frame(tls.VersionTLS10, payload[:half]), frame(tls.VersionTLS10, payload[half:])...)}
}
