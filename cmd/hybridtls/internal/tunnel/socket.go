package tunnel

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hybridtls/hybridtls/cmd/hybridtls/internal/daemon"
	"github.com/hybridtls/hybridtls/tlsext"
)

// A socket is a TCP or Unix connection that remembers its failure.
//
// Linux reports a reset once, to whichever call comes first. If that is a write,
// a later read sees what looks like a clean end.
type socket struct {
	net.Conn
	tenant *daemon.Tenant // of a listener's connection

	reader  io.Reader // see [holdLastByte]
	release func()

	writeMu sync.Mutex // held until a call that may take the error has recorded it
	shut    bool       // our FIN is queued, so no write can take the error any more
	failure atomic.Pointer[error]
	written atomic.Int64
	payload atomic.Int64 // how much had been written before the end of the stream, or -1
	carries atomic.Bool
}

func newSocket(conn net.Conn) *socket {
	s := &socket{Conn: conn}
	s.reader, s.release = conn, func() {}
	s.payload.Store(-1)
	return s
}

// carry makes every close a reset, also by the death of the process, until finish.
func (s *socket) carry() *socket {
	s.carries.Store(true)
	s.setLinger(0)
	return s
}

// plain is carry for a socket without TLS, whose peer has only a reset to tell it of a failure.
func (s *socket) plain() *socket {
	s.reader, s.release = holdLastByte(s.Conn)
	return s.carry()
}

func (s *socket) setLinger(seconds int) {
	if tcp, ok := s.Conn.(*net.TCPConn); ok {
		tcp.SetLinger(seconds)
	}
}

func (s *socket) record(err error) {
	if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		s.failure.CompareAndSwap(nil, new(err))
	}
}

// failed returns the first failure. EPIPE means that the peer's FIN came before its reset.
func (s *socket) failed() error {
	switch err := s.failure.Load(); {
	case err == nil:
		return nil
	case errors.Is(*err, syscall.EPIPE):
		return errLeft
	default:
		return *err
	}
}

func (s *socket) Read(p []byte) (int, error) {
	n, err := s.reader.Read(p)
	if err != io.EOF {
		s.record(err)
		return n, err
	}
	s.collectFailure()
	if failure := s.failed(); failure != nil && failure != errLeft {
		return n, failure
	}
	return n, io.EOF
}

func (s *socket) Write(p []byte) (int, error) {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	n, err := s.Conn.Write(p)
	s.written.Add(int64(n))
	s.record(err)
	return n, err
}

// SetWriteDeadline keeps TLS from giving up on a close_notify that waits behind a slow reader.
func (s *socket) SetWriteDeadline(t time.Time) error {
	if s.carries.Load() {
		return nil
	}
	return s.Conn.SetWriteDeadline(t)
}

// CloseWrite cannot fail. Whether a peer that has gone missed anything shows in finish.
func (s *socket) CloseWrite() error {
	s.markEnd()
	s.release()
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	s.shut = s.Conn.(interface{ CloseWrite() error }).CloseWrite() == nil
	return nil
}

func (s *socket) markEnd() { s.payload.CompareAndSwap(-1, s.written.Load()) }

func (s *socket) Close() error {
	err := s.Conn.Close()
	if s.tenant != nil && !s.carries.Load() {
		s.tenant.Leave()
	}
	return err
}

func (s *socket) inspect() (backlog int, err error) {
	if s.collectFailure() {
		return s.unacknowledged(), s.opError(syscall.ECONNRESET)
	}
	return s.unacknowledged(), s.failed()
}

func (s *socket) opError(code syscall.Errno) error {
	return &net.OpError{Op: "read", Net: s.LocalAddr().Network(), Source: s.LocalAddr(), Addr: s.RemoteAddr(), Err: code}
}

func (s *socket) finish(ctx context.Context, cause error) error {
	if err := s.flush(ctx); err != nil {
		s.abort()
		return err
	}
	if cause == nil {
		s.setLinger(-1)
	} else {
		time.Sleep(resetDelay)
	}
	s.Close()
	return nil
}

// flush waits for the peer to acknowledge everything. A reset would drop the
// rest, and so would the kernel some minutes after a close.
func (s *socket) flush(ctx context.Context) error {
	for pause := time.Millisecond; s.unacknowledged() > 0; pause = min(2*pause, watchPeriod) {
		if backlog, err := s.inspect(); err != nil {
			const fin = 1
			if payload := s.payload.Load(); payload >= 0 && int64(backlog) <= s.written.Load()-payload+fin {
				return nil // the peer missed only our end
			}
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (s *socket) abort() {
	s.setLinger(0)
	s.Close()
}

// closeAfterAlert reads what the peer has already sent. Closing on unread data
// would reset the connection, and the peer could lose the alert.
func (s *socket) closeAfterAlert() {
	s.CloseWrite()
	s.SetReadDeadline(time.Now().Add(time.Second))
	io.CopyN(io.Discard, s, 1<<20)
	s.Close()
}

// A tlsEnd is TLS on a socket.
type tlsEnd struct {
	*socket
	tls          *tlsext.Conn
	allowBareFIN bool
}

func newTLSEnd(conn *tlsext.Conn, allowBareFIN bool) tlsEnd {
	return tlsEnd{conn.NetConn().(*socket).carry(), conn, allowBareFIN}
}

var errBareFIN = errors.New("the peer's stream ended without close_notify, so it may have been cut; --allow-bare-fin is for peers that always end so")

func (e tlsEnd) Read(p []byte) (int, error) {
	n, err := e.tls.Read(p)
	if err == io.EOF && !e.tls.ClosedByPeer() && !e.allowBareFIN {
		err = errBareFIN
	}
	return n, err
}

func (e tlsEnd) Write(p []byte) (int, error) { return e.tls.Write(p) }

// CloseWrite follows close_notify with a FIN. If we reset the connection later,
// the peer can then tell without reading that it has the whole stream.
func (e tlsEnd) CloseWrite() error {
	e.markEnd()
	if err := e.tls.CloseWrite(); err != nil && e.failed() == nil {
		return err
	}
	return e.socket.CloseWrite()
}
