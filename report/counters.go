package report

import (
	"encoding/json"
	"maps"
	"sync"
)

// Counters adds up reports. It is an expvar.Var, and its zero value is ready:
//
//	var counters report.Counters
//	expvar.Publish("tls", &counters)
//	listener, err := tlsext.Listen("tcp", addr, config, tlsext.WithObserver(counters.Observe))
//
// No key comes from a peer, so a peer cannot make it grow.
type Counters struct {
	mu     sync.Mutex
	totals Totals
}

// Totals is the state of [Counters] at one moment. Apart from Handshakes,
// Failures and FailedWhyClassical, it counts successful handshakes only.
type Totals struct {
	Handshakes                int64 `json:"handshakes"`
	Failures                  int64 `json:"failures"`
	PostQuantumKeyExchange    int64 `json:"post_quantum_key_exchange"`
	PostQuantumAuthentication int64 `json:"post_quantum_authentication"`
	Resumed                   int64 `json:"resumed"`
	Retried                   int64 `json:"retried"`

	Groups                     map[string]int64 `json:"groups,omitempty"`
	Signatures                 map[string]int64 `json:"signatures,omitempty"`
	WhyClassical               map[Reason]int64 `json:"why_classical,omitempty"`
	WhyClassicalAuthentication map[Reason]int64 `json:"why_classical_authentication,omitempty"`
	FailedWhyClassical         map[Reason]int64 `json:"failed_why_classical,omitempty"`
}

// Observe counts one report. It is safe for concurrent use.
func (c *Counters) Observe(r Report) {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := &c.totals
	t.Handshakes++
	if r.Error != "" {
		t.Failures++
		tally(&t.FailedWhyClassical, r.WhyClassical)
		return
	}
	count(&t.PostQuantumKeyExchange, r.PostQuantumKeyExchange)
	count(&t.PostQuantumAuthentication, r.PostQuantumAuthentication)
	count(&t.Resumed, r.Resumed)
	count(&t.Retried, r.Retried)
	tally(&t.Groups, r.Group)
	tally(&t.Signatures, r.Signature)
	tally(&t.WhyClassical, r.WhyClassical)
	tally(&t.WhyClassicalAuthentication, r.WhyClassicalAuthentication)
}

func count(n *int64, yes bool) {
	if yes {
		*n++
	}
}

func tally[K ~string](m *map[K]int64, key K) {
	if key == "" {
		return
	}
	if *m == nil {
		*m = make(map[K]int64)
	}
	(*m)[key]++
}

// Totals returns a copy of the counts so far.
func (c *Counters) Totals() Totals {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := c.totals
	t.Groups, t.Signatures = maps.Clone(t.Groups), maps.Clone(t.Signatures)
	t.WhyClassical = maps.Clone(t.WhyClassical)
	t.WhyClassicalAuthentication = maps.Clone(t.WhyClassicalAuthentication)
	t.FailedWhyClassical = maps.Clone(t.FailedWhyClassical)
	return t
}

// String returns the totals as JSON.
func (c *Counters) String() string {
	text, _ := json.Marshal(c.Totals()) // integers and maps of them always encode
	return string(text)
}
