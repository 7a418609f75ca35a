// Package quictls puts our handshake behind the methods of tls.QUICConn. Unlike
// that type it needs no goroutine.
package quictls

import (
	"context"
	"crypto/tls"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hybridtls/hybridtls/internal/engine/alert"
	"github.com/hybridtls/hybridtls/internal/engine/handshake"
	"github.com/hybridtls/hybridtls/internal/engine/outcome"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
)

// A Conn is one QUIC handshake. Each method does what that of tls.QUICConn does.
type Conn struct {
	mu      sync.Mutex // ConnectionState may come from any goroutine, at any time
	config  *tls.QUICConfig
	outcome outcome.Outcome
	machine handshake.Machine // nil until Start
	err     error
	cancel  context.CancelFunc // ends the context of the callbacks

	// established spares ConnectionState the lock, so that WrapSession and the cache may call it.
	established atomic.Bool

	events     []tls.QUICEvent
	nextEvent  int
	errorShown bool
	readLevel  tls.QUICEncryptionLevel
	parameters []byte // ours; nil until set
	offered    []offeredSession

	needsParameters bool // the machine has paused for them, and not for the events to be read
}

// New returns a connection under config. What outlasts it belongs to origin,
// since quic-go makes a copy of the TLS config for each connection.
func New(config *tls.QUICConfig, options *settings.Options, origin *tls.Config, isClient bool) *Conn {
	c := &Conn{config: config, events: make([]tls.QUICEvent, 0, 10)}
	c.outcome.Conn = helloConn(config)
	c.outcome.Endpoint = settings.Endpoint{
		Options: options, IsClient: isClient, QUIC: true, Origin: origin, Host: config.TLSConfig.ServerName,
	}
	return c
}

// advance runs a step of the machine, and records how the handshake ends.
func (c *Conn) advance(step func() error) error {
	if c.err != nil {
		return c.err
	}
	err := step()
	if err != nil && c.machine != nil {
		c.machine.Abandon()
	}
	if o := &c.outcome; !o.Complete && (err != nil || c.machine.Done()) {
		err = o.Finish(err)
		c.established.Store(err == nil)
		if c.cancel != nil {
			c.cancel()
		}
	}
	if err != nil {
		c.err = alert.From(err)
	}
	return c.err
}

func (c *Conn) Start(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.machine != nil {
		return alert.From(errors.New("tls: Start called more than once"))
	}
	return c.advance(func() (err error) {
		defer alert.Recover(&err)
		c.outcome.Started = time.Now()
		machine, err := c.newMachine()
		if err != nil {
			return err
		}
		c.machine, c.outcome.Runner = machine, machine
		ctx, c.cancel = context.WithCancel(ctx)
		return machine.Start(ctx)
	})
}

func (c *Conn) newMachine() (handshake.Machine, error) {
	c.outcome.Endpoint = c.outcome.Endpoint.On(c.outcome.Conn)
	e, config := c.outcome.Endpoint, c.config.TLSConfig
	if !e.IsClient {
		return handshake.NewServer(e, config, (*transport)(c))
	}
	s, err := handshake.ResolveClient(e, config)
	if err != nil {
		return nil, err
	}
	return handshake.NewClient(s, (*transport)(c)), nil
}

func (c *Conn) NextEvent() tls.QUICEvent {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.nextEvent == len(c.events) {
		c.events, c.nextEvent = c.events[:0], 0
		// The caller has seen every event, and so has had its say on early data.
		if c.machine != nil && c.machine.Paused() && !c.needsParameters {
			c.advance(c.machine.Continue)
		}
	}
	switch {
	case c.err != nil && !c.errorShown:
		c.errorShown = true
		return tls.QUICEvent{Kind: tls.QUICErrorEvent, Err: c.err}
	case c.err != nil || c.nextEvent == len(c.events):
		return tls.QUICEvent{Kind: tls.QUICNoEvent}
	}
	event := c.events[c.nextEvent]
	c.events[c.nextEvent] = tls.QUICEvent{}
	c.nextEvent++
	return event
}

func (c *Conn) HandleData(level tls.QUICEncryptionLevel, data []byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.advance(func() error {
		switch {
		case c.machine == nil:
			return errors.New("tls: HandleData called before Start")
		case level != c.readLevel:
			return alert.Errorf(alert.UnexpectedMessage, "handshake data received at level %v, want %v", level, c.readLevel)
		case !c.outcome.Complete:
			c.outcome.Received += int64(len(data))
		}
		return c.machine.Handle(data)
	})
}

var errAbandoned = errors.New("tls: the QUIC connection ended during the handshake")

func (c *Conn) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.machine == nil || c.outcome.Complete {
		return c.err
	}
	return c.advance(func() error { return errAbandoned })
}

func (c *Conn) SetTransportParameters(parameters []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.parameters = append([]byte{}, parameters...)
	if c.needsParameters {
		c.needsParameters = false
		c.advance(c.machine.Continue)
	}
}

func (c *Conn) SendSessionTicket(opts tls.QUICSessionTicketOptions) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	server, ok := c.machine.(*handshake.Server)
	if !ok {
		return alert.From(errors.New("tls: SendSessionTicket called on the client, or before Start"))
	}
	return server.SendTicket(opts.EarlyData, opts.Extra)
}

func (c *Conn) StoreSession(state *tls.SessionState) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.IndexFunc(c.offered, func(o offeredSession) bool { return o.state == state })
	if i < 0 {
		return alert.From(errors.New("tls: StoreSession called with a session that no recent event gave"))
	}
	cached := c.offered[i].cached
	c.offered = slices.Delete(c.offered, i, i+1)
	return c.advance(func() (err error) {
		defer alert.Recover(&err)
		c.machine.(*handshake.Client).Store(cached)
		return nil
	})
}

func (c *Conn) ConnectionState() tls.ConnectionState {
	if c.established.Load() {
		return c.outcome.State()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.outcome.Snapshot().State() // the state leads back to its outcome, which is still changing
}
