package daemon

import (
	"errors"
	"fmt"
	"net"

	"github.com/coreos/go-systemd/v22/activation"
	systemd "github.com/coreos/go-systemd/v22/daemon"
)

// notify tells systemd of our state, if that has started us and wants to know.
func (s *Service) notify(state string) {
	if _, err := systemd.SdNotify(false, state); err != nil {
		s.Log.Warn("systemd cannot be told of our state", "error", err)
	}
}

// Sockets are those of a service. Any may be nil.
type Sockets struct {
	Stream, Status net.Listener
	Datagram       net.PacketConn
}

// Activated returns the sockets that systemd has opened for us. That of the status has the FileDescriptorName "status".
func Activated() (s Sockets, err error) {
	for _, file := range activation.Files(true) {
		defer file.Close()
		listener, notStream := net.FileListener(file)
		switch {
		case notStream == nil && file.Name() == "status" && s.Status == nil:
			s.Status = listener
		case notStream == nil && s.Stream == nil:
			s.Stream = listener
		case notStream != nil && s.Datagram == nil:
			if s.Datagram, err = net.FilePacketConn(file); err != nil {
				return s, fmt.Errorf("systemd has passed a file that is not a socket: %w", err)
			}
		default:
			return s, errors.New("systemd has passed too many sockets; give one ListenStream, and for QUIC one ListenDatagram")
		}
	}
	return s, nil
}
