package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/hybridtls/hybridtls/ciphers"
	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/kex/classical"
	"github.com/hybridtls/hybridtls/kex/x25519kyber"
	"github.com/hybridtls/hybridtls/quicext"
	"github.com/hybridtls/hybridtls/sig"
)

// Run measures the plan, one row after another. A handshake that fails is
// counted in its row, and a case that this build cannot run is listed as
// skipped: neither is an error. If ctx ends, Run returns the finished rows
// together with its error.
func Run(ctx context.Context, plan Plan) (*Results, error) {
	if err := plan.Validate(); err != nil {
		return nil, err
	}
	plan.Handshakes = cmp.Or(plan.Handshakes, 50)
	plan.Networks = orDefault(plan.Networks, Network{})
	r := &runner{Plan: plan, results: &Results{Format: Format, Environment: describeEnvironment(&plan), Rows: []Row{}}}
	setups, err := r.setups()
	if err != nil {
		return nil, err
	}
	r.total = len(setups) * len(r.Networks) * r.Handshakes
	r.advance(0)
	for _, s := range setups {
		if s.remote != nil {
			r.measureRemote(ctx, s)
		} else {
			r.measureLocal(ctx, s)
		}
		if ctx.Err() != nil {
			r.results.Interrupted = true
			return r.results, ctx.Err()
		}
	}
	return r.results, r.measureSuites(ctx)
}

type runner struct {
	Plan
	results *Results

	mu          sync.Mutex
	done, total int
}

func (r *runner) advance(handshakes int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.done += handshakes
	if r.Progress != nil {
		r.Progress(r.done, r.total)
	}
}

// setups configures every case, so that a mistake shows before anything runs.
func (r *runner) setups() (setups []*setup, err error) {
	var anySuite ciphers.Suite
	var ecdsa *Certificate // stays nil for a remote server
	if r.Remote == nil {
		if ecdsa, err = GenerateCertificate(sig.ECDSAP256()); err != nil {
			return nil, err
		}
	}
	for _, transport := range orDefault(r.Transports, TCP, QUIC) {
		for _, mode := range orDefault(r.Modes, Full) {
			add := func(group hybrid.Group, suite ciphers.Suite, cert *Certificate, baseline, plain bool) {
				c := Case{Transport: transport, Group: group.Name, Suite: suite.Name, Mode: mode, Baseline: baseline}
				if cert != nil {
					c.Certificate = cert.name
				}
				if !baseline {
					c.Savings = r.Savings
				}
				if transport == TCP {
					c.HelloSize = 0
				}
				setups = append(setups, &setup{Case: c, group: group, suite: suite, cert: cert, remote: r.Remote, plain: plain})
			}
			if !r.NoBaseline {
				add(classical.X25519(), anySuite, ecdsa, true, true)
				add(x25519kyber.X25519MLKEM768(), anySuite, ecdsa, true, true)
				if transport == TCP || quicext.Hooked() {
					add(classical.X25519(), anySuite, ecdsa, true, false)
				}
			}
			for _, group := range r.Groups {
				for _, cert := range orDefault(r.Certificates, ecdsa) {
					for _, suite := range orDefault(r.Suites, anySuite) {
						add(group, suite, cert, false, false)
					}
				}
			}
		}
	}
	var runnable []*setup
	for _, s := range setups {
		switch err := s.configure(); {
		case errors.Is(err, quicext.ErrNotHooked), errors.Is(err, settings.ErrTCPOnly):
			r.results.Skipped = append(r.results.Skipped, Skipped{s.Case, errors.Is(err, quicext.ErrNotHooked), err.Error()})
		case err != nil:
			return nil, fmt.Errorf("bench: %v: %w", s.Case, err)
		default:
			runnable = append(runnable, s)
		}
	}
	return runnable, nil
}

