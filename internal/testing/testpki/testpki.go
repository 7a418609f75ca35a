// Package testpki makes the certificates and lists that the tests of several packages need.
package testpki

import (
	"crypto"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"math/big"
	"sync"
	"time"

	"github.com/hybridtls/hybridtls/internal/pki/ca"
	"github.com/hybridtls/hybridtls/internal/pki/certpath"
	"github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/pkifixture"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/falcon"
)

// These hierarchies have an intermediate, and each is made once.
var (
	ECDSA  = sync.OnceValue(func() *ca.Hierarchy { return pkifixture.NewChains(sig.ECDSAP256()) })
	Falcon = sync.OnceValue(func() *ca.Hierarchy { return pkifixture.NewChains(falcon.Falcon512()) })
)

// CA returns a CA under issuer, or a root if that is nil.
func CA(name string, scheme sig.Scheme, issuer *tls.Certificate) *tls.Certificate {
	return new(must.Must(ca.Builtin().Issue(ca.CATemplate(name, time.Hour), scheme, issuer)))
}

// Leaf returns a certificate for host that suits both roles, after the edits have had their way.
func Leaf(host string, scheme sig.Scheme, issuer *tls.Certificate, edits ...func(*x509.Certificate)) tls.Certificate {
	c := &x509.Certificate{
		SerialNumber: must.Must(rand.Int(rand.Reader, big.NewInt(1<<62))), Subject: pkix.Name{CommonName: host}, DNSNames: []string{host},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	for _, edit := range edits {
		edit(c)
	}
	return must.Must(ca.Builtin().Issue(c, scheme, issuer))
}

// Expired is an edit for [Leaf].
func Expired(c *x509.Certificate) { c.NotAfter = time.Now().Add(-time.Minute) }

// Pool returns a pool of the CAs.
func Pool(cas ...*tls.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, ca := range cas {
		certpath.AddCert(pool, ca.Leaf)
	}
	return pool
}

// CRL returns a list of ca's that ends after the given time.
func CRL(ca *tls.Certificate, validFor time.Duration, revoked ...*x509.Certificate) *x509.RevocationList {
	return pkifixture.ListBy(ca, pkifixture.Naming(revoked...), func(list *x509.RevocationList) { list.NextUpdate = time.Now().Add(validFor) })
}

// A Fork is a leaf for localhost whose CA has been certified by two roots.
type Fork struct {
	Leaf      tls.Certificate // with both certificates of its CA
	Good, Bad *tls.Certificate
	Roots     *x509.CertPool
	CRLs      []*x509.RevocationList // by which only the path to Good passes
}

// NewFork returns a fork in which only the bad root is of the second scheme.
func NewFork(scheme, ofBad sig.Scheme) *Fork {
	f := &Fork{Good: CA("good", scheme, nil), Bad: CA("bad", ofBad, nil)}
	middle := CA("middle", scheme, f.Good)
	crossed := must.Must(certpath.Builtin().CreateCertificate(ca.CATemplate("middle", time.Hour), f.Bad.Leaf, middle.Leaf.PublicKey, f.Bad.PrivateKey.(crypto.Signer)))
	f.Leaf = Leaf("localhost", scheme, middle)
	f.Leaf.Certificate = [][]byte{f.Leaf.Certificate[0], crossed.Raw, middle.Leaf.Raw}
	f.Roots = Pool(f.Good, f.Bad)
	f.CRLs = []*x509.RevocationList{CRL(f.Good, time.Hour), CRL(f.Bad, time.Hour, crossed), CRL(middle, time.Hour)}
	return f
}

// OnlyGood reports whether there are chains, and all of them end in the good root.
func (f *Fork) OnlyGood(chains [][]*x509.Certificate) bool {
	for _, chain := range chains {
		if !chain[len(chain)-1].Equal(f.Good.Leaf) {
			return false
		}
	}
	return len(chains) > 0
}

// Lists returns a current list of each of the CAs, and each names the revoked certificates.
func Lists(cas []*tls.Certificate, revoked ...*x509.Certificate) (lists []*x509.RevocationList) {
	for _, ca := range cas {
		lists = append(lists, CRL(ca, time.Hour, revoked...))
	}
	return lists
}
