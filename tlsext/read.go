package tlsext

import (
	"crypto/tls"
	"io"

	"github.com/hybridtls/hybridtls/internal/engine/alert"
	"github.com/hybridtls/hybridtls/internal/engine/record"
)

// Read reads application data. It returns io.EOF once the peer has closed its side, and, as
// crypto/tls does, if the transport ends between two records. [Conn.ClosedByPeer] tells which.
func (c *Conn) Read(p []byte) (n int, err error) {
	if err := c.Handshake(); err != nil {
		return 0, err
	}
	if c.acmeOnly {
		return 0, io.EOF
	}
	if c.std != nil {
		if n, err = c.std.Read(p); err == io.EOF && !c.takeover.transport.ended.Load() {
			c.notified.Store(true)
		}
		return n, err
	}
	c.readMu.Lock()
	defer c.readMu.Unlock()
	for n < len(p) && err == nil {
		if len(c.pending) > 0 {
			copied := copy(p[n:], c.pending)
			n, c.pending = n+copied, c.pending[copied:]
			continue
		}
		if n > 0 && (!c.in.Ready() || c.options().RecordByRecord) {
			break // never wait while there is something to return
		}
		var direct int
		direct, err = c.readRecord(p[n:])
		n += direct
	}
	if len(c.pending) == 0 {
		c.pending = nil
		c.in.Release()
	}
	if n > 0 {
		return n, nil // an error is kept for the next call
	}
	return 0, err
}

// ClosedByPeer reports whether Read has met the peer's close_notify. If Read has returned io.EOF and
// this is false, the stream may have been cut short, since anyone on the path can end the transport.
func (c *Conn) ClosedByPeer() bool { return c.notified.Load() }

// readRecord takes one record after the handshake. Application data goes
// straight into p if it fits, and otherwise becomes pending.
func (c *Conn) readRecord(p []byte) (n int, err error) {
	if c.readErr != nil {
		return 0, c.readErr
	}
	c.pending = nil
	r, err := c.nextRecord(p)
	switch {
	case err != nil || r.Payload == nil:
	case r.Type == record.Handshake:
		err = c.machine.Handle(r.Payload)
	case r.Direct:
		n, c.useless = len(r.Payload), 0
	default:
		c.pending, c.useless = r.Payload, 0
	}
	if err != nil && !isTemporary(err) {
		err = c.fail(err)
		c.readErr = final(err)
	}
	return n, err
}

// nextRecord returns a record of handshake or application data. For any record
// that is legal and carries neither, it returns the zero value.
func (c *Conn) nextRecord(direct []byte) (record.Record, error) {
	r, err := c.in.Next(direct)
	switch {
	case err != nil:
	case r.Type == record.Handshake && len(r.Payload) == 0:
		err = alert.Errorf(alert.UnexpectedMessage, "empty handshake record")
	case r.Type == record.Alert && len(r.Payload) == 0:
		err = alert.Errorf(alert.UnexpectedMessage, "empty alert record")
	case r.Type == record.Handshake:
		return r, nil
	case r.Type == record.Alert:
		if err = c.onAlert(r.Payload); err == nil && c.machine.MidMessage() {
			err = interleaved(r.Type)
		}
	case c.machine.MidMessage():
		err = interleaved(r.Type)
	case r.Type == record.ChangeCipherSpec:
		err = c.onChangeCipherSpec(r.Payload)
	case r.Type != record.ApplicationData:
		err = alert.Errorf(alert.UnexpectedMessage, "unexpected record of type %d", r.Type)
	case !c.machine.Done():
		err = alert.Errorf(alert.UnexpectedMessage, "unexpected application data during the handshake")
	case len(r.Payload) > 0:
		return r, nil
	}
	if err != nil {
		return record.Record{}, asRecordFault(err)
	}
	return record.Record{}, c.countUseless()
}

func interleaved(t record.Type) error {
	return alert.Errorf(alert.UnexpectedMessage, "record of type %d in the middle of a handshake message", t)
}

// Alert levels.
const (
	levelWarning = 1
	levelFatal   = 2
)

// onAlert returns nil for the few alerts that do not end the connection.
func (c *Conn) onAlert(payload []byte) error {
	if len(payload) != 2 {
		return alert.Errorf(alert.DecodeError, "malformed alert")
	}
	level, code := payload[0], tls.AlertError(payload[1])
	switch {
	case level != levelWarning && level != levelFatal && !c.options().Quirks:
		return alert.Errorf(alert.IllegalParameter, "alert of the unknown level %d", level)
	case code == alert.CloseNotify:
		c.notified.Store(true)
		return io.EOF
	case code == alert.UserCanceled && (level == levelWarning || c.options().Quirks && c.version() != 0):
		return nil
	case level == levelWarning && c.version() == 0:
		return nil // before its hello, a peer without TLS 1.3 may warn and go on
	}
	err := alertError(opRemote, code)
	c.peerAlert.Store(err)
	return err
}

// onChangeCipherSpec allows the dummy record of RFC 8446, Section 5, between the
// first ClientHello and the peer's Finished.
func (c *Conn) onChangeCipherSpec(payload []byte) error {
	if len(payload) != 1 || payload[0] != 1 {
		return alert.Errorf(alert.UnexpectedMessage, "malformed ChangeCipherSpec")
	}
	if c.machine.Done() && !c.options().Quirks || !c.isClient() && c.version() == 0 {
		return alert.Errorf(alert.UnexpectedMessage, "unexpected ChangeCipherSpec")
	}
	return nil
}

// maxUseless bounds the work that a peer can cause without making progress.
const maxUseless = 32

func (c *Conn) countUseless() error {
	if c.useless++; c.useless > maxUseless {
		return alert.Errorf(alert.UnexpectedMessage, "%d records in a row carried nothing, over the limit of %d", c.useless, maxUseless)
	}
	return nil
}
