package interop

import (
	"net"
	"strconv"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/tlsext"
)

// docs/importing.md quotes this.
func TestPrometheus(t *testing.T) {
	registry := prometheus.NewRegistry()

	handshakes := prometheus.NewCounterVec(prometheus.CounterOpts{Name: "tls_handshakes_total"}, []string{"group", "why_classical", "failed"})
	registry.MustRegister(handshakes)
	observer := tlsext.WithObserver(func(r tlsext.Report) {
		handshakes.WithLabelValues(r.Group, string(r.WhyClassical), strconv.FormatBool(r.Error != "")).Inc()
	})

	client, server := newPKI(t, sig.ECDSAP256()).configs()
	talk(t, func(c net.Conn) net.Conn { return tlsext.Client(c, client, observer) }, func(c net.Conn) net.Conn { return tlsext.Server(c, server, observer) })
	metric := Must(registry.Gather())[0].Metric[0]
	WantEqual(t, "count", metric.Counter.GetValue(), 2)
	WantEqual(t, "group", metric.Label[1].GetValue(), "X25519MLKEM768")
}
