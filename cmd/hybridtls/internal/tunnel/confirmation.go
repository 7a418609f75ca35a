package tunnel

import (
	"context"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/qlog"
	"github.com/quic-go/quic-go/qlogwriter"
)

// A confirmation signals that a QUIC server has completed its side of the handshake (RFC 9001,
// Section 4.1.2), which it does even if it has no ticket to give. quic-go tells that only to a trace.
type confirmation chan struct{}

func (c confirmation) trace(context.Context, bool, quic.ConnectionID) qlogwriter.Trace { return c }
func (c confirmation) AddProducer() qlogwriter.Recorder                                { return c }
func (c confirmation) Close() error                                                    { return nil }

func (c confirmation) RecordEvent(event qlogwriter.Event) {
	if e, ok := event.(qlog.ConnectionStateUpdated); ok && e.State == qlog.ConnectionStateHandshakeConfirmed {
		select {
		case c <- struct{}{}:
		default:
		}
	}
}
