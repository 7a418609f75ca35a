// Package netstack puts gVisor's TCP on the ends of an emulated link.
package netstack

import (
	"context"
	"errors"
	"fmt"
	"net"

	"gvisor.dev/gvisor/pkg/buffer"
	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/adapters/gonet"
	"gvisor.dev/gvisor/pkg/tcpip/header"
	"gvisor.dev/gvisor/pkg/tcpip/link/channel"
	"gvisor.dev/gvisor/pkg/tcpip/network/ipv4"
	"gvisor.dev/gvisor/pkg/tcpip/stack"
	"gvisor.dev/gvisor/pkg/tcpip/transport/tcp"

	"github.com/hybridtls/hybridtls/bench/internal/link"
)

// InitialWindow returns how many bytes a sender may have in flight at first.
// The stack leaves room for all options in each segment, 28 bytes more than Linux.
func InitialWindow(mtu int) int {
	return tcp.InitialCwnd * (mtu - header.IPv4MinimumSize - header.TCPHeaderMaximumSize)
}

// Describe names the stack and its timers, on which the tail under loss depends.
func Describe() string {
	return fmt.Sprintf("CUBIC, SACK, RACK-TLP, initial window %d segments, initial RTO %v, minimum RTO %v, no delayed ACKs",
		tcp.InitialCwnd, tcp.InitialRTO, tcp.MinRTO)
}

const nic = 1

// The addresses exist only inside the two stacks.
var addresses = [2]tcpip.FullAddress{
	link.Client: {NIC: nic, Addr: tcpip.AddrFrom4([4]byte{192, 0, 2, 1})},
	link.Server: {NIC: nic, Addr: tcpip.AddrFrom4([4]byte{192, 0, 2, 2}), Port: 443},
}

// A Host is a new TCP/IP stack, which remembers nothing of other connections.
type Host struct{ stack *stack.Stack }

// A device hands a stack's packets straight to the link.
type device struct {
	*channel.Endpoint
	link *link.Link
	side link.Side
}

func (d device) WritePackets(packets stack.PacketBufferList) (int, tcpip.Error) {
	for _, packet := range packets.AsSlice() {
		view := packet.ToView()
		d.link.Send(d.side, view.AsSlice(), 0)
		view.Release()
	}
	return packets.Len(), nil
}

// New returns a host on one side of l.
func New(l *link.Link, side link.Side) (*Host, error) {
	s := stack.New(stack.Options{
		NetworkProtocols:   []stack.NetworkProtocolFactory{ipv4.NewProtocol},
		TransportProtocols: []stack.TransportProtocolFactory{tcp.NewProtocolCUBIC},
	})
	d := device{channel.New(0, uint32(l.MTU()), ""), l, side}
	err := s.CreateNIC(nic, d)
	if err == nil {
		address := tcpip.ProtocolAddress{Protocol: ipv4.ProtocolNumber, AddressWithPrefix: addresses[side].Addr.WithPrefix()}
		err = s.AddProtocolAddress(nic, address, stack.AddressProperties{})
	}
	if err != nil {
		s.Destroy()
		return nil, errors.New("netstack: " + err.String())
	}
	s.SetRouteTable([]tcpip.Route{{Destination: header.IPv4EmptySubnet, NIC: nic}})
	l.Attach(side, func(data []byte) {
		packet := stack.NewPacketBuffer(stack.PacketBufferOptions{Payload: buffer.MakeWithData(data)})
		d.InjectInbound(ipv4.ProtocolNumber, packet)
		packet.DecRef()
	})
	return &Host{s}, nil
}

// Listen listens on the server's side.
func (h *Host) Listen() (net.Listener, error) {
	return gonet.ListenTCP(h.stack, addresses[link.Server], ipv4.ProtocolNumber)
}

// Dial connects from the client's side.
func (h *Host) Dial(ctx context.Context) (net.Conn, error) {
	return gonet.DialContextTCP(ctx, h.stack, addresses[link.Server], ipv4.ProtocolNumber)
}

// Close aborts the host's connections.
func (h *Host) Close() { h.stack.Destroy() }

// A Segment is what a trace tells of one TCP packet.
type Segment struct {
	SYN      bool
	Sequence uint32
	Payload  int
}

// Inspect describes a packet that a Host has sent.
func Inspect(packet []byte) Segment {
	segment := header.TCP(header.IPv4(packet).Payload())
	return Segment{segment.Flags().Contains(header.TCPFlagSyn), segment.SequenceNumber(), len(segment.Payload())}
}
