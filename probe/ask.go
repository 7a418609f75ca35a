package probe

import (
	"cmp"
	"iter"
	"time"
)

// A server that closes a connection may mean "not this hello", or "not now". To
// tell which, the question is repeated between controls, which are hellos that the
// server is known to accept. After a failure, each Q must fail and each C must pass.
// No steady limit both passes two connections in a row and stops two in a row.
const proof = "CQQCC"

// ask returns the server's answer to h, and whether that is established.
func (p *prober) ask(h hello) (answer, bool) {
	return p.establish(h, func(a answer) string {
		if a.saysNo() {
			return ""
		}
		return proof
	})
}

// insist is ask for a hello whose failure makes the server intolerant. Where
// failures are quick, it wants the proof twice, so that random ones do not add up.
func (p *prober) insist(h hello) (answer, bool) {
	return p.establish(h, func(a answer) string {
		if a.timedOut() {
			return proof
		}
		return proof + "Q" + proof
	})
}

// establish sends h until it is accepted, or fails in the pattern that its failure
// calls for. If that never happens, it asks the server nothing more.
func (p *prober) establish(h hello, pattern func(answer) string) (a answer, established bool) {
	if p.obstacle != nil {
		return answer{fate: ours, err: p.obstacle}, false
	}
	var last answer
	silences := 0
	for range p.backOff() {
		a = p.try(h)
		if last = a; a.fate == dropped || a.fate == declined {
			if last, established = p.follow(h, pattern(a)); established {
				return a, true
			}
		}
		if last.fate == accepted {
			if a.fate == dropped && len(h.shares) > 1 {
				p.relented++
			}
			return last, true
		}
		if last.timedOut() {
			silences++
		}
		if last.fate == ours || silences == 2 {
			break
		}
	}
	p.obstacle = last.err
	return a, false
}

// follow sends the hellos of a pattern. If one breaks it, it returns that answer.
func (p *prober) follow(h hello, pattern string) (breach answer, held bool) {
	for _, step := range pattern {
		if step == 'C' {
			if a := p.try(p.control); a.fate != accepted {
				p.limited = true
				return a, false
			}
		} else if a := p.try(h); a.fate != dropped && a.fate != declined {
			return a, false
		}
	}
	return answer{}, true
}

// backOff yields at once, and then after pauses that double. Together they are a
// little longer than the timeout.
func (p *prober) backOff() iter.Seq[int] {
	const pauses = 8
	return func(yield func(int) bool) {
		for round := 0; yield(round) && round < pauses; round++ {
			select {
			case <-time.After(cmp.Or(p.firstPause, p.Timeout/200) << round):
			case <-p.ctx.Done():
				return
			}
		}
	}
}
