package tunnel

import (
	"context"
	"errors"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// resetDelay is zero, because flush knows when a reset can no longer overtake data.
const resetDelay = 0

func (s *socket) control(f func(fd int)) {
	if raw, err := s.Conn.(syscall.Conn).SyscallConn(); err == nil {
		raw.Control(func(fd uintptr) { f(int(fd)) })
	}
}

func pollOnce(fd int, events int16) int16 {
	for poll := []unix.PollFd{{Fd: int32(fd), Events: events}}; ; {
		if _, err := unix.Poll(poll, 0); err != unix.EINTR {
			return poll[0].Revents
		}
	}
}

// collectFailure makes sure that failure is set if the connection has been reset.
//
// After our own FIN, the error no longer says whether the peer's came first, and
// only a read can tell. So it is left for that, and the result is true.
func (s *socket) collectFailure() (pending bool) {
	s.control(func(fd int) {
		state := pollOnce(fd, 0)
		if state&unix.POLLHUP == 0 {
			return
		}
		s.writeMu.Lock() // no write blocks on a socket that has hung up
		defer s.writeMu.Unlock()
		if s.shut {
			pending = state&unix.POLLERR != 0
		} else if code, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_ERROR); code != 0 {
			s.record(s.opError(syscall.Errno(code)))
		}
	})
	return pending
}

// unacknowledged counts bytes, and a FIN as one. On a Unix socket, what is written has arrived.
func (s *socket) unacknowledged() (n int) {
	if _, ok := s.Conn.(*net.TCPConn); ok {
		s.control(func(fd int) {
			queued, _ := unix.IoctlGetUint32(fd, unix.SIOCOUTQ)
			n = int(queued)
		})
	}
	return n
}

// dialBackend also returns a connection that was reset before the dial could
// return it. The net package closes such a one, with any answer that it holds,
// so we keep a copy of each attempt's descriptor.
func dialBackend(ctx context.Context, timeout time.Duration, backend Address) (*socket, error) {
	var mu sync.Mutex
	copies := make(map[string]int) // by address; nil once the dial has returned
	dialer := net.Dialer{Timeout: timeout, Control: func(_, addr string, raw syscall.RawConn) error {
		mu.Lock()
		defer mu.Unlock()
		if _, seen := copies[addr]; seen || copies == nil {
			return nil
		}
		return raw.Control(func(fd uintptr) {
			if copied, err := unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0); err == nil {
				copies[addr] = copied
			}
		})
	}}
	conn, err := dialer.DialContext(ctx, backend.Network, backend.Name)

	mu.Lock()
	defer mu.Unlock()
	failure, _ := errors.AsType[*net.OpError](err)
	wasOpen := errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
	for addr, fd := range copies {
		if !wasOpen || addr != failure.Addr.String() {
			unix.Close(fd)
			continue
		}
		file := os.NewFile(uintptr(fd), addr)
		conn, _ = net.FileConn(file)
		file.Close()
	}
	copies = nil
	if conn == nil {
		return nil, err
	}
	s := newSocket(conn)
	s.record(err)
	return s, nil
}
