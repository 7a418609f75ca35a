package judge

import (
	"errors"
	"fmt"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/report"
	"github.com/hybridtls/hybridtls/sig"
)

// A Policy is the least that a connection must achieve. Each includes those before it.
//
// Its methods tell what is worth offering. They decide nothing: [Judge] sees the result.
type Policy uint8

const (
	Prefer Policy = iota
	RequireKeyExchange
	RequireAll
	RequireCNSA2
)

// PolicyNames has the name of each policy.
var PolicyNames = []string{Prefer: "prefer", RequireKeyExchange: "require-kex", RequireAll: "require-all", RequireCNSA2: "require-cnsa2"}

// AllowsScheme reports whether a handshake may be signed with scheme.
func (p Policy) AllowsScheme(scheme sig.Scheme) bool {
	return p < RequireAll || scheme.PostQuantum() && (p < RequireCNSA2 || scheme == cnsa2Scheme)
}

// AllowsGroup reports whether a handshake may use group.
func (p Policy) AllowsGroup(group hybrid.Group) bool {
	return p < RequireKeyExchange || group.Class == hybrid.PostQuantum && (p < RequireCNSA2 || group.ID == cnsa2Group.ID)
}

// AllowsChain reports whether either side may have a chain with that rating.
func (p Policy) AllowsChain(chain Strength) bool {
	return p < RequireAll || chain == CNSA2 || chain == PostQuantum && p < RequireCNSA2
}

// AllowsEarlyData reports whether a session may carry 0-RTT data, which has no fresh
// key exchange. The CNSA profiles of TLS forbid it.
func (p Policy) AllowsEarlyData() bool { return p < RequireCNSA2 }

// ErrPolicy is in the chain of every error that a policy causes.
var ErrPolicy = errors.New("policy requires post-quantum cryptography")

// A Refusal is the error of a config or a handshake that falls short of its
// policy. It has one of the two reasons, which a report takes from it.
type Refusal struct{ KeyExchange, Authentication report.Reason }

func (r *Refusal) Error() string {
	why := r.KeyExchange + r.Authentication
	return fmt.Sprintf("tls: %v, but %s (%s)", ErrPolicy, why.Explain(), why)
}

func (*Refusal) Unwrap() error { return ErrPolicy }
