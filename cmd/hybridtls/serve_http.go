package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"html/template"
	"log"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/quic-go/quic-go/http3"

	"github.com/hybridtls/hybridtls/httpext"
	"github.com/hybridtls/hybridtls/internal/safetext"
	"github.com/hybridtls/hybridtls/quicext"
	"github.com/hybridtls/hybridtls/tlsext"
)

// startHTTP serves reports over TCP, and over HTTP/3 if there is a UDP socket.
func startHTTP(d *daemon, tcp net.Listener, config *tls.Config, udp net.PacketConn, overQUIC *tls.Config, timeout time.Duration, options []tlsext.Option) {
	handler := http.HandlerFunc(serveReport)
	if udp != nil {
		server := &http3.Server{Handler: handler, TLSConfig: overQUIC, QUICConfig: quicConfig(timeout), IdleTimeout: idleLimit}
		d.start(func() error { return server.Serve(udp) }, func(ctx context.Context) { server.Shutdown(ctx) })
		altSvc := fmt.Sprintf(`h3=":%d"; ma=3600`, udp.LocalAddr().(*net.UDPAddr).Port)
		handler = func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Alt-Svc", altSvc)
			serveReport(w, r)
		}
	}
	server := &http.Server{
		Handler: handler, TLSConfig: config, ErrorLog: log.New(httpLog{d.log}, "", 0),
		ReadTimeout: timeout, WriteTimeout: timeout, IdleTimeout: idleLimit,
	}
	d.start(func() error { return httpext.Serve(server, tcp, options...) }, func(ctx context.Context) { server.Shutdown(ctx) })
}

const idleLimit = 2 * time.Minute

// httpLog passes on net/http's complaints, apart from those that the observer has logged.
type httpLog struct{ log *slog.Logger }

func (l httpLog) Write(line []byte) (int, error) {
	if !bytes.HasPrefix(line, []byte("http: TLS handshake error")) {
		l.log.Warn("http", "error", string(bytes.TrimSpace(line)))
	}
	return len(line), nil
}

var reportPage = template.Must(template.New("").Funcs(template.FuncMap{"text": safetext.Line}).Parse(`<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<link rel="icon" href="data:,">
<title>This connection</title>
<style>
body { font: 16px/1.5 system-ui, sans-serif; max-width: 50em; margin: 3em auto; padding: 0 1em }
th { text-align: left; vertical-align: top; padding-right: 2em; white-space: nowrap }
</style>
<h1>This connection</h1>
<table>
{{range .}}<tr><th>{{index . 0}}<td>{{index . 1 | text}}
{{end}}</table>
`))

func serveReport(w http.ResponseWriter, r *http.Request) {
	report, ok := httpext.RequestReport(r)
	if !ok {
		report = quicext.ReportOf(r.TLS)
	}
	report.RemoteAddr = r.RemoteAddr
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if strings.Contains(r.Header.Get("Accept"), "text/html") {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		reportPage.Execute(w, append(reportRows(report), []string{"request", r.Proto}))
		return
	}
	w.Header().Set("Content-Type", "application/json")
	printJSON(w, report)
}
