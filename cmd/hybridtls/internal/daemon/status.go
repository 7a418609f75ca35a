package daemon

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/hybridtls/hybridtls/internal/safetext"
	"github.com/hybridtls/hybridtls/pki"
)

// metrics have no label whose value a peer can choose, so no peer can make them grow.
type metrics struct {
	registry                               *prometheus.Registry
	handshakes, refusals, tunnels, reloads *prometheus.CounterVec
	silent                                 prometheus.Counter
}

func newMetrics(s *Service) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(expiryCollector{s.Keeper}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	factory := promauto.With(registry)
	factory.NewGaugeFunc(prometheus.GaugeOpts{Name: "hybridtls_connections_open", Help: "Connections that are open or in their handshake."},
		func() float64 { return float64(s.Open()) })
	counter := func(name, help, label string, values ...string) *prometheus.CounterVec {
		vec := factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label})
		for _, value := range values {
			vec.WithLabelValues(value)
		}
		return vec
	}
	return &metrics{
		registry: registry,
		handshakes: factory.NewCounterVec(prometheus.CounterOpts{Name: "hybridtls_connections_total", Help: "Handshakes that succeeded."},
			[]string{"transport", "group", "why_classical", "why_classical_authentication"}),
		silent:   factory.NewCounter(prometheus.CounterOpts{Name: "hybridtls_silent_connections_total", Help: "Clients that sent no hello, as health checks do."}),
		refusals: counter("hybridtls_refusals_total", "Connections that were refused, or whose handshake failed.", "reason", refusalReasons...),
		tunnels:  counter("hybridtls_tunnels_total", "Tunnels that have ended.", "result", "complete", "failed", "abandoned", "empty", "idle", "reset"),
		reloads:  counter("hybridtls_reloads_total", "Reloads of the certificates and lists.", "result", "done", "failed"),
	}
}

// An expiryCollector follows the credentials in force.
type expiryCollector struct{ keeper *Keeper }

var expiryDays = prometheus.NewDesc("hybridtls_expiry_days", "Days until a chain, a file of roots or a CA's revocation list expires.", []string{"kind", "name"}, nil)

func (expiryCollector) Describe(to chan<- *prometheus.Desc) { to <- expiryDays }

func (c expiryCollector) Collect(to chan<- prometheus.Metric) {
	seen := make(map[[2]string]bool) // a file may be named twice
	for _, e := range c.keeper.expiries() {
		if labels := [2]string{e.kind, strings.ToValidUTF8(e.name, "?")}; !seen[labels] {
			seen[labels] = true
			to <- prometheus.MustNewConstMetric(expiryDays, prometheus.GaugeValue, float64(e.at.Unix()-time.Now().Unix())/day.Seconds(), labels[:]...)
		}
	}
}

// DefaultHTTPIdle is the time that is allowed between two requests.
const DefaultHTTPIdle = 2 * time.Minute

// ServeStatus starts to serve /healthz and /metrics over plain HTTP, until the service has drained.
func (s *Service) ServeStatus(listener net.Listener) {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(s.metrics.registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		if err := s.health(); err != nil {
			http.Error(w, safetext.Line(err.Error()), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	server := &http.Server{
		Handler: mux, ErrorLog: slog.NewLogLogger(s.Log.Handler(), slog.LevelWarn),
		ReadTimeout: s.Limits.Handshake, WriteTimeout: s.Limits.Handshake, IdleTimeout: DefaultHTTPIdle,
	}
	s.AfterDrain(func() { server.Close() })
	go server.Serve(listener)
}

// health fails if the service is stopping, or if time has made its files useless.
func (s *Service) health() error {
	s.mu.Lock()
	draining := s.draining
	s.mu.Unlock()
	if draining {
		return errDraining
	}
	c := s.store.Current()
	return errors.Join(c.CheckLeaves(), c.CheckRoots(), pki.CheckCRLs(c.CRLs, time.Now()))
}
