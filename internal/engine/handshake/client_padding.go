package handshake

import (
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/engine/wire"
)

// Until a QUIC server knows that the client's address is real, it may send only three
// times what it has received (RFC 9000, Section 8.1). A larger hello buys it room.
const (
	amplification = 3

	// A datagram of 1,200 bytes, the least that may hold a hello, carries this much of
	// a handshake. The largest that quic-go sends at first carries mostPerDatagram.
	leastPerDatagram = 1130
	mostPerDatagram  = 1250
)

// roomAfter returns how large a flight can follow a hello without a wait.
func roomAfter(hello int) int {
	datagrams := (hello + mostPerDatagram - 1) / mostPerDatagram
	return amplification * max(hello, datagrams*leastPerDatagram)
}

// helloFor is the reverse of that. The server's packets have a little more overhead than ours.
func helloFor(flight int) int { return flight/amplification + flight/100 }

// pad adds RFC 7685's extension to a first hello on QUIC, if the options give a
// size, or else if this server's last full handshake needed more room.
func (c *Client) pad(hello *wire.ClientHello) {
	if c.quic == nil || c.facts.Retried {
		return
	}
	want, flight := c.settings.Options.HelloSize, 0
	if want == 0 && c.offer == nil && c.remembers() {
		flight = c.settings.Servers().Flight(c.server())
	}
	if want == 0 && flight == 0 {
		return
	}
	size := len(hello.Append(new(wire.Builder)))
	if flight > roomAfter(size) {
		want = min(helloFor(flight), settings.MaxQUICHello)
	}
	const header = 2 + 2
	if want >= size+header {
		c.padding, hello.Padding = want-size, make([]byte, want-size-header)
	}
}

// rememberFlight notes, after a full handshake on QUIC, whether the next will need padding.
func (c *Client) rememberFlight() {
	if c.quic == nil || c.facts.Resumed || !c.remembers() {
		return
	}
	messages, flight := c.facts.Messages.List(), 0
	for _, m := range messages {
		if !m.ByClient {
			flight += int(m.Size)
		}
	}
	if flight <= roomAfter(int(messages[0].Size)-c.padding) {
		flight = 0
	}
	c.settings.Servers().RememberFlight(c.server(), flight)
}

// forgetFlight follows a failure. A flight that comes all at once overflows
// quic-go's buffer if one of its first packets is lost, so the next try goes without.
func (c *Client) forgetFlight() {
	if c.padding > 0 && c.remembers() {
		c.settings.Servers().RememberFlight(c.server(), 0)
	}
}
