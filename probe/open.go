package probe

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"slices"
	"syscall"

	"github.com/quic-go/quic-go"

	"github.com/hybridtls/hybridtls/internal/starttls"
)

// open looks for a small hello that the server accepts, and makes it the control.
// If there is none, it gives the verdict.
func (p *prober) open() (a answer, ok bool) {
	var best answer // the failure that tells most
	for round := range p.backOff() {
		settled := true
		for _, h := range p.openers() {
			if a = p.try(h); a.fate == accepted {
				p.control = h
				return a, true
			}
			if a.fate >= best.fate {
				best = a
			}
			settled = settled && (a.saysNo() || !mayPass(a, round))
			if _, foreign := errors.AsType[starttls.ForeignError](a.err); foreign || a.fate <= unsent {
				break
			}
			// QUIC repeats its hello by itself. On TCP, an old server may hang on all but the last opener.
			if p.target.quic && a.timedOut() && best.fate < declined {
				break
			}
		}
		if a.fate == ours {
			p.unfinished(a.err)
			return a, false
		}
		if round == 0 && best.fate < declined && p.redirect(best) {
			return a, false
		}
		if settled {
			break
		}
	}
	p.explain(best)
	return a, false
}

// openers are what a classical client sends, the same with every group, and what
// a client sends that has never heard of TLS 1.3.
func (p *prober) openers() []hello {
	small := p.small()
	rare := hello{groups: slices.Concat(small.groups, without(p.offered, small.groups)), shares: small.shares}
	if p.target.quic {
		return []hello{small, rare}
	}
	return []hello{small, rare, {groups: small.groups, newest: tls.VersionTLS12}}
}

// mayPass reports whether a failure could be gone after a pause.
func mayPass(a answer, round int) bool {
	_, foreign := errors.AsType[starttls.ForeignError](a.err)
	_, unknownName := errors.AsType[*net.DNSError](a.err)
	call, _ := errors.AsType[*net.OpError](a.err)
	switch {
	case foreign, a.timedOut(), errors.Is(a.err, starttls.ErrNotOffered), errors.Is(a.err, starttls.ErrEarlyText), errors.Is(a.err, starttls.ErrTooLong):
		return false
	case unknownName, call != nil && call.Op == "dial":
		return round == 0
	}
	return true
}

// redirect gives the verdict on a server that speaks something other than what
// the target says, if it is something that we know.
func (p *prober) redirect(a answer) bool {
	scheme := ""
	if foreign, ok := errors.AsType[starttls.ForeignError](a.err); ok {
		if protocol := starttls.Recognize(foreign.Greeting); protocol != nil {
			scheme = protocol.Name
		}
	}
	if scheme == "" && !p.target.quic && p.result.Address != "" {
		scheme = p.guess(a)
	}
	if scheme == "" {
		return false
	}
	p.conclude(Inconclusive, "It speaks "+scheme+", and was not probed in that way.", "Probe "+p.target.as(scheme)+" instead.")
	return true
}

// guess tries the ways in which a client speaks first, and returns the scheme of one that is understood.
func (p *prober) guess(a answer) string {
	other := *p
	if p.target.startTLS != nil {
		if other.target.startTLS = nil; !errors.Is(a.err, starttls.ErrNotOffered) && other.try(p.small()).fate >= declined {
			return "tls"
		}
		return ""
	}
	for _, protocol := range starttls.Protocols {
		if other.target.startTLS = protocol; !protocol.Greets && !a.timedOut() && other.understands() {
			return protocol.Name
		}
	}
	return ""
}

func (p *prober) understands() bool {
	if p.pace.Wait(p.ctx) != nil {
		return false
	}
	ctx, cancel := context.WithTimeout(p.ctx, p.Timeout)
	defer cancel()
	conn, err := p.connect(ctx)
	if err == nil {
		conn.Close()
	}
	return err == nil || errors.Is(err, starttls.ErrNotOffered)
}

// explain gives the verdict on a server that has accepted no hello.
func (p *prober) explain(a answer) {
	p.result.Hellos = map[string]bool{"small": false, "large": false}
	cause := a.err.Error()
	p.refused = errors.Is(a.err, syscall.ECONNREFUSED)
	fault, _ := errors.AsType[*quic.TransportError](a.err)
	switch {
	case a.fate == declined && !p.canName():
		p.conclude(Inconclusive, "It speaks TLS, and turned down every hello: "+cause,
			"Try the server name or the application protocol that it expects, or a build by go tool hybridgo, which offers every algorithm.")
	case a.fate == declined:
		p.conclude(Inconclusive, "It speaks TLS, and turned down every hello: "+cause, "Try the server name or the application protocol that it expects.")
	case errors.Is(a.err, starttls.ErrTurnedAway), fault != nil:
		p.unfinished(a.err)
	case errors.Is(a.err, starttls.ErrBrokeOff):
		p.conclude(Inconclusive, "It did not say whether it has TLS: "+cause, "Probe it again with a longer timeout, or from an address that it does not limit.")
	case errors.Is(a.err, starttls.ErrEarlyText):
		p.conclude(Inconclusive, "No handshake was safe to begin: "+cause, "Find what writes to the connection after the server has agreed to TLS.")
	case errors.Is(a.err, starttls.ErrNotOffered):
		p.conclude(Unreachable, "It answers in plain text only: "+cause, "Enable TLS on the server, or find the device that hides it.")
	case p.target.quic:
		p.conclude(Unreachable, "No handshake was possible: "+cause, "Check the address, that the service speaks QUIC, and that no firewall drops UDP.")
	default:
		p.conclude(Unreachable, "No handshake was possible: "+cause, "Check the address, the port and any firewall, and that the service speaks TLS.")
	}
}
