package handshake

import (
	"bytes"
	"crypto/subtle"
	"encoding/binary"
	"slices"

	"github.com/hybridtls/hybridtls/internal/engine/alert"
	"github.com/hybridtls/hybridtls/internal/engine/sealed"
	"github.com/hybridtls/hybridtls/internal/engine/wire"
)

// An echOffer is a client's Encrypted Client Hello. The sections in this file are those of RFC 9849.
//
// The client's hello and random value are the inner ones, unless the server turns out not to have read them.
type echOffer struct {
	sender *sealed.Sender

	// What the outer hello has in the place of the inner one's.
	random [32]byte
	decoys []wire.PSK

	outer     wire.Message // our latest
	extension []byte       // its encrypted_client_hello

	refused      bool
	retryConfigs []byte
}

func (e *echOffer) rejected() bool { return e != nil && e.refused }

// offerECH draws all that the outer hellos need, if the config asks for ECH.
func (c *Client) offerECH() (err error) {
	if c.settings.ECH == nil {
		return nil
	}
	e := new(echOffer)
	if e.sender, err = c.settings.ECH.NewSender(); err != nil {
		return err
	}
	c.ech = e
	if c.offer != nil { // so that a resumption does not stand out (Section 6.1.2)
		const ageSize = 4
		ticket, noise := len(c.offer.ticket), make([]byte, len(c.offer.ticket)+ageSize+c.offer.session.Suite.HashSize)
		if err := c.settings.Random(noise); err != nil {
			return err
		}
		e.decoys = []wire.PSK{{Identity: noise[:ticket], Age: binary.BigEndian.Uint32(noise[ticket:]), Binder: noise[ticket+ageSize:]}}
	}
	return c.settings.Random(e.random[:])
}

// sendSealed sends inner within an outer hello, which hides the server's name,
// our session and the CAs that we announce (Section 6.1).
func (c *Client) sendSealed(inner wire.ClientHello) error {
	e, outer := c.ech, inner
	outer.Random, outer.ServerName, outer.PSKs = e.random[:], []byte(e.sender.PublicName), e.decoys
	outer.Authorities, outer.Anchors, outer.Held = wire.Strings{}, wire.Strings{}, nil
	if e.refused { // by a retry, so the server will not look at the extension again
		outer.ECH = e.extension
		c.hello = bytes.Clone(c.writeHello(&outer))
		return c.flush()
	}

	var b wire.Builder
	inner.ECH = wire.InnerECH
	if c.hello = inner.Append(&b); b.Err != nil {
		return b.Err
	}
	if c.offer != nil {
		c.offer.bind(c.firstRound, c.hello)
	}
	seal, err := e.sender.Prepare(&outer, c.hello)
	if err != nil {
		return err
	}
	m := c.writeHello(&outer)
	if c.out.Err != nil {
		return c.out.Err
	}
	if err := seal(m); err != nil {
		return err
	}
	e.outer, e.extension = bytes.Clone(m), outer.ECH
	return c.flush()
}

// settleECH learns from a ServerHello or a retry which of our hellos it answers (Section 6.1.4).
func (c *Client) settleECH(m wire.Message, hello *wire.ServerHello) error {
	e := c.ech
	switch {
	case e == nil && hello.ECH != nil:
		return wire.Unsolicited(wire.ExtECH, wire.TypeServerHello)
	case e == nil:
		return nil
	case e.refused:
	case c.confirmsECH(m, hello):
		c.facts.ECHAccepted, c.facts.ECHKEM = true, e.sender.KEM
		return nil
	case c.facts.ECHAccepted:
		return alert.Errorf(alert.IllegalParameter, "server accepted ECH in its HelloRetryRequest, and then rejected it")
	default:
		c.abandonEarlyData()
		e.refused, c.hello, c.keys.clientRandom, c.offer = true, e.outer, e.random, nil
	}
	switch {
	case hello.HasPSK && e.decoys != nil:
		return alert.Errorf(alert.IllegalParameter, "server rejected ECH, and resumed the outer hello's made-up session")
	case !hello.Retry: // a second hello must still be made from the same settings as the first
		c.settings, c.facts.ServerName = c.settings.ForPublicName(), e.sender.PublicName
	}
	return nil
}

func (c *Client) confirmsECH(m wire.Message, hello *wire.ServerHello) bool {
	signal, before := hello.Random[32-wire.ConfirmationSize:], slices.Concat(c.firstRound, c.hello)
	if hello.Retry {
		signal, before = hello.ECH, messageHash(c.keys.suite, c.hello)
	}
	if signal == nil {
		return false
	}
	want := c.confirmation(before, m.Without(signal), hello.Retry)
	return subtle.ConstantTimeCompare(signal, want.Bytes()) == 1
}

// takeRetryConfigs keeps those of a server that has rejected ECH, for the error (Section 6.1.6).
func (c *Client) takeRetryConfigs(list []byte) error {
	if list == nil {
		return nil
	}
	if !c.ech.rejected() {
		return wire.Unsolicited(wire.ExtECH, wire.TypeEncryptedExtensions)
	}
	c.ech.retryConfigs = bytes.Clone(list)
	_, err := wire.ParseECHConfigList(list)
	return alert.Wrap(alert.DecodeError, err)
}
