// Package deferred keeps the command from obeying the HYBRIDTLS variables until serve or
// connect asks for them. The other commands must work whatever those say: probe and bench
// make classical handshakes on purpose, and cert makes the files that rules name.
//
// tlsext reads the variables when it is initialised. This package comes first, because
// of two packages that are ready Go initialises the one whose path sorts lower.
package deferred

import "github.com/hybridtls/hybridtls/internal/environment"

func init() { environment.Defer() }
