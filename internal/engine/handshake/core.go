package handshake

import (
	"context"
	"crypto/tls"
	"errors"
	"sync"

	"github.com/hybridtls/hybridtls/internal/engine/alert"
	"github.com/hybridtls/hybridtls/internal/engine/facts"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/engine/wire"
)

// A state is what a machine waits for.
type state uint8

const (
	failed state = iota // also the state before Start
	paused
	awaitClientHello
	awaitSecondHello
	awaitServerHello
	awaitExtensions
	awaitCertificateOrRequest
	awaitCertificate
	awaitCertificateVerify
	awaitFinished
	connected
)

// An order lists the messages that a role takes in each state. A message without a row is illegal.
type order[Role any] []struct {
	in     state
	on     wire.Type
	handle func(Role, wire.Message) (next state, err error)
}

func (f order[Role]) handler(in state, on wire.Type) func(Role, wire.Message) (state, error) {
	for _, row := range f {
		if row.in == in && row.on == on {
			return row.handle
		}
	}
	return nil
}

// A role applies its order to the present state.
type role interface {
	expects(wire.Type) bool
	step(wire.Message) (state, error)
}

// core is what the two roles have in common. It is the only writer of its facts.
type core struct {
	settings *settings.Settings
	facts    facts.Handshake
	keys     keys
	isClient bool

	ctx       context.Context
	transport Transport
	stream    Stream // nil on QUIC
	quic      QUIC   // nil on a stream

	role    role
	state   state
	err     error
	resume  func() (state, error) // set while paused
	partial []byte                // the start of a message
	out     *wire.Builder         // messages not yet sent, or nil
	level   Level                 // of out
	scratch [160]byte             // for bytes that pass through an interface, and would otherwise be allocated
}

func (c *core) init(r role, e settings.Endpoint, t Transport) {
	c.role, c.isClient, c.transport = r, e.IsClient, t
	if e.QUIC {
		c.quic = t.(QUIC)
	} else {
		c.stream = t.(Stream)
	}
}

func (c *core) Progress() (*settings.Settings, *facts.Handshake) { return c.settings, &c.facts }

func (c *core) Done() bool       { return c.state == connected }
func (c *core) Paused() bool     { return c.state == paused }
func (c *core) MidMessage() bool { return len(c.partial) > 0 }

// needsProtocol reports whether the handshake must agree on an application protocol.
// RFC 9001, Section 8.1, asks for one, but crypto/tls lets a side go without that has none.
func (c *core) needsProtocol() bool {
	return c.quic != nil && (len(c.settings.Config.NextProtos) > 0 || !c.settings.Options.OptionalALPN)
}

// run makes one transition and sends what it wrote. Any failure is final.
func (c *core) run(transition func() (state, error)) (err error) {
	if c.err != nil {
		return c.err
	}
	defer func() {
		if err != nil {
			c.state, c.err = failed, alert.From(err)
			err = c.err
		}
		if c.out != nil {
			builders.Put(c.out)
			c.out = nil
		}
	}()
	defer alert.Recover(&err)
	next, err := transition()
	if err != nil {
		return err
	}
	c.state = next
	return c.flush()
}

// after runs next at once, or else leaves it for Continue. We pause only where crypto/tls
// does, because many users of QUIC hear of no error but the one that HandleData returns.
func (c *core) after(pause bool, next func() (state, error)) (state, error) {
	if !pause {
		return next()
	}
	c.resume = next
	return paused, nil
}

func (c *core) lacksParameters() bool { return c.quic != nil && c.quic.NeedParameters() }

// showsSession lets QUIC see the session that is about to be resumed, and reports whether to pause for that.
func (c *core) showsSession(state *tls.SessionState) bool {
	return c.quic != nil && c.quic.ResumeSession(state)
}

func (c *core) Continue() error {
	return c.run(func() (state, error) {
		if c.state != paused {
			return failed, errors.New("tls: the handshake is not paused")
		}
		next := c.resume
		c.resume = nil
		return next()
	})
}

