package main

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/interop/matrix/internal/trial"
	"github.com/hybridtls/hybridtls/tlsext"
)

// patience ends the program, so that a hang cannot pass for a refusal.
const patience = time.Minute

func watchdog() *time.Timer { return time.AfterFunc(patience, func() { panic("a connection hangs") }) }

// ask sends a byte and waits for the answer, which follows any ticket.
func ask(conn io.ReadWriter) error {
	_, err := conn.Write([]byte{1})
	if err == nil {
		_, err = io.ReadFull(conn, make([]byte, 1))
	}
	return err
}

type secured interface {
	net.Conn
	ConnectionState() tls.ConnectionState
}

func (e end) secure(conn net.Conn, isClient bool) secured {
	switch {
	case e.options == nil && isClient:
		return tls.Client(conn, e.config)
	case e.options == nil:
		return tls.Server(conn, e.config)
	case isClient:
		return tlsext.Client(conn, e.config, e.options...)
	}
	return tlsext.Server(conn, e.config, e.options...)
}

var listener = must.Must(net.Listen("tcp", "127.0.0.1:0"))

func overTCP(client, server end, o *trial.Outcome) error {
	defer watchdog().Stop()
	near, far := must.Must(net.Dial("tcp", listener.Addr().String())), must.Must(listener.Accept())
	asked := make(chan error)
	go func() {
		err := ask(client.secure(near, true))
		near.Close()
		asked <- err
	}()
	conn := server.secure(far, false)
	_, err := io.CopyN(conn, conn, 1)
	o.Admitted, o.Resumed = err == nil, conn.ConnectionState().DidResume
	far.Close()
	return errors.Join(err, <-asked)
}

// overQUIC sends its byte in 0-RTT if it can.
func overQUIC(client, server end, o *trial.Outcome) error {
	defer watchdog().Stop()
	clientConfig, clientErr := client.forQUIC(true)
	serverConfig, err := server.forQUIC(false)
	if err := errors.Join(clientErr, err); err != nil {
		return err
	}
	config := &quic.Config{Allow0RTT: true, HandshakeIdleTimeout: 2 * patience, MaxIdleTimeout: 2 * patience}
	socket := must.Must(net.ListenPacket("udp", "127.0.0.1:0"))
	defer socket.Close()
	listener := must.Must(quic.ListenEarly(socket, serverConfig, config))
	defer listener.Close()
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan struct{})
	defer func() { cancel(); <-served }()
	go func() {
		defer close(served)
		conn, err := listener.Accept(ctx)
		if err != nil {
			return
		}
		defer conn.CloseWithError(0, "")
		if stream, err := conn.AcceptStream(ctx); err == nil {
			o.Admitted = true
			select { // the ticket comes with the handshake's end
			case <-conn.HandshakeComplete():
				o.Resumed = conn.ConnectionState().TLS.DidResume
				io.CopyN(stream, stream, 1)
			case <-ctx.Done():
			}
			<-ctx.Done()
		}
	}()

	conn, err := quic.DialAddrEarly(ctx, socket.LocalAddr().String(), clientConfig, config)
	if err != nil {
		return err
	}
	defer conn.CloseWithError(0, "")
	try := func(conn *quic.Conn) error {
		stream, err := conn.OpenStreamSync(ctx)
		if err != nil {
			return err
		}
		return ask(stream)
	}
	if err = try(conn); errors.Is(err, quic.Err0RTTRejected) {
		if conn, err = conn.NextConnection(ctx); err == nil {
			err = try(conn)
		}
	}
	return err
}
