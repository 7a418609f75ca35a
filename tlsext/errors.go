package tlsext

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/hybridtls/hybridtls/internal/engine/alert"
	"github.com/hybridtls/hybridtls/internal/engine/handshake"
	"github.com/hybridtls/hybridtls/internal/judge"
	"github.com/hybridtls/hybridtls/report"
)

// The Op of the *net.OpError for an alert, as in crypto/tls.
const (
	opLocal  = "local error"
	opRemote = "remote error"
)

// A finalError has ended one direction of a connection. It is never temporary,
// so a caller that retries on a temporary error does not spin on it.
type finalError struct{ cause net.Error }

func (e *finalError) Error() string { return e.cause.Error() }
func (e *finalError) Unwrap() error { return e.cause }
func (e *finalError) Timeout() bool { return e.cause.Timeout() }
func (*finalError) Temporary() bool { return false }

// final returns the form of err that every later call will return.
func final(err error) error {
	switch err := err.(type) {
	case *finalError:
		return err
	case net.Error:
		return &finalError{err}
	}
	return err
}

// alertError returns the error for an alert that we have sent or received.
func alertError(op string, cause error) *finalError {
	return &finalError{&net.OpError{Op: op, Err: cause}}
}

// isAlert reports whether err comes from alertError, and not from the network.
func isAlert(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return ok && (failure.Op == opLocal || failure.Op == opRemote)
}

// asRecordFault marks an error of the record layer as a local alert, with its
// cause still in the text. One about a header has a type of its own.
func asRecordFault(err error) error {
	fault, ok := err.(*alert.Error)
	if !ok {
		return err
	}
	if _, ok := fault.Cause.(tls.RecordHeaderError); ok {
		return err
	}
	return alert.Wrap(fault.Alert, alertError(opLocal, fault.Cause))
}

// isTemporary reports whether a Read that failed with err may be tried again.
func isTemporary(err error) bool {
	failure, ok := err.(net.Error)
	//lint:ignore SA1019 It is what decides in crypto/tls.
	return ok && failure.Temporary()
}

// fail sends the alert that err calls for, if any, and returns the error for the caller.
func (c *Conn) fail(err error) error {
	fault, ok := err.(*alert.Error)
	if !ok {
		return err
	}
	err = fault.Cause
	switch cause := err.(type) {
	case *finalError:
	case tls.RecordHeaderError:
		if c.in.Consumed == 0 && fault.Alert == alert.UnexpectedMessage {
			cause.Conn = c.NetConn()
			return cause // the peer speaks no TLS, and the caller may want to answer it in kind
		}
	default:
		if fault.Alert == alert.DecodeError { // a message that does not parse
			err = alertError(opLocal, cause)
		}
	}
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	if fault.Unsent {
		c.out.Flush()
	} else if c.writeErr == nil && !c.closeSent && (c.out.Produced > 0 || !c.isClient()) {
		c.sendAlert(fault.Alert) // the connection has failed whether or not this gets through
	}
	c.writeErr = alertError(opLocal, fault.Alert)
	return err
}

// causeOf strips the alert from an error that nobody will be alerted to.
func causeOf(err error) error {
	if fault, ok := err.(*alert.Error); ok {
		return fault.Cause
	}
	return err
}

// explainRefusal notes that a server ended the handshake before it had agreed to
// TLS 1.3, and adds what the caller can do about it.
func (c *Conn) explainRefusal(err error) error {
	if !c.isClient() || c.version() != 0 {
		return err
	}
	o, s := &c.outcome, c.settings()
	remote, _ := errors.AsType[*net.OpError](err) // an alert, or a failure of the network
	if remote != nil && remote.Op == opLocal {
		remote = nil
	}
	code := tls.AlertError(0)
	if remote != nil {
		code, _ = remote.Err.(tls.AlertError)
	}
	old := code == alert.ProtocolVersion || errors.Is(err, handshake.ErrOldServer)
	c.refused = old || remote != nil || err == io.EOF
	if old {
		o.ServerLacks = report.PeerTLS12
	} else if code != alert.HandshakeFailure && code != alert.InsufficientSecurity {
		return err
	}

	explained := err
	if remote != nil {
		explained = remote.Err
	}
	switch {
	case s.Policy != judge.Prefer && old:
		explained = fmt.Errorf("%w: %w, but %s", explained, ErrPolicy, report.PeerTLS12.Explain())
	case s.Policy == judge.RequireKeyExchange:
		o.ServerLacks = report.NoCommonHybrid
		explained = fmt.Errorf("%w: %w, and the server turned down our post-quantum groups", explained, ErrPolicy)
	case s.Policy == judge.RequireCNSA2:
		explained = fmt.Errorf("%w: %w, and the server turned down the algorithms of CNSA 2.0", explained, ErrPolicy)
	case s.Policy == judge.RequireAll:
		explained = fmt.Errorf("%w: %w, and the server turned down our post-quantum groups or signature schemes", explained, ErrPolicy)
	case !c.dialed && !s.Options.OffersOlder && s.AllowsOlder():
		explained = fmt.Errorf("%w (if the server lacks TLS 1.3: tlsext.Client needs it, so use tlsext.Dial or set MaxVersion)", explained)
	}
	if remote != nil {
		return alertError(remote.Op, explained)
	}
	return explained
}

// explainShare adds the likely reason why a server has refused a key share.
func (c *Conn) explainShare(err error) error {
	remote, ok := errors.Unwrap(err).(*net.OpError)
	if _, ours := err.(*finalError); !ours || !ok || !c.isClient() || remote.Op != opRemote || remote.Err != tls.AlertError(alert.IllegalParameter) {
		return err
	}
	return alertError(opRemote, c.settings().Options.ExplainRefusedShare(remote.Err))
}

func isTimeout(err error) bool {
	timeout, ok := errors.AsType[net.Error](err)
	return ok && timeout.Timeout()
}

// onePacket is about what a path is sure to carry in a single TCP segment.
const onePacket = 1400

// explainTimeout adds a hint if a hello of more than one packet got no answer at all.
func (c *Conn) explainTimeout(err error) error {
	if err == nil || !isTimeout(err) || c.outcome.Received > 0 || c.outcome.Sent <= onePacket {
		return err
	}
	return timeoutError{fmt.Errorf("%w: no answer to a hello of %d bytes; "+
		"a middlebox may be dropping hellos larger than one packet, which `hybridtls probe` can tell", err, c.outcome.Sent)}
}

// A timeoutError is still a net.Error after it has been explained.
type timeoutError struct{ error }

func (e timeoutError) Unwrap() error { return e.error }
func (timeoutError) Timeout() bool   { return true }
func (timeoutError) Temporary() bool { return true }
