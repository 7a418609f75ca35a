package testpki

import (
	"strings"

	"github.com/hybridtls/hybridtls/sig"
)

// Slow reports whether a test of every scheme should pass over this one. Its keys
// or signatures can take seconds, and a quicker row of the same code is left in.
func Slow(scheme sig.Scheme) bool {
	name := scheme.Name()
	return strings.Contains(name, "_rsa3072") || strings.Contains(name, "_rsa4096") || sig.CAOnly(scheme) && name != "slhdsa_sha2_128f"
}
