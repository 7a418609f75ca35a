//go:build !go1.27

package settings

import "crypto/tls"

// PlainPostQuantumSchemes start crypto/tls's list.
var PlainPostQuantumSchemes []tls.SignatureScheme

// x509HasMLDSA tells whether crypto/x509 can use an ML-DSA root of the system's.
const x509HasMLDSA = false

// namingOverridesGODEBUG tells whether crypto/tls keeps a group that CurvePreferences names.
const namingOverridesGODEBUG = false
