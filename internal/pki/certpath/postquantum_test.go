package certpath_test

import (
	"crypto/x509"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	. "github.com/hybridtls/hybridtls/internal/testing/pkifixture"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/mldsa"
)

func TestPostQuantum(t *testing.T) {
	type chain = []*x509.Certificate
	strong, weak := mldsa.MLDSA44(), sig.ECDSAP256()
	strongRoot, weakRoot := NewCA("strong", strong, nil), NewCA("weak", weak, nil)
	crossSigned, rolledOver := NewCA("cross", strong, weakRoot), NewCA("weak", strong, weakRoot)
	rolledOver.Leaf.AuthorityKeyId = nil
	leaf := NewLeaf(strong, strongRoot)
	for name, c := range map[string]struct {
		chain               chain
		presented, verified bool
	}{
		"empty":                            {nil, false, false},
		"with its root":                    {chain{leaf, strongRoot.Leaf}, true, true},
		"parsed by crypto/x509":            {chain{Must(x509.ParseCertificate(leaf.Raw)), strongRoot.Leaf}, true, true},
		"with a stray classical root":      {chain{leaf, strongRoot.Leaf, weakRoot.Leaf}, true, true},
		"classical leaf":                   {chain{NewLeaf(weak, strongRoot), strongRoot.Leaf}, false, false},
		"classical root":                   {chain{NewLeaf(strong, weakRoot), weakRoot.Leaf}, false, false},
		"self-signed":                      {chain{strongRoot.Leaf}, true, true},
		"self-signed and classical":        {chain{weakRoot.Leaf}, false, false},
		"lone leaf of a classical CA":      {chain{NewLeaf(strong, weakRoot)}, false, true},
		"ends in a cross-signed CA":        {chain{NewLeaf(strong, crossSigned), crossSigned.Leaf}, false, true},
		"goes on to the cross-signer":      {chain{NewLeaf(strong, crossSigned), crossSigned.Leaf, weakRoot.Leaf}, false, false},
		"ends in an old CA with a new key": {chain{NewLeaf(strong, rolledOver), rolledOver.Leaf}, false, true},
	} {
		if got := Algorithms.PostQuantumChain(c.chain); got != c.presented {
			t.Errorf("%s: PostQuantumChain is %t", name, got)
		}
		if got := Algorithms.PostQuantumPath(c.chain); got != c.verified {
			t.Errorf("%s: PostQuantumPath is %t", name, got)
		}
	}
}
