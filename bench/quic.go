package bench

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/testutils/simnet"

	"github.com/hybridtls/hybridtls/bench/internal/link"
	"github.com/hybridtls/hybridtls/internal/engine/alert"
	"github.com/hybridtls/hybridtls/internal/environment"
	"github.com/hybridtls/hybridtls/quicext"
)

const (
	udpHeaders   = 20 + 8 // IPv4 and UDP
	datagramSize = 1280   // quic-go's, before it probes the path
	quicWindow   = 32     // datagrams, in quic-go
	minQUICMTU   = 1200 + udpHeaders

	// datagramFraming bounds what a Handshake packet adds to its CRYPTO data.
	datagramFraming = 45
)

// The addresses exist only on the emulated link.
var udpAddresses = [2]*net.UDPAddr{
	link.Client: {IP: net.IPv4(192, 0, 2, 1), Port: 49152},
	link.Server: {IP: net.IPv4(192, 0, 2, 2), Port: 443},
}

// A udpPort joins one of quic-go's simulated sockets to a link.
type udpPort struct {
	link *link.Link
	side link.Side
}

func (p udpPort) SendPacket(packet simnet.Packet) error {
	p.link.Send(p.side, packet.Data, udpHeaders)
	return nil
}

func (p udpPort) AddNode(addr net.Addr, socket simnet.PacketReceiver) {
	p.link.Attach(p.side, func(data []byte) {
		socket.RecvPacket(simnet.Packet{From: udpAddresses[p.side.Peer()], To: addr, Data: data})
	})
}

// quicConfig leaves the time limit to ctx, which must have one.
func quicConfig(ctx context.Context, mtu int) *quic.Config {
	deadline, _ := ctx.Deadline()
	idle := time.Until(deadline) + time.Second
	return &quic.Config{
		HandshakeIdleTimeout: idle, MaxIdleTimeout: idle,
		InitialPacketSize: uint16(min(datagramSize, mtu-udpHeaders)), DisablePathMTUDiscovery: true,
	}
}

// secureQUIC runs the client's handshake.
func (s *setup) secureQUIC(ctx context.Context, t *quic.Transport, to net.Addr, config *quic.Config, x *exchange) (*quic.Conn, error) {
	conn, err := t.Dial(ctx, to, s.client, config)
	if err != nil {
		return nil, s.explainRefusal(err)
	}
	x.secured, x.report = time.Now(), quicext.Report(conn)
	return conn, s.check(conn.ConnectionState().TLS, x.priming)
}

// explainRefusal adds the likely reason why a server has refused the key share, as tlsext does on TCP.
func (s *setup) explainRefusal(err error) error {
	const illegalParameter = 0x100 + quic.TransportErrorCode(alert.IllegalParameter) // RFC 9001, Section 4.8
	if fault, ok := errors.AsType[*quic.TransportError](err); ok && fault.Remote && fault.ErrorCode == illegalParameter {
		return environment.Options(s.clientOptions).ExplainRefusedShare(err)
	}
	return err
}

// overQUIC makes one connection over l.
func (s *setup) overQUIC(ctx context.Context, l *link.Link, x *exchange) sample {
	var serving sync.WaitGroup
	defer serving.Wait()
	var ends [2]*quic.Transport
	for side := range ends {
		socket := simnet.NewSimConn(udpAddresses[side], udpPort{l, link.Side(side)})
		defer socket.Close()
		ends[side] = &quic.Transport{Conn: socket}
		defer ends[side].Close()
	}
	config := quicConfig(ctx, l.MTU())
	listener, err := ends[link.Server].Listen(s.server, config)
	if err != nil {
		return x.failed(ctx, err)
	}
	serving.Go(func() {
		if conn, err := listener.Accept(ctx); err == nil {
			if stream, err := conn.AcceptStream(ctx); err == nil {
				answer(stream)
			}
		}
	})

	conn, err := s.secureQUIC(ctx, ends[link.Client], udpAddresses[link.Server], config, x)
	if err != nil {
		return x.failed(ctx, err)
	}
	defer context.AfterFunc(ctx, func() { conn.CloseWithError(0, "") })()
	stream, err := conn.OpenStream()
	if err == nil {
		err = x.ask(stream, "?")
	}
	if err == nil {
		err = s.awaitTicket(ctx, x)
	}
	if err != nil {
		return x.failed(ctx, err)
	}
	trace := l.Trace()
	crossings := quicCrossings(trace)
	result := x.fromTrace(trace, crossings)
	result.headroom.amplify(crossings, int(config.InitialPacketSize))
	if s.Mode == Mutual {
		result.limitClient(crossings, QUICWindow, quicWindow*int(config.InitialPacketSize))
	}
	return result
}

// quicCrossings returns the datagrams that begin with a long header, as only
// those of the handshake do (RFC 9000, Section 17.2).
func quicCrossings(trace []link.Packet) (crossings []crossing) {
	for _, p := range trace {
		if len(p.Data) > 0 && p.Data[0]&0x80 != 0 {
			crossings = append(crossings, crossing{p, len(p.Data)})
		}
	}
	return crossings
}

// amplify sets the limit to three times what the client sent before any answer.
func (h *Headroom) amplify(crossings []crossing, datagram int) {
	h.Limit = Amplification
	for _, c := range crossings {
		if c.Hop == 1 {
			h.LimitBytes += 3 * c.payload
		}
	}
	h.BytesLeft = h.LimitBytes - h.FlightBytes
	if h.BytesLeft > 0 {
		more := (h.BytesLeft + datagram - 1) / datagram
		h.BytesLeft = max(0, h.BytesLeft-more*datagramFraming)
	}
}
