package probe

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/engine/wire"
	"github.com/hybridtls/hybridtls/internal/environment"
	"github.com/hybridtls/hybridtls/quicext"
	"github.com/hybridtls/hybridtls/report"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/tlsext"
)

// try sends one hello. While this machine lacks the means to, it waits.
func (p *prober) try(h hello) (a answer) {
	for range p.backOff() {
		if a = p.tryOnce(h); a.fate != ours || !exhausted(a.err) {
			break
		}
	}
	return a
}

func (p *prober) tryOnce(h hello) (a answer) {
	if err := p.pace.Wait(p.ctx); err != nil {
		return answer{fate: ours, err: err}
	}
	ctx, cancel := context.WithTimeout(p.ctx, p.Timeout)
	defer cancel()
	if p.target.quic {
		a = p.shake(h, func(config *tls.Config, options []tlsext.Option) error { return p.dialQUIC(ctx, config, options) })
	} else {
		a = p.tryTCP(ctx, h)
	}
	switch {
	case p.ctx.Err() != nil:
		return answer{fate: ours, err: p.ctx.Err()}
	case a.fate == dropped && a.timedOut():
		a.err = silence(p.Timeout)
	case a.fate == dropped && (errors.Is(a.err, io.EOF) || errors.Is(a.err, io.ErrUnexpectedEOF)):
		a.err = errors.New("the server closed the connection")
	case a.fate == accepted && a.version == tls.VersionTLS13 && a.group != 0 && settings.FindGroup(h.groups, a.group) == nil:
		return answer{fate: declined, err: fmt.Errorf("the server chose %s, which was not offered", p.groupName(a.group))}
	}
	return a
}

type silence time.Duration

func (s silence) Error() string { return fmt.Sprintf("no answer came within %v", time.Duration(s)) }
func (s silence) Unwrap() error { return context.DeadlineExceeded }

// address is the machine that answered first, so that a name with several gives one picture.
func (p *prober) address() string { return cmp.Or(p.result.Address, p.target.addr()) }

// connect returns a connection on which the next byte is the hello.
func (p *prober) connect(ctx context.Context) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", p.address())
	if err != nil {
		return nil, err
	}
	p.result.Address = conn.RemoteAddr().String()
	if p.target.startTLS != nil {
		if err := p.target.startTLS.Upgrade(ctx, conn); err != nil {
			conn.Close()
			return nil, err
		}
	}
	return conn, nil
}

func (p *prober) tryTCP(ctx context.Context, h hello) answer {
	conn, err := p.connect(ctx)
	switch {
	case isOurs(err):
		return answer{fate: ours, err: err}
	case err != nil:
		return answer{fate: unsent, err: err}
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.SetDeadline(time.Unix(1, 0)) })()
	if h.schemes == nil {
		return p.sound(conn, h)
	}
	return p.shake(h, func(config *tls.Config, options []tlsext.Option) error {
		client := tlsext.Client(conn, config, options...)
		defer client.Close()
		return client.Handshake()
	})
}

// segmentGap keeps the pieces of a hello from arriving together.
const segmentGap = 100 * time.Millisecond

// sound sends a hello, reads the server's choice, and goes no further.
func (p *prober) sound(conn net.Conn, h hello) answer {
	whole, err := p.write(h)
	if err != nil {
		return answer{fate: ours, err: err}
	}
	pieces := [][]byte{whole}
	if h.split != nil {
		pieces = h.split(whole)
	}
	for i, piece := range pieces {
		if i > 0 {
			time.Sleep(min(segmentGap, p.Timeout/4))
		}
		conn.Write(piece) // if this fails, what the server has said tells more
	}
	return readFlight(conn)
}

// shake runs a whole handshake of TLS 1.3, without verification.
func (p *prober) shake(h hello, run func(*tls.Config, []tlsext.Option) error) answer {
	var mu sync.Mutex // QUIC's callbacks run on its own goroutine
	var seen answer
	note := func(change func()) {
		mu.Lock()
		defer mu.Unlock()
		change()
	}
	config := &tls.Config{
		ServerName: p.ServerName, NextProtos: p.ALPN, MinVersion: tls.VersionTLS13, InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			note(func() {
				seen.group = state.CurveID
				for _, cert := range state.PeerCertificates {
					seen.chain = append(seen.chain, cert.Raw)
				}
			})
			return nil
		},
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			note(func() { seen.asksForCertificate = true })
			return new(tls.Certificate), nil
		},
	}
	var observed report.Report
	options := []tlsext.Option{environment.Exempt, tlsext.WithGroups(h.groups...), tlsext.WithObserver(func(r report.Report) { note(func() { observed = r }) })}
	schemes := p.Schemes
	if h.schemes != nil {
		schemes = h.schemes
	}
	if p.canName() {
		options = append(options, tlsext.WithSchemes(schemes...))
		if h.shares != nil { // and none for a retry that the client remembers
			options = append(options, tlsext.WithKeyShares(h.shares...))
		}
	}
	err := run(config, options)

	mu.Lock()
	defer mu.Unlock()
	a := seen
	if i := slices.IndexFunc(h.groups, func(g hybrid.Group) bool { return g.Name == observed.Group }); i >= 0 {
		a.group = h.groups[i].ID
	}
	if i := slices.IndexFunc(schemes, func(s sig.Scheme) bool { return s.Name() == observed.Signature }); i >= 0 {
		a.scheme = schemes[i].CodePoint()
	}
	// A server may say no after its own hello, as when it has no certificate to suit.
	showed := a.chain != nil || slices.ContainsFunc(observed.Messages, func(m report.Message) bool { return m.Name == wire.TypeCertificate.String() })
	if err != nil && (a.group == 0 || h.schemes != nil && !showed) {
		return failure(err)
	}
	a.fate, a.version, a.retried, a.err = accepted, tls.VersionTLS13, observed.Retried, err
	return a
}

// smallestDatagram fits every path that can carry QUIC (RFC 9000, Section 14).
// quic-go's default does not fit an MTU of 1280.
const smallestDatagram = 1200

func (p *prober) dialQUIC(ctx context.Context, config *tls.Config, options []tlsext.Option) error {
	config, err := quicext.ClientConfig(config, options...)
	if err != nil {
		return err
	}
	conn, err := quic.DialAddr(ctx, p.address(), config, &quic.Config{HandshakeIdleTimeout: p.Timeout, InitialPacketSize: smallestDatagram})
	if err != nil {
		return err
	}
	p.result.Address = conn.RemoteAddr().String()
	const http3NoError = 0x100
	conn.CloseWithError(http3NoError, "")
	return nil
}

// canName reports whether hellos may name what crypto/tls lacks.
func (p *prober) canName() bool { return !p.target.quic || quicext.Hooked() }

// canOffer reports whether a hello to this target may have the group.
func (p *prober) canOffer(g hybrid.Group) bool {
	if p.canName() {
		return true
	}
	_, err := quicext.ClientConfig(&tls.Config{ServerName: p.ServerName}, environment.Exempt, tlsext.WithGroups(g))
	return err == nil
}
