package tunnel

import (
	"errors"
	"log/slog"
	"net"

	"github.com/hybridtls/hybridtls/cmd/hybridtls/internal/daemon"
)

// A Service starts a daemon's listeners, with [Service.Forward], [Service.Connect] or [Service.ServeHTTP].
type Service struct{ *daemon.Service }

// A door is a listener whose connections are sockets, each with a tenant.
type door struct {
	net.Listener
	service *Service
}

func (d door) Accept() (net.Conn, error) {
	for {
		conn, err := d.Listener.Accept()
		if err != nil {
			return nil, err
		}
		socket := newSocket(conn)
		if socket.tenant, err = d.service.Enter(conn.RemoteAddr()); err == nil {
			socket.tenant.Hold(func(error) { socket.abort() })
			return socket, nil
		}
		socket.abort()
	}
}

// join splices two ends for the rest of the tenant's life.
func (s *Service) join(t *daemon.Tenant, client, server end) {
	joint := newSplice(client, server, s.Limits.Idle, func(e ending) { ended(t, e) })
	joint.start()
	t.Hold(joint.abort)
}

// ended logs and counts the end of a tunnel, or a failure to set it up.
func ended(t *daemon.Tenant, e ending) {
	defer t.Leave()
	result, level := "failed", slog.LevelWarn
	switch {
	case e.err == nil:
		result, level = "complete", slog.LevelDebug
	case errors.Is(e.err, errIdle):
		result, level = "idle", slog.LevelInfo
	case t.Context.Err() != nil: // whoever reset it has said why
		result, level = "reset", slog.LevelDebug
	case e.blame == clientSide && e.bytes[clientSide] == 0: // as a health check does
		result, level = "empty", slog.LevelDebug
	case e.err == errLeft:
		result, level = "abandoned", slog.LevelInfo
	}
	t.Count(result)
	message := "tunnel closed"
	if level == slog.LevelWarn {
		message = "forwarding failed"
	}
	if level > slog.LevelDebug {
		t.Note(level, message, e.err, "bytes_from_client", e.bytes[clientSide], "bytes_to_client", e.bytes[serverSide])
	}
}
