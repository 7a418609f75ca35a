package bench

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"

	"github.com/hybridtls/hybridtls/bench/internal/link"
	"github.com/hybridtls/hybridtls/internal/dial"
	"github.com/hybridtls/hybridtls/internal/environment"
	"github.com/hybridtls/hybridtls/quicext"
)

var httpProtocol = map[Transport]string{TCP: "http/1.1", QUIC: http3.NextProtoH3}

// responseWait is how long a server that may not speak HTTP gets to answer,
// after a handshake that began at start.
func responseWait(start time.Time) time.Duration { return time.Second + 4*time.Since(start) }

// toRemote makes one connection to the remote server.
func (s *setup) toRemote(ctx context.Context, x *exchange) sample {
	// Resolving the name is not part of the handshake.
	if err := s.chooseAddress(ctx); err != nil {
		return x.failed(ctx, err)
	}
	addr := net.UDPAddrFromAddrPort(s.address)
	connect, setupTrips := s.remoteTCP, 1
	if s.Transport == QUIC {
		connect, setupTrips = s.remoteQUIC, 0
	}
	result, err := connect(ctx, addr, x)
	if err == nil && s.Mode == Mutual && x.report.Engine == ourEngine && x.report.ClientSignature == "" {
		err = errors.New("the server did not take a client certificate")
	}
	if err != nil {
		return x.failed(ctx, err)
	}
	result.roundTrips = setupTrips + 1
	if x.report.Retried {
		result.roundTrips++
	}
	return result
}

// chooseAddress keeps to the first of the name's addresses that answers.
func (s *setup) chooseAddress(ctx context.Context) error {
	if s.address.IsValid() {
		return nil
	}
	all, err := dial.Addresses(ctx, "tcp", s.remote.Addr)
	if err != nil {
		return err
	}
	if s.address = all[0]; len(all) > 1 {
		s.address = dial.First(ctx, all, func(ctx context.Context, a netip.AddrPort) (netip.AddrPort, bool) {
			return a, s.answers(ctx, a.String())
		}, func(netip.AddrPort) {})
	}
	return nil
}

func (s *setup) answers(ctx context.Context, addr string) bool {
	if s.Transport == TCP {
		conn, err := dial.TCP(ctx, nil, addr)
		return err == nil && conn.Close() == nil
	}
	config, err := quicext.ClientConfig(&tls.Config{ServerName: s.client.ServerName, RootCAs: s.client.RootCAs, NextProtos: s.client.NextProtos}, environment.Exempt)
	if err != nil {
		return false
	}
	conn, err := quic.DialAddr(ctx, addr, config, quicConfig(ctx, defaultMTU))
	if err == nil {
		conn.CloseWithError(quic.ApplicationErrorCode(http3.ErrCodeNoError), "")
	}
	return err == nil || errors.As(err, new(*quic.TransportError))
}

func (s *setup) speaksHTTP() bool {
	return slices.Equal(s.client.NextProtos, []string{httpProtocol[s.Transport]})
}

func (s *setup) remoteTCP(ctx context.Context, addr *net.UDPAddr, x *exchange) (sample, error) {
	start := time.Now()
	raw, err := new(net.Dialer).DialContext(ctx, "tcp", addr.String())
	if err != nil {
		return sample{}, err
	}
	defer raw.Close()
	defer context.AfterFunc(ctx, func() { raw.Close() })()
	conn, bytes, err := s.secureStream(raw, x)
	if err != nil {
		return sample{}, err
	}
	defer conn.Close()

	// Only a read brings a ticket, or the refusal of the client's certificate.
	conn.SetReadDeadline(time.Now().Add(responseWait(start)))
	if s.speaksHTTP() {
		err = x.ask(conn, "HEAD / HTTP/1.1\r\nHost: "+s.remote.Addr+"\r\nConnection: close\r\n\r\n")
	} else if x.priming || s.asked.Load() {
		_, err = conn.Read(make([]byte, 1))
	}
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, os.ErrDeadlineExceeded) {
		return sample{}, err
	}
	result := x.times(start)
	result.bytes = bytes
	return result, nil
}

func (s *setup) remoteQUIC(ctx context.Context, addr *net.UDPAddr, x *exchange) (sample, error) {
	udp, err := net.ListenPacket("udp", ":0")
	if err != nil {
		return sample{}, err
	}
	defer udp.Close()
	socket := &tracingSocket{PacketConn: udp}
	transport := &quic.Transport{Conn: socket}
	defer transport.Close()
	conn, err := s.secureQUIC(ctx, transport, addr, quicConfig(ctx, defaultMTU), x)
	if err != nil {
		return sample{}, err
	}
	defer conn.CloseWithError(quic.ApplicationErrorCode(http3.ErrCodeNoError), "")

	start := socket.packets()[0].Sent
	wait, cancel := context.WithTimeout(ctx, responseWait(start))
	defer cancel()
	if s.speaksHTTP() {
		request, err := http.NewRequestWithContext(wait, http.MethodHead, "https://"+s.remote.Addr, nil)
		if err != nil {
			return sample{}, err
		}
		if response, err := new(http3.Transport).NewClientConn(conn).RoundTrip(request); err == nil {
			x.served = time.Now()
			response.Body.Close()
		} else { // a refusal fails the streams first, and only then ends the connection
			select {
			case <-conn.Context().Done():
			case <-wait.Done():
			}
		}
	} else if s.asked.Load() {
		select {
		case <-conn.Context().Done():
		case <-wait.Done():
		}
	} else { // as long again lets the last flight leave
		time.Sleep(time.Since(start))
	}
	if refusal, ok := errors.AsType[*quic.TransportError](context.Cause(conn.Context())); ok {
		return sample{}, refusal
	}
	s.awaitTicket(wait, x) // without one, the next handshake says that it did not resume
	result := x.times(start)
	result.count(quicCrossings(socket.packets()))
	return result, nil
}

// A tracingSocket records a client's datagrams.
type tracingSocket struct {
	net.PacketConn
	mu    sync.Mutex
	trace []link.Packet
}

func (t *tracingSocket) record(from link.Side, data []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	t.trace = append(t.trace, link.Packet{From: from, Data: slices.Clone(data), Sent: now, Arrived: now})
}

func (t *tracingSocket) packets() []link.Packet {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.trace)
}

func (t *tracingSocket) WriteTo(p []byte, to net.Addr) (int, error) {
	t.record(link.Client, p)
	return t.PacketConn.WriteTo(p, to)
}

func (t *tracingSocket) ReadFrom(p []byte) (int, net.Addr, error) {
	n, from, err := t.PacketConn.ReadFrom(p)
	if err == nil {
		t.record(link.Server, p[:n])
	}
	return n, from, err
}

// A handshake fits the default buffers, and quic-go logs a warning if it cannot set them.
func (*tracingSocket) SetReadBuffer(int) error  { return nil }
func (*tracingSocket) SetWriteBuffer(int) error { return nil }
