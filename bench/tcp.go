package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/hybridtls/hybridtls/bench/internal/link"
	"github.com/hybridtls/hybridtls/bench/internal/netstack"
	"github.com/hybridtls/hybridtls/tlsext"
)

// A countingConn counts a client's bytes by sender.
type countingConn struct {
	net.Conn
	bytes [2]int
}

func (c *countingConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	c.bytes[link.Client] += n
	return n, err
}

func (c *countingConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.bytes[link.Server] += n
	return n, err
}

// secureStream runs the client's handshake, and returns how far that took each side's stream.
func (s *setup) secureStream(raw net.Conn, x *exchange) (conn stream, bytes [2]int, err error) {
	counter := &countingConn{Conn: raw}
	conn = s.clientStream(counter)
	if err := conn.Handshake(); err != nil {
		return nil, bytes, err
	}
	x.secured = time.Now()
	if ours, ok := conn.(*tlsext.Conn); ok {
		x.report = ours.Report()
	}
	return conn, counter.bytes, s.check(conn.ConnectionState(), x.priming)
}

// ask sends a request and waits for the first byte of the response.
func (x *exchange) ask(conn io.ReadWriter, request string) error {
	if _, err := io.WriteString(conn, request); err != nil {
		return err
	}
	if _, err := io.ReadFull(conn, make([]byte, 1)); err != nil {
		return err
	}
	x.served = time.Now()
	return nil
}

// answer echoes one byte. The client learns of a failure, and reports it.
func answer(conn io.ReadWriter) { io.CopyN(conn, conn, 1) }

// overTCP makes one connection over l.
func (s *setup) overTCP(ctx context.Context, l *link.Link, x *exchange) sample {
	var serving sync.WaitGroup
	defer serving.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var hosts [2]*netstack.Host
	for side := range hosts {
		host, err := netstack.New(l, link.Side(side))
		if err != nil {
			return x.failed(ctx, err)
		}
		defer host.Close()
		hosts[side] = host
	}
	listener, err := hosts[link.Server].Listen()
	if err != nil {
		return x.failed(ctx, err)
	}
	defer listener.Close()
	serverErr := make(chan error, 1)
	serving.Go(func() {
		if conn, err := listener.Accept(); err == nil {
			context.AfterFunc(ctx, func() { conn.Close() })
			secure := s.serverStream(conn)
			serverErr <- secure.Handshake()
			answer(secure)
		}
	})

	raw, err := hosts[link.Client].Dial(ctx)
	if err != nil {
		return x.failed(ctx, err)
	}
	context.AfterFunc(ctx, func() { raw.Close() })
	conn, ends, err := s.secureStream(raw, x)
	if err == nil {
		err = x.ask(conn, "?")
	}
	if err == nil {
		err = s.awaitTicket(ctx, x)
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" {
		// The server knows more than its alert says.
		if cause := <-serverErr; cause != nil {
			err = fmt.Errorf("the server: %w", cause)
		}
	}
	if err != nil {
		return x.failed(ctx, err)
	}
	trace := l.Trace()
	crossings := tcpCrossings(trace, ends)
	result := x.fromTrace(trace, crossings)
	h := result.headroom
	h.Limit, h.LimitBytes = InitialWindow, netstack.InitialWindow(l.MTU())
	h.BytesLeft = h.LimitBytes - h.FlightBytes
	if s.Mode == Mutual {
		result.limitClient(crossings, InitialWindow, h.LimitBytes)
	}
	return result
}

// tcpCrossings returns the segments that begin before the end of their sender's
// handshake, cut off there.
func tcpCrossings(trace []link.Packet, ends [2]int) (crossings []crossing) {
	var first [2]uint32
	for _, p := range trace {
		segment := netstack.Inspect(p.Data)
		if segment.SYN {
			first[p.From] = segment.Sequence + 1
		}
		if offset := int(int32(segment.Sequence - first[p.From])); offset < ends[p.From] {
			crossings = append(crossings, crossing{p, min(segment.Payload, ends[p.From]-offset)})
		}
	}
	return crossings
}
