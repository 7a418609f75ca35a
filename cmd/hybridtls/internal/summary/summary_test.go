package summary

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hybridtls/hybridtls/cmd/hybridtls/internal/daemon"
	"github.com/hybridtls/hybridtls/internal/judge"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testenv"
	"github.com/hybridtls/hybridtls/report"
)

var reports = []report.Report{
	{Role: "server", RemoteAddr: "192.0.2.1:1000", PostQuantumKeyExchange: true, PostQuantumAuthentication: true},
	{Role: "server", RemoteAddr: "192.0.2.2:1000", WhyClassical: report.PeerNoHybrid, PostQuantumAuthentication: true},
	{Role: "server", RemoteAddr: "192.0.2.2:1001", WhyClassical: report.PeerNoHybrid, PostQuantumAuthentication: true,
		ServerName: "x\x00\" post_quantum_key_exchange=true transport=tcp error=forged {\"a\":1}\n"},
	{Role: "server", RemoteAddr: "192.0.2.3:1000", PeerSubject: "CN=old laptop", WhyClassical: report.PeerTLS12, WhyClassicalAuthentication: report.PeerTLS12},
	{Role: "client", RemoteAddr: "192.0.2.4:443", ServerName: "api.example", PostQuantumKeyExchange: true, WhyClassicalAuthentication: report.PeerCertificate},
	{Role: "server", RemoteAddr: "192.0.2.5:1000", WhyClassical: report.PeerNoHybrid, Error: "read tcp 192.0.2.9:443->192.0.2.5:1000: reset"},
}

// formats are the ways in which a report is written. Each returns one line.
var formats = map[string]func(report.Report) string{
	"serve":         writer(func(w io.Writer, r report.Report) { flat(daemon.NewLogger(w, false), r) }),
	"serve in JSON": writer(func(w io.Writer, r report.Report) { flat(daemon.NewLogger(w, true), r) }),
	"reports":       writer(func(w io.Writer, r report.Report) { json.NewEncoder(w).Encode(r) }),
	"a program": writer(func(w io.Writer, r report.Report) {
		slog.New(slog.NewTextHandler(w, nil)).Info("hello", "error", "its own", "tls", r, "role", "its own")
	}),
	"a program in JSON": writer(func(w io.Writer, r report.Report) { slog.New(slog.NewJSONHandler(w, nil)).Info("hello", "tls", r) }),
}

func flat(log *slog.Logger, r report.Report) {
	log.LogAttrs(context.Background(), slog.LevelInfo, "connection", r.LogValue().Group()...)
}

func writer(write func(io.Writer, report.Report)) func(report.Report) string {
	return func(r report.Report) string {
		var line strings.Builder
		r.Transport = "tcp"
		write(&line, r)
		return line.String()
	}
}

func jsonLine(value any) string { return string(Must(json.Marshal(value))) + "\n" }

var wrappers = map[string]func(line string) string{
	"nothing":  func(line string) string { return line },
	"Windows":  func(line string) string { return strings.ReplaceAll(line, "\n", "\r\n") },
	"syslog":   func(line string) string { return "Jan 02 host hybridtls[1]: " + line },
	"a label":  func(line string) string { return "pod=web {a=b} " + line },
	"Docker":   func(line string) string { return jsonLine(map[string]string{"log": line, "stream": "stderr"}) },
	"journald": func(line string) string { return jsonLine(map[string]string{"_PID": "1", "MESSAGE": line}) },
	"journald's bytes": func(line string) string {
		return jsonLine(map[string][]rune{"MESSAGE": []rune(line)})
	},
	"Kubernetes": func(line string) string {
		const at = "2030-01-01T00:00:00.1Z "
		return at + "stderr P " + line[:9] + "\n" + at + "stdout F \n" + at + "stderr F " + line[9:]
	},
}

func zipped(text string) string {
	var packed strings.Builder
	w := gzip.NewWriter(&packed)
	io.WriteString(w, text)
	w.Close()
	return packed.String()
}

