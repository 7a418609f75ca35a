// Package probe finds out whether a server is post-quantum, and if not, why.
//
//	result := probe.Probe(ctx, "example.com:443", probe.Options{})
//	fmt.Println(result.Verdict, result.NextStep)
//
// A probe is some sixty handshakes, four at a time, that carry no data. It asks
// for each group by name, so it also finds a server that accepts SIKE, which is broken.
package probe

import (
	"context"
	"crypto/x509"
	"sync"
	"time"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/report"
	"github.com/hybridtls/hybridtls/sig"
)

// Options adjust a probe. The zero value probes over TCP with the system's roots.
type Options struct {
	QUIC       bool
	ServerName string                 // the host of the address if empty
	ALPN       []string               // none on TCP and "h3" on QUIC if empty
	Roots      *x509.CertPool         // for Result.Trusted only
	CRLs       []*x509.RevocationList // likewise; they apply as in pki.VerifyOptions
	Timeout    time.Duration          // of each handshake; 10 seconds if zero
	Groups     []hybrid.Group         // to try one by one; all of this module's if nil
	Schemes    []sig.Scheme           // likewise
}

// A Verdict judges a server's key exchange alone.
type Verdict string

// The verdicts.
const (
	PostQuantum Verdict = "post-quantum"
	Classical   Verdict = "classical"
	Intolerant  Verdict = "intolerant" // a small hello passes, and a large one does not
	Unreachable Verdict = "unreachable"
)

// A Result is what a probe has found. Its text can contain the server's own.
type Result struct {
	Host      string  `json:"host"`
	Transport string  `json:"transport"`
	Verdict   Verdict `json:"verdict"`
	Summary   string  `json:"summary"`   // the verdict's cause, in plain words
	NextStep  string  `json:"next_step"` // what to do about it

	// What the server picks when it is offered everything.
	Version      string        `json:"version,omitempty"`
	Group        string        `json:"group,omitempty"`
	Signature    string        `json:"signature,omitempty"`
	Retried      bool          `json:"retried"`
	WhyClassical report.Reason `json:"why_classical,omitempty"`

	// What it accepts in TLS 1.3 when that is all it is offered, and what could
	// not be tried: on QUIC without the hook, or on a path that drops large hellos.
	Groups     []string `json:"groups"`
	Signatures []string `json:"signatures"`
	Untested   []string `json:"untested,omitempty"`

	// Hellos tells, for each shape of hello that was tried, whether it got
	// through: "small", "large", and on TCP "split_segments" and "split_records".
	Hellos map[string]bool `json:"hellos"`

	Chain      []Certificate `json:"chain"`
	ChainBytes int           `json:"chain_bytes"`
	Trusted    bool          `json:"trusted"`

	// Findings are worth knowing, and do not change the verdict.
	Findings []string `json:"findings"`
}

// A Certificate is one link of the chain that the server sent.
type Certificate struct {
	Subject     string    `json:"subject"`
	Key         string    `json:"key"`
	Signature   string    `json:"signature"`
	PostQuantum bool      `json:"post_quantum"` // both the key and the signature
	Bytes       int       `json:"bytes"`
	NotAfter    time.Time `json:"not_after"`
}

// Probe examines the server at addr, which is a host and a port.
func Probe(ctx context.Context, addr string, opts Options) Result {
	return newProber(ctx, addr, opts).run()
}

// All probes each address, at most concurrency at once. It calls found for each
// as it finishes, one call at a time, with the address's index.
func All(ctx context.Context, addrs []string, opts Options, concurrency int, found func(index int, result Result)) {
	var mu sync.Mutex
	each(len(addrs), concurrency, func(i int) {
		result := Probe(ctx, addrs[i], opts)
		mu.Lock()
		defer mu.Unlock()
		found(i, result)
	})
}

// each calls do for 0 to n-1, at most concurrency at once.
func each(n, concurrency int, do func(int)) {
	var running sync.WaitGroup
	slots := make(chan struct{}, max(1, concurrency))
	for i := range n {
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			do(i)
		})
	}
	running.Wait()
}
