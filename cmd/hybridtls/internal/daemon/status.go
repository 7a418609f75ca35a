package daemon

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/hybridtls/hybridtls/internal/journal"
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
	factory.NewCounterFunc(prometheus.CounterOpts{Name: "hybridtls_log_lines_dropped_total", Help: "Lines that the log's reader did not take."}, func() float64 {
		if s.Spool == nil {
			return 0
		}
		return float64(s.Spool.Lost())
	})
	options := func(f journal.Family) prometheus.CounterOpts {
		return prometheus.CounterOpts{Name: f.Name, Help: f.Help}
	}
	counter := func(f journal.Family, label string, values ...string) *prometheus.CounterVec {
		vec := factory.NewCounterVec(options(f), []string{label})
		for _, value := range values {
			vec.WithLabelValues(value)
		}
		return vec
	}
	return &metrics{
		registry: registry,
		handshakes: factory.NewCounterVec(options(journal.Connections),
			[]string{"transport", "group", "why_classical", "why_classical_authentication"}),
		silent:   factory.NewCounter(options(journal.Silent)),
		refusals: counter(journal.Refusals, "reason", slices.Concat(journal.RefusalReasons, []string{"max_conns", "after_reload"})...),
		tunnels:  counter(journal.Family{Name: "hybridtls_tunnels_total", Help: "Tunnels that have ended."}, "result", "complete", "failed", "abandoned", "empty", "idle", "reset"),
		reloads:  counter(journal.Reloads, "result", "done", "failed"),
	}
}

// An expiryCollector follows the credentials in force.
type expiryCollector struct{ keeper *Keeper }

var expiry = prometheus.NewDesc(journal.Expiry.Name, journal.Expiry.Help, []string{"kind", "name"}, nil)

func (expiryCollector) Describe(to chan<- *prometheus.Desc) { to <- expiry }

func (c expiryCollector) Collect(to chan<- prometheus.Metric) {
	seen := make(map[[2]string]bool) // a file may be named twice
	for _, e := range c.keeper.store.Expiries() {
		if labels := [2]string{e.Kind, strings.ToValidUTF8(e.Name, "?")}; !seen[labels] {
			seen[labels] = true
			to <- prometheus.MustNewConstMetric(expiry, prometheus.GaugeValue, float64(e.At.Unix()), labels[:]...)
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
		if err := s.store.Fault(); err != nil { // which peers do not notice until the old chain expires
			fmt.Fprintln(w, "could not be reloaded:", safetext.Line(err.Error()))
		}
	})
	server := &http.Server{
		Handler: mux, ErrorLog: slog.NewLogLogger(s.Log.Handler(), slog.LevelWarn),
		ReadTimeout: s.Limits.Handshake, WriteTimeout: s.Limits.Handshake, IdleTimeout: DefaultHTTPIdle,
	}
	s.AfterDrain(func() { server.Close() })
	go server.Serve(listener)
}

// health fails if the service is stopping, if time has made its files useless, or if it may be trusting whom it should not.
func (s *Service) health() error {
	s.mu.Lock()
	draining := s.draining
	s.mu.Unlock()
	if draining {
		return errDraining
	}
	c := s.store.Current()
	if err := errors.Join(c.CheckLeaves(), c.CheckRoots(), pki.CheckCRLs(c.CRLs, time.Now())); err != nil {
		return err
	}
	stale := []error{s.store.TrustFault()}
	for _, book := range s.Source.Rules {
		stale = append(stale, book.Fault())
	}
	if err := errors.Join(stale...); err != nil {
		return fmt.Errorf("what is trusted could not be reloaded: %w", err)
	}
	return nil
}
