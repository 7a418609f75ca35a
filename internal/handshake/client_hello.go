package handshake

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/internal/alert"
	"github.com/hybridtls/hybridtls/internal/keysched"
	"github.com/hybridtls/hybridtls/internal/settings"
	"github.com/hybridtls/hybridtls/internal/wire"
	"github.com/hybridtls/hybridtls/kex/classical"
)

// serverNameIndication returns host as RFC 6066, Section 3, wants it: without a
// trailing dot, and not at all if it is an address.
func serverNameIndication(host string) string {
	if strings.Contains(host, ":") {
		return ""
	}
	if host != "" && host[len(host)-1] <= '9' {
		if _, err := netip.ParseAddr(host); err == nil {
			return ""
		}
	}
	return strings.TrimRight(host, ".")
}

// server names the peer for the memory of retries.
func (c *Client) server() settings.Server {
	server := settings.Server{Name: c.Host}
	if c.Conn != nil {
		if addr, ok := c.Conn.RemoteAddr().(*net.TCPAddr); ok {
			server.Port = addr.Port
		}
	}
	return server
}

// firstShares returns the groups for which the first hello has a key. The one
// that the server asked for last time is added, and takes the place of none, so
// that the memory cannot cost a later handshake its post-quantum share.
func (c *Client) firstShares() []tls.CurveID {
	if c.KeyShares != nil {
		return c.KeyShares
	}
	return []tls.CurveID{c.UsedGroups[0].ID, tls.X25519, c.Memory().Wish(c.server(), c.Now())}
}

// A keyShare is an ephemeral key of ours.
type keyShare struct {
	group *hybrid.Group
	key   hybrid.PrivateKey
}

// generateShares makes fresh keys for those of ids that are in use, in the order
// of the groups (RFC 8446, Section 4.2.8). They have one X25519 key in common:
// the server picks one share, so that key still serves a single exchange.
func (c *Client) generateShares(ids []tls.CurveID) error {
	var x25519 hybrid.PrivateKey
	var generate func(hybrid.KEM) (hybrid.PrivateKey, error)
	generate = func(kem hybrid.KEM) (key hybrid.PrivateKey, err error) {
		if pair, ok := kem.(combined); ok {
			return pair.GenerateKeyWith(generate)
		}
		if kem != classical.X25519().KEM {
			return kem.GenerateKey()
		}
		if x25519 == nil {
			x25519, err = kem.GenerateKey()
		}
		return x25519, err
	}
	c.shares = make([]keyShare, 0, len(ids))
	for i := range c.UsedGroups {
		if group := &c.UsedGroups[i]; slices.Contains(ids, group.ID) {
			key, err := generate(group.KEM)
			if err != nil {
				return fmt.Errorf("tls: generating a key for %s: %w", group.Name, err)
			}
			c.shares = append(c.shares, keyShare{group, key})
		}
	}
	return nil
}

// combined is the result of hybrid.Combine.
type combined interface {
	GenerateKeyWith(func(hybrid.KEM) (hybrid.PrivateKey, error)) (hybrid.PrivateKey, error)
}

func (s keyShare) decapsulate(ciphertext []byte) ([]byte, error) {
	if want := s.group.KEM.CiphertextSize(); len(ciphertext) != want {
		return nil, alert.Errorf(alert.IllegalParameter, "invalid server key share for %s: %d bytes, want %d", s.group.Name, len(ciphertext), want)
	}
	sharedKey, err := s.key.Decapsulate(ciphertext)
	if err != nil {
		return nil, alert.Errorf(alert.IllegalParameter, "invalid server key share for %s: %w", s.group.Name, err)
	}
	return sharedKey, nil
}

func (c *Client) sendFirstHello() (state, error) {
	c.considerEarlyData()
	if err := c.sendHello(); err != nil {
		return failed, err
	}
	return awaitServerHello, c.startEarlyData()
}

var (
	onlyTLS13     = []byte{2, 0x03, 0x04}
	onlyFreshKeys = []byte{1, wire.PSKWithKeyExchange}
	ocspFromAny   = []byte{wire.StatusOCSP, 0, 0, 0, 0} // no responders, no extensions
)

// sendHello writes the ClientHello of RFC 8446, Section 4.1.2.
func (c *Client) sendHello() error {
	b, message := c.begin(wire.TypeClientHello)
	b.Uint16(tls.VersionTLS12)
	b.Raw(c.clientRandom[:])
	b.Bytes(1, c.sessionID)
	suites := b.Open(2)
	for _, suite := range keysched.Suites(false) {
		b.Uint16(suite.ID)
	}
	if c.stream != nil && c.Config.MinVersion < tls.VersionTLS13 {
		// We never use these. Servers such as autocert read from them which keys a
		// client can verify, and an older server answers them by naming its version.
		b.Uint16(tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256)
		b.Uint16(tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256)
	}
	b.Close(suites)
	b.Bytes(1, []byte{0}) // no compression

	extensions := b.Open(2)
	if c.ServerName != "" {
		list, extension := b.OpenList(wire.ExtServerName)
		b.Uint8(0) // a host name
		b.String(2, c.ServerName)
		b.Close(list, extension)
	}
	b.Extension(wire.ExtVersions, onlyTLS13)
	writeALPN(b, c.Config.NextProtos...)
	c.writeSchemes(b)
	writeStapleRequests(b, ocspFromAny)
	if c.quic != nil {
		b.Extension(wire.ExtQUICParameters, c.quic.Parameters())
	}
	if c.cookie != nil {
		list, extension := b.OpenList(wire.ExtCookie)
		b.Raw(c.cookie)
		b.Close(list, extension)
	}
	if err := c.writeGroups(b); err != nil {
		return err
	}
	if c.resumes() {
		b.Extension(wire.ExtPSKModes, onlyFreshKeys)
	}
	if c.offer != nil {
		c.writeOffer(b)
	}
	b.Close(extensions)

	hello := b.CloseMessage(message)
	if c.offer != nil {
		c.bindOffer(hello)
	}
	c.NoteMessage(hello, true)
	c.hello = bytes.Clone(hello)
	return c.flush()
}

func (c *Client) writeGroups(b *wire.Builder) error {
	list, extension := b.OpenList(wire.ExtGroups)
	for _, group := range c.UsedGroups {
		b.Uint16(uint16(group.ID))
	}
	b.Close(list, extension)

	list, extension = b.OpenList(wire.ExtKeyShare)
	for _, share := range c.shares {
		key := share.key.PublicKey()
		if want := share.group.KEM.PublicKeySize(); len(key) != want {
			return fmt.Errorf("tls: group %s gave a public key of %d bytes, and promised %d", share.group.Name, len(key), want)
		}
		b.Uint16(uint16(share.group.ID))
		b.Bytes(2, key)
	}
	b.Close(list, extension)
	return nil
}

func writeALPN(b *wire.Builder, protocols ...string) {
	if len(protocols) == 0 {
		return
	}
	list, extension := b.OpenList(wire.ExtALPN)
	for _, protocol := range protocols {
		b.String(1, protocol)
	}
	b.Close(list, extension)
}
