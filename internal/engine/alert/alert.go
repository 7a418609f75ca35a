// Package alert pairs an error with the TLS alert that tells the peer about it.
package alert

import (
	"crypto/tls"
	"fmt"
)

// The alerts of RFC 8446, Section 6, that we send or tell apart.
const (
	CloseNotify           tls.AlertError = 0
	UnexpectedMessage     tls.AlertError = 10
	BadRecordMAC          tls.AlertError = 20
	RecordOverflow        tls.AlertError = 22
	HandshakeFailure      tls.AlertError = 40
	BadCertificate        tls.AlertError = 42
	UnsupportedCert       tls.AlertError = 43
	CertificateRevoked    tls.AlertError = 44
	CertificateExpired    tls.AlertError = 45
	IllegalParameter      tls.AlertError = 47
	UnknownCA             tls.AlertError = 48
	DecodeError           tls.AlertError = 50
	DecryptError          tls.AlertError = 51
	ProtocolVersion       tls.AlertError = 70
	InsufficientSecurity  tls.AlertError = 71
	InternalError         tls.AlertError = 80
	UserCanceled          tls.AlertError = 90
	MissingExtension      tls.AlertError = 109
	UnsupportedExtension  tls.AlertError = 110
	UnrecognizedName      tls.AlertError = 112
	CertificateRequired   tls.AlertError = 116
	NoApplicationProtocol tls.AlertError = 120
	ECHRequired           tls.AlertError = 121 // RFC 9849
)

// An Error is a fault that ends the connection with an alert.
type Error struct {
	Alert tls.AlertError
	Cause error

	Unsent bool // on a stream, the peer is not told
}

func (e *Error) Error() string { return e.Cause.Error() }

// Unwrap lets QUIC find the alert, and everyone else the cause. A callback's own alert comes first.
func (e *Error) Unwrap() []error { return []error{e.Cause, e.Alert} }

// Errorf returns an [Error] with a formatted cause.
func Errorf(alert tls.AlertError, format string, args ...any) error {
	return &Error{Alert: alert, Cause: fmt.Errorf("tls: "+format, args...)}
}

// Wrap returns an [Error] with the given cause, or nil if there is none.
func Wrap(alert tls.AlertError, cause error) error {
	if cause == nil {
		return nil
	}
	return &Error{Alert: alert, Cause: cause}
}

// From returns err as an [Error]. A fault that names no alert is our own.
func From(err error) *Error {
	if e, ok := err.(*Error); ok {
		return e
	}
	return &Error{Alert: InternalError, Cause: err}
}

// Recover, when deferred, turns a panic into an error, so that a faulty
// callback, signer or plug-in ends its own connection and no other.
func Recover(err *error) {
	if value := recover(); value != nil {
		*err = Errorf(InternalError, "panic during the handshake: %v", value)
	}
}
