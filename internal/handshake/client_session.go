package handshake

import (
	"bytes"
	"crypto/tls"
	"math"
	"slices"
	"time"

	"github.com/hybridtls/hybridtls/internal/alert"
	"github.com/hybridtls/hybridtls/internal/keysched"
	"github.com/hybridtls/hybridtls/internal/session"
	"github.com/hybridtls/hybridtls/internal/wire"
)

// An offer is a stored session in a hello.
type offer struct {
	*session.Session
	state     *tls.SessionState
	ticket    []byte
	early     keysched.Schedule
	earlyData bool // offered, and not yet refused
}

func (c *Client) resumes() bool {
	return !c.Config.SessionTicketsDisabled && c.Config.ClientSessionCache != nil
}

// cacheKey is the key that crypto/tls uses, or empty if there is none.
func (c *Client) cacheKey() string {
	if c.Host == "" && c.Conn != nil && c.Conn.RemoteAddr() != nil {
		return c.Conn.RemoteAddr().String()
	}
	return c.Host
}

// loadSession looks for a session whose server we would still accept.
func (c *Client) loadSession() {
	if !c.resumes() || c.cacheKey() == "" {
		return
	}
	cached, ok := c.Config.ClientSessionCache.Get(c.cacheKey())
	if !ok || cached == nil {
		return
	}
	ticket, state, err := cached.ResumptionState()
	stored := session.From(c.Set(), state)
	if err != nil || stored == nil || len(ticket) == 0 || !c.ticketFits(len(ticket)) || !stored.Resumable(&c.Settings) {
		return
	}
	private := *state // QUIC writes to it, and the cache is shared
	c.offer = &offer{Session: stored, state: &private, ticket: ticket, early: stored.Suite.Start(stored.Key.Bytes())}
	if c.quic != nil {
		c.quic.ResumeSession(c.offer.state)
	}
}

func (c *Client) ticketFits(size int) bool {
	for _, share := range c.shares {
		size += share.group.KEM.PublicKeySize()
	}
	return size+helloAllowance/2 <= c.helloLimit()
}

// Abandon drops the offered session, since it may be what the server or the
// network would not take (RFC 8446, Section 6).
func (c *Client) Abandon() {
	defer alert.Recover(new(error)) // the handshake already has its error
	if c.offer != nil {
		c.offer = nil
		c.Config.ClientSessionCache.Put(c.cacheKey(), nil)
	}
}

// writeOffer writes the hello's last extensions, with room for the binder.
func (c *Client) writeOffer(b *wire.Builder) {
	if c.offer.earlyData {
		b.Extension(wire.ExtEarlyData, nil)
	}
	identities, extension := b.OpenList(wire.ExtPreSharedKey)
	b.Bytes(2, c.offer.ticket)
	b.Uint32(uint32(max(0, c.Now().Sub(c.offer.Issued).Milliseconds())) + c.offer.AgeAdd)
	b.Close(identities)
	binders := b.Open(2)
	b.Bytes(1, make([]byte, c.offer.Suite.HashSize))
	b.Close(binders, extension)
}

// bindOffer fills in the binder at the end of hello.
func (c *Client) bindOffer(hello wire.Message) {
	start := len(hello) - c.offer.Suite.HashSize
	const lengthFields = 2 + 1
	proof := binder(c.offer.Suite, c.offer.early, c.before, hello[:start-lengthFields])
	copy(hello[start:], proof.Bytes())
}

// resumeSession follows the server's choice of a pre-shared key.
func (c *Client) resumeSession(index uint16) error {
	switch {
	case c.offer == nil:
		return wire.Unsolicited(wire.ExtPreSharedKey, wire.TypeServerHello)
	case index != 0:
		return alert.Errorf(alert.IllegalParameter, "server selected pre-shared key %d, and we offered one", index)
	case c.offer.Suite.HashSize != c.suite.HashSize:
		return alert.Errorf(alert.IllegalParameter, "server resumed a session under a cipher suite with another hash")
	}
	c.Resumed, c.Auth, c.schedule = true, c.offer.Auth, c.offer.early
	return nil
}

// considerEarlyData offers 0-RTT if QUIC wants it and the session's protocol is still ours.
func (c *Client) considerEarlyData() {
	if c.offer != nil && c.quic != nil {
		c.offer.earlyData = c.offer.state.EarlyData && slices.Contains(c.Config.NextProtos, c.offer.ALPN)
	}
}

func (c *Client) startEarlyData() error {
	if c.offer == nil || !c.offer.earlyData {
		return nil
	}
	secret := c.offer.early.Derive(keysched.ClientEarly, c.offer.Suite.Hash(c.hello))
	if err := c.logSecret("CLIENT_EARLY_TRAFFIC_SECRET", secret); err != nil {
		return err
	}
	return c.transport.SetWriteSecret(Early, c.offer.Suite, secret)
}

func (c *Client) abandonEarlyData() {
	if c.offer != nil && c.offer.earlyData {
		c.offer.earlyData = false
		c.quic.EarlyDataRejected()
	}
}

// settleEarlyData checks the server's answer (RFC 8446, Section 4.2.10).
func (c *Client) settleEarlyData(accepted bool) error {
	switch {
	case !accepted:
		c.abandonEarlyData()
	case c.offer == nil || !c.offer.earlyData:
		return wire.Unsolicited(wire.ExtEarlyData, wire.TypeEncryptedExtensions)
	case !c.Resumed:
		return alert.Errorf(alert.IllegalParameter, "server accepted early data without resuming")
	case c.suite != c.offer.Suite:
		return alert.Errorf(alert.IllegalParameter, "server accepted early data under another cipher suite")
	case c.ALPN != c.offer.ALPN:
		return alert.Errorf(alert.IllegalParameter, "server accepted early data under another application protocol")
	}
	c.EarlyData = accepted
	return nil
}

// maxQUICTickets is how many tickets are kept from a connection that has no
// records to count. Each may cost the server 18 bytes, and us a copy of its chain.
const maxQUICTickets = 32

func (c *Client) onTicket(m wire.Message) (state, error) {
	var ticket wire.NewSessionTicket
	if err := ticket.Parse(m); err != nil {
		return failed, err
	}
	if c.stream != nil {
		if err := c.stream.PostHandshake(); err != nil {
			return failed, err
		}
	}
	earlyData := c.quic != nil && ticket.EarlyData
	if earlyData && ticket.MaxEarlyData != math.MaxUint32 { // RFC 9001, Section 4.6.1
		return failed, alert.Errorf(alert.IllegalParameter, "ticket limits early data, which QUIC forbids")
	}
	if c.tickets++; !c.resumes() || ticket.Lifetime == 0 || c.quic != nil && c.tickets > maxQUICTickets {
		return connected, nil
	}
	stored := session.New(c.Outcome)
	stored.Key, stored.AgeAdd = c.suite.TicketKey(c.resumption, ticket.Nonce), ticket.AgeAdd
	stored.Lifetime = min(stored.Lifetime, time.Duration(ticket.Lifetime)*time.Second)
	state, err := stored.State(earlyData, nil)
	if err != nil {
		return failed, err
	}
	cached, err := tls.NewResumptionState(bytes.Clone(ticket.Ticket), state)
	if err != nil {
		return failed, err
	}
	if c.quic != nil {
		c.quic.StoreSession(state, cached)
	} else {
		c.Store(cached)
	}
	return connected, nil
}

// Store puts a session from this connection into the cache.
func (c *Client) Store(cached *tls.ClientSessionState) {
	if key := c.cacheKey(); key != "" {
		c.Config.ClientSessionCache.Put(key, cached)
	}
}
