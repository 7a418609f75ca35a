package probe

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/internal/engine/identity"
	"github.com/hybridtls/hybridtls/internal/engine/wire"
	"github.com/hybridtls/hybridtls/internal/environment"
	"github.com/hybridtls/hybridtls/internal/starttls"
	"github.com/hybridtls/hybridtls/quicext"
	"github.com/hybridtls/hybridtls/report"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/tlsext"
)

// A session is a connection whose handshake has succeeded on our side.
type session interface {
	// wait returns nil when the server has sent data, or else how the connection has ended.
	wait() error
	close()
}

type handshake func(context.Context, *tls.Config, []tlsext.Option) (session, error)

// shake runs a whole handshake, without verification.
func (p *prober) shake(ctx context.Context, h hello, run handshake) answer {
	var mu sync.Mutex // QUIC's callbacks run on its own goroutine
	var seen answer
	var observed report.Report
	var sent bool
	note := func(change func()) {
		mu.Lock()
		defer mu.Unlock()
		change()
	}
	ticket := make(ticketSignal, 1)
	config := &tls.Config{
		ServerName: p.ServerName, NextProtos: p.ALPN, MinVersion: tls.VersionTLS13, InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			note(func() {
				seen.version, seen.group, seen.suite = state.Version, state.CurveID, state.CipherSuite
				for _, cert := range state.PeerCertificates {
					seen.chain = append(seen.chain, cert.Raw)
				}
			})
			return nil
		},
		GetClientCertificate: func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
			fits := h.identify && p.canSign(request.SignatureSchemes)
			if note(func() { seen.asksForCertificate, seen.requested, sent = true, request.SignatureSchemes, fits }); fits {
				return p.Certificate, nil
			}
			return new(tls.Certificate), nil
		},
	}
	schemes := p.Schemes
	if h.schemes != nil {
		schemes = h.schemes
	}
	if h.identify {
		config.ClientSessionCache = ticket
		schemes = append(slices.Clip(schemes), slices.DeleteFunc(p.ownKeySchemes(), func(s sig.Scheme) bool { return slices.Contains(schemes, s) })...)
	}
	options := []tlsext.Option{environment.Exempt, tlsext.WithObserver(func(r report.Report) { note(func() { observed = r }) })}
	if h.newest != 0 { // which crypto/tls runs, with the suites that it has
		config.MinVersion, config.MaxVersion, config.CipherSuites = tls.VersionTLS10, h.newest, h.suites
	} else if options = append(options, tlsext.WithGroups(h.groups...)); p.canName() {
		options = append(options, tlsext.WithSchemes(schemes...))
		if h.shares != nil { // and none for a retry that the client remembers
			options = append(options, tlsext.WithKeyShares(h.shares...))
		}
		if h.anchors != nil {
			options = append(options, tlsext.WithTrustAnchors(h.anchors...))
		}
		if h.suites != nil {
			options = append(options, tlsext.WithCipherSuites(h.suites...))
		}
	}
	conn, err := run(ctx, config, options)
	received := turnedDown
	if note(func() { h.identify = sent }); err == nil {
		if protocol := p.target.startTLS; protocol != nil && protocol.Leave != nil { // which the server wants in any case
			if received = p.reception(conn, nil); !h.identify {
				received = turnedDown
			}
		} else if h.identify {
			received = p.reception(conn, ticket)
		}
		conn.close()
	}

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
	a.fate, a.version, a.retried, a.err = accepted, cmp.Or(a.version, h.newest, tls.VersionTLS13), observed.Retried, err
	a.finished, a.identity, a.anchors = err == nil, received, observed.AvailableTrustAnchors
	return a
}

func (p *prober) ownKeySchemes() []sig.Scheme {
	key := identity.PublicKey(p.Certificate)
	return slices.DeleteFunc(slices.Clone(p.Schemes), func(s sig.Scheme) bool { return !s.Accepts(key) })
}

func (p *prober) canSign(requested []tls.SignatureScheme) bool {
	return slices.ContainsFunc(p.ownKeySchemes(), func(s sig.Scheme) bool { return slices.Contains(requested, s.CodePoint()) })
}

// reception waits for the server's word on our certificate, which in TLS 1.3 comes after our handshake has ended.
func (p *prober) reception(conn session, ticket ticketSignal) reception {
	ended := make(chan error, 1)
	go func() { ended <- conn.wait() }()
	select {
	case err := <-ended:
		switch {
		case err != nil && failure(err).fate == declined:
			return turnedDown
		case err != nil && len(ticket) == 0:
			return unanswered
		}
	case <-time.After(p.Timeout / 5):
	case <-ticket:
	}
	return admitted
}

// A ticketSignal is a cache of sessions that only tells of their arrival.
type ticketSignal chan struct{}

func (ticketSignal) Get(string) (*tls.ClientSessionState, bool) { return nil, false }

func (t ticketSignal) Put(string, *tls.ClientSessionState) {
	select {
	case t <- struct{}{}:
	default:
	}
}

type tcpSession struct {
	*tlsext.Conn
	protocol *starttls.Protocol
}

func (s tcpSession) wait() error {
	if s.protocol != nil && s.protocol.Leave != nil {
		return s.protocol.Leave(s.Conn)
	}
	_, err := io.ReadFull(s, make([]byte, 1))
	return err
}

func (s tcpSession) close() { s.Close() }

type quicSession struct{ *quic.Conn }

func (s quicSession) wait() error {
	<-s.Context().Done()
	return context.Cause(s.Context())
}

func (s quicSession) close() {
	const http3NoError = 0x100
	s.CloseWithError(http3NoError, "")
}

// smallestDatagram fits every path that can carry QUIC (RFC 9000, Section 14).
// quic-go's default does not fit an MTU of 1280.
const smallestDatagram = 1200

func (p *prober) dialQUIC(ctx context.Context, config *tls.Config, options []tlsext.Option) (session, error) {
	config, err := quicext.ClientConfig(config, options...)
	if err != nil {
		return nil, err
	}
	conn, err := quic.DialAddr(ctx, p.address, config, &quic.Config{HandshakeIdleTimeout: p.Timeout, InitialPacketSize: smallestDatagram})
	if err == nil {
		p.address = conn.RemoteAddr().String()
	}
	if err == nil || errors.As(err, new(*quic.TransportError)) {
		p.result.Address = p.address
	}
	return quicSession{conn}, err
}
