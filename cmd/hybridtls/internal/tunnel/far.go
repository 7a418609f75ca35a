package tunnel

import (
	"context"
	"crypto/tls"
	"net"

	"github.com/quic-go/quic-go"

	"github.com/hybridtls/hybridtls/cmd/hybridtls/internal/daemon"
	"github.com/hybridtls/hybridtls/quicext"
	"github.com/hybridtls/hybridtls/tlsext"
)

// A Backend is where the far end of a tunnel sends its connections.
type Backend struct {
	Address
	ProxyProtocol bool
	AllowBareFIN  bool // from a client
}

// Forward starts the far end of a tunnel. Without a UDP socket it serves no QUIC.
func (s *Service) Forward(tcp net.Listener, udp net.PacketConn, backend Backend) error {
	if udp != nil {
		if err := s.acceptQUIC(udp, Protocol, func(t *daemon.Tenant, conn *quic.Conn) { s.forwardQUIC(backend, t, conn) }); err != nil {
			return err
		}
	}
	config := s.ServerConfig(s.Source.Template.NextProtos...)
	s.AcceptAll(tlsext.NewListener(door{tcp, s}, config, s.serverOptions()...), func(conn net.Conn) { s.forwardTCP(backend, conn) })
	return nil
}

func (s *Service) serverOptions() []tlsext.Option {
	return append(s.Current().Options, tlsext.WithObserver(s.Observe))
}

func (s *Service) forwardTCP(b Backend, conn net.Conn) {
	secured := conn.(*tlsext.Conn)
	raw := secured.NetConn().(*socket)
	t := raw.tenant
	ctx, cancel := context.WithTimeout(context.Background(), s.Limits.Handshake)
	err := secured.HandshakeContext(ctx)
	cancel()
	if err != nil {
		raw.closeAfterAlert() // the observer has logged it
		return
	}
	s.forward(b, t, newTLSEnd(secured, b.AllowBareFIN), raw.LocalAddr(), secured.ConnectionState(), secured.Report)
}

func (s *Service) forwardQUIC(b Backend, t *daemon.Tenant, conn *quic.Conn) {
	client, err := acceptStream(conn, s.Limits.Handshake)
	if err != nil {
		abortQUIC(conn)
		ended(t, ending{err: err, blame: clientSide})
		return
	}
	s.forward(b, t, client, conn.LocalAddr(), conn.ConnectionState().TLS, func() tlsext.Report { return quicext.Report(conn) })
}

func (s *Service) forward(b Backend, t *daemon.Tenant, client end, local net.Addr, state tls.ConnectionState, report func() tlsext.Report) {
	var backend *socket
	err := t.Admit(daemon.Peer{Chain: state.PeerCertificates, Local: local, Remote: t.Remote})
	if err == nil {
		backend, err = s.dial(b, t, local, &state, report)
	}
	if err != nil {
		client.abort()
		ended(t, ending{err: err, blame: serverSide})
		return
	}
	s.join(t, client, backend)
}

func (s *Service) dial(b Backend, t *daemon.Tenant, local net.Addr, state *tls.ConnectionState, report func() tlsext.Report) (*socket, error) {
	backend, err := dialBackend(t.Context, s.Limits.Handshake, b.Address)
	if err != nil {
		return nil, err
	}
	backend.plain()
	if b.ProxyProtocol {
		// If the backend has gone, the splice passes on its answer first.
		if err := writeProxyHeader(backend, t.Remote, local, state, report(), s.Source.Allow); err != nil && backend.failed() == nil {
			backend.abort()
			return nil, err
		}
	}
	return backend, nil
}
