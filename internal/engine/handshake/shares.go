package handshake

import (
	"crypto/tls"
	"fmt"
	"net"
	"slices"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/internal/engine/alert"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/engine/wire"
	"github.com/hybridtls/hybridtls/kex/classical"
)

// A keyShare is an ephemeral key of a client's.
type keyShare struct {
	group *hybrid.Group
	key   hybrid.PrivateKey
}

// firstShares returns the groups for which the first hello has a key. The one
// that the server asked for last time is added, and takes the place of none, so
// that the memory cannot cost a later handshake its post-quantum share.
func (c *Client) firstShares() []tls.CurveID {
	s := c.settings
	switch {
	case s.Options.KeyShares != nil:
		return s.Options.KeyShares
	case c.remembers():
		return []tls.CurveID{s.Groups[0].ID, tls.X25519, s.Servers().RetryGroup(c.server(), s.Now())}
	case s.Options.Groups != nil:
		return []tls.CurveID{s.Groups[0].ID, tls.X25519}
	}
	return []tls.CurveID{s.Groups[0].ID, settings.PlainSecondShare(s.Groups[0].ID)}
}

// remembers reports whether a hello may draw on what earlier connections have cost.
func (c *Client) remembers() bool { return !c.settings.Options.PlainHello }

func (c *Client) rememberRetry() {
	s := c.settings
	s.Servers().RememberRetry(c.server(), s.Options.KnownGroup(c.facts.Group), s.Now())
}

// server names the peer for what we remember of it. That shows in later hellos, so the sites behind one public name count as one.
func (c *Client) server() settings.Server {
	server := settings.Server{Name: c.settings.Host}
	if ech := c.settings.ECH; ech != nil {
		server.Name = ech.PublicName
	}
	if conn := c.transport.NetConn(); conn != nil {
		if addr, ok := settings.Ask(conn.RemoteAddr).(*net.TCPAddr); ok {
			server.Port = addr.Port
		}
	}
	return server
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
	for i := range c.settings.Groups {
		if group := &c.settings.Groups[i]; slices.Contains(ids, group.ID) {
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

// sharesSize returns the length of the list of our key shares.
func (c *Client) sharesSize() (size int) {
	for _, share := range c.shares {
		size += 4 + share.group.KEM.PublicKeySize()
	}
	return size
}

func (c *Client) publicShares() (wire.Tagged[tls.CurveID], error) {
	list := make(wire.Tagged[tls.CurveID], 0, c.sharesSize())
	for _, share := range c.shares {
		key := share.key.PublicKey()
		if want := share.group.KEM.PublicKeySize(); len(key) != want {
			return nil, fmt.Errorf("tls: group %s gave a public key of %d bytes, and promised %d", share.group.Name, len(key), want)
		}
		list = list.With(share.group.ID, key)
	}
	return list, nil
}

// shareFor returns our key for a group, or nil.
func (c *Client) shareFor(id tls.CurveID) *keyShare {
	for i := range c.shares {
		if c.shares[i].group.ID == id {
			return &c.shares[i]
		}
	}
	return nil
}

func (s *keyShare) decapsulate(ciphertext []byte) ([]byte, error) {
	if want := s.group.KEM.CiphertextSize(); len(ciphertext) != want {
		return nil, alert.Errorf(alert.IllegalParameter, "invalid server key share for %s: %d bytes, want %d", s.group.Name, len(ciphertext), want)
	}
	if key, ok := s.key.(interface{ Erase() }); ok {
		defer key.Erase()
	}
	sharedKey, err := s.key.Decapsulate(ciphertext)
	if err != nil {
		return nil, alert.Errorf(alert.IllegalParameter, "invalid server key share for %s: %w", s.group.Name, err)
	}
	return sharedKey, nil
}

// encapsulate is the server's half of the exchange.
func encapsulate(group *hybrid.Group, share []byte) (sharedKey, ciphertext []byte, err error) {
	if want := group.KEM.PublicKeySize(); len(share) != want {
		return nil, nil, alert.Errorf(alert.IllegalParameter, "invalid client key share for %s: %d bytes, want %d", group.Name, len(share), want)
	}
	if sharedKey, ciphertext, err = group.KEM.Encapsulate(share); err != nil {
		return nil, nil, alert.Errorf(alert.IllegalParameter, "invalid client key share for %s: %w", group.Name, err)
	}
	if want := group.KEM.CiphertextSize(); len(ciphertext) != want {
		return nil, nil, fmt.Errorf("tls: group %s gave a ciphertext of %d bytes, and promised %d", group.Name, len(ciphertext), want)
	}
	return sharedKey, ciphertext, nil
}
