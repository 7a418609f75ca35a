package tunnel

import (
	"io"
	"net"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// A Unix socket has no reset, except that Linux gives one to the peer of a socket that is closed
// with data unread. So a holder leaves the last byte that it has passed on in the kernel's queue,
// until our own direction is complete.
type holder struct {
	conn *net.UnixConn

	mu       sync.Mutex
	held     int         // 1 if the queue's first byte has been passed on
	released bool        // for good
	burst    int         // the most that has been queued since we last caught up
	short    int         // a burst below this cannot block the sender
	cramped  bool        // a longer one may have done so
	pause    *time.Timer // runs review
}

// The byte keeps its whole packet charged to the sender, which is woken only once it has no more than a quarter
// of its buffer in use. A packet is too large for that if the buffer is small, or if it comes from sendfile.
// So when nothing follows a burst that could have filled a buffer, we ask the kernel about the sender.
const shortBurst, holdUnasked = 2 << 10, 10 * time.Millisecond

func holdLastByte(conn net.Conn) (io.Reader, func()) {
	unixConn, ok := conn.(*net.UnixConn)
	if !ok {
		return conn, func() {}
	}
	h := &holder{conn: unixConn, short: shortBurst}
	return h, h.release
}

func (h *holder) Read(p []byte) (n int, err error) {
	raw, err := h.conn.SyscallConn()
	if err != nil || len(p) == 0 {
		return 0, err
	}
	if waitErr := raw.Read(func(fd uintptr) bool {
		n, err = h.take(int(fd), p)
		return n > 0 || err != nil
	}); waitErr != nil {
		return 0, waitErr
	}
	if code, ok := err.(unix.Errno); ok {
		err = &net.OpError{Op: "read", Net: "unix", Addr: h.conn.RemoteAddr(), Err: code}
	}
	return n, err
}

// take returns neither bytes nor an error if there is nothing new.
func (h *holder) take(fd int, p []byte) (int, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	state := pollOnce(fd, unix.POLLRDHUP) // first, so that no data can come between it and the count
	queued, err := unix.IoctlGetUint32(fd, unix.SIOCINQ)
	fresh := int(queued) - h.held
	switch {
	case err != nil:
		return 0, err
	case fresh > 0:
	case state == 0:
		if h.held == 1 && h.burst >= h.short {
			h.pause = time.AfterFunc(holdUnasked, func() { h.locked(h.review) })
		}
		h.burst = 0
		return 0, nil
	default:
		if code, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_ERROR); code != 0 {
			return 0, unix.Errno(code)
		}
		return 0, io.EOF
	}
	h.drop(fd)
	h.burst = max(h.burst, fresh)
	if h.released || fresh > len(p) || h.burst >= h.short && h.cramped {
		n, err := unix.Read(fd, p[:min(fresh, len(p))])
		return max(n, 0), err
	}
	if fresh > 1 {
		if n, err := unix.Read(fd, p[:fresh-1]); n != fresh-1 {
			return max(n, 0), err
		}
	}
	if n, _, _ := unix.Recvfrom(fd, p[fresh-1:fresh], unix.MSG_PEEK); n == 1 {
		h.held = 1
	}
	return fresh - 1 + h.held, nil
}

// review gives up the byte, unless the sender is known to have room in spite of it.
func (h *holder) review(fd int) {
	used, size, err := sendBufferOfPeer(fd)
	if queued, _ := unix.IoctlGetUint32(fd, unix.SIOCINQ); int(queued) > h.held {
		return // it has gone on
	}
	h.short = max(shortBurst, size/16) // a packet is charged at up to twice its length
	if err != nil || used+2 > size/4 { // the kernel counts two references as bytes
		h.drop(fd)
		h.cramped = true
	}
}

func (h *holder) drop(fd int) {
	if h.pause != nil {
		h.pause.Stop()
		h.pause = nil
	}
	if h.held == 1 {
		unix.Read(fd, []byte{0})
		h.held = 0
	}
}

func (h *holder) release() {
	h.locked(func(fd int) {
		h.drop(fd)
		h.released = true
	})
}

// locked calls f unless the socket is closed.
func (h *holder) locked(f func(fd int)) {
	if raw, err := h.conn.SyscallConn(); err == nil {
		raw.Control(func(fd uintptr) {
			h.mu.Lock()
			defer h.mu.Unlock()
			f(int(fd))
		})
	}
}
