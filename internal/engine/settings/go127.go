//go:build go1.27

package settings

// x509HasMLDSA tells whether crypto/x509 can use an ML-DSA root of the system's.
const x509HasMLDSA = true

// namingOverridesGODEBUG tells whether crypto/tls keeps a group that CurvePreferences names.
const namingOverridesGODEBUG = true
