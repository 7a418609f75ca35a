package httpext

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"os"
	"time"

	"github.com/hybridtls/hybridtls/tlsext"
)

func (t *Transport) dialTCP(ctx context.Context, network, addr string) (conn net.Conn, err error) {
	switch dial := t.base.Dial; {
	case t.base.DialContext != nil:
		conn, err = t.base.DialContext(ctx, network, addr)
	case dial != nil:
		conn, err = dial(network, addr)
	default:
		conn, err = new(net.Dialer).DialContext(ctx, network, addr)
	}
	if conn == nil && err == nil {
		err = errors.New("httpext: the transport's dialer returned neither a connection nor an error")
	}
	return conn, err
}

// dialTLS returns a function that runs the handshake over what connect gives it.
func (t *Transport) dialTLS(config *tls.Config, connect dialFunc) dialFunc {
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		trace := traceHandshake(ctx)
		stopTimer := func() bool { return true }
		dialer := tlsext.Dialer{Config: config, Options: t.options}
		dialer.NetDialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
			stopTimer() // of a first attempt, if this is the second
			conn, err := connect(ctx, network, addr)
			if err != nil {
				return nil, err
			}
			// A deadline set in advance would replace any that the program's dialer has set.
			if limit := t.base.TLSHandshakeTimeout; limit > 0 {
				stopTimer = time.AfterFunc(limit, func() { conn.SetDeadline(time.Now()) }).Stop
			}
			trace.start()
			return conn, nil
		}
		conn, err := dialer.DialContext(ctx, network, addr)
		inTime := stopTimer()
		if err == nil && !inTime {
			conn.Close()
			conn, err = nil, os.ErrDeadlineExceeded
		}
		trace.done(conn, err)
		return conn, err
	}
}
