package report_test

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"strings"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/report"
)

func TestFixedJSONFields(t *testing.T) {
	text, _ := json.Marshal(report.Report{})
	for field := range strings.FieldsSeq(`transport version group cipher_suite signature alpn resumed retried post_quantum_key_exchange
		post_quantum_authentication why_classical bytes_sent bytes_received duration_ms`) {
		if !bytes.Contains(text, []byte(`"`+field+`":`)) {
			t.Errorf("an empty report lacks %s", field)
		}
	}
}

func TestLogUsesTheJSONNames(t *testing.T) {
	r := report.Report{
		Transport: "quic", Version: "v", Group: "g", CipherSuite: "c", Signature: "s", ClientSignature: "cs", ALPN: "a\n", Resumed: true,
		EarlyData: true, WhyClassical: report.PeerNoHybrid, WhyClassicalAuthentication: report.OwnCertificate, BytesSent: 1, BytesReceived: 2,
		DurationMS: 1.5, Role: "server", RemoteAddr: "r", ServerName: "n", PeerSubject: "p", Engine: "e", Redialed: true,
		OfferedGroups: []string{"x"}, OfferedSignatures: []string{"y"}, Error: "failed",
	}
	var line bytes.Buffer
	slog.New(slog.NewJSONHandler(&line, nil)).Info("", "tls", r)
	var logged struct{ TLS report.Report }
	Succeed(json.Unmarshal(line.Bytes(), &logged))
	got, _ := json.Marshal(logged.TLS)
	if want, _ := json.Marshal(r); !bytes.Equal(got, want) {
		t.Errorf("logged %s\nwant %s", got, want)
	}
}
