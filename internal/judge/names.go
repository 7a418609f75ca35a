package judge

import (
	"crypto/x509"
	"errors"
	"slices"
)

// Names are the peers that may come in. A nil list admits all.
type Names []string

// ErrNotAllowed is the verdict on a peer that has none of the [Names].
var ErrNotAllowed = errors.New("the client's certificate has none of the allowed names")

// Match returns the name for which the list admits leaf, or "".
func (n Names) Match(leaf *x509.Certificate) string {
	for _, name := range leaf.DNSNames {
		if slices.Contains(n, name) {
			return name
		}
	}
	return ""
}
