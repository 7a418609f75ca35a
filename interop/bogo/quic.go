package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/hybridtls/hybridtls/internal/engine/quictls"
	"github.com/hybridtls/hybridtls/internal/engine/record"
	"github.com/hybridtls/hybridtls/internal/environment"
	"github.com/hybridtls/hybridtls/tlsext"
)

// A quicConn speaks the runner's stand-in for QUIC. Its packets are not
// encrypted: each shows the level, suite and secret that would protect it.
type quicConn struct {
	*quictls.Conn
	socket      net.Conn
	flags       *flags
	read, write [tls.QUICEncryptionLevelApplication + 1]quicKey
	writeLevel  tls.QUICEncryptionLevel
	done        bool
	greeted     bool // in early data
	pending     []byte
}

type quicKey struct {
	suite  uint16
	secret []byte
}

func newQUICConn(socket net.Conn, config *tls.Config, options []tlsext.Option, f *flags) *quicConn {
	if f.text("quic-use-legacy-codepoint") == "1" {
		skip("QUIC's draft code point")
	}
	if !f.has("quic-transport-params") {
		skip("a QUIC connection waits until it is given transport parameters")
	}
	if config.ServerName == "" && !f.has("server") {
		config.ServerName = "127.0.0.1" // sessions need a key, and an address is not sent as a name
	}
	q := &quicConn{socket: socket, flags: f}
	q.Conn = quictls.New(&tls.QUICConfig{TLSConfig: config, EnableSessionEvents: true}, environment.Options(options), config, !f.has("server"))
	q.SetTransportParameters(f.bytes("quic-transport-params"))
	return q
}

func (q *quicConn) Handshake() error {
	err := q.afterInput(q.Start(context.Background()))
	for err == nil && !q.done {
		if err = q.receive(); err == nil && len(q.pending) > 0 { // early data, answered at once
			_, err = q.Write(complement(q.pending))
			q.pending = nil
		}
	}
	if err == nil && q.flags.has("server") {
		err = q.afterInput(q.SendSessionTicket(tls.QUICSessionTicketOptions{EarlyData: q.flags.has("enable-early-data")}))
	}
	return err
}

// afterInput acts on the events that a call of the engine has left, and on its error.
func (q *quicConn) afterInput(err error) error {
	for event := q.NextEvent(); event.Kind != tls.QUICNoEvent; event = q.NextEvent() {
		if event.Kind == tls.QUICErrorEvent {
			err = event.Err
			break
		}
		if err := q.onEvent(event); err != nil {
			return err
		}
	}
	if code, ok := errors.AsType[tls.AlertError](err); ok {
		const fatal = 2
		q.send(record.Alert, q.writeLevel, []byte{fatal, byte(code)})
	}
	return err
}

func (q *quicConn) onEvent(event tls.QUICEvent) error {
	key := quicKey{event.Suite, bytes.Clone(event.Data)}
	switch event.Kind {
	case tls.QUICWriteData:
		return q.send(record.Handshake, event.Level, event.Data)
	case tls.QUICSetReadSecret:
		q.read[event.Level] = key
	case tls.QUICSetWriteSecret:
		q.write[event.Level] = key
		if event.Level != tls.QUICEncryptionLevelEarly {
			q.writeLevel = event.Level
			break
		}
		expect("offering early data", true, !q.flags.has("expect-no-offer-early-data"))
		q.greeted = q.flags.has("shim-writes-first")
		if q.greeted {
			return q.send(record.ApplicationData, event.Level, []byte(greeting))
		}
	case tls.QUICTransportParameters:
		if q.flags.has("expect-quic-transport-params") {
			expect("the transport parameters", event.Data, q.flags.bytes("expect-quic-transport-params"))
		}
	case tls.QUICResumeSession:
		event.SessionState.EarlyData = event.SessionState.EarlyData && q.flags.has("enable-early-data")
	case tls.QUICStoreSession:
		return q.StoreSession(event.SessionState)
	case tls.QUICHandshakeDone:
		q.done = true
	}
	return nil
}

func (q *quicConn) send(t record.Type, level tls.QUICEncryptionLevel, payload []byte) error {
	key := q.write[level]
	packet := binary.BigEndian.AppendUint16([]byte{byte(t), byte(level)}, key.suite)
	packet = binary.BigEndian.AppendUint32(packet, uint32(len(key.secret)+len(payload)))
	_, err := q.socket.Write(append(append(packet, key.secret...), payload...))
	return err
}

// receive takes one packet. Application data becomes pending.
func (q *quicConn) receive() error {
	var header struct {
		Type  record.Type
		Level uint8
		Suite uint16
		Size  uint32
	}
	if err := binary.Read(q.socket, binary.BigEndian, &header); err != nil {
		return err
	}
	body := make([]byte, header.Size)
	if _, err := io.ReadFull(q.socket, body); err != nil {
		return err
	}
	level, key := tls.QUICEncryptionLevel(header.Level), q.read[header.Level]
	payload, ok := bytes.CutPrefix(body, key.secret)
	switch {
	case level == tls.QUICEncryptionLevelEarly && key.secret == nil:
		return nil
	case !ok || header.Suite != key.suite:
		return fmt.Errorf("shim: a packet at level %v is under other keys", level)
	case header.Type == record.Handshake:
		return q.afterInput(q.HandleData(level, payload))
	}
	q.pending = payload
	return nil
}

func (q *quicConn) Read(p []byte) (int, error) {
	for len(q.pending) == 0 {
		if err := q.receive(); err != nil {
			return 0, err
		}
	}
	n := copy(p, q.pending)
	q.pending = q.pending[n:]
	return n, nil
}

func (q *quicConn) Write(p []byte) (int, error) {
	return len(p), q.send(record.ApplicationData, tls.QUICEncryptionLevelApplication, p)
}

func (q *quicConn) CloseWrite() error { return q.Close() }