func TestEveryFormatGivesTheSameSum(t *testing.T) {
	want := Summary{
		Handshakes: 5, Failures: 1, OtherLines: 1, entries: 5,
		Failed: Tally[string]{"read tcp: reset": {"192.0.2.5": 1}},
		KeyExchange: Share{2, Tally[report.Reason]{
			report.PeerNoHybrid: {"192.0.2.2": 2}, report.PeerTLS12: {"CN=old laptop at 192.0.2.3": 1},
		}},
		Authentication: Share{3, Tally[report.Reason]{
			report.PeerTLS12: {"CN=old laptop at 192.0.2.3": 1}, report.PeerCertificate: {"api.example:443": 1},
		}},
	}
	for format, line := range formats {
		for wrapper, wrap := range wrappers {
			log := wrap("listening on 127.0.0.1:1\n")
			for _, r := range reports {
				log += wrap(line(r))
			}
			torn := wrap(line(reports[1]))[:90]
			for i, file := range []string{log, "\ufeff" + log, zipped(log), strings.Repeat("\x00", 200_000) + log, log + torn} {
				var got Summary
				got.Add("log", strings.NewReader(file))
				if got.OtherLines = min(got.OtherLines, 1); !reflect.DeepEqual(got, want) {
					t.Errorf("%s in %s, file %d: %+v", format, wrapper, i, got)
				}
			}
		}
	}
}

func answer(policy judge.Policy, logs ...string) (Answer, *Summary) {
	s := &Summary{Trials: []*Trial{Enforce("", policy, nil, time.Now())}}
	for _, log := range logs {
		s.Add("log", strings.NewReader(log))
	}
	s.Finish()
	return s.Trials[0].Answer, s
}

func TestNothingUnreadGetsAYes(t *testing.T) {
	good, bad := formats["reports"](reports[0]), formats["reports"](reports[1])
	if got, _ := answer(judge.RequireAll, good+`{"event":"start","in_force":{}}`+"\n"+good); got != Yes {
		t.Fatalf("the control gets %s", got)
	}
	for name, logs := range map[string][]string{
		"an empty file":         {good, ""},
		"a record of loss":      {good + `{"time":"2030-01-01T00:00:00Z","event":"lost","lost":3}` + "\n"},
		"journald's loss":       {good + "Jan 02 host systemd-journald[1]: Suppressed 9 messages from app.service\n"},
		"a withheld message":    {good + `{"MESSAGE":null}` + "\n"},
		"a cut archive":         {zipped(good + good)[:len(zipped(good+good))-4]},
		"an appended archive":   {good + zipped(bad)},
		"zeros in the middle":   {good + "\x00\x00\x00" + good},
		"two on a line":         {good + bad[:200] + good},
		"lines that end in CR":  {good + strings.ReplaceAll(bad+bad, "\n", "\r")},
		"a line over the limit": {good + strings.Repeat("x", MaxLine+1)},
		"the end of a line":     {bad[200:] + good},
		"a policy's refusal":    {good + formats["reports"](report.Report{Error: (&judge.Refusal{}).Error()})},
	} {
		if got, _ := answer(judge.RequireKeyExchange, logs...); got != CannotTell {
			t.Errorf("%s: %s", name, got)
		}
	}
	weak := reports[0]
	weak.PostQuantumAuthentication, weak.WhyClassicalAuthentication = false, report.PeerCertificate
	weak.Ratings = report.Ratings{KeyExchange: "post-quantum", Own: "post-quantum", Peer: "classical"}
	for format, write := range formats {
		line := write(weak)
		for end := max(1, strings.Index(line, "role=server")+len("role=")) * min(1, strings.Count(line, "=")); end < len(line); end++ {
			if got, _ := answer(judge.RequireAll, good+line[:max(1, end)]+"\n"); got == Yes {
				t.Errorf("%s: yes for %s", format, line[:end])
			}
		}
	}
}

