package quictls

import (
	"bytes"
	"crypto/tls"
	"net"
	"slices"

	"github.com/hybridtls/hybridtls/internal/engine/handshake"
	"github.com/hybridtls/hybridtls/internal/engine/keysched"
)

// A transport is a Conn as the handshake sees it: a [handshake.QUIC] that turns
// each call into an event.
type transport Conn

func (t *transport) emit(event tls.QUICEvent) { t.events = append(t.events, event) }

func (t *transport) Send(level handshake.Level, messages []byte) {
	if level != handshake.Application {
		t.outcome.Sent += int64(len(messages))
	}
	t.emit(tls.QUICEvent{Kind: tls.QUICWriteData, Level: level, Data: bytes.Clone(messages)})
}

func (t *transport) SetReadSecret(level handshake.Level, suite *keysched.Suite, secret keysched.Value) error {
	if level != handshake.Early { // at which there is no handshake data
		t.readLevel = level
	}
	t.emit(tls.QUICEvent{Kind: tls.QUICSetReadSecret, Level: level, Suite: suite.ID, Data: secret.Bytes()})
	return nil
}

func (t *transport) SetWriteSecret(level handshake.Level, suite *keysched.Suite, secret keysched.Value) error {
	t.emit(tls.QUICEvent{Kind: tls.QUICSetWriteSecret, Level: level, Suite: suite.ID, Data: secret.Bytes()})
	return nil
}

func (t *transport) NetConn() net.Conn                    { return t.outcome.Conn }
func (t *transport) ConnectionState() tls.ConnectionState { return t.outcome.State() }

func (t *transport) SetNetConn(conn net.Conn) {
	if t.outcome.Conn == nil {
		t.outcome.Conn = conn
	}
}

func (t *transport) NeedParameters() (pause bool) {
	if t.needsParameters = t.parameters == nil; t.needsParameters {
		t.emit(tls.QUICEvent{Kind: tls.QUICTransportParametersRequired})
	}
	return t.needsParameters
}

func (t *transport) Parameters() []byte { return t.parameters }

func (t *transport) PeerParameters(parameters []byte) {
	t.emit(tls.QUICEvent{Kind: tls.QUICTransportParameters, Data: bytes.Clone(parameters)})
}

func (t *transport) ResumeSession(state *tls.SessionState) (pause bool) {
	if t.config.EnableSessionEvents {
		t.emit(tls.QUICEvent{Kind: tls.QUICResumeSession, SessionState: state})
	}
	return t.config.EnableSessionEvents
}

// An offeredSession waits for StoreSession, which need never come.
type offeredSession struct {
	state  *tls.SessionState
	cached *tls.ClientSessionState
}

// maxOffered is as many tickets as the handshake takes from one server.
const maxOffered = 32

func (t *transport) StoreSession(state *tls.SessionState, cached *tls.ClientSessionState) {
	if !t.config.EnableSessionEvents {
		t.machine.(*handshake.Client).Store(cached)
		return
	}
	if len(t.offered) == maxOffered {
		t.offered = slices.Delete(t.offered, 0, 1)
	}
	t.offered = append(t.offered, offeredSession{state, cached})
	t.emit(tls.QUICEvent{Kind: tls.QUICStoreSession, SessionState: state})
}

func (t *transport) EarlyDataRejected() { t.emit(tls.QUICEvent{Kind: tls.QUICRejectedEarlyData}) }
func (t *transport) HandshakeDone()     { t.emit(tls.QUICEvent{Kind: tls.QUICHandshakeDone}) }
