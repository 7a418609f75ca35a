package tunnel

import (
	"context"
	"crypto"
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"net"
	"os"

	"github.com/quic-go/quic-go"

	"github.com/hybridtls/hybridtls/cmd/hybridtls/internal/daemon"
	"github.com/hybridtls/hybridtls/internal/engine/alert"
	"github.com/hybridtls/hybridtls/internal/engine/outcome"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/quicext"
	"github.com/hybridtls/hybridtls/tlsext"
)

// An arrival is what the context of a QUIC connection holds.
type arrival struct {
	tenant *daemon.Tenant
	accept func() bool // takes over the duty to leave, unless the connection has already ended
}

type arrivalKey struct{}

// acceptQUIC calls handle for each connection. The tenant is then handle's to end.
func (s *Service) acceptQUIC(udp net.PacketConn, protocol string, handle func(*daemon.Tenant, *quic.Conn)) error {
	config, err := quicext.ServerConfig(s.ServerConfig(protocol), append(s.Current().Options, tlsext.WithObserver(s.observeQUIC))...)
	if err != nil {
		return err
	}
	key, err := resetKey(s.Current().Config.Certificates[0], udp.LocalAddr())
	if err != nil {
		return err
	}
	transport := &quic.Transport{
		Conn: udp, StatelessResetKey: key, ConnContext: s.arrive,
		ConnectionIDLength: 20, // which makes a packet with one byte of data large enough for a reset
		// Packets from forged addresses must not take the last places.
		VerifySourceAddress: func(net.Addr) bool { return s.Open() >= s.Limits.Conns/2 },
	}
	listener, err := transport.Listen(config, quicConfig(s.Limits.Handshake, protocol == Protocol))
	if err != nil {
		return err
	}
	s.AfterDrain(func() {
		transport.Close()
		udp.Close()
	})
	s.Start(func() error {
		for {
			conn, err := listener.Accept(context.Background())
			if err != nil {
				return err
			}
			if a := conn.Context().Value(arrivalKey{}).(arrival); a.accept() {
				a.tenant.Hold(func(error) { abortQUIC(conn) })
				go handle(a.tenant, conn)
			}
		}
	}, func(context.Context) { listener.Close() })
	return nil
}

func (s *Service) arrive(ctx context.Context, client *quic.ClientInfo) (context.Context, error) {
	t, err := s.Enter(client.RemoteAddr)
	if err != nil {
		return nil, err
	}
	accept := context.AfterFunc(ctx, func() {
		defer t.Leave()
		if err := context.Cause(ctx); missedByObserver(err) {
			r := tlsext.Report{Transport: "quic", Role: "server", Engine: "crypto/tls", RemoteAddr: client.RemoteAddr.String(), Err: err, Error: err.Error()}
			if failure, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
				outcome.NamePeer(&r, failure.UnverifiedCertificates[0])
			}
			s.Observe(r)
		}
	})
	return context.WithValue(ctx, arrivalKey{}, arrival{t, accept}), nil
}

// missedByObserver reports whether err refuses a client's certificate in a build
// without the hook. An observer hears of only some of those, so arrive logs them all.
func missedByObserver(err error) bool {
	_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	return !quicext.Hooked() && (unverified || errors.Is(err, alert.CertificateRequired))
}

func (s *Service) observeQUIC(r tlsext.Report) {
	if !missedByObserver(r.Err) {
		s.Observe(r)
	}
}

// resetKey outlasts a restart, so that the new process can reset the connections
// of the old one. Servers that share a certificate must not share it, or each
// could be made to reset the others' connections (RFC 9000, Section 21.11).
func resetKey(own tls.Certificate, addr net.Addr) (*quic.StatelessResetKey, error) {
	secret, err := pki.Builtin().EncodePrivateKey(own.PrivateKey.(crypto.Signer), nil)
	if err != nil {
		return nil, err
	}
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	key, err := hkdf.Key(sha256.New, secret, nil, "hybridtls stateless reset "+host+" "+addr.String(), len(quic.StatelessResetKey{}))
	if err != nil {
		return nil, err
	}
	return (*quic.StatelessResetKey)(key), nil
}
