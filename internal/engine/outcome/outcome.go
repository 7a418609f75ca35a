// Package outcome tells callers how a handshake went: as a report, as a
// tls.ConnectionState, and through the observers.
package outcome

import (
	"net"
	"slices"
	"time"

	"github.com/hybridtls/hybridtls/internal/engine/alert"
	"github.com/hybridtls/hybridtls/internal/engine/facts"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/report"
)

// A Runner runs a handshake, and keeps its record.
type Runner interface {
	// Progress returns the record so far, and the settings in force. Those are nil
	// on a server that has yet to choose its config.
	Progress() (*settings.Settings, *facts.Handshake)
}

// A Still is a [Runner] whose record no longer changes.
type Still struct {
	Settings *settings.Settings
	Facts    facts.Handshake
}

func (s *Still) Progress() (*settings.Settings, *facts.Handshake) { return s.Settings, &s.Facts }

// An Outcome is a handshake as its connection sees it. The connection alone writes to it.
type Outcome struct {
	Endpoint settings.Endpoint
	Conn     net.Conn // for addresses; may be nil on QUIC
	Runner   Runner   // nil until the handshake starts

	Started        time.Time
	Sent, Received int64
	Redialed       bool

	// ServerLacks is what a client infers from a server's refusal of its hello.
	ServerLacks report.Reason

	// Unconfirmed is set if crypto/tls was last heard of before the handshake's end.
	Unconfirmed bool

	// Finish sets these.
	Complete bool
	Err      error
	duration time.Duration
}

var notStarted Still

// Progress is [Runner.Progress], also for a handshake that has not started.
func (o *Outcome) Progress() (*settings.Settings, *facts.Handshake) {
	if o.Runner == nil {
		return notStarted.Progress()
	}
	return o.Runner.Progress()
}

// Snapshot returns a copy that does not follow the rest of the handshake.
func (o *Outcome) Snapshot() *Outcome {
	s, h := o.Progress()
	snapshot := *o
	snapshot.Runner = &Still{s, *h}
	return &snapshot
}

// Finish records the end of the handshake and tells the observers. It returns
// err, or the panic of an observer.
func (o *Outcome) Finish(err error) error {
	o.Err, o.Complete = err, err == nil
	if !o.Started.IsZero() {
		o.duration = time.Since(o.Started)
	}
	if panicked := o.notify(); panicked != nil && err == nil {
		o.Err, o.Complete = panicked, false
	}
	return o.Err
}

func (o *Outcome) notify() (err error) {
	options := o.Endpoint.Options
	if len(options.Logs)+len(options.Observers) == 0 && !slices.ContainsFunc(options.Rules, settings.Rules.Records) {
		return nil
	}
	defer alert.Recover(&err)
	r := o.Report()
	for _, log := range options.Logs {
		log(r)
	}
	for _, rules := range options.Rules {
		rules.Record(r)
	}
	for _, observe := range options.Observers {
		observe(r)
	}
	return nil
}
