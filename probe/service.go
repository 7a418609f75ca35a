package probe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/time/rate"

	"github.com/hybridtls/hybridtls/internal/dial"
)

// examine probes each address of a target, and lets the worst decide.
func examine(ctx context.Context, addr string, opts Options, pace *rate.Limiter) Result {
	t, err := parseTarget(addr, opts.QUIC)
	if err != nil {
		p := prober{Options: opts, result: newResult(strings.Trim(quote(addr), `"`))}
		p.conclude(Unreachable, "No handshake was possible: "+err.Error(), "Correct the target.")
		p.rule()
		return p.result
	}
	var addrs []netip.AddrPort
	if opts.Proxy == nil {
		lookup, cancel := context.WithTimeout(ctx, cmp.Or(opts.Timeout, defaultTimeout))
		addrs, err = dial.Addresses(lookup, "tcp", t.addr())
		cancel()
	}
	if len(addrs) < 2 { // a look-up that has failed is tried again with each dial
		p := examineOne(ctx, t, t.addr(), opts, pace)
		if err != nil && p.result.Address != "" {
			p.cannotTell("its addresses could not be listed: " + err.Error())
		}
		return p.result
	}
	all := make([]*prober, len(addrs))
	var running sync.WaitGroup
	slots := make(chan struct{}, 4)
	for i, a := range addrs {
		slots <- struct{}{}
		running.Go(func() {
			all[i] = examineOne(ctx, t, a.String(), opts, pace)
			<-slots
		})
	}
	running.Wait()
	return merge(all)
}

// noRoute returns the error of an address to which this machine cannot send. It sends nothing.
func noRoute(addr string) error {
	if _, err := netip.ParseAddrPort(addr); err != nil {
		return nil
	}
	conn, err := net.Dial("udp", addr)
	if err == nil {
		conn.Close()
	}
	if slices.ContainsFunc([]error{syscall.ENETUNREACH, syscall.EAFNOSUPPORT, syscall.EADDRNOTAVAIL}, func(code error) bool { return errors.Is(err, code) }) {
		return err
	}
	return nil
}

// worstFirst orders the verdicts of machines that have answered.
var worstFirst = []Verdict{Unreachable, Intolerant, Classical, Inconclusive, PostQuantum}

func merge(all []*prober) Result {
	silent := func(p *prober) bool { return p.result.Address == "" }
	live := slices.DeleteFunc(slices.Clone(all), silent)
	if len(live) == 0 {
		live = all[:1]
	}
	worst := slices.MinFunc(live, func(a, b *prober) int {
		return cmp.Or(slices.Index(worstFirst, a.result.Verdict)-slices.Index(worstFirst, b.result.Verdict), len(b.result.Unmet)-len(a.result.Unmet))
	})
	r := &worst.result
	outline := r.outline()
	for _, p := range all {
		switch other := &p.result; {
		case p == worst:
		case silent(p):
			// Clients pass over an address at which nothing listens. Any other may serve those who can reach it.
			worst.find(fmt.Sprintf("Its address %s could not be probed. %s", p.address, other.Summary))
			if !p.refused && !netip.MustParseAddrPort(p.address).Addr().IsLoopback() {
				worst.cannotTell("its address " + p.address + " could not be probed")
			}
		default:
			if other.outline() != outline {
				worst.find(fmt.Sprintf("Its addresses differ, and the worst decides: %s is %s, and %s is %s.", worst.address, outline, p.address, other.outline()))
			}
			r.absorb(other)
		}
		if !silent(p) {
			r.Addresses = append(r.Addresses, p.address)
		}
	}
	return *r
}

func (r *Result) outline() string {
	text := fmt.Sprintf("%s with [%s]", r.Verdict, strings.Join(slices.Concat(r.Versions, r.Groups, r.Signatures), ", "))
	if len(r.Chain) > 0 {
		text += fmt.Sprintf(" and the certificate %.16s", r.Chain[0].SHA256)
	}
	return text
}

// absorb keeps r from claiming for the service what another of its machines lacks.
func (r *Result) absorb(other *Result) {
	addNew := func(list []string, more []string, prefix string) []string {
		for _, text := range more {
			if !slices.Contains(list, text) {
				list = append(list, prefix+text)
			}
		}
		return list
	}
	at := "At " + other.Address + ": "
	r.Findings, r.Unmet, r.Untested = addNew(r.Findings, other.Findings, at), addNew(r.Unmet, other.Unmet, at), addNew(r.Untested, other.Untested, "")
	r.Versions, r.Groups, r.Signatures = addNew(r.Versions, other.Versions, ""), addNew(r.Groups, other.Groups, ""), addNew(r.Signatures, other.Signatures, "")
	r.Met, r.PostQuantumAuthentication = r.Met && other.Met, r.PostQuantumAuthentication && other.PostQuantumAuthentication
	r.KeyExchangeStep, r.CertificateStep = lower(r.KeyExchangeStep, other.KeyExchangeStep), lower(r.CertificateStep, other.CertificateStep)
	trusted := append([]bool{other.Trusted}, other.OtherChainsTrusted...)
	for i, chain := range append([][]Certificate{other.Chain}, other.OtherChains...) {
		same := func(known []Certificate) bool {
			return slices.EqualFunc(known, chain, func(a, b Certificate) bool { return a.SHA256 == b.SHA256 })
		}
		if len(chain) > 0 && !same(r.Chain) && !slices.ContainsFunc(r.OtherChains, same) {
			r.OtherChains, r.OtherChainsTrusted = append(r.OtherChains, chain), append(r.OtherChainsTrusted, trusted[i])
		}
	}
	r.Trusted = r.Trusted && other.Trusted
}

func lower(a, b Step) Step {
	order := []Step{StepClassical, StepUnknown, StepOffers, StepEnforces}
	return order[min(slices.Index(order, a), slices.Index(order, b))]
}
