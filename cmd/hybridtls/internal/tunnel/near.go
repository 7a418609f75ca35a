package tunnel

import (
	"crypto/tls"
	"io"
	"net"
	"sync/atomic"
)

// Connect starts the near end of a tunnel. Each connection of listener gets a secured one of its own.
func (s *Service) Connect(listener net.Listener, server Dialer) {
	type renewal struct{ of, to *tls.Config }
	var renewed atomic.Pointer[renewal] // which holds until the files change
	s.AcceptAll(door{listener, s}, func(conn net.Conn) {
		local := conn.(*socket).plain()
		t, credentials := local.tenant, s.Current()
		config := credentials.Config
		if r := renewed.Load(); r != nil && r.of == config {
			config = r.to
		}
		link, err := server.Dial(t.Context, config, credentials.Options...)
		if link.renewed != nil {
			renewed.Store(&renewal{credentials.Config, link.renewed})
		}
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
			link.abort()
			local.abort()
			ended(t, ending{err: err, blame: serverSide})
			return
		}
		if server.StartTLS == nil || server.StartTLS.Mediate == nil {
			s.join(t, local, remote)
			return
		}
		fromClient, fromServer := server.StartTLS.Mediate(local, remote)
		s.join(t, mediated{local, fromClient}, mediated{remote, fromServer})
	})
}

// A mediated end is read through a protocol's own filter.
type mediated struct {
	end
	from io.Reader
}

func (m mediated) Read(p []byte) (int, error) { return m.from.Read(p) }
