package journal

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/hybridtls/hybridtls/internal/buildinfo"
	"github.com/hybridtls/hybridtls/internal/reload"
	"github.com/hybridtls/hybridtls/report"
)

// A Family is a metric without its labels. The tunnel's endpoint and a file of metrics have the same ones.
type Family struct{ Name, Help string }

var (
	Connections = Family{"hybridtls_connections_total", "Handshakes that succeeded."}
	Refusals    = Family{"hybridtls_refusals_total", "Connections that were refused, or whose handshake failed."}
	Silent      = Family{"hybridtls_silent_connections_total", "Clients that sent no hello, as health checks do."}
	Reloads     = Family{"hybridtls_reloads_total", "Reloads of the certificates, lists and rules."}
	Expiry      = Family{"hybridtls_expiry_timestamp_seconds", "The time at which a chain, a file of roots or a CA's revocation list expires."}
)

// Metrics are counters for Prometheus's textfile collector. Its client library is too large for every
// program to link. Each series has the label "program", because one collector reads the files of many.
type Metrics struct {
	path     func() string // which is empty while there is to be no file
	expiries func() []reload.Expiry

	mu     sync.Mutex
	counts map[Family]map[string]float64 // by the text of the labels

	writing  sync.Mutex
	lastPath string
	last     []byte
}

var allMetrics sync.Map // a set of *Metrics

// NewMetrics returns counters at zero.
func NewMetrics(path func() string, expiries func() []reload.Expiry) *Metrics {
	m := &Metrics{path: path, expiries: expiries, counts: map[Family]map[string]float64{Connections: {}, Refusals: {}, Silent: {}, Reloads: {}}}
	for _, reason := range RefusalReasons {
		m.add(Refusals, 0, "reason", reason)
	}
	m.add(Silent, 0)
	m.add(Reloads, 0, "result", "done")
	m.add(Reloads, 0, "result", "failed")
	allMetrics.Store(m, nil)
	return m
}

// Close writes the file for the last time.
func (m *Metrics) Close() {
	allMetrics.Delete(m)
	m.Write()
}

// Count counts a handshake. No label has a value that a peer can choose.
func (m *Metrics) Count(r report.Report) {
	switch {
	case r.Error == "":
		m.add(Connections, 1, "transport", r.Transport, "group", r.Group,
			"why_classical", string(r.WhyClassical), "why_classical_authentication", string(r.WhyClassicalAuthentication))
	case SentNothing(r):
		m.add(Silent, 1)
	default:
		m.add(Refusals, 1, "reason", WhyRefused(r.Err))
	}
}

// CountReload counts a reload, which has failed if there is an error.
func (m *Metrics) CountReload(err error) {
	if err != nil {
		m.add(Reloads, 1, "result", "failed")
	} else {
		m.add(Reloads, 1, "result", "done")
	}
}

func (m *Metrics) add(family Family, n float64, pairs ...string) {
	series := labels(pairs...)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.counts[family][series] += n
}

var escaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func labels(pairs ...string) string {
	program, _ := buildinfo.Process()
	var all []string
	for pair := range slices.Chunk(append(pairs, "program", program), 2) {
		all = append(all, pair[0]+`="`+escaper.Replace(strings.ToValidUTF8(pair[1], "?"))+`"`)
	}
	slices.Sort(all)
	return strings.Join(all, ",")
}

func (m *Metrics) text() (text []byte) {
	write := func(family Family, kind string, series map[string]float64) {
		text = fmt.Appendf(text, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", family.Name, family.Help, kind)
		for _, name := range slices.Sorted(maps.Keys(series)) {
			text = fmt.Appendf(text, "%s{%s} %.15g\n", family.Name, name, series[name])
		}
	}
	ends := make(map[string]float64)
	for _, e := range m.expiries() {
		ends[labels("kind", e.Kind, "name", e.Name)] = float64(e.At.Unix())
	}
	write(Expiry, "gauge", ends)
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, family := range []Family{Connections, Refusals, Silent, Reloads} {
		write(family, "counter", m.counts[family])
	}
	return text
}

// Write replaces the file whole, if that would change it.
func (m *Metrics) Write() error { return m.WriteAt(m.path()) }

// WriteAt is [Metrics.Write] for a path that is not yet in force.
func (m *Metrics) WriteAt(path string) error {
	if path == "" {
		return nil
	}
	m.writing.Lock()
	defer m.writing.Unlock()
	text := m.text()
	switch info, err := os.Stat(path); {
	case err != nil:
	case !info.Mode().IsRegular(): // such as a device, which we would put a file in the place of
		return fmt.Errorf("%s is not a regular file", path)
	case path == m.lastPath && bytes.Equal(text, m.last):
		return nil
	}
	temporary := filepath.Join(filepath.Dir(path), fmt.Sprintf(".%s.%d", filepath.Base(path), os.Getpid())) // which no collector reads
	os.Remove(temporary)
	file, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	defer os.Remove(temporary)
	_, err = file.Write(text)
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(temporary, path)
	}
	if err == nil {
		m.lastPath, m.last = path, text
	}
	return err
}
