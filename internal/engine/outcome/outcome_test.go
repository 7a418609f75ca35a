package outcome

import (
	"crypto/tls"
	"testing"

	"github.com/hybridtls/hybridtls/internal/engine/facts"
	"github.com/hybridtls/hybridtls/internal/engine/identity"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/engine/wire"
	"github.com/hybridtls/hybridtls/internal/judge"
	"github.com/hybridtls/hybridtls/internal/stdtls/tlsfield"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/report"
)

func TestReportsCostNothingUnlessAskedFor(t *testing.T) {
	groups := wire.Codes{0x11, 0xEC, 0, 29}
	message := wire.Message{byte(wire.TypeFinished), 0, 0, 0}
	allocations := func(options *settings.Options) float64 {
		e := settings.Endpoint{Options: options}
		s := Must(e.Resolve(new(tls.Config)))
		o, record := new(Outcome), &Still{Settings: s}
		return testing.AllocsPerRun(10, func() {
			*o = Outcome{Endpoint: e, Runner: record}
			record.Facts = facts.Handshake{Version: tls.VersionTLS13, Group: tls.X25519MLKEM768, Offer: facts.NewOffer(groups, nil, options)}
			record.Facts.Messages.Add(message, true)
			Succeed(o.Finish(identity.Confirm(s, record.Facts.ForJudge(s)).Err))
		})
	}
	if n := allocations(&settings.Options{Policy: judge.RequireKeyExchange}); n != 0 {
		t.Errorf("recording a handshake takes %v allocations", n)
	}
	if allocations(&settings.Options{Observers: []func(report.Report){func(report.Report) {}}}) == 0 {
		t.Error("the count misses the report itself")
	}
}

func TestOfCallsOnlyOurOwnExporters(t *testing.T) {
	o, calls := new(Outcome), 0
	var foreign tls.ConnectionState
	tlsfield.StateExporter.Set(&foreign, func(string, []byte, int) ([]byte, error) {
		calls++
		return nil, nil
	})
	if Of(&foreign) != nil || calls != 0 {
		t.Errorf("a foreign exporter was called %d times", calls)
	}
	ours := o.State()
	o.Attach(&foreign)
	if Of(&ours) != o || Of(&foreign) != o {
		t.Error("a state of ours does not lead to its outcome")
	}
}
