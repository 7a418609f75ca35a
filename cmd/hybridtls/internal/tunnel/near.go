package tunnel

import (
	"net"
)

// Connect starts the near end of a tunnel. Each connection of listener gets a secured one of its own.
func (s *Service) Connect(listener net.Listener, server Dialer) {
	s.acceptAll(door{listener, s}, func(conn net.Conn) {
		local := conn.(*socket).carry()
		t, credentials := local.tenant, s.keeper.Current()
		link, err := server.Dial(t.ctx, credentials.Config, credentials.Options...)
		if err != nil {
			link.Report.Err, link.Report.Error = err, err.Error()
		}
		s.observe(link.Report)
		if err != nil {
			local.abort()
			t.leave()
			return
		}
		var remote end
		if err = t.admit(link.peer()); err == nil {
			remote, err = link.end(t.ctx)
		}
		if err != nil {
			link.Close()
			local.abort()
			t.ended(ending{err: err, blame: serverSide})
			return
		}
		t.join(local, remote)
	})
}
