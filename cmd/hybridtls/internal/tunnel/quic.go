package tunnel

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/quic-go/quic-go"
)

// Protocol is the ALPN of a tunnel over QUIC.
const Protocol = "hybridtls-tunnel"

// These are the codes with which a stream or a connection ends.
const (
	codeFailed = 1
	codeLeft   = 2     // in STOP_SENDING only: see errLeft
	codeDone   = 0x100 // also HTTP/3's H3_NO_ERROR
)

// smallestDatagram fits every path that can carry QUIC (RFC 9000, Section 14).
// quic-go's default does not fit an MTU of 1280. Path MTU discovery raises it later.
const smallestDatagram = 1200

func quicConfig(handshakeTimeout time.Duration, tunnel bool) *quic.Config {
	return &quic.Config{
		HandshakeIdleTimeout: handshakeTimeout, KeepAlivePeriod: 15 * time.Second, InitialPacketSize: smallestDatagram,
		EnableStreamResetPartialDelivery: tunnel, EnableDatagrams: tunnel,
	}
}

// A quicEnd is a connection with its one stream.
type quicEnd struct {
	*quic.Stream
	conn     *quic.Conn
	isClient bool
	foreign  bool // the peer speaks another protocol, and sends no receipt
	ended    bool // our direction
}

var errRemote = errors.New("the tunnel failed at the far end")

func openStream(ctx context.Context, conn *quic.Conn) (*quicEnd, error) {
	stream, err := conn.OpenStreamSync(ctx)
	if err != nil {
		return nil, err
	}
	state := conn.ConnectionState()
	e := &quicEnd{Stream: stream, conn: conn, isClient: true, foreign: state.TLS.NegotiatedProtocol != Protocol}
	if e.foreign {
		return e, nil
	}
	if state.SupportsDatagrams.Remote {
		sendHeartbeats(conn)
	}
	// QUIC does not show a stream to the server until it has data, and some backends speak first.
	_, err = stream.Write([]byte{0})
	return e, err
}

const heartbeatPeriod = 3 * time.Second

// sendHeartbeats lets a silent client learn that the server has restarted. A
// stateless reset must be smaller than the packet that it answers (RFC 9000,
// Section 10.3.3), and quic-go's own keep-alive is too small to get one.
func sendHeartbeats(conn *quic.Conn) {
	time.AfterFunc(heartbeatPeriod, func() {
		if conn.Context().Err() == nil {
			conn.SendDatagram(make([]byte, 8))
			sendHeartbeats(conn)
		}
	})
}

func acceptStream(conn *quic.Conn, timeout time.Duration) (*quicEnd, error) {
	ctx, cancel := context.WithTimeout(conn.Context(), timeout)
	defer cancel()
	stream, err := conn.AcceptStream(ctx)
	if err != nil {
		return nil, err
	}
	stream.SetReadDeadline(time.Now().Add(timeout))
	defer stream.SetReadDeadline(time.Time{})
	first := []byte{0}
	if _, err := io.ReadFull(stream, first); err != nil {
		return nil, err
	}
	if first[0] != 0 {
		return nil, errors.New("the stream does not start as a tunnel's does")
	}
	return &quicEnd{Stream: stream, conn: conn}, nil
}

func (e *quicEnd) CloseWrite() error {
	e.ended = true
	if e.Close() != nil {
		return context.Cause(e.Context()) // the peer has stopped reading
	}
	return nil
}

func (e *quicEnd) inspect() (backlog int, err error) {
	if stopped, ok := errors.AsType[*quic.StreamError](context.Cause(e.Context())); ok {
		if stopped.ErrorCode == codeLeft && e.conn.Context().Err() == nil {
			return 0, errLeft
		}
		return 0, stopped
	}
	return 0, context.Cause(e.conn.Context())
}

// finish keeps the connection until the peer has read all that we sent, because
// closing it drops what the peer has received and not yet read.
func (e *quicEnd) finish(ctx context.Context, cause error) (err error) {
	defer context.AfterFunc(ctx, e.abort)()
	if cause != nil && !e.ended {
		e.SetReliableBoundary()
		e.CancelWrite(codeFailed)
	}
	if errors.Is(cause, errLeft) {
		e.CancelRead(codeLeft)
	} else if cause != nil {
		e.CancelRead(codeFailed)
	}
	switch {
	case !e.isClient:
		return e.sendReceipt(cause)
	case e.foreign:
		select {
		case <-e.conn.Context().Done():
		case <-time.After(100*time.Millisecond + 4*e.conn.ConnectionStats().SmoothedRTT):
		}
	default:
		err = e.awaitReceipt()
	}
	if cause != nil || err != nil {
		e.abort()
	}
	e.conn.CloseWithError(codeDone, "")
	return err
}

// sendReceipt tells the client that we have stopped reading, and waits for it to close.
func (e *quicEnd) sendReceipt(cause error) error {
	if receipt, err := e.conn.OpenUniStream(); err == nil {
		if cause != nil {
			receipt.Write([]byte{codeFailed})
		}
		receipt.Close()
	}
	<-e.conn.Context().Done()
	err := context.Cause(e.conn.Context())
	if closed, ok := errors.AsType[*quic.ApplicationError](err); ok && closed.ErrorCode != codeFailed {
		return nil
	}
	return err
}

func (e *quicEnd) awaitReceipt() error {
	receipt, err := e.conn.AcceptUniStream(context.Background())
	if err != nil {
		return err
	}
	switch n, err := receipt.Read([]byte{0}); {
	case n > 0:
		return errRemote
	case err != io.EOF:
		return err
	}
	return nil
}

func (e *quicEnd) abort() { abortQUIC(e.conn) }

func abortQUIC(conn *quic.Conn) { conn.CloseWithError(codeFailed, "the tunnel was reset") }
