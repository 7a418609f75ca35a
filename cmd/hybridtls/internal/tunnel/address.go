package tunnel

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"strings"
	"syscall"
)

// An Address is that of a TCP port or a Unix socket.
type Address struct{ Network, Name string }

// ParseAddress reads HOST:PORT, unix:PATH, or a path that starts with a slash.
func ParseAddress(text string) (Address, error) {
	path, isUnix := strings.CutPrefix(text, "unix:")
	if isUnix && strings.Trim(path, "0123456789") != "" || strings.HasPrefix(text, "/") {
		return Address{"unix", path}, nil
	}
	_, port, err := net.SplitHostPort(text)
	if err == nil {
		_, err = net.LookupPort("tcp", port)
	}
	if err != nil || port == "" {
		return Address{}, fmt.Errorf("%q is not HOST:PORT or unix:PATH", text)
	}
	return Address{"tcp", text}, nil
}

// IsLocal reports whether only this machine can reach a socket at that address.
func IsLocal(addr net.Addr) bool {
	ip, ok := addr.(interface{ AddrPort() netip.AddrPort })
	return !ok || ip.AddrPort().Addr().Unmap().IsLoopback()
}

// Resolve returns the address to which Listen would bind.
func (a Address) Resolve() (net.Addr, error) {
	if a.Network == "unix" {
		return net.ResolveUnixAddr(a.Network, a.Name)
	}
	return net.ResolveTCPAddr(a.Network, a.Name)
}

// Listen replaces the file of a Unix socket on which nobody listens, as a killed process leaves it.
func (a Address) Listen() (net.Listener, error) {
	listener, err := net.Listen(a.Network, a.Name)
	if a.Network == "unix" && errors.Is(err, syscall.EADDRINUSE) && a.abandoned() && os.Remove(a.Name) == nil {
		return net.Listen(a.Network, a.Name)
	}
	return listener, err
}

func (a Address) abandoned() bool {
	if info, err := os.Lstat(a.Name); err != nil || info.Mode().Type() != fs.ModeSocket {
		return false
	}
	conn, err := net.Dial(a.Network, a.Name)
	if err == nil {
		conn.Close()
	}
	return errors.Is(err, syscall.ECONNREFUSED)
}

// ListenWithUDP opens a TCP port and the same port for UDP.
func (a Address) ListenWithUDP() (tcp net.Listener, udp net.PacketConn, err error) {
	host, port, _ := net.SplitHostPort(a.Name)
	for tries := 10; ; tries-- {
		if tcp, err = a.Listen(); err != nil {
			return nil, nil, err
		}
		_, chosen, _ := net.SplitHostPort(tcp.Addr().String())
		if udp, err = net.ListenPacket("udp", net.JoinHostPort(host, chosen)); err == nil {
			return tcp, udp, nil
		}
		tcp.Close()
		if port != "0" || tries == 1 {
			return nil, nil, err
		}
	}
}
