package tlsext

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/hybridtls/hybridtls/internal/engine/alert"
	"github.com/hybridtls/hybridtls/internal/engine/record"
	"github.com/hybridtls/hybridtls/internal/engine/wire"
)

var errShutdown = errors.New("tls: protocol is shutdown")

// Write writes application data.
func (c *Conn) Write(p []byte) (n int, err error) {
	c.writers.Add(1)
	defer c.writers.Add(-1)
	if c.closed.Load() {
		return 0, net.ErrClosed
	}
	if err := c.Handshake(); err != nil {
		return 0, err
	}
	if c.acmeOnly {
		return 0, errACMEOnly
	}
	if c.std != nil {
		return c.std.Write(p)
	}
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	if c.writable() && c.closeSent {
		return 0, errShutdown
	}
	for n < len(p) && c.writable() {
		size, err := c.writeBatch(p[n:])
		if c.writeErr = final(err); err == nil {
			n += size
		}
	}
	return n, c.writeErr
}

// writable reports whether writeErr is nil. Nothing may follow the peer's fatal
// alert (RFC 8446, Section 6), so that sets it too. It needs writeMu.
func (c *Conn) writable() bool {
	if err := c.peerAlert.Load(); err != nil && c.writeErr == nil {
		c.writeErr = err
	}
	return c.writeErr == nil
}

// A record cannot be opened until all of it has come. So the first fits one
// packet, and each further one a packet more, as in crypto/tls.
const packetPayload = 1186 // 1,208 bytes when sealed

// nextRecordSize returns how much the next record of application data may hold.
func (c *Conn) nextRecordSize() int {
	if c.ramp >= record.MaxPlaintext/packetPayload || c.settings().Config.DynamicRecordSizingDisabled {
		return record.MaxPlaintext
	}
	c.ramp++
	return c.ramp * packetPayload
}

// writeBatch sends p, or its first few records, in one write, and returns how much that was.
func (c *Conn) writeBatch(p []byte) (n int, err error) {
	if c.out.Worn() || c.owesUpdate.Load() {
		c.owesUpdate.Store(false)
		c.out.Add(record.Handshake, wire.KeyUpdate, record.MaxPlaintext)
		if err := c.out.Update(); err != nil {
			return 0, err
		}
	}
	_, isTCP := c.NetConn().(*net.TCPConn)
	together := isTCP || !c.options().RecordByRecord
	for n < len(p) && (n == 0 || together && n+record.MaxPlaintext <= record.Batch) {
		size, records := c.nextRecordSize(), 1
		if size == record.MaxPlaintext && together {
			records = (record.Batch - n) / size
		}
		end := min(len(p), n+records*size)
		c.out.Add(record.ApplicationData, p[n:end], size)
		n = end
	}
	return n, c.out.Flush()
}

// sendAlert needs writeMu.
func (c *Conn) sendAlert(code tls.AlertError) error {
	level := byte(levelFatal)
	if code == alert.CloseNotify {
		level = levelWarning
	}
	c.out.Add(record.Alert, []byte{level, byte(code)}, record.MaxPlaintext)
	return c.out.Flush()
}

// CloseWrite tells the peer that nothing more will be written. Reading goes on,
// and the underlying connection stays open. It needs a finished handshake.
func (c *Conn) CloseWrite() error {
	if !c.established.Load() {
		return errors.New("tls: CloseWrite called before handshake complete")
	}
	if c.std != nil {
		return c.std.CloseWrite()
	}
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	switch {
	case c.closeSent:
	case c.writable():
		c.SetWriteDeadline(time.Now().Add(closeTimeout))
		c.closeErr = c.sendAlert(alert.CloseNotify)
		c.SetWriteDeadline(time.Now()) // as crypto/tls leaves it
	case !isAlert(c.writeErr) && !isTimeout(c.writeErr):
		// Nothing can follow half a record, so we give the error that a try would meet.
		c.closeErr = c.writeErr
		if failure, ok := c.writeErr.(*finalError); ok {
			c.closeErr = failure.cause
		}
	}
	c.closeSent = true
	return c.closeErr
}

// closeTimeout is how long a peer that does not read can hold up Close.
const closeTimeout = 5 * time.Second

// Close tells the peer, and closes the underlying connection. If a Write or the
// handshake is in progress, it interrupts that and tells the peer nothing.
func (c *Conn) Close() error {
	if c.closed.Swap(true) {
		return net.ErrClosed
	}
	if !c.established.Load() || c.writers.Load() > 0 {
		return c.NetConn().Close()
	}
	if c.std != nil {
		return c.std.Close()
	}
	if c.writeMu.TryLock() {
		c.writeMu.Unlock()
	} else { // a Read may be stuck in sending an alert, with the lock that CloseWrite needs
		c.SetWriteDeadline(time.Now().Add(closeTimeout))
	}
	alertErr := c.CloseWrite()
	if err := c.NetConn().Close(); err != nil {
		return err
	}
	if alertErr != nil {
		return fmt.Errorf("tls: failed to send closeNotify alert (but connection was closed anyway): %w", alertErr)
	}
	return nil
}
