package certpath

import (
	"crypto/x509"
	"fmt"
	"slices"
	"strings"

	"github.com/hybridtls/hybridtls/internal/sidecar"
)

// From Go 1.27 crypto/x509 checks ML-DSA itself, but several times as slowly as
// we do. The caller's pool must keep the real keys, which crypto/tls can use. So
// a pool that [AddCert] has filled has a twin, in which those keys are stand-ins.
//
// A twin is used only while it has the same roots as its pool. It takes a root
// only when it has the same roots too, so it never has one that the pool was
// first given with a constraint.
type twin struct {
	pool      *x509.CertPool
	originals map[*x509.Certificate]*x509.Certificate // by their copies
	added     int
}

var twins sidecar.Map[x509.CertPool, twin]

// maxTwinRoots bounds the cost of comparing the two pools.
const maxTwinRoots = 256

// isMLDSA goes by name, since Go 1.26 has no constants for these algorithms.
func isMLDSA[A fmt.Stringer](algorithm A) bool {
	return strings.HasPrefix(algorithm.String(), "ML-DSA")
}

// add is called just before root is added to pool.
func (t *twin) add(pool *x509.CertPool, root *x509.Certificate) {
	if t.pool == nil {
		t.pool, t.originals = x509.NewCertPool(), make(map[*x509.Certificate]*x509.Certificate)
	}
	if t.added == maxTwinRoots || !t.pool.Equal(pool) {
		return
	}
	t.added++
	if isMLDSA(root.PublicKeyAlgorithm) {
		disguised := withUnreadyStandInKey(root)
		t.originals[disguised], root = root, disguised
	}
	t.pool.AddCert(root)
}

// twinFor returns the twin of roots if it has one that helps with these certificates, or nil.
func twinFor(roots *x509.CertPool, leaf *x509.Certificate, intermediates []*x509.Certificate) *twin {
	slow := func(cert *x509.Certificate) bool { return isMLDSA(cert.SignatureAlgorithm) }
	if roots == nil || !slow(leaf) && !slices.ContainsFunc(intermediates, slow) {
		return nil
	}
	t := twins.Of(roots)
	if !t.pool.Equal(roots) {
		return nil
	}
	standInSignature()
	return t
}
