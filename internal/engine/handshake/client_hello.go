package handshake

import (
	"bytes"
	"crypto/tls"
	"net/netip"
	"slices"
	"strings"

	"github.com/hybridtls/hybridtls/internal/engine/wire"
)

// serverNameIndication returns host as RFC 6066, Section 3, wants it: without a
// trailing dot, and not at all if it is an address.
func serverNameIndication(host string) string {
	bare := strings.TrimSuffix(strings.TrimPrefix(host, "["), "]")
	if strings.Contains(bare, ":") || bare != "" && bare[len(bare)-1] <= '9' { // the error for any other name would allocate
		if _, err := netip.ParseAddr(bare); err == nil {
			return ""
		}
	}
	return strings.TrimRight(host, ".")
}

// drawRandoms draws the hello's random value. On a stream it draws a session ID
// too, which looks like resumption in TLS 1.2 to a middlebox (Appendix D.4).
func (c *Client) drawRandoms() error {
	if err := c.settings.Random(c.keys.clientRandom[:]); err != nil || c.stream == nil {
		return err
	}
	c.sessionID = make([]byte, 32)
	return c.settings.Random(c.sessionID)
}

var (
	onlyTLS13     = wire.Codes{0x03, 0x04}
	noCompression = []byte{0}
	uncompressed  = []byte{0}
	onlyFreshKeys = []byte{wire.PSKWithKeyExchange}
)

// sendHello writes the ClientHello of RFC 8446, Section 4.1.2.
func (c *Client) sendHello() (err error) {
	hello := wire.ClientHello{
		LegacyVersion: tls.VersionTLS12,
		Random:        c.keys.clientRandom[:],
		SessionID:     c.sessionID,
		CipherSuites:  c.cipherSuites(),
		Compression:   noCompression,
		Acceptable:    c.acceptable(c.olderSchemes()),
		ServerName:    []byte(c.facts.ServerName),
		Versions:      onlyTLS13,
		Groups:        make(wire.Codes, 0, 2*len(c.settings.Groups)),
		Cookie:        c.cookie,
	}
	for _, group := range c.settings.Groups {
		hello.Groups = hello.Groups.With(uint16(group.ID))
	}
	if hello.KeyShares, err = c.publicShares(); err != nil {
		return err
	}
	if hello.ALPN, err = wire.NewStrings(1, c.settings.Config.NextProtos); err != nil {
		return err
	}
	if c.quic != nil {
		hello.QUICParameters = c.quic.Parameters()
	}
	if c.resumes() {
		hello.PSKModes = onlyFreshKeys
	}
	if c.offer != nil {
		hello.EarlyData, hello.PSKs = c.offer.earlyData, []wire.PSK{c.offer.unbound(c.settings.Now())}
	}
	if c.older != nil {
		c.offerOlder(&hello)
	} else if c.settings.Options.PlainHello && c.ech == nil {
		hello.PointFormats = uncompressed
	}

	if c.ech != nil {
		return c.sendSealed(hello)
	}
	m := c.writeHello(&hello)
	if c.offer != nil {
		c.offer.bind(c.firstRound, m)
	}
	c.hello = bytes.Clone(m) // the transcript's hash is not yet known
	return c.flush()
}

// writeHello writes the hello that the network sees.
func (c *Client) writeHello(hello *wire.ClientHello) wire.Message {
	c.pad(hello)
	m := hello.Append(c.builder())
	c.facts.Messages.Add(m, true)
	return m
}

// offerOlder adds what only the versions before TLS 1.3 read.
func (c *Client) offerOlder(hello *wire.ClientHello) {
	hello.Versions, hello.PointFormats = slices.Concat(onlyTLS13, c.older.Versions), c.older.PointFormats
	for _, t := range []wire.Extension{wire.ExtExtendedSecret, wire.ExtSessionTicket, wire.ExtRenegotiation} {
		if data := c.older.Extensions.Find(t); data != nil {
			hello.Others = hello.Others.With(t, data)
		}
	}
	if c.settings.Options.Schemes != nil {
		return
	}
	for i := range c.older.Schemes.Len() { // those may sign with PKCS #1, and under GODEBUG with SHA-1
		hello.Schemes = include(hello.Schemes, tls.SignatureScheme(c.older.Schemes.At(i)))
	}
}

func (c *Client) olderSchemes() wire.Codes {
	if c.older == nil {
		return nil
	}
	return c.older.Schemes
}

func (c *Client) cipherSuites() wire.Codes {
	suites := make(wire.Codes, 0, 16)
	if c.older != nil { // in crypto/tls's order
		suites = append(suites, c.older.CipherSuites...)
	}
	for _, suite := range c.settings.Suites(false) {
		suites = suites.With(suite.ID)
	}
	if c.older == nil && c.stream != nil && c.settings.AllowsOlder() {
		// We never use these. Servers such as autocert read from them which keys a
		// client can verify, and an older server answers them by naming its version.
		suites = suites.With(tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256).With(tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256)
	}
	return suites
}
