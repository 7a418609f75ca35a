package tunnel

import (
	"context"
	"crypto/tls"
	"net"

	"github.com/quic-go/quic-go"

	"github.com/hybridtls/hybridtls/tlsext"
)

// A Backend is where the far end of a tunnel sends its connections.
type Backend struct {
	Address
	ProxyProtocol bool
}

// Forward starts the far end of a tunnel. Without a UDP socket it serves no QUIC.
func (s *Service) Forward(tcp net.Listener, udp net.PacketConn, backend Backend) error {
	if udp != nil {
		if err := s.acceptQUIC(udp, Protocol, backend.serveQUIC); err != nil {
			return err
		}
	}
	config := s.keeper.ServerConfig(s.keeper.source.Template.NextProtos...)
	s.acceptAll(tlsext.NewListener(door{tcp, s}, config, s.serverOptions()...), backend.serveTCP)
	return nil
}

func (s *Service) serverOptions() []tlsext.Option {
	return append(s.keeper.Current().Options, tlsext.WithObserver(s.observe))
}

func (b Backend) serveTCP(conn net.Conn) {
	secured := conn.(*tlsext.Conn)
	raw := secured.NetConn().(*socket)
	t := raw.tenant
	ctx, cancel := context.WithTimeout(context.Background(), t.service.limits.Handshake)
	err := secured.HandshakeContext(ctx)
	cancel()
	if err != nil {
		raw.closeAfterAlert() // the observer has logged it
		return
	}
	b.forward(t, newTLSEnd(secured), raw.LocalAddr(), secured.ConnectionState())
}

func (b Backend) serveQUIC(t *tenant, conn *quic.Conn) {
	client, err := acceptStream(conn, t.service.limits.Handshake)
	if err != nil {
		abortQUIC(conn)
		t.ended(ending{err: err, blame: clientSide})
		return
	}
	b.forward(t, client, conn.LocalAddr(), conn.ConnectionState().TLS)
}

func (b Backend) forward(t *tenant, client end, local net.Addr, state tls.ConnectionState) {
	var backend *socket
	err := t.admit(state.PeerCertificates)
	if err == nil {
		backend, err = b.dial(t, local, &state)
	}
	if err != nil {
		client.abort()
		t.ended(ending{err: err, blame: serverSide})
		return
	}
	t.join(client, backend)
}

func (b Backend) dial(t *tenant, local net.Addr, state *tls.ConnectionState) (*socket, error) {
	backend, err := dialBackend(t.ctx, t.service.limits.Handshake, b.Address)
	if err != nil {
		return nil, err
	}
	backend.carry()
	if b.ProxyProtocol {
		// If the backend has gone, the splice passes on its answer first.
		if err := writeProxyHeader(backend, t.remote, local, state, t.service.keeper.source.Allow); err != nil && backend.failed() == nil {
			backend.abort()
			return nil, err
		}
	}
	return backend, nil
}
