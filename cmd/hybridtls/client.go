package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/hybridtls/hybridtls/internal/alert"
	"github.com/hybridtls/hybridtls/quicext"
	"github.com/hybridtls/hybridtls/report"
	"github.com/hybridtls/hybridtls/tlsext"
)

// A client dials one server, over TCP or QUIC.
type client struct {
	addr    string
	quic    bool
	timeout time.Duration
	options []tlsext.Option
}

// A link is a connection whose handshake has ended. One of tcp and quic is set if that succeeded.
type link struct {
	report tlsext.Report
	tcp    *tlsext.Conn
	quic   *quic.Conn
}

// These are TLS alerts as QUIC's error codes (RFC 9001, Section 4.8).
const (
	handshakeFailure     = 0x100 + quic.TransportErrorCode(alert.HandshakeFailure)
	insufficientSecurity = 0x100 + quic.TransportErrorCode(alert.InsufficientSecurity)
)

// dial returns a link with a report even if it fails, provided that a handshake began.
func (c *client) dial(ctx context.Context, config *tls.Config) (l link, err error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	var observed atomic.Pointer[tlsext.Report]
	options := append(slices.Clip(c.options), tlsext.WithObserver(func(r tlsext.Report) { observed.Store(&r) }))
	started := time.Now()
	if c.quic {
		l.quic, err = c.dialQUIC(ctx, config, options)
	} else {
		conn, dialErr := (&tlsext.Dialer{Config: config, Options: options}).DialContext(ctx, "tcp", c.addr)
		l.tcp, _ = conn.(*tlsext.Conn)
		err = dialErr
	}
	fault, overQUIC := errors.AsType[*quic.TransportError](err)
	if r := observed.Load(); r != nil {
		l.report = *r
	} else if overQUIC { // without the hook, an observer misses most failures
		l.report = tlsext.Report{Transport: "quic", Role: "client", Engine: "crypto/tls"}
	}
	if l.quic != nil { // count whole datagrams, as a TCP report counts whole records
		stats := l.quic.ConnectionStats()
		l.report.BytesSent, l.report.BytesReceived = int64(stats.BytesSent), int64(stats.BytesReceived)
		l.report.DurationMS, l.report.RemoteAddr = float64(time.Since(started).Microseconds())/1000, l.quic.RemoteAddr().String()
		if l.report.WhyClassicalAuthentication == report.OwnCertificate { // without the hook, said before the server had asked for one
			final := quicext.Report(l.quic)
			l.report.PostQuantumAuthentication, l.report.WhyClassicalAuthentication = final.PostQuantumAuthentication, final.WhyClassicalAuthentication
		}
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		err = fmt.Errorf("no handshake with %s within %v: %w", c.addr, c.timeout, err)
	case overQUIC && fault.Remote && (fault.ErrorCode == handshakeFailure || fault.ErrorCode == insufficientSecurity):
		err = fmt.Errorf("%s turned down our groups or signature schemes, and \"hybridtls probe --quic\" lists its own: %w", c.addr, err)
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		err = fmt.Errorf("%s closed the connection during the handshake: %w", c.addr, err)
	}
	return l, err
}

func (c *client) dialQUIC(ctx context.Context, config *tls.Config, options []tlsext.Option) (*quic.Conn, error) {
	config, err := quicext.ClientConfig(config, options...)
	if err != nil {
		return nil, err
	}
	return quic.DialAddr(ctx, c.addr, config, quicConfig(c.timeout))
}

func quicConfig(handshakeTimeout time.Duration) *quic.Config {
	return &quic.Config{HandshakeIdleTimeout: handshakeTimeout, KeepAlivePeriod: 15 * time.Second}
}

func (l link) close() {
	if l.quic != nil {
		const http3NoError = 0x100
		l.quic.CloseWithError(http3NoError, "")
	} else if l.tcp != nil {
		l.tcp.Close()
	}
}

// stream returns the link's bytes in both directions.
func (l link) stream(ctx context.Context) (duplex, error) {
	if l.tcp != nil {
		return l.tcp, nil
	}
	return openStream(ctx, l.quic)
}

// linger waits for a ticket, and returns any alert that comes first. It uses up a TCP link.
func (l link) linger(ticket <-chan struct{}, limit time.Duration) error {
	ended := make(chan error, 1)
	if l.quic != nil {
		defer context.AfterFunc(l.quic.Context(), func() { ended <- context.Cause(l.quic.Context()) })()
	} else {
		go func() {
			_, err := io.Copy(io.Discard, l.tcp)
			ended <- err
		}()
	}
	select {
	case err := <-ended:
		if _, closed := errors.AsType[*quic.ApplicationError](err); !closed {
			return err
		}
	case <-ticket:
	case <-time.After(limit):
	}
	return nil
}

// A signalCache tells when a ticket has arrived.
type signalCache struct {
	tls.ClientSessionCache
	stored chan struct{}
}

func newSignalCache() signalCache {
	return signalCache{tls.NewLRUClientSessionCache(1), make(chan struct{}, 1)}
}

func (c signalCache) Put(key string, session *tls.ClientSessionState) {
	c.ClientSessionCache.Put(key, session)
	if session != nil {
		select {
		case c.stored <- struct{}{}:
		default:
		}
	}
}
