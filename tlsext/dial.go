package tlsext

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/environment"
	"github.com/hybridtls/hybridtls/internal/judge"
	"github.com/hybridtls/hybridtls/internal/stdtls/handover"
)

// Dial is tls.Dial with options. See [Dialer] for servers without TLS 1.3.
func Dial(network, addr string, config *tls.Config, opts ...Option) (*Conn, error) {
	return DialWithDialer(nil, network, addr, config, opts...)
}

// DialWithDialer is tls.DialWithDialer with options. The dialer's timeout and
// deadline cover the handshake too.
func DialWithDialer(dialer *net.Dialer, network, addr string, config *tls.Config, opts ...Option) (*Conn, error) {
	d := Dialer{NetDialer: dialer, Config: config, Options: opts}
	return d.dial(context.Background(), network, addr)
}

// CheckClientConfig returns the error with which every [Dial] would fail, without
// dialling. The config needs no ServerName, since a dial can take that from its address.
func CheckClientConfig(config *tls.Config, opts ...Option) error {
	c := newConn(nil, config, environment.Options(opts), true)
	c.outcome.Endpoint.Host = cmp.Or(c.outcome.Endpoint.Host, "any.invalid")
	return c.check()
}

// A Dialer is tls.Dialer with options. Its zero value is ready for use.
//
// If a server turns down TLS 1.3, the dialer dials once more and lets crypto/tls
// try an earlier version; the report says so. It does not under a policy that
// requires anything, with an option that names algorithms, with Encrypted Client
// Hello, after a timeout, or when MinVersion is TLS 1.3.
type Dialer struct {
	// NetDialer makes the underlying connections. Its timeout and deadline
	// cover the whole of a dial.
	NetDialer *net.Dialer

	// NetDialContext, if set, makes them in NetDialer's place, as through a proxy.
	NetDialContext func(ctx context.Context, network, addr string) (net.Conn, error)

	Config  *tls.Config
	Options []Option
}

// Dial is [Dialer.DialContext] without a context.
func (d *Dialer) Dial(network, addr string) (net.Conn, error) {
	return d.DialContext(context.Background(), network, addr)
}

// DialContext connects to addr and completes the handshake. The result is a
// *[Conn], on which ctx has no further effect.
func (d *Dialer) DialContext(ctx context.Context, network, addr string) (net.Conn, error) {
	conn, err := d.dial(ctx, network, addr)
	if err != nil {
		return nil, err
	}
	return conn, nil
}

func (d *Dialer) dial(ctx context.Context, network, addr string) (*Conn, error) {
	dialer := d.NetDialer
	if dialer == nil {
		dialer = new(net.Dialer)
	}
	if dialer.Timeout != 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, dialer.Timeout)
		defer cancel()
	}
	if !dialer.Deadline.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, dialer.Deadline)
		defer cancel()
	}
	connect := d.NetDialContext
	if connect == nil {
		connect = dialer.DialContext
	}

	options, started := environment.Options(d.Options), time.Now()
	attempt := func(redial bool) (c *Conn, err error) {
		c = newConn(nil, d.Config, options, true)
		c.outcome.Started, c.outcome.Redialed, c.dialed = started, redial, true
		if c.outcome.Endpoint.Host == "" {
			c.outcome.Endpoint.Host = hostOf(addr)
		}
		if err := c.prepare(); err != nil {
			return nil, err
		}
		if c.outcome.Conn, err = connect(ctx, network, addr); err != nil {
			return nil, err
		}
		if len(options.Rules) > 0 { // which have waited for the address
			c.machine, c.takeover, c.outcome.Runner = nil, nil, nil
			if err := c.prepare(); err != nil {
				c.outcome.Conn.Close()
				return nil, c.finish(err)
			}
		}
		if err = c.runHandshake(ctx); err != nil {
			c.outcome.Conn.Close()
		}
		return c, err
	}
	c, err := attempt(false)
	if c == nil {
		return nil, err
	}
	if id := c.anotherAnchor(err); id != "" {
		c.finish(err) // so that observers hear of the chain that was refused
		options = environment.Options(append(slices.Clip(d.Options), settings.AskFor(id)))
		if c, err = attempt(false); c == nil {
			return nil, err
		}
	} else if err != nil && c.mayRedial(err) {
		if second, secondErr := attempt(true); second != nil && second.spokeEarlierVersion(secondErr) {
			c, err = second, secondErr
		}
	}
	if err := c.finish(c.explainTimeout(err)); err != nil {
		c.outcome.Conn.Close()
		return nil, err
	}
	return c, nil
}

// hostOf strips the port from addr, and the brackets from an IPv6 address.
func hostOf(addr string) string {
	if host, _, err := net.SplitHostPort(addr); err == nil {
		host, _, _ = strings.Cut(host, "%")
		return host
	}
	return addr
}

// mayRedial reports whether err could be an old server's refusal of TLS 1.3,
// and the caller has asked for nothing that an earlier version would lack.
func (c *Conn) mayRedial(err error) bool {
	s := c.settings()
	return c.std == nil && c.version() == 0 && c.outcome.Sent > 0 && c.refused && !isTimeout(err) && !s.Options.OffersOlder &&
		s.Policy == judge.Prefer && s.Options.Groups == nil && s.Options.Schemes == nil && !s.LimitsSuites() && s.AllowsOlder()
}

// spokeEarlierVersion reports whether a second dial met a server that really
// lacks TLS 1.3. If it did not, the first refusal may have been forged, and the
// first error stands.
func (c *Conn) spokeEarlierVersion(err error) bool {
	return !errors.Is(err, handover.ErrForgedRefusal) && c.version() != 0 && c.version() < tls.VersionTLS13
}
