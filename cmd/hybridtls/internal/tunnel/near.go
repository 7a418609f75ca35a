package tunnel

import (
	"net"
)

// Connect starts the near end of a tunnel. Each connection of listener gets a secured one of its own.
func (s *Service) Connect(listener net.Listener, server Dialer) {
	s.AcceptAll(door{listener, s}, func(conn net.Conn) {
		local := conn.(*socket).carry()
		t, credentials := local.tenant, s.Current()
		link, err := server.Dial(t.Context, credentials.Config, credentials.Options...)
		if err != nil {
			link.Report.Err, link.Report.Error = err, err.Error()
		}
		s.Observe(link.Report)
		if err != nil {
			local.abort()
			t.Leave()
			return
		}
		var remote end
		if err = t.Admit(link.peer()); err == nil {
			remote, err = link.end(t.Context)
		}
		if err != nil {
			link.Close()
			local.abort()
			ended(t, ending{err: err, blame: serverSide})
			return
		}
		s.join(t, local, remote)
	})
}
