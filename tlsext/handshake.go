package tlsext

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hybridtls/hybridtls/internal/engine/alert"
	"github.com/hybridtls/hybridtls/internal/engine/handshake"
	"github.com/hybridtls/hybridtls/internal/engine/identity"
	"github.com/hybridtls/hybridtls/internal/engine/record"
	"github.com/hybridtls/hybridtls/internal/stdtls/handover"
)

// Handshake runs the handshake if it has not yet been run. Read and Write call it.
func (c *Conn) Handshake() error { return c.HandshakeContext(context.Background()) }

// HandshakeContext is [Conn.Handshake] under a context. If that ends first, the
// connection is closed and the context's error is returned.
func (c *Conn) HandshakeContext(ctx context.Context) error {
	if c.established.Load() {
		return nil
	}
	// The lock may be held by a Read that waits for the peer.
	stop := c.interruptOn(ctx)
	c.handshakeMu.Lock()
	defer c.handshakeMu.Unlock()
	if !stop() {
		if c.outcome.Complete || c.outcome.Err != nil {
			return ctx.Err()
		}
		return c.finish(ctx.Err())
	}
	if c.outcome.Complete || c.outcome.Err != nil {
		return c.outcome.Err
	}
	growStack()
	c.outcome.Started = time.Now()
	c.outcome.Endpoint.Host = c.outcome.Endpoint.Origin.ServerName // which crypto/tls reads no earlier
	err := c.prepare()
	if err == nil {
		err = c.runHandshake(ctx)
	}
	return c.finish(err)
}

// interruptOn closes the connection when ctx ends. Its result stops that, and
// reports whether it was in time.
func (c *Conn) interruptOn(ctx context.Context) (stop func() bool) {
	if ctx.Done() == nil {
		return func() bool { return true }
	}
	return context.AfterFunc(ctx, func() { c.NetConn().Close() })
}

// The config for an ACME challenge asks for no client certificate. net/http refuses
// to serve that protocol, but only on a *tls.Conn.
var errACMEOnly = errors.New("tls: " + identity.ACMEProtocol + " carries no application data")

// finish ends the handshake for good, and tells the observers.
func (c *Conn) finish(err error) error {
	err = c.outcome.Finish(err)
	_, h := c.outcome.Progress()
	c.acmeOnly = h.ALPN == identity.ACMEProtocol && !c.isClient() && !c.options().DataUnderACME
	c.established.Store(err == nil)
	return err
}

// prepare decides who starts the handshake, and fails if none could work with
// the config and the options. It does no I/O.
func (c *Conn) prepare() (err error) {
	defer func() { err = causeOf(err) }()
	defer alert.Recover(&err)
	e := c.outcome.Endpoint.Unconnected()
	if c.NetConn() != nil {
		e = e.On(c.NetConn())
	}
	if c.outcome.Endpoint = e; !e.IsClient {
		server, err := handshake.NewServer(e, e.Origin, (*stream)(c))
		c.machine, c.outcome.Runner = server, server
		return err
	}
	s, err := handshake.ResolveClient(e, e.Origin)
	if err != nil {
		return err
	}
	if s.CappedBelowTLS13() || c.outcome.Redialed {
		return c.prepareTakeover(&handshake.HandOver{Config: e.Origin})
	}
	c.machine = handshake.NewClient(s, (*stream)(c))
	c.outcome.Runner = c.machine
	return nil
}

// check finds at once what would otherwise fail every handshake of c's kind.
func (c *Conn) check() error {
	if err := c.prepare(); err != nil {
		return err
	}
	return identity.CheckCRLs(c.outcome.Endpoint.Options, c.outcome.Endpoint.Origin)
}

func (c *Conn) runHandshake(ctx context.Context) (err error) {
	stop := c.interruptOn(ctx)
	defer func() {
		if !stop() {
			err = ctx.Err()
		}
	}()
	if c.takeover != nil {
		return c.handOver(ctx, nil)
	}
	callbackCtx := ctx
	if config := c.outcome.Endpoint.Origin; config.GetConfigForClient != nil || config.GetCertificate != nil ||
		config.GetClientCertificate != nil || config.GetEncryptedClientHelloKeys != nil {
		var cancel context.CancelFunc // as in crypto/tls, their context ends with the handshake
		callbackCtx, cancel = context.WithCancel(ctx)
		defer cancel()
	}
	c.in.Source, c.out.Sink, c.in.ExpectFlight, c.in.AnyVersion = c.NetConn(), c.NetConn(), c.isClient(), c.options().Quirks
	machine := c.machine
	read, err := c.drive(callbackCtx)
	if c.takeover != nil {
		c.in = record.Reader{}
		if err = c.handOver(ctx, read); err != nil {
			machine.Abandon()
		}
		return err
	}
	if err != nil {
		machine.Abandon()
		err = c.explainShare(c.explainRefusal(c.fail(err)))
	}
	c.outcome.Sent, c.outcome.Received = c.out.Produced-c.ticketBytes, c.in.Consumed
	c.in.ExpectFlight, c.older = false, nil
	c.in.Release()
	return err
}

// offerOlder lets the hello offer earlier versions too, if crypto/tls could go on from it.
func (c *Conn) offerOlder() (err error) {
	defer alert.Recover(&err)
	if client, ok := c.machine.(*handshake.Client); ok {
		if c.older = handover.OfferOlder(c.settings(), c.NetConn(), client.Cached); c.older != nil {
			client.AlsoOffer(c.older.Hello)
		}
	}
	return nil
}

// drive feeds the machine until it is done. If the machine leaves the connection
// to crypto/tls, drive prepares that, and returns all the bytes that have been read.
func (c *Conn) drive(ctx context.Context) (read []byte, err error) {
	if err := c.offerOlder(); err != nil {
		return nil, err
	}
	if err := c.machine.Start(ctx); err != nil {
		return nil, err
	}
	var seen []byte // the records of a first hello that is not yet whole
	for {
		if err := c.out.Flush(); err != nil || c.machine.Done() {
			return nil, err
		}
		r, err := c.nextRecord(nil)
		if err != nil {
			return nil, err
		}
		if r.Payload == nil {
			continue
		}
		c.useless = 0
		if err := c.machine.Handle(r.Payload); err != nil {
			request, ok := alert.From(err).Cause.(*handshake.HandOver)
			if !ok {
				return nil, err
			}
			if err := c.prepareTakeover(request); err != nil {
				return nil, alert.From(err)
			}
			return slices.Concat(seen, r.Wire, c.in.Unread()), nil
		}
		if c.version() != 0 {
			seen = nil
		} else if !c.isClient() || c.older != nil {
			seen = append(seen, r.Wire...)
		}
	}
}
