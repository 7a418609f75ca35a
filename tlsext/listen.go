package tlsext

import (
	"crypto/tls"
	"net"

	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/environment"
)

// Listen is tls.Listen with options. It fails if no handshake could succeed
// with config and the options.
func Listen(network, addr string, config *tls.Config, opts ...Option) (net.Listener, error) {
	l := newListener(nil, config, opts)
	if l.err != nil {
		return nil, l.err
	}
	var err error
	if l.Listener, err = net.Listen(network, addr); err != nil {
		return nil, err
	}
	return l, nil
}

// NewListener is tls.NewListener with options. Its Accept returns a *[Conn], or
// at once the error that [Listen] would have returned.
func NewListener(inner net.Listener, config *tls.Config, opts ...Option) net.Listener {
	return newListener(inner, config, opts)
}

// CheckServerConfig returns the error that [Listen] would, without listening.
// That includes revocation lists that have expired.
// A server that reloads its certificates can try them with it first.
func CheckServerConfig(config *tls.Config, opts ...Option) error {
	return newListener(nil, config, opts).err
}

type listener struct {
	net.Listener
	config  *tls.Config
	options *settings.Options
	err     error
}

func newListener(inner net.Listener, config *tls.Config, opts []Option) *listener {
	l := &listener{Listener: inner, config: config, options: environment.Options(opts)}
	l.err = newConn(nil, config, l.options, false).check()
	return l
}

func (l *listener) Accept() (net.Conn, error) {
	if l.err != nil {
		return nil, l.err
	}
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return newConn(conn, l.config, l.options, false), nil
}
