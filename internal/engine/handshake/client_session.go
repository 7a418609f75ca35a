package handshake

import (
	"bytes"
	"crypto/tls"
	"math"
	"slices"
	"time"

	"github.com/hybridtls/hybridtls/internal/engine/alert"
	"github.com/hybridtls/hybridtls/internal/engine/facts"
	"github.com/hybridtls/hybridtls/internal/engine/keysched"
	"github.com/hybridtls/hybridtls/internal/engine/sealed"
	"github.com/hybridtls/hybridtls/internal/engine/session"
	"github.com/hybridtls/hybridtls/internal/engine/wire"
)

// An offer is a stored session in a hello.
type offer struct {
	session   *session.Session
	auth      facts.Auth // what is left of its proofs
	state     *tls.SessionState
	ticket    []byte
	early     keysched.Schedule
	earlyData bool // offered, and not yet refused
}

// unbound returns the offer for a hello, with room for the binder.
func (o *offer) unbound(now time.Time) wire.PSK {
	age := uint32(max(0, now.Sub(o.session.Issued).Milliseconds()))
	return wire.PSK{Identity: o.ticket, Age: age + o.session.AgeAdd, Binder: make([]byte, o.session.Suite.HashSize)}
}

// bind fills in the binder at the end of hello.
func (o *offer) bind(firstRound []byte, hello wire.Message) {
	start := len(hello) - o.session.Suite.HashSize
	const lengthFields = 2 + 1
	proof := binder(o.session.Suite, o.early, firstRound, hello[:start-lengthFields])
	copy(hello[start:], proof.Bytes())
}

func (c *Client) resumes() bool {
	return !c.settings.Config.SessionTicketsDisabled && c.settings.Config.ClientSessionCache != nil
}

// cacheKey is the key that crypto/tls uses, or empty if there is none.
func (c *Client) cacheKey() string {
	if conn := c.transport.NetConn(); c.settings.Host == "" && conn != nil && conn.RemoteAddr() != nil {
		return conn.RemoteAddr().String()
	}
	return c.settings.Host
}

// Cached returns what the cache has for this server, if anything. The cache is asked only once.
func (c *Client) Cached() *tls.ClientSessionState {
	if c.cache == nil && c.resumes() {
		if c.cache, c.key = c.settings.Config.ClientSessionCache, c.cacheKey(); c.key != "" {
			if cached, ok := c.cache.Get(c.key); ok {
				c.cached = cached
			}
		}
	}
	return c.cached
}

// loadSession looks for a session whose server we would still accept.
func (c *Client) loadSession() {
	if c.Cached() == nil {
		return
	}
	ticket, state, err := c.cached.ResumptionState()
	stored := session.From(c.settings, state)
	if err != nil || stored == nil || len(ticket) == 0 || c.sizeWith(ticket) > c.helloLimit() {
		return
	}
	auth, ok := stored.Resume(c.settings)
	if !ok && stored.Stale(c.settings) {
		c.Store(nil)
	}
	if !ok {
		return
	}
	c.offered = true
	private := *state // QUIC writes to it, and the cache is shared
	c.offer = &offer{session: stored, auth: auth, state: &private, ticket: ticket, early: stored.Suite.Start(stored.Key.Bytes())}
}

// sizeWith estimates the size of a hello that offers ticket.
func (c *Client) sizeWith(ticket []byte) int {
	size := len(ticket) + helloAllowance/2
	announced := 0
	if a := c.settings.Announced; a != nil {
		announced = len(a.Names.Raw) + len(a.Held)
	}
	if ech := c.settings.ECH; ech != nil { // the outer hello has a decoy of the ticket
		size += len(ticket) + len(ech.PublicKey) + helloAllowance/2
		announced = sealed.RoomForRoots(announced)
	}
	return size + announced + c.sharesSize()
}

