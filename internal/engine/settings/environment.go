package settings

import (
	"crypto/tls"
	"crypto/x509"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/report"
	"github.com/hybridtls/hybridtls/sig"
)

// An Environment holds for every connection of a program that hybridgo -all has
// built, whatever options the program itself gives.
type Environment struct {
	Policy  Policy         // the least
	Groups  []hybrid.Group // if set, these replace the program's lists
	Schemes []sig.Scheme
	Log     func(report.Report)

	HelloSize int // the least

	// Announce, if set, returns the announcement of a pool, or of the system's roots if that is nil.
	Announce func(*x509.CertPool) *Announcement

	// Disabled, if set, returns the groups that GODEBUG turns off where none are named.
	Disabled func() []tls.CurveID

	// HasPostQuantumRoot searches a pool, or the system's roots if that is nil.
	// It is nil in any other program, where a pool cannot be searched.
	HasPostQuantumRoot func(*x509.CertPool) bool
}

// Ambient is set at most once, before the program's own packages are initialised.
var Ambient Environment

func (env *Environment) imposeOn(o *Options) {
	o.Policy, o.HelloSize = max(o.Policy, env.Policy), max(o.HelloSize, env.HelloSize)
	if env.Groups != nil {
		o.Groups, o.KeyShares = env.Groups, nil
	}
	if env.Schemes != nil {
		o.Schemes = env.Schemes
	}
}