func TestSinceExcusesOnlyEarlierDamage(t *testing.T) {
	at := func(year string) string {
		return `{"time":"` + year + `-01-01T00:00:00Z",` + formats["reports"](reports[0])[1:]
	}
	old, recent, damaged := at("2020"), at("2030"), at("2030")[:90]+"\n"
	for log, gaps := range map[string]int{damaged + old + recent: 0, old + damaged + recent: 1, recent + damaged + old: 1} {
		s := Summary{Since: time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)}
		if s.Add("log", strings.NewReader(log)); len(s.Gaps) != gaps || s.LeftOut != 1 {
			t.Errorf("%+v from\n%s", s, log)
		}
	}
}

func TestStoredLogs(t *testing.T) {
	for name, want := range map[string][3]Answer{"reports1.jsonl": {Yes, Yes, CannotTell}, "reports2.jsonl": {Yes, Yes, CannotTell}} {
		log := string(Must(os.ReadFile(filepath.Join(testenv.Root(), "testdata", "stored", name))))
		for i, policy := range []judge.Policy{judge.RequireKeyExchange, judge.RequireAll, judge.RequireCNSA2} {
			if got, s := answer(policy, log); got != want[i] || s.Handshakes != 1 || s.Gaps != nil {
				t.Errorf("%s under %d: %s, from %+v", name, policy, got, s)
			}
		}
	}
}

func TestTalliesAreBounded(t *testing.T) {
	var s Summary
	for i := range maxEntries + 10 {
		s.count(&report.Report{RemoteAddr: fmt.Sprintf("[2001:db8::%x:%x]:1", i>>16, i&0xffff), Error: fmt.Sprint(i)})
	}
	var sum int64
	for _, cause := range s.Failed.Causes() {
		sum += cause.Handshakes
	}
	if s.entries != maxEntries || len(s.Failed) != maxCauses+1 || sum != s.Failures {
		t.Errorf("%d entries and %d causes count %d of %d", s.entries, len(s.Failed), sum, s.Failures)
	}
}

// BenchmarkMillionReports reads whole lines of a rebuilt program's, each from a classical peer of its own.
func BenchmarkMillionReports(b *testing.B) {
	stored := Must(os.ReadFile(filepath.Join(testenv.Root(), "testdata", "stored", "reports2.jsonl")))
	var r report.Report
	Succeed(json.Unmarshal(slices.Collect(bytes.Lines(stored))[1], &r))
	r.Role, r.RemoteAddr, r.WhyClassical, r.PostQuantumKeyExchange, r.Ratings.KeyExchange = "server", "PEER", report.PeerNoHybrid, false, "classical"
	r.Ratings.Own = r.Ratings.Peer // a server always has a chain
	for _, format := range []string{"reports", "serve"} {
		before, after, _ := strings.Cut(formats[format](r), "PEER")
		b.Run(format, func(b *testing.B) {
			for b.Loop() {
				log, w := io.Pipe()
				go func() {
					buffered := bufio.NewWriterSize(w, 64<<10)
					for i := range 1_000_000 {
						fmt.Fprintf(buffered, "%s10.%d.%d.%d:1%s", before, i>>16, byte(i>>8), byte(i), after)
					}
					w.CloseWithError(buffered.Flush())
				}()
				s := Summary{Trials: []*Trial{Enforce("", judge.RequireAll, nil, time.Now())}}
				if s.Add("log", log); s.Handshakes != 1_000_000 {
					b.Fatal(s.Gaps)
				}
			}
			var memory runtime.MemStats
			runtime.ReadMemStats(&memory)
			b.ReportMetric(float64(memory.Sys)/1e6, "MB")
		})
	}
}

func FuzzAdd(f *testing.F) {
	f.Add(`{"tls":{"post_quantum_key_exchange":true}}` + "\ntransport=tcp post_quantum_key_exchange=false why_classical=\"a\" duration_ms=1")
	f.Fuzz(func(t *testing.T, log string) {
		_, s := answer(judge.RequireAll, log)
		sum := s.KeyExchange.PostQuantum
		for _, cause := range s.KeyExchange.Classical.Causes() {
			sum += cause.Handshakes
		}
		if sum != s.Handshakes {
			t.Errorf("%+v does not add up", s)
		}
	})
}