// measureLocal adds a row for each network.
func (r *runner) measureLocal(ctx context.Context, s *setup) {
	// If either of these fails, so do the row's handshakes, which give the cause.
	if s.Mode == Resumed {
		s.overLink(ctx, attempt{timeout: Network{}.patience(), priming: true})
	}
	cost, _ := s.measureCost(ctx)
	if !s.Baseline {
		r.timePrimitives(ctx, s)
	}
	references, remedies := make(map[int]sample), make(map[int][]Remedy) // by MTU
	for _, network := range r.Networks {
		network.MTU = network.mtu()
		if s.Transport == QUIC && network.MTU < minQUICMTU {
			reason := fmt.Sprintf("QUIC needs an MTU of %d, and the link's is %d", minQUICMTU, network.MTU)
			r.results.Skipped = append(r.results.Skipped, Skipped{Case: s.Case, Reason: reason})
			r.advance(r.Handshakes)
			continue
		}
		b := batch{setup: s, cost: cost}
		reference, known := references[network.MTU]
		if !known {
			reference = b.reference(ctx, network.MTU)
			references[network.MTU] = reference
			if s.cert.own && s.Mode != Resumed && reference.headroom != nil {
				remedies[network.MTU] = s.remedies(ctx, cost, network.MTU, reference)
			}
		}
		timeout := cmp.Or(r.Timeout, network.patience())
		samples, repeated := b.measure(ctx, attempt{network: network, seed: r.Seed, timeout: timeout}, r.Handshakes, r.advance)
		if ctx.Err() != nil {
			return
		}
		row := Row{
			Case: s.Case, Network: &network, OwnCertificate: s.cert.own, Repeated: repeated,
			Messages: reference.report.Messages, RoundTrips: reference.roundTrips, Headroom: reference.headroom,
			ClientWaits: reference.clientWaits, ClientHeadroom: reference.clientHeadroom, Remedies: remedies[network.MTU],
			ClientCPUMS: milliseconds(cost.client), ServerCPUMS: milliseconds(cost.server), HandshakesPerSecond: cost.perSecond,
		}
		row.tally(samples, timeout)
		r.results.Rows = append(r.results.Rows, row)
	}
}

// timePrimitives times those of a case's algorithms that are new.
func (r *runner) timePrimitives(ctx context.Context, s *setup) {
	add := func(algorithm string, measure func() []Primitive) {
		if slices.ContainsFunc(r.results.Primitives, func(p Primitive) bool { return p.Algorithm == algorithm }) {
			return
		}
		primitives := measure()
		if ctx.Err() == nil {
			r.results.Primitives = append(r.results.Primitives, primitives...)
		}
	}
	add(s.group.Name, func() []Primitive { return timeGroup(ctx, s.group) })
	add(s.cert.scheme.Name(), func() []Primitive { return timeScheme(ctx, s.cert) })
}

// measureSuites finds the bulk rates. They are this machine's, so beside a remote server it takes only named suites.
func (r *runner) measureSuites(ctx context.Context) error {
	if r.Remote != nil && len(r.Suites) == 0 {
		return nil
	}
	for _, suite := range orDefault(r.Suites, ciphers.Default()...) {
		bulk := measureBulk(ctx, suite)
		if r.results.Interrupted = ctx.Err() != nil; r.results.Interrupted {
			return ctx.Err()
		}
		r.results.Bulk = append(r.results.Bulk, bulk)
	}
	return nil
}

// measureRemote adds one row.
func (r *runner) measureRemote(ctx context.Context, s *setup) {
	timeout := cmp.Or(r.Timeout, Network{}.patience())
	connect := func(priming bool) sample {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		return s.toRemote(ctx, &exchange{priming: priming})
	}
	row := Row{Case: s.Case}
	var samples []sample
	for range r.Handshakes {
		if s.Mode == Resumed {
			// A real server may accept each ticket only once.
			s.ticket.empty()
			connect(true)
		}
		result := connect(false)
		if ctx.Err() != nil {
			return
		}
		if result.err == nil {
			row.Certificate, row.Messages, row.RoundTrips = result.report.Signature, result.report.Messages, result.roundTrips
		}
		samples = append(samples, result)
		r.advance(1)
	}
	row.Certificate = cmp.Or(row.Certificate, "unknown")
	row.tally(samples, timeout)
	r.results.Rows = append(r.results.Rows, row)
}
