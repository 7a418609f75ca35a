package probe

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/hybridtls/hybridtls/internal/safetext"
)

// A Change is one way in which a server differs from an earlier probe of it.
type Change struct {
	Field  string `json:"field"` // of [Result], by its name in JSON
	Before string `json:"before"`
	After  string `json:"after"`
	Weaker bool   `json:"weaker"`
}

// String returns the change in plain words.
func (c Change) String() string {
	text := fmt.Sprintf("%s: was %s, is %s", strings.ReplaceAll(c.Field, "_", " "), c.Before, c.After)
	if c.Weaker {
		return text + ", which is weaker"
	}
	return text
}

// A Baseline is an earlier run.
type Baseline struct {
	results map[endpoint]Result
}

// An endpoint is a target, however it was written.
type endpoint struct{ transport, addr, startTLS, serverName string }

func endpointOf(r Result) endpoint {
	t, err := parseTarget(r.Host, false)
	if err != nil {
		return endpoint{transport: r.Transport, addr: r.Host}
	}
	e := endpoint{transport: r.Transport, addr: t.addr(), serverName: strings.ToLower(r.ServerName)}
	if t.startTLS != nil {
		e.startTLS = t.startTLS.Name
	}
	return e
}

// MaxBaseline limits the bytes of a baseline. That is some 20,000 results.
const MaxBaseline = 48 << 20

// These keep what a result takes in memory near to its size.
const maxItems, leastObject = 100_000, 40

// ParseBaseline reads results in JSON, one after another, from any version of this package.
func ParseBaseline(data []byte) (*Baseline, error) {
	if len(data) > MaxBaseline {
		return nil, fmt.Errorf("it is over the limit of %d bytes", MaxBaseline)
	}
	text, err := safetext.Decode(data)
	if err != nil {
		return nil, err
	}
	b := &Baseline{results: make(map[endpoint]Result)}
	for n, in := 1, json.NewDecoder(bytes.NewReader(text)); ; n++ {
		var r Result
		var raw json.RawMessage
		err := in.Decode(&raw)
		if items := bytes.Count(raw, []byte(",")); items > maxItems || bytes.Count(raw, []byte("{"))*leastObject > len(raw)+maxItems/100 {
			err = errors.New("it has more parts than any result")
		} else if err == nil {
			err = json.Unmarshal(raw, &r)
		}
		switch {
		case err == io.EOF && n == 1:
			return nil, errors.New("it has no results")
		case err == io.EOF:
			return b, nil
		case err != nil:
			return nil, fmt.Errorf("result %d is not that of a probe in JSON: %w", n, err)
		case r.Host == "" || !slices.Contains(verdicts, r.Verdict):
			return nil, fmt.Errorf("result %d has no host, or no verdict that we know", n)
		}
		b.results[endpointOf(r)] = r
	}
}

// verdicts are in the order of their strength.
var verdicts = []Verdict{Inconclusive, Unreachable, Intolerant, Classical, PostQuantum}

// isFormat1 reports whether r has only the fields of format 1.
func isFormat1(r Result) bool { return r.Time.IsZero() }

// earlier finds the result for the same endpoint. Format 1 does not record the server's name.
func (b *Baseline) earlier(r Result) (e endpoint, ok bool) {
	e = endpointOf(r)
	if _, ok = b.results[e]; ok {
		return e, true
	}
	e.serverName = ""
	before, ok := b.results[e]
	return e, ok && isFormat1(before)
}

// Has reports whether the baseline has a result for the same endpoint as r.
func (b *Baseline) Has(r Result) bool {
	_, ok := b.earlier(r)
	return ok
}

// Missing returns the hosts of the baseline that are not among the results.
func (b *Baseline) Missing(results []Result) (hosts []string) {
	probed := make(map[endpoint]bool)
	for _, r := range results {
		e, ok := b.earlier(r)
		probed[e] = probed[e] || ok
	}
	for e, r := range b.results {
		if !probed[e] {
			hosts = append(hosts, r.Host)
		}
	}
	slices.Sort(hosts)
	return hosts
}

// Compare sets r.Changes, and reports whether any of them is for the weaker.
// What either run left untested is no change, but a server that can no longer be
// judged, or whose trusted chain can no longer be seen, counts as weaker.
func (b *Baseline) Compare(r *Result) (weaker bool) {
	c := comparison{after: *r, changes: []Change{}}
	if e, ok := b.earlier(*r); ok {
		c.before = b.results[e]
		c.run()
	} else {
		c.add("host", "not in the baseline", r.Host, false)
	}
	r.Changes = c.changes
	return slices.ContainsFunc(c.changes, func(c Change) bool { return c.Weaker })
}
