package tlsext

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hybridtls/hybridtls/internal/judge"
)

// A Policy says what happens to a connection that is not post-quantum.
type Policy uint8

const (
	// Prefer takes post-quantum algorithms wherever the peer has them, and
	// reports why not where it does not. It is the default.
	Prefer Policy = iota

	// RequireKeyExchange fails any handshake without a post-quantum group.
	RequireKeyExchange

	// RequireAll also wants every handshake signature, and every signature of
	// each chain, to be post-quantum, and the peer's chain to be verified.
	RequireAll

	// RequireCNSA2 is RequireAll with only the algorithms of the NSA's suite CNSA 2.0:
	// MLKEM1024, ML-DSA-87 for every key and signature, and TLS_AES_256_GCM_SHA384.
	RequireCNSA2
)

// ErrPolicy is wrapped by the errors of a config or a handshake that cannot meet its [Policy].
var ErrPolicy = errPolicy

var errPolicy = judge.ErrPolicy

// WithPolicy sets the policy.
func WithPolicy(policy Policy) Option {
	return func(o *options) {
		o.Policy = judge.Policy(policy) // which counts in the same order
		o.Fail(policy.check())
	}
}

func (p Policy) check() error {
	if int(p) >= len(judge.PolicyNames) {
		return fmt.Errorf("tls: unknown policy %d", p)
	}
	return nil
}

// String returns "prefer", "require-kex", "require-all" or "require-cnsa2".
func (p Policy) String() string {
	if p.check() != nil {
		return fmt.Sprintf("Policy(%d)", p)
	}
	return judge.PolicyNames[p]
}

// MarshalText returns what [Policy.String] does.
func (p Policy) MarshalText() ([]byte, error) { return []byte(p.String()), p.check() }

// UnmarshalText reads what [Policy.String] returns, so that a policy can come from
// a file of settings, or from flag.TextVar.
func (p *Policy) UnmarshalText(text []byte) error {
	i := slices.Index(judge.PolicyNames, string(text))
	if i < 0 {
		return fmt.Errorf("tls: unknown policy %q; the policies are %s", text, strings.Join(judge.PolicyNames, ", "))
	}
	*p = Policy(i)
	return nil
}
