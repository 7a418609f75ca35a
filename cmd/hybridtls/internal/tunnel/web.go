package tunnel

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/http"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"

	"github.com/hybridtls/hybridtls/cmd/hybridtls/internal/daemon"
	"github.com/hybridtls/hybridtls/httpext"
	"github.com/hybridtls/hybridtls/tlsext"
)

type tenantKey struct{}

// ServeHTTP starts to serve handler over TCP, and over HTTP/3 if there is a UDP socket.
func (s *Service) ServeHTTP(tcp net.Listener, udp net.PacketConn, handler http.Handler) error {
	idle, altSvc := cmp.Or(s.Limits.Idle, daemon.DefaultHTTPIdle), ""
	if udp != nil {
		if err := s.serveHTTP3(udp, &http3.Server{Handler: handler, IdleTimeout: idle}); err != nil {
			return err
		}
		altSvc = fmt.Sprintf(`h3=":%d"; ma=3600`, udp.LocalAddr().(*net.UDPAddr).Port)
	}
	server := &http.Server{
		TLSConfig: s.ServerConfig("h2", "http/1.1"), ErrorLog: log.New(httpLog{s.Log}, "", 0),
		ReadTimeout: s.Limits.Handshake, WriteTimeout: s.Limits.Handshake, IdleTimeout: idle,
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, tenantKey{}, conn.(*tlsext.Conn).NetConn().(*socket).tenant)
		},
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			t, local := r.Context().Value(tenantKey{}).(*daemon.Tenant), r.Context().Value(http.LocalAddrContextKey).(net.Addr)
			if t.Admit(daemon.Peer{Chain: r.TLS.PeerCertificates, Local: local, Remote: t.Remote}) != nil {
				return
			}
			if altSvc != "" {
				w.Header().Set("Alt-Svc", altSvc)
			}
			handler.ServeHTTP(w, r)
		}),
	}
	s.Start(func() error { return httpext.Serve(server, door{tcp, s}, s.serverOptions()...) }, func(ctx context.Context) { server.Shutdown(ctx) })
	return nil
}

func (s *Service) serveHTTP3(udp net.PacketConn, server *http3.Server) error {
	s.OnDrain(func(ctx context.Context) { server.Shutdown(ctx) })
	return s.acceptQUIC(udp, http3.NextProtoH3, func(t *daemon.Tenant, conn *quic.Conn) {
		defer t.Leave()
		defer conn.CloseWithError(codeDone, "")
		if t.Admit(quicPeer(conn)) == nil {
			server.ServeQUICConn(conn)
		}
	})
}

// httpLog passes on net/http's complaints, apart from those that the observer has logged.
type httpLog struct{ log *slog.Logger }

func (l httpLog) Write(line []byte) (int, error) {
	if !bytes.HasPrefix(line, []byte("http: TLS handshake error")) {
		l.log.Warn("http", "error", string(bytes.TrimSpace(line)))
	}
	return len(line), nil
}
