package tunnel

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/hybridtls/hybridtls/cmd/hybridtls/internal/daemon"
	"github.com/hybridtls/hybridtls/internal/engine/alert"
	"github.com/hybridtls/hybridtls/internal/environment"
	"github.com/hybridtls/hybridtls/internal/starttls"
	"github.com/hybridtls/hybridtls/quicext"
	"github.com/hybridtls/hybridtls/report"
	"github.com/hybridtls/hybridtls/tlsext"
)

// A Dialer dials one server, over TCP or QUIC.
type Dialer struct {
	Addr    string
	QUIC    bool
	Timeout time.Duration

	StartTLS *starttls.Protocol // on TCP, what leads up to the handshake, if anything
}

// A Link is a connection whose handshake has ended. One of TCP and QUIC is set if that succeeded.
type Link struct {
	Report tlsext.Report
	TCP    *tlsext.Conn
	QUIC   *quic.Conn
}

// These are TLS alerts as QUIC's error codes (RFC 9001, Section 4.8).
const (
	handshakeFailure     = 0x100 + quic.TransportErrorCode(alert.HandshakeFailure)
	illegalParameter     = 0x100 + quic.TransportErrorCode(alert.IllegalParameter)
	insufficientSecurity = 0x100 + quic.TransportErrorCode(alert.InsufficientSecurity)
)

// Dial returns a link with a report even if it fails, provided that a handshake began.
func (d Dialer) Dial(ctx context.Context, config *tls.Config, options ...tlsext.Option) (l Link, err error) {
	ctx, cancel := context.WithTimeout(ctx, d.Timeout)
	defer cancel()
	l, err = d.dialOnce(ctx, config, options)
	if again := afterRejection(config, err); again != nil {
		return d.dialOnce(ctx, again, options)
	}
	return l, err
}

func (d Dialer) dialOnce(ctx context.Context, config *tls.Config, options []tlsext.Option) (l Link, err error) {
	var observed atomic.Pointer[tlsext.Report]
	options = append(slices.Clip(options), tlsext.WithObserver(func(r tlsext.Report) { observed.Store(&r) }))
	started := time.Now()
	if d.QUIC {
		l.QUIC, err = d.dialQUIC(ctx, config, options)
	} else {
		conn, dialErr := (&tlsext.Dialer{Config: config, Options: options, NetDialContext: d.dialSocket}).DialContext(ctx, "tcp", d.Addr)
		l.TCP, _ = conn.(*tlsext.Conn)
		err = dialErr
	}
	fault, overQUIC := errors.AsType[*quic.TransportError](err)
	if r := observed.Load(); r != nil {
		l.Report = *r
	} else if overQUIC { // without the hook, an observer misses most failures
		l.Report = tlsext.Report{Transport: "quic", Role: "client", Engine: "crypto/tls"}
	}
	if l.QUIC != nil { // count whole datagrams, as a TCP report counts whole records
		stats := l.QUIC.ConnectionStats()
		l.Report.BytesSent, l.Report.BytesReceived = int64(stats.BytesSent), int64(stats.BytesReceived)
		l.Report.DurationMS, l.Report.RemoteAddr = float64(time.Since(started).Microseconds())/1000, l.QUIC.RemoteAddr().String()
		settleVerdicts(&l.Report, quicext.Report(l.QUIC))
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		err = fmt.Errorf("no handshake with %s within %v: %w", d.Addr, d.Timeout, err)
	case overQUIC && fault.Remote && (fault.ErrorCode == handshakeFailure || fault.ErrorCode == insufficientSecurity):
		err = fmt.Errorf("%s turned down our groups or signature schemes, and \"hybridtls probe --quic\" lists its own: %w", d.Addr, err)
	case overQUIC && fault.Remote && fault.ErrorCode == illegalParameter:
		err = environment.Options(options).ExplainRefusedShare(err)
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		err = fmt.Errorf("%s closed the connection during the handshake: %w", d.Addr, err)
	}
	return l, err
}

// settleVerdicts corrects an observer's report by that of the finished connection.
// Without the hook, an observer hears before the server has asked for our certificate,
// and cannot tell that there was no 0-RTT data.
func settleVerdicts(observed *tlsext.Report, final tlsext.Report) {
	if why := observed.WhyClassical; why == report.Unconfirmed || why == report.Undetermined {
		observed.PostQuantumKeyExchange, observed.WhyClassical = final.PostQuantumKeyExchange, final.WhyClassical
	}
	switch observed.WhyClassicalAuthentication {
	case report.Unconfirmed:
		observed.PostQuantumAuthentication, observed.WhyClassicalAuthentication = true, ""
	case report.OwnCertificate:
		observed.PostQuantumAuthentication, observed.WhyClassicalAuthentication = final.PostQuantumAuthentication, final.WhyClassicalAuthentication
	}
}

func (d Dialer) dialQUIC(ctx context.Context, config *tls.Config, options []tlsext.Option) (*quic.Conn, error) {
	if config.ServerName == "" { // as quic-go would, but in time for the rules
		config = config.Clone()
		config.ServerName, _, _ = net.SplitHostPort(d.Addr)
	}
	config, err := quicext.ClientConfig(config, options...)
	if err != nil {
		return nil, err
	}
	return quic.DialAddr(ctx, d.Addr, config, quicConfig(d.Timeout, slices.Contains(config.NextProtos, Protocol)))
}

func (d Dialer) dialSocket(ctx context.Context, network, addr string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, addr)
	if err != nil {
		return nil, err
	}
	if d.StartTLS != nil {
		if err := d.StartTLS.Upgrade(ctx, conn); err != nil {
			conn.Close()
			return nil, err
		}
	}
	return newSocket(conn), nil
}

// Close ends the connection, if there is one.
func (l Link) Close() {
	if l.QUIC != nil {
		l.QUIC.CloseWithError(codeDone, "")
	} else if l.TCP != nil {
		l.TCP.Close()
	}
}

// end returns the link's bytes in both directions.
func (l Link) end(ctx context.Context) (end, error) {
	if l.TCP != nil {
		return newTLSEnd(l.TCP), nil
	}
	return openStream(ctx, l.QUIC)
}

func (l Link) peer() daemon.Peer {
	if l.TCP != nil {
		return daemon.Peer{Chain: l.TCP.ConnectionState().PeerCertificates, Local: l.TCP.LocalAddr(), Remote: l.TCP.RemoteAddr()}
	}
	return quicPeer(l.QUIC)
}

func quicPeer(conn *quic.Conn) daemon.Peer {
	return daemon.Peer{Chain: conn.ConnectionState().TLS.PeerCertificates, Local: conn.LocalAddr(), Remote: conn.RemoteAddr()}
}

// Linger waits for a ticket, and returns any alert that comes first. It uses up a TCP link.
func (l Link) Linger(ticket <-chan struct{}, limit time.Duration) error {
	ended := make(chan error, 1)
	if l.QUIC != nil {
		defer context.AfterFunc(l.QUIC.Context(), func() { ended <- context.Cause(l.QUIC.Context()) })()
	} else {
		go func() {
			_, err := io.Copy(io.Discard, l.TCP)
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

// afterRejection returns the config for a second dial, if the first has failed only
// because the server has newer ECH keys (RFC 9849, Section 6.1.6). It never turns ECH off.
func afterRejection(config *tls.Config, err error) *tls.Config {
	rejection, ok := errors.AsType[*tls.ECHRejectionError](err)
	if !ok || len(rejection.RetryConfigList) == 0 {
		return nil
	}
	config = config.Clone()
	config.EncryptedClientHelloConfigList = rejection.RetryConfigList
	return config
}
