package summary

import (
	"bytes"
	"encoding/json"
	"io"
	"log/slog"
	"reflect"
	"strings"
	"testing"

	"github.com/hybridtls/hybridtls/cmd/hybridtls/internal/daemon"
	"github.com/hybridtls/hybridtls/report"
)

var reports = []report.Report{
	{Role: "server", RemoteAddr: "192.0.2.1:1000", PostQuantumKeyExchange: true, PostQuantumAuthentication: true},
	{Role: "server", RemoteAddr: "192.0.2.2:1000", WhyClassical: report.PeerNoHybrid, PostQuantumAuthentication: true},
	{Role: "server", RemoteAddr: "192.0.2.2:1001", WhyClassical: report.PeerNoHybrid, PostQuantumAuthentication: true,
		ServerName: "x\x00\" post_quantum_key_exchange=true error=forged {\n"},
	{Role: "server", RemoteAddr: "192.0.2.3:1000", PeerSubject: "CN=old laptop", WhyClassical: report.PeerTLS12, WhyClassicalAuthentication: report.PeerTLS12},
	{Role: "client", RemoteAddr: "192.0.2.4:443", ServerName: "api.example", PostQuantumKeyExchange: true, WhyClassicalAuthentication: report.PeerCertificate},
	{Role: "server", RemoteAddr: "192.0.2.5:1000", WhyClassical: report.PeerNoHybrid, Error: "refused"},
}

func TestEveryFormatGivesTheSameSum(t *testing.T) {
	want := Summary{
		Handshakes: 5, Failures: 1, OtherLines: 1, DamagedLines: 1,
		KeyExchange: Share{2, map[report.Reason]map[string]int64{
			report.PeerNoHybrid: {"192.0.2.2": 2}, report.PeerTLS12: {"CN=old laptop at 192.0.2.3": 1},
		}},
		Authentication: Share{3, map[report.Reason]map[string]int64{
			report.PeerTLS12: {"CN=old laptop at 192.0.2.3": 1}, report.PeerCertificate: {"api.example:443": 1},
		}},
	}
	flat := func(asJSON bool) func(io.Writer, report.Report) {
		return func(w io.Writer, r report.Report) {
			daemon.NewLogger(w, asJSON).LogAttrs(t.Context(), slog.LevelInfo, "connection", r.LogValue().Group()...)
		}
	}
	for name, write := range map[string]func(io.Writer, report.Report){
		"serve":         flat(false),
		"serve in JSON": flat(true),
		"a journal":     func(w io.Writer, r report.Report) { io.WriteString(w, "Jan 02 host hybridtls[1]: "); flat(true)(w, r) },
		"reports":       func(w io.Writer, r report.Report) { json.NewEncoder(w).Encode(r) },
		"a program":     func(w io.Writer, r report.Report) { slog.New(slog.NewJSONHandler(w, nil)).Info("hello", "tls", r) },
	} {
		log := bytes.NewBufferString("\ufefflistening on 127.0.0.1:1\r\n")
		for _, r := range append(reports, reports[0]) {
			r.Transport = "tcp"
			write(log, r)
		}
		log.Truncate(bytes.LastIndex(log.Bytes(), []byte("bytes_sent")))
		var got Summary
		if err := got.Add(log); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %+v, and %v", name, got, err)
		}
	}
	if causes := want.KeyExchange.Causes(); want.KeyExchange.Ready() || causes[0].Reason != report.PeerNoHybrid || causes[0].Handshakes != 2 {
		t.Errorf("%+v", causes)
	}
}

func TestLongLine(t *testing.T) {
	if err := new(Summary).Add(strings.NewReader(strings.Repeat("x", MaxLine+1))); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Error(err)
	}
}

func FuzzAdd(f *testing.F) {
	f.Add(`{"tls":{"post_quantum_key_exchange":true}}` + "\npost_quantum_key_exchange=false why_classical=\"a\" duration_ms=1")
	f.Fuzz(func(t *testing.T, log string) {
		var s Summary
		s.Add(strings.NewReader(log))
		sum := s.KeyExchange.PostQuantum
		for _, cause := range s.KeyExchange.Causes() {
			sum += cause.Handshakes
		}
		if sum != s.Handshakes {
			t.Errorf("%+v does not add up", s)
		}
	})
}
