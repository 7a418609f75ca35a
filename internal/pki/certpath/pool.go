package certpath

import (
	"crypto/x509"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/hybridtls/hybridtls/internal/pki/crl"
	"github.com/hybridtls/hybridtls/internal/pki/format"
	"github.com/hybridtls/hybridtls/internal/sidecar"
)

// isMLDSA goes by name, since Go 1.26 has no constants for these algorithms.
func isMLDSA[A fmt.Stringer](algorithm A) bool {
	return strings.HasPrefix(algorithm.String(), "ML-DSA")
}

// A ledger is what this package has put into a pool, which cannot be asked.
// It is written only while the pool is, and so needs no lock.
type ledger struct {
	roots        []*x509.Certificate            // as they stand in the pool
	byName       map[string][]*x509.Certificate // the same, by RawSubject
	restrictions restrictions

	// The pool must keep the keys that are safe with crypto/tls: the sound stand-in, and from Go 1.27
	// the real keys of ML-DSA, which crypto/x509 checks several times as slowly as we do. In its twin
	// both are the token. The two are Equal unless the pool has roots from elsewhere.
	twin      *x509.CertPool
	originals map[*x509.Certificate]*x509.Certificate // by their copies in the twin
}

var (
	ledgers  sidecar.Map[x509.CertPool, ledger]
	noLedger ledger
)

func ledgerOf(pool *x509.CertPool) *ledger {
	if pool == nil {
		return &noLedger
	}
	return ledgers.Of(pool)
}

// AddCert adds a root of any algorithm to pool, under the trust settings that the pool has.
// crypto/x509 and crypto/tls accept nothing under a root whose algorithm they lack.
func AddCert(pool *x509.CertPool, root *x509.Certificate) {
	l := ledgers.Of(pool)
	raw, withheld := root.Raw, l.restrictions.withheldFrom(root)
	if withheld.mayBeLeaf(root) {
		// crypto/x509 would not look at the narrowed copy if a peer presented the
		// certificate itself, since it knows its roots by the hash of Raw.
		root = new(*root)
		root.Raw = raw[:len(raw)-1]
	}
	if root = withheld.narrow(root); root == nil {
		return
	}
	if format.ForeignKey(root) {
		root = sound.asKey(root)
	}
	copied := root
	if !holds(pool, root) {
		copied = l.record(root)
	}
	pool.AddCertWithConstraint(root, l.restrictions.constraint())
	if len(root.Raw) != len(raw) {
		root.Raw, copied.Raw = raw, raw
	}
}

// record notes a root that is new to the pool, and returns it as it stands in the twin.
func (l *ledger) record(root *x509.Certificate) *x509.Certificate {
	if l.twin == nil {
		l.twin, l.originals = x509.NewCertPool(), make(map[*x509.Certificate]*x509.Certificate)
		l.byName = make(map[string][]*x509.Certificate)
	}
	l.roots = append(l.roots, root)
	l.byName[string(root.RawSubject)] = append(l.byName[string(root.RawSubject)], root)
	if hasStandInKey(root) || isMLDSA(root.PublicKeyAlgorithm) {
		disguised := token.asKey(root)
		l.originals[disguised], root = root, disguised
	}
	l.twin.AddCertWithConstraint(root, l.restrictions.constraint())
	return root
}

// RootsOf returns the certificates that this package has put into pool, as they
// stand there, and whether the pool has no others. The caller must not change them.
func RootsOf(pool *x509.CertPool) (roots []*x509.Certificate, complete bool) {
	l := ledgerOf(pool)
	return slices.Clip(l.roots), l.twin != nil && l.twin.Equal(pool) || isEmpty(pool)
}

func isEmpty(pool *x509.CertPool) bool { return pool.Equal(new(x509.CertPool)) }

// maxTwinRoots bounds the cost of comparing a pool with its twin.
const maxTwinRoots = 256

// twinFor returns the ledger of roots if its twin helps with these certificates, or nil.
func twinFor(roots *x509.CertPool, leaf *x509.Certificate, intermediates []*x509.Certificate) *ledger {
	slow := func(cert *x509.Certificate) bool {
		return format.ForeignSignature(cert) || isMLDSA(cert.SignatureAlgorithm)
	}
	if roots == nil || !slow(leaf) && !slices.ContainsFunc(intermediates, slow) {
		return nil
	}
	l := ledgers.Of(roots)
	if len(l.roots) > maxTwinRoots || !l.twin.Equal(roots) {
		return nil
	}
	return l
}

var anyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageAny}

// A certificate is large, and every resumption needs an empty one.
var bareCertificates = sync.Pool{New: func() any { return &x509.Certificate{NotAfter: crl.EndOfTime} }}

// holds reports whether cert itself is in pool, where nil is the system's roots. It costs one hash.
func holds(pool *x509.CertPool, cert *x509.Certificate) bool {
	bare := bareCertificates.Get().(*x509.Certificate)
	defer bareCertificates.Put(bare)
	bare.Raw = cert.Raw
	chains, _ := bare.Verify(x509.VerifyOptions{Roots: pool, KeyUsages: anyUsage})
	return slices.ContainsFunc(chains, func(chain []*x509.Certificate) bool { return len(chain) == 1 })
}