func (c *core) Handle(data []byte) error {
	for len(data) > 0 && c.err == nil {
		c.run(func() (state, error) {
			m, err := c.assemble(&data)
			if m == nil {
				return c.state, err
			}
			if endsFlight(m.Type()) && len(data) > 0 && !fromOldServer(m) {
				return failed, alert.Errorf(alert.UnexpectedMessage, "excess handshake data after %v", m.Type())
			}
			if c.state != connected {
				c.facts.Messages.Add(m, !c.isClient)
			}
			return c.role.step(m)
		})
	}
	return c.err
}

// endsFlight reports whether keys change after t, in which case nothing may
// follow it under the old ones (RFC 8446, Section 5.1).
func endsFlight(t wire.Type) bool {
	return t == wire.TypeClientHello || t == wire.TypeServerHello || t == wire.TypeFinished || t == wire.TypeKeyUpdate
}

// fromOldServer reports whether m is the hello of a server without TLS 1.3, which
// may well have more behind it. The client then fails with the truer error.
func fromOldServer(m wire.Message) bool {
	var hello wire.ServerHello
	return m.Type() == wire.TypeServerHello && hello.Parse(m) == nil && hello.Version == 0
}

// assemble takes one message off the front of data, or all of data if the
// message is still incomplete. It refuses a message from its header alone.
func (c *core) assemble(data *[]byte) (wire.Message, error) {
	take := func(upTo int) {
		n := min(max(upTo-len(c.partial), 0), len(*data))
		c.partial, *data = append(c.partial, (*data)[:n]...), (*data)[n:]
	}
	header := *data
	if c.MidMessage() || len(header) < wire.HeaderSize {
		take(wire.HeaderSize)
		header = c.partial
	}
	// QUIC has its own way to update keys (RFC 9001, Section 6).
	if t := wire.Type(header[0]); !c.role.expects(t) || t == wire.TypeKeyUpdate && c.quic != nil {
		return nil, alert.Errorf(alert.UnexpectedMessage, "unexpected %v", t)
	}
	if len(header) < wire.HeaderSize {
		return nil, nil
	}
	size, err := wire.Size(header)
	if err != nil {
		return nil, err
	}
	var m wire.Message
	if !c.MidMessage() && len(*data) >= size {
		m, *data = (*data)[:size:size], (*data)[size:]
		return m, nil
	}
	take(size)
	if len(c.partial) == size {
		m, c.partial = c.partial, nil
	}
	return m, nil
}

var builders = sync.Pool{New: func() any { return &wire.Builder{Buf: make([]byte, 0, 4<<10)} }}

// builder returns where our messages are written, until flush sends them.
func (c *core) builder() *wire.Builder {
	if c.out == nil {
		c.out = builders.Get().(*wire.Builder)
		c.out.Buf, c.out.Err = c.out.Buf[:0], nil
	}
	return c.out
}

// wrote adds a message of ours to the record and to the transcript.
func (c *core) wrote(m wire.Message) {
	c.facts.Messages.Add(m, c.isClient)
	c.keys.transcript.Write(m)
}

func (c *core) flush() error {
	if c.out == nil || len(c.out.Buf) == 0 {
		return nil
	}
	if c.out.Err != nil {
		return c.out.Err
	}
	c.transport.Send(c.level, c.out.Buf)
	c.out.Buf = c.out.Buf[:0]
	return nil
}

// onKeyUpdate passes a KeyUpdate (Section 4.6.3) to the records, which own the traffic keys.
func (c *core) onKeyUpdate(m wire.Message) (state, error) {
	requested, err := wire.ParseKeyUpdate(m)
	if err == nil {
		err = c.stream.PostHandshake()
	}
	if err != nil {
		return failed, err
	}
	return connected, c.stream.UpdateReadKey(requested)
}
