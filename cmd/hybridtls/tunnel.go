package main

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/spf13/cobra"

	"github.com/hybridtls/hybridtls/internal/tunnel"
	"github.com/hybridtls/hybridtls/tlsext"
)

// tunnelProtocol is the ALPN of a tunnel over QUIC. The client's one stream is
// one TCP connection. It starts with a zero byte, because QUIC does not show a
// stream to the server until it has data, and some backends speak first.
//
// Closing a QUIC connection drops what is in flight. So the server says that it
// has read everything with an empty stream of its own, and the client then closes.
const tunnelProtocol = "hybridtls-tunnel"

// A duplex is a connection whose directions end separately.
type duplex interface {
	io.ReadWriteCloser
	CloseWrite() error
}

type quicStream struct{ *quic.Stream }

func (s quicStream) CloseWrite() error { return s.Stream.Close() }
func (s quicStream) Close() error      { s.CancelRead(0); return nil }

func openStream(ctx context.Context, conn *quic.Conn) (duplex, error) {
	stream, err := conn.OpenStreamSync(ctx)
	if err == nil && conn.ConnectionState().TLS.NegotiatedProtocol == tunnelProtocol {
		_, err = stream.Write([]byte{0})
	}
	return quicStream{stream}, err
}

// abort ends a connection so that its peer does not take it for complete.
func abort(conn io.Closer) {
	if stream, ok := conn.(quicStream); ok {
		stream.CancelWrite(1)
	} else if socket := socketOf(conn); socket != nil {
		socket.SetLinger(0)
		socket.Close()
	}
	conn.Close()
}

// socketOf returns the TCP connection at the bottom of conn, or nil.
func socketOf(conn io.Closer) *net.TCPConn {
	if secured, ok := conn.(interface{ NetConn() net.Conn }); ok {
		conn = secured.NetConn()
	}
	socket, _ := conn.(*net.TCPConn)
	return socket
}

// closeWrite passes on the end of one direction. TLS gives up on close_notify if
// the peer is slow to read, and then TCP's own end, which waits its turn, must do.
// If the peer has gone, the other direction will tell.
func closeWrite(conn duplex) {
	if err, socket := conn.CloseWrite(), socketOf(conn); err != nil && socket != nil {
		socket.CloseWrite()
	}
}

// splice copies both ways until both have ended, or one has failed.
func splice(a, b duplex) error {
	for _, conn := range []duplex{a, b} {
		defer conn.Close()
		// Should the process end first, its peers must not take a part for the whole.
		if socket := socketOf(conn); socket != nil {
			socket.SetLinger(0)
			defer socket.SetLinger(-1)
		}
	}
	results := make(chan error, 2)
	pass := func(to, from duplex) {
		_, err := io.Copy(to, from)
		if err == nil {
			closeWrite(to)
		}
		results <- err
	}
	go pass(a, b)
	go pass(b, a)
	for range 2 {
		if err := <-results; err != nil {
			abort(a)
			abort(b)
			return err
		}
	}
	return nil
}

// A forwarder is the far end of a tunnel.
type forwarder struct {
	*daemon
	backend string
	timeout time.Duration
}

func (f forwarder) forward(client duplex, from net.Addr) {
	backend, err := net.DialTimeout("tcp", f.backend, f.timeout)
	if err != nil {
		abort(client)
	} else {
		err = splice(client, backend.(*net.TCPConn))
	}
	if err != nil {
		f.log.Warn("forwarding failed", "remote_addr", from.String(), "error", err)
	}
}

func (f forwarder) serveTCP(conn net.Conn) {
	secured := conn.(*tlsext.Conn)
	ctx, cancel := context.WithTimeout(context.Background(), f.timeout)
	err := secured.HandshakeContext(ctx)
	cancel()
	if err != nil {
		closeAfterAlert(secured.NetConn()) // the observer has logged it
		return
	}
	f.forward(secured, conn.RemoteAddr())
}