// Abandon drops the offered session, since it may be what the server or the
// network would not take (RFC 8446, Section 6).
func (c *Client) Abandon() {
	defer alert.Recover(new(error)) // the handshake already has its error
	c.facts.ExporterSecret = keysched.Value{}
	c.forgetFlight()
	if c.offered {
		c.offer, c.offered = nil, false
		c.Store(nil)
	}
}

// resumeSession follows the server's choice of a pre-shared key.
func (c *Client) resumeSession(index uint16) error {
	switch {
	case c.offer == nil:
		return wire.Unsolicited(wire.ExtPreSharedKey, wire.TypeServerHello)
	case index != 0:
		return alert.Errorf(alert.IllegalParameter, "server selected pre-shared key %d, and we offered one", index)
	case c.offer.session.Suite.HashSize != c.keys.suite.HashSize:
		return alert.Errorf(alert.IllegalParameter, "server resumed a session under a cipher suite with another hash")
	}
	c.resumeWith(c.offer.auth, c.offer.early)
	return nil
}

// considerEarlyData offers 0-RTT if QUIC wants it and the session's protocol is still ours.
func (c *Client) considerEarlyData() {
	if c.offer != nil && c.quic != nil && c.settings.Policy.AllowsEarlyData() {
		c.offer.earlyData = c.offer.state.EarlyData && slices.Contains(c.settings.Config.NextProtos, c.offer.session.ALPN)
	}
}

func (c *Client) startEarlyData() error {
	if c.offer == nil || !c.offer.earlyData {
		return nil
	}
	suite := c.offer.session.Suite
	secret := c.offer.early.Derive(keysched.ClientEarly, suite.Digest(c.hello))
	if err := c.logSecret("CLIENT_EARLY_TRAFFIC_SECRET", secret); err != nil {
		return err
	}
	return c.transport.SetWriteSecret(Early, suite, secret)
}

func (c *Client) abandonEarlyData() {
	if c.offer != nil && c.offer.earlyData {
		c.offer.earlyData = false
		c.quic.EarlyDataRejected()
	}
}

// settleEarlyData checks the server's answer (Section 4.2.10).
func (c *Client) settleEarlyData(accepted bool) error {
	switch {
	case !accepted:
		c.abandonEarlyData()
	case c.offer == nil || !c.offer.earlyData:
		return wire.Unsolicited(wire.ExtEarlyData, wire.TypeEncryptedExtensions)
	case !c.facts.Resumed:
		return alert.Errorf(alert.IllegalParameter, "server accepted early data without resuming")
	case c.keys.suite != c.offer.session.Suite:
		return alert.Errorf(alert.IllegalParameter, "server accepted early data under another cipher suite")
	case c.facts.ALPN != c.offer.session.ALPN:
		return alert.Errorf(alert.IllegalParameter, "server accepted early data under another application protocol")
	}
	c.facts.EarlyData = accepted
	return nil
}

// maxQUICTickets is how many tickets are kept from a connection that has no
// records to count. Each may cost the server 18 bytes, and us a copy of its chain.
const maxQUICTickets = 32

// onTicket stores the session of a NewSessionTicket (Section 4.6.1).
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
	earlyData := c.quic != nil && ticket.EarlyData && (ticket.MaxEarlyData != 0 || !c.settings.Options.Quirks)
	if earlyData && ticket.MaxEarlyData != math.MaxUint32 { // RFC 9001, Section 4.6.1
		return failed, alert.Errorf(alert.IllegalParameter, "ticket limits early data, which QUIC forbids")
	}
	c.tickets++
	if !c.resumes() || ticket.Lifetime == 0 || c.quic != nil && c.tickets > maxQUICTickets {
		return connected, nil
	}
	stored := session.New(c.settings, &c.facts)
	stored.Key, stored.AgeAdd = c.keys.suite.TicketKey(c.keys.resumption, ticket.Nonce), ticket.AgeAdd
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

// Store puts a session from this connection into the cache, or with nil drops the one that is there.
func (c *Client) Store(cached *tls.ClientSessionState) {
	if c.cache != nil && c.key != "" {
		c.cache.Put(c.key, cached)
	}
}
