package settings

import (
	"errors"
	"fmt"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/internal/engine/alert"
	"github.com/hybridtls/hybridtls/report"
	"github.com/hybridtls/hybridtls/sig"
)

// A Policy is the least that a connection must achieve. Each includes those before it.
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
	return p < RequireAll || scheme.PostQuantum() && (p < RequireCNSA2 || scheme == CNSA2Scheme)
}

// AllowsGroup reports whether a handshake may use group.
func (p Policy) AllowsGroup(group hybrid.Group) bool {
	return p < RequireKeyExchange || PostQuantum(group) && (p < RequireCNSA2 || group.ID == CNSA2Group.ID)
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

// RefuseKeyExchange returns a [Refusal] with its alert.
func RefuseKeyExchange(why report.Reason) error {
	code := alert.InsufficientSecurity
	if why == report.PeerTLS12 {
		code = alert.ProtocolVersion
	}
	return alert.Wrap(code, &Refusal{KeyExchange: why})
}

// RefuseAuthentication returns a [Refusal] with its alert.
func RefuseAuthentication(why report.Reason) error {
	return alert.Wrap(alert.InsufficientSecurity, &Refusal{Authentication: why})
}
