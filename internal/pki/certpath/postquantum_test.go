package certpath

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"testing"
	"time"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/mldsa"
)

// newCA returns a CA of that name, which is a root if parent is nil.
func newCA(name string, scheme sig.Scheme, parent *tls.Certificate) *tls.Certificate {
	return new(Must(set.Issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IsCA: true, BasicConstraintsValid: true,
		KeyUsage:  x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
	}, scheme, parent)))
}

func newLeaf(scheme sig.Scheme, ca *tls.Certificate) *x509.Certificate {
	template := leafTemplate(Must(ParseNames("localhost")), ca.Leaf, 0, x509.ExtKeyUsageServerAuth)
	return Must(set.Issue(template, scheme, ca)).Leaf
}

func TestPostQuantum(t *testing.T) {
	type chain = []*x509.Certificate
	strong, weak := mldsa.MLDSA44(), sig.ECDSAP256()
	strongRoot, weakRoot := newCA("strong", strong, nil), newCA("weak", weak, nil)
	crossSigned, rolledOver := newCA("cross", strong, weakRoot), newCA("weak", strong, weakRoot)
	rolledOver.Leaf.AuthorityKeyId = nil
	leaf := newLeaf(strong, strongRoot)
	for name, c := range map[string]struct {
		chain               chain
		presented, verified bool
	}{
		"empty":                            {nil, false, false},
		"with its root":                    {chain{leaf, strongRoot.Leaf}, true, true},
		"parsed by crypto/x509":            {chain{Must(x509.ParseCertificate(leaf.Raw)), strongRoot.Leaf}, true, true},
		"with a stray classical root":      {chain{leaf, strongRoot.Leaf, weakRoot.Leaf}, true, true},
		"classical leaf":                   {chain{newLeaf(weak, strongRoot), strongRoot.Leaf}, false, false},
		"classical root":                   {chain{newLeaf(strong, weakRoot), weakRoot.Leaf}, false, false},
		"self-signed":                      {chain{strongRoot.Leaf}, true, true},
		"self-signed and classical":        {chain{weakRoot.Leaf}, false, false},
		"lone leaf of a classical CA":      {chain{newLeaf(strong, weakRoot)}, false, true},
		"ends in a cross-signed CA":        {chain{newLeaf(strong, crossSigned), crossSigned.Leaf}, false, true},
		"goes on to the cross-signer":      {chain{newLeaf(strong, crossSigned), crossSigned.Leaf, weakRoot.Leaf}, false, false},
		"ends in an old CA with a new key": {chain{newLeaf(strong, rolledOver), rolledOver.Leaf}, false, true},
	} {
		if got := set.PostQuantumChain(c.chain); got != c.presented {
			t.Errorf("%s: PostQuantumChain is %t", name, got)
		}
		if got := set.PostQuantumPath(c.chain); got != c.verified {
			t.Errorf("%s: PostQuantumPath is %t", name, got)
		}
	}
}
