package outcome

import (
	"crypto/tls"
	"testing"

	"github.com/hybridtls/hybridtls/internal/settings"
	"github.com/hybridtls/hybridtls/internal/wire"
	"github.com/hybridtls/hybridtls/report"
)

func TestReportsCostNothingUnlessAskedFor(t *testing.T) {
	hello := &wire.ClientHello{Groups: wire.Codes{0x11, 0xEC, 0, 29}}
	message := wire.Message{byte(wire.TypeFinished), 0, 0, 0}
	allocations := func(options *settings.Options) float64 {
		o := new(Outcome)
		return testing.AllocsPerRun(10, func() {
			*o = Outcome{Settings: settings.Settings{Options: options}, Version: tls.VersionTLS13, Group: tls.X25519MLKEM768}
			o.NoteOffer(hello)
			o.NoteMessage(message, true)
			if err := o.Finish(o.Enforce()); err != nil {
				t.Fatal(err)
			}
		})
	}
	if n := allocations(&settings.Options{Policy: settings.RequireKeyExchange}); n != 0 {
		t.Errorf("recording a handshake takes %v allocations", n)
	}
	if allocations(&settings.Options{Observers: []func(report.Report){func(report.Report) {}}}) == 0 {
		t.Error("the count misses the report itself")
	}
}
