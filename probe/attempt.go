package probe

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/internal/dial"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/environment"
	"github.com/hybridtls/hybridtls/quicext"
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
	if p.connections++; p.target.quic {
		a = p.shake(ctx, h, p.dialQUIC)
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

// connect returns a connection on which the next byte is the hello.
func (p *prober) connect(ctx context.Context) (net.Conn, error) {
	conn, err := dial.TCP(ctx, p.Proxy, p.address)
	if err != nil {
		return nil, err
	}
	if p.Proxy == nil {
		p.address = conn.RemoteAddr().String()
	}
	p.result.Address = p.address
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
	return p.shake(ctx, h, func(ctx context.Context, config *tls.Config, options []tlsext.Option) (session, error) {
		client := tlsext.Client(&splitter{conn, h.split, p.gap()}, config, options...)
		return tcpSession{client, p.target.startTLS}, client.Handshake()
	})
}

// gap keeps the pieces of a hello from arriving together.
func (p *prober) gap() time.Duration { return min(100*time.Millisecond, p.Timeout/4) }

// A splitter sends its first write in pieces.
type splitter struct {
	net.Conn
	split func([]byte) [][]byte
	gap   time.Duration
}

func (s *splitter) Write(whole []byte) (int, error) {
	if s.split == nil {
		return s.Conn.Write(whole)
	}
	pieces := s.split(whole)
	s.split = nil
	for i, piece := range pieces {
		if i > 0 {
			time.Sleep(s.gap)
		}
		s.Conn.Write(piece) // if this fails, what the server has said tells more
	}
	return len(whole), nil
}

// sound sends a hello, reads the server's choice, and goes no further.
func (p *prober) sound(conn net.Conn, h hello) answer {
	random := make([]byte, 64)
	rand.Read(random)
	whole, err := p.write(h, random)
	if err != nil {
		return answer{fate: ours, err: err}
	}
	(&splitter{conn, h.split, p.gap()}).Write(whole)
	return readFlight(conn, random[:32])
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
