// Package handshake is the TLS 1.3 state machine of RFC 8446, for both roles.
//
// It does no I/O. Handshake bytes go in through Handle, and bytes and secrets
// come out through a [Stream] on TCP or a [QUIC] transport.
//
// To follow a handshake, read client.go or server.go from the top. Each starts
// with its role's order of messages, and has their handlers in that order. The
// other files hold what those call.
package handshake

import (
	"context"
	"crypto/tls"
	"errors"
	"net"

	"github.com/hybridtls/hybridtls/internal/engine/facts"
	"github.com/hybridtls/hybridtls/internal/engine/keysched"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/engine/wire"
)

// A Level says which keys protect a message.
type Level = tls.QUICEncryptionLevel

const (
	Initial     = tls.QUICEncryptionLevelInitial
	Early       = tls.QUICEncryptionLevelEarly
	Handshake   = tls.QUICEncryptionLevelHandshake
	Application = tls.QUICEncryptionLevelApplication
)

// A Machine is a [Client] or a [Server]. It is not safe for concurrent use.
// After an error it only repeats that error, which is an [alert.Error].
type Machine interface {
	// Start makes a client send its hello, and a server wait for one.
	Start(ctx context.Context) error

	// Handle takes the peer's handshake bytes, cut anywhere, and keeps no reference to them.
	Handle(data []byte) error

	// Abandon must follow a handshake that has failed, whatever the cause.
	Abandon()

	// Progress returns the settings in force, if there are any yet, and the record so far.
	Progress() (*settings.Settings, *facts.Handshake)

	// Done reports whether the handshake has succeeded.
	Done() bool

	// MidMessage reports whether the machine holds part of a message.
	MidMessage() bool

	// Paused reports whether the machine waits for Continue. Only QUIC pauses:
	// it gets the time to set its parameters, and to decline early data.
	Paused() bool
	Continue() error
}

// A Transport carries a handshake.
type Transport interface {
	// Send takes whole messages, and must not keep them.
	Send(level Level, messages []byte)

	SetReadSecret(level Level, suite *keysched.Suite, secret keysched.Value) error
	SetWriteSecret(level Level, suite *keysched.Suite, secret keysched.Value) error

	// These are for the config's callbacks. The connection may be nil on QUIC.
	NetConn() net.Conn
	ConnectionState() tls.ConnectionState
}

// A Stream is the transport of TLS records.
type Stream interface {
	Transport

	// SendChangeCipherSpec sends the dummy record of RFC 8446, Appendix D.4.
	// DeferChangeCipherSpec keeps it back until just before the next record.
	SendChangeCipherSpec()
	DeferChangeCipherSpec()

	// PadFlight adds that many zeros to the next messages under the handshake's keys.
	PadFlight(size int)

	// SkipEarlyData discards the 0-RTT records that follow (Section 4.2.10).
	SkipEarlyData()

	// PostHandshake is told of each message after the handshake, and may refuse it.
	PostHandshake() error

	// UpdateReadKey follows the peer's KeyUpdate, which may ask for one in return.
	UpdateReadKey(requested bool) error
}

// QUIC is the transport of RFC 9001.
type QUIC interface {
	Transport

	// NeedParameters reports whether the handshake must pause before it calls Parameters.
	NeedParameters() (pause bool)
	Parameters() []byte
	PeerParameters(parameters []byte)

	// ResumeSession may ask for a pause, during which EarlyData may be cleared.
	ResumeSession(state *tls.SessionState) (pause bool)

	// StoreSession offers a new session for [Client.Store]. Until then, QUIC may
	// add to state, which is what cached holds.
	StoreSession(state *tls.SessionState, cached *tls.ClientSessionState)

	// SetNetConn passes on the connection that quic-go has shown to a callback.
	SetNetConn(net.Conn)

	EarlyDataRejected()
	HandshakeDone()
}

// A HandOver is the error of a machine that must leave the peer's hello to crypto/tls.
type HandOver struct {
	// Config is the one to go on with. If that has a GetConfigForClient, it has not been asked.
	Config *tls.Config

	// Hello is what a client has sent. A server has sent nothing.
	Hello wire.Message
}

func (*HandOver) Error() string { return "tls: this connection needs crypto/tls" }

// ErrOldServer is in a client's error if the server chose a version before TLS 1.3.
var ErrOldServer = errors.New("server selected unsupported protocol version")
