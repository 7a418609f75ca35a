//go:build !linux

package tunnel

import (
	"context"
	"io"
	"net"
	"time"
)

// resetDelay gives the last bytes a head start on a reset, since we cannot tell when they have arrived.
const resetDelay = 500 * time.Millisecond

func (*socket) collectFailure() bool { return false }
func (*socket) unacknowledged() int  { return 0 }

func holdLastByte(conn net.Conn) (io.Reader, func()) { return conn, func() {} }

func dialBackend(ctx context.Context, timeout time.Duration, backend Address) (*socket, error) {
	conn, err := (&net.Dialer{Timeout: timeout}).DialContext(ctx, backend.Network, backend.Name)
	if err != nil {
		return nil, err
	}
	return newSocket(conn), nil
}
