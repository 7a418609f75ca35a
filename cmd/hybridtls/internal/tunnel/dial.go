package tunnel

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/hybridtls/hybridtls/cmd/hybridtls/internal/daemon"
	"github.com/hybridtls/hybridtls/internal/dial"
	"github.com/hybridtls/hybridtls/internal/engine/alert"
	"github.com/hybridtls/hybridtls/internal/engine/identity"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/environment"
	"github.com/hybridtls/hybridtls/internal/pki/anchor"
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
	Proxy    *url.URL           // for TCP; may be nil

	AllowBareFIN bool
	ForVerdict   bool // AwaitVerdict may follow, for which a QUIC link is traced
}

// A Link is a connection whose handshake has ended. One of TCP and QUIC is set if that succeeded.
type Link struct {
	Report tlsext.Report
	TCP    *tlsext.Conn
	QUIC   *quic.Conn

	allowBareFIN bool
	renewed      *tls.Config // that has worked, if the server had newer ECH keys
	confirmed    confirmation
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
	l, err = d.dialAnchored(ctx, config, options)
	if again := afterRejection(config, err); again != nil {
		if l, err = d.dialAnchored(ctx, again, options); err == nil {
			l.renewed = again
		}
	}
	return l, err
}

// dialAnchored dials once more if another trust anchor may give a chain that passes. On TCP, tlsext does that.
func (d Dialer) dialAnchored(ctx context.Context, config *tls.Config, options []tlsext.Option) (Link, error) {
	l, err := d.dialAny(ctx, config, options)
	if err == nil || !d.QUIC {
		return l, err
	}
	var available []anchor.ID
	for _, text := range l.Report.AvailableTrustAnchors {
		id, _ := anchor.ParseID(text)
		available = append(available, id)
	}
	matched, _ := anchor.ParseID(l.Report.TrustAnchor)
	e := settings.Endpoint{Options: environment.Options(options), IsClient: true, QUIC: true, Origin: config, Host: l.Report.DialedName}
	if s, invalid := e.Resolve(config); invalid == nil {
		if id := identity.AnotherAnchor(s, l.Report.Err, available, matched); id != "" {
			return d.dialAny(ctx, config, append(slices.Clip(options), settings.AskFor(id)))
		}
	}
	return l, err
}

// dialAny tries each address of the name. For TCP, package net does that.
func (d Dialer) dialAny(ctx context.Context, config *tls.Config, options []tlsext.Option) (Link, error) {
	if !d.QUIC {
		return d.dialOnce(ctx, d.Addr, config, options)
	}
	addrs, err := dial.Addresses(ctx, "udp", d.Addr)
	if err != nil {
		return Link{}, err
	}
	type result struct {
		Link
		err error
	}
	r := dial.First(ctx, addrs, func(ctx context.Context, addr netip.AddrPort) (result, bool) {
		l, err := d.dialOnce(ctx, addr.String(), config, options)
		return result{l, err}, err == nil || errors.As(err, new(*quic.TransportError))
	}, func(late result) { late.Close() })
	return r.Link, r.err
}

func (d Dialer) dialOnce(ctx context.Context, addr string, config *tls.Config, options []tlsext.Option) (l Link, err error) {
	l.allowBareFIN = d.AllowBareFIN
	var observed atomic.Pointer[tlsext.Report]
	options = append(slices.Clip(options), tlsext.WithObserver(func(r tlsext.Report) { observed.Store(&r) }))
	started := time.Now()
	if d.QUIC {
		l.confirmed = make(confirmation, 1)
		l.QUIC, err = d.dialQUIC(ctx, addr, config, options, l.confirmed)
	} else {
		conn, dialErr := (&tlsext.Dialer{Config: config, Options: options, NetDialContext: d.dialSocket}).DialContext(ctx, "tcp", addr)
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

func (d Dialer) dialQUIC(ctx context.Context, addr string, config *tls.Config, options []tlsext.Option, confirmed confirmation) (*quic.Conn, error) {
	if config.ServerName == "" { // as quic-go would, but in time for the rules
		config = config.Clone()
		config.ServerName, _, _ = net.SplitHostPort(d.Addr)
	}
	config, err := quicext.ClientConfig(config, options...)
	if err != nil {
		return nil, err
	}
	transport := quicConfig(d.Timeout, slices.Contains(config.NextProtos, Protocol))
	if d.ForVerdict {
		transport.Tracer = confirmed.trace
	}
	return quic.DialAddr(ctx, addr, config, transport)
}

func (d Dialer) dialSocket(ctx context.Context, _, addr string) (net.Conn, error) {
	conn, err := dial.TCP(ctx, d.Proxy, addr)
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

// abort resets the connection, so that the server does not take it for an empty stream.
func (l Link) abort() {
	if l.QUIC != nil {
		abortQUIC(l.QUIC)
	} else {
		l.TCP.NetConn().(*socket).abort()
	}
}

// end returns the link's bytes in both directions.
func (l Link) end(ctx context.Context) (end, error) {
	if l.TCP != nil {
		return newTLSEnd(l.TCP, l.allowBareFIN), nil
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

// AwaitVerdict returns nil once the server has shown that it takes our certificate, which in TLS 1.3 it judges after
// our handshake has ended. A ticket shows that, and so do data, a clean end and QUIC's confirmation. It uses up a TCP link.
func (l Link) AwaitVerdict(ticket <-chan struct{}, limit time.Duration) error {
	ended, deadline := make(chan error, 1), time.After(limit)
	var prompt <-chan time.Time
	if l.QUIC != nil {
		defer context.AfterFunc(l.QUIC.Context(), func() { ended <- context.Cause(l.QUIC.Context()) })()
	} else {
		go func() {
			_, err := io.ReadFull(tlsEnd{tls: l.TCP, allowBareFIN: l.allowBareFIN}, make([]byte, 1))
			ended <- err
		}()
		prompt = time.After(min(limit/2, 500*time.Millisecond))
	}
	for {
		select {
		case <-ticket:
			return nil
		case <-l.confirmed:
			return nil
		case err := <-ended:
			if _, closed := errors.AsType[*quic.ApplicationError](err); closed || err == io.EOF || len(ticket) > 0 {
				return nil
			}
			return err
		case <-prompt: // a server that has no tickets answers our end with its own
			l.TCP.CloseWrite()
		case <-deadline:
			return fmt.Errorf("the server has not shown within %v whether it takes our certificate", limit)
		}
	}
}

// AwaitTicket waits for one, and returns any alert that comes first. It uses up a TCP link.
func (l Link) AwaitTicket(ticket <-chan struct{}, limit time.Duration) error {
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
