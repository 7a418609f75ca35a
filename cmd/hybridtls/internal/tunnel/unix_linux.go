package tunnel

import (
	"io"
	"net"
	"sync"

	"golang.org/x/sys/unix"
)

// A Unix socket has no reset, except that Linux gives one to the peer of a socket that is closed
// with data unread. So a holder leaves the last byte that it has passed on in the kernel's queue,
// until our own direction is complete.
type holder struct {
	conn *net.UnixConn

	mu       sync.Mutex
	held     int  // 1 if the queue's first byte has been passed on
	released bool // for good
	burst    int  // the most that has been queued since we last caught up
	asked    bool // the kernel, for the size of the sender's buffer
	roomy    bool
}

// The byte keeps its whole packet charged to the sender, which is woken only once it has no more than a
// quarter of its buffer in use. So we hold the end of a burst only if that was too short to have
// filled any buffer, or if the sender's own is known to be of the usual size.
const shortBurst, roomyBuffer = 2 << 10, 160 << 10

func holdLastByte(conn net.Conn) (io.Reader, func()) {
	unixConn, ok := conn.(*net.UnixConn)
	if !ok {
		return conn, func() {}
	}
	h := &holder{conn: unixConn}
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
	if h.burst >= shortBurst && !h.asked {
		size, _ := sendBufferOfPeer(fd)
		h.asked, h.roomy = true, size > roomyBuffer
	}
	h.roomy = h.roomy || fresh > roomyBuffer
	if h.released || fresh > len(p) || h.burst >= shortBurst && !h.roomy {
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

func (h *holder) drop(fd int) {
	if h.held == 1 {
		unix.Read(fd, []byte{0})
		h.held = 0
	}
}

func (h *holder) release() {
	if raw, err := h.conn.SyscallConn(); err == nil {
		raw.Control(func(fd uintptr) {
			h.mu.Lock()
			defer h.mu.Unlock()
			h.drop(int(fd))
			h.released = true
		})
	}
}