// closeAfterAlert reads what the peer has already sent. Closing on unread data
// would reset the connection, and the peer could lose the alert.
func closeAfterAlert(conn net.Conn) {
	defer conn.Close()
	if tcp, ok := conn.(*net.TCPConn); ok && tcp.CloseWrite() == nil {
		tcp.SetReadDeadline(time.Now().Add(time.Second))
		io.CopyN(io.Discard, tcp, 1<<20)
	}
}

func (f forwarder) startQUIC(udp net.PacketConn, config *tls.Config) error {
	transport := &quic.Transport{Conn: udp}
	listener, err := transport.Listen(config, quicConfig(f.timeout))
	if err != nil {
		return err
	}
	stopped := make(chan struct{})
	f.start(func() error {
		var conns sync.WaitGroup
		defer close(stopped)
		defer conns.Wait()
		for {
			conn, err := listener.Accept(context.Background())
			if err != nil {
				return err
			}
			conns.Go(func() { f.serveQUIC(conn) })
		}
	}, func(ctx context.Context) {
		listener.Close()
		select {
		case <-stopped:
		case <-ctx.Done():
		}
		transport.Close()
	})
	return nil
}

func (f forwarder) serveQUIC(conn *quic.Conn) {
	defer conn.CloseWithError(0, "")
	stream, err := acceptStream(conn, f.timeout)
	if err != nil {
		return
	}
	f.forward(stream, conn.RemoteAddr())
	if done, err := conn.OpenUniStream(); err == nil {
		done.Close()
	}
	select {
	case <-conn.Context().Done():
	case <-time.After(lastWordsLimit):
	}
}

// lastWordsLimit is how long one side waits for the other to finish reading.
const lastWordsLimit = 5 * time.Minute

func acceptStream(conn *quic.Conn, timeout time.Duration) (duplex, error) {
	ctx, cancel := context.WithTimeout(conn.Context(), timeout)
	defer cancel()
	stream, err := conn.AcceptStream(ctx)
	if err != nil {
		return nil, err
	}
	deadline, _ := ctx.Deadline()
	stream.SetReadDeadline(deadline)
	defer stream.SetReadDeadline(time.Time{})
	first := []byte{0}
	if _, err := io.ReadFull(stream, first); err != nil || first[0] != 0 {
		return nil, errors.New("not a tunnel")
	}
	return quicStream{stream}, nil
}

// runTunnel is the near end: each local connection gets a secured one of its own.
func (f *connectFlags) runTunnel(cmd *cobra.Command, c client, source *tunnel.Source) error {
	if err := checkAddress(f.listen); err != nil {
		return err
	}
	d, err := newDaemon(cmd.ErrOrStderr(), source)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", f.listen)
	if err != nil {
		return err
	}
	d.startTCP(listener, func(local net.Conn) {
		c, credentials := c, d.keeper.Current()
		c.options = credentials.Options
		l, err := c.dial(context.Background(), credentials.Config)
		defer l.close()
		if err != nil {
			l.report.Error = err.Error()
		}
		d.logHandshake(l.report)
		if err != nil {
			abort(local)
		} else if err := l.carry(local.(*net.TCPConn)); err != nil {
			d.log.Warn("forwarding failed", "remote_addr", c.addr, "error", err)
		}
	})
	return d.run(cmd.Context(), listener.Addr(), f.drain)
}

// carry splices local to the link, and returns once the server has had everything.
func (l link) carry(local *net.TCPConn) error {
	remote, err := l.stream(context.Background())
	if err != nil {
		abort(local)
		return err
	}
	if err := splice(local, remote); err != nil || l.quic == nil {
		return err
	}
	ctx, cancel := context.WithTimeout(l.quic.Context(), lastWordsLimit)
	defer cancel()
	_, err = l.quic.AcceptUniStream(ctx)
	return err
}
