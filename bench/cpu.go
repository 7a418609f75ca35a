package bench

import (
	"bytes"
	"context"
	"crypto"
	"crypto/tls"
	"errors"
	"io"
	"iter"
	"math"
	"net"
	"time"

	"github.com/hybridtls/hybridtls/bench/internal/link"
	"github.com/hybridtls/hybridtls/hybrid"
)

// A cost is the processor time of a handshake, by side, and how many fit in a second.
type cost struct {
	client, server time.Duration
	perSecond      float64
}

// stopwatch returns a function that tells the processor time used since, by work
// that runs on one core. The wall clock also counts other programs' turns, and
// the process's clock also counts its other threads, so the smaller is nearer.
func stopwatch() func() time.Duration {
	used, _ := processTime()
	start := time.Now()
	return func() time.Duration {
		elapsed := time.Since(start)
		if now, ok := processTime(); ok {
			return min(elapsed, now-used)
		}
		return elapsed
	}
}

// repeatFor calls f three times, and then until the time is up or f fails.
func repeatFor(ctx context.Context, budget time.Duration, f func() error) error {
	for i, start := 0, time.Now(); ctx.Err() == nil && (i < 3 || time.Since(start) < budget); i++ {
		if err := f(); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// measureCost runs handshakes in memory. The sides take turns, so the clock
// tells each one's share.
func (s *setup) measureCost(ctx context.Context) (c cost, err error) {
	handshake := s.streamInMemory
	if s.Transport == QUIC {
		handshake = s.quicInMemory
	}
	var spent [2][]time.Duration
	var totals []time.Duration
	err = repeatFor(ctx, 50*time.Millisecond, func() error {
		used := stopwatch()
		server, err := handshake(ctx)
		total := max(used(), server)
		spent[link.Client], spent[link.Server] = append(spent[link.Client], total-server), append(spent[link.Server], server)
		totals = append(totals, total)
		return err
	})
	if err != nil {
		return cost{}, err
	}
	c.client, c.server = median(spent[link.Client]), median(spent[link.Server])
	if total := median(totals); total > 0 { // a coarse clock can miss a whole handshake
		c.perSecond = math.Round(10/total.Seconds()) / 10
	}
	return c, nil
}

// A turnConn is one end of a pipe whose reader lets the other end run.
type turnConn struct {
	net.Conn // nil: a handshake uses no more than the methods below
	in, out  *bytes.Buffer
	pass     func()
}

func (c *turnConn) Read(p []byte) (int, error) {
	if c.in.Len() == 0 {
		c.pass()
	}
	return c.in.Read(p)
}

func (c *turnConn) Write(p []byte) (int, error)      { return c.out.Write(p) }
func (c *turnConn) Close() error                     { return nil }
func (c *turnConn) LocalAddr() net.Addr              { return udpAddresses[link.Client] }
func (c *turnConn) RemoteAddr() net.Addr             { return udpAddresses[link.Server] }
func (c *turnConn) SetDeadline(time.Time) error      { return nil }
func (c *turnConn) SetWriteDeadline(time.Time) error { return nil }

// streamInMemory runs one handshake, and returns the server's share of the time.
func (s *setup) streamInMemory(context.Context) (server time.Duration, err error) {
	var up, down bytes.Buffer
	serverErr := io.ErrUnexpectedEOF
	resume, stop := iter.Pull(func(yield func(struct{}) bool) {
		serverErr = s.serverStream(&turnConn{in: &up, out: &down, pass: func() { yield(struct{}{}) }}).Handshake()
	})
	defer stop()
	serversTurn := func() {
		used := stopwatch()
		resume()
		server += used()
	}
	client := s.clientStream(&turnConn{in: &down, out: &up, pass: serversTurn})
	if err := client.Handshake(); err != nil {
		return 0, errors.Join(err, serverErr)
	}
	serversTurn()
	return server, errors.Join(serverErr, s.check(client.ConnectionState(), false))
}

// quicInMemory is streamInMemory for the TLS part of QUIC, which has no records.
func (s *setup) quicInMemory(ctx context.Context) (server time.Duration, err error) {
	ends := [2]*tls.QUICConn{
		link.Client: tls.QUICClient(&tls.QUICConfig{TLSConfig: s.client}),
		link.Server: tls.QUICServer(&tls.QUICConfig{TLSConfig: s.server}),
	}
	defer ends[link.Client].Close()
	defer ends[link.Server].Close()
	var flight []tls.QUICEvent
	for turn := 0; turn == 0 || len(flight) > 0; turn++ {
		side, used := link.Side(turn%2), stopwatch()
		if turn < len(ends) {
			ends[side].SetTransportParameters(nil)
			if err := ends[side].Start(ctx); err != nil {
				return 0, err
			}
		}
		if flight, err = takeTurn(ends[side], flight); err != nil {
			return 0, err
		}
		if side == link.Server {
			server += used()
		}
	}
	return server, s.check(ends[link.Client].ConnectionState(), false)
}

// takeTurn gives conn the peer's flight, and returns its own.
func takeTurn(conn *tls.QUICConn, in []tls.QUICEvent) (out []tls.QUICEvent, err error) {
	for {
		switch event := conn.NextEvent(); event.Kind {
		case tls.QUICErrorEvent:
			return nil, event.Err
		case tls.QUICWriteData:
			event.Data = bytes.Clone(event.Data)
			out = append(out, event)
		case tls.QUICNoEvent:
			if len(in) == 0 {
				return out, nil
			}
			if err := conn.HandleData(in[0].Level, in[0].Data); err != nil {
				return nil, err
			}
			in = in[1:]
		}
	}
}

// An operation is one step of an algorithm, and may use what the steps before it made.
type operation struct {
	name string
	run  func() error
}

// timeOperations runs the steps in turn, again and again, and returns the median of each.
func timeOperations(ctx context.Context, algorithm string, steps ...operation) []Primitive {
	times := make([][]time.Duration, len(steps))
	err := repeatFor(ctx, 30*time.Millisecond, func() error {
		for i, step := range steps {
			used := stopwatch()
			if err := step.run(); err != nil {
				return err
			}
			times[i] = append(times[i], used())
		}
		return nil
	})
	primitives := make([]Primitive, len(steps))
	for i, step := range steps {
		primitives[i] = Primitive{Algorithm: algorithm, Operation: step.name, Microseconds: float64(median(times[i])) / 1e3}
		if err != nil {
			primitives[i].Microseconds, primitives[i].Error = 0, err.Error()
		}
	}
	return primitives
}

func timeGroup(ctx context.Context, g hybrid.Group) []Primitive {
	var key hybrid.PrivateKey
	var ciphertext []byte
	return timeOperations(ctx, g.Name,
		operation{"keygen", func() (err error) { key, err = g.KEM.GenerateKey(); return err }},
		operation{"encapsulate", func() (err error) { _, ciphertext, err = g.KEM.Encapsulate(key.PublicKey()); return err }},
		operation{"decapsulate", func() (err error) { _, err = key.Decapsulate(ciphertext); return err }})
}

// signedMessage is as long as what a CertificateVerify signs under SHA-256, and is not such a message.
var signedMessage = make([]byte, 130)

// timeScheme leaves out key generation, which no handshake does.
func timeScheme(ctx context.Context, c *Certificate) []Primitive {
	key := c.server.PrivateKey.(crypto.Signer) // the constructors have checked
	public := key.Public()
	var signature []byte
	return timeOperations(ctx, c.scheme.Name(),
		operation{"sign", func() (err error) { signature, err = c.scheme.Sign(key, signedMessage); return err }},
		operation{"verify", func() error { return c.scheme.Verify(public, signedMessage, signature) }})
}
