package certpath

import (
	"cmp"
	"crypto/x509"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/hybridtls/hybridtls/internal/pki/format"
)

// purposes is a set of the two format.TLSUsages.
type purposes uint8

const (
	forServers purposes = 1 << iota
	forClients
	forBoth = forServers | forClients
)

func purposesOf(usages []x509.ExtKeyUsage) (p purposes) {
	for i, usage := range format.TLSUsages {
		if slices.Contains(usages, usage) || slices.Contains(usages, x509.ExtKeyUsageAny) {
			p |= 1 << i
		}
	}
	return p
}

// ownPurposes returns those that cert's extended key usage allows.
func ownPurposes(cert *x509.Certificate) purposes {
	if len(cert.ExtKeyUsage)+len(cert.UnknownExtKeyUsage) == 0 {
		return forBoth
	}
	return purposesOf(cert.ExtKeyUsage)
}

// mayBeLeaf reports whether a peer could present cert as its own for one of p. A server's needs a name.
func (p purposes) mayBeLeaf(cert *x509.Certificate) bool {
	if len(cert.DNSNames)+len(cert.IPAddresses) == 0 {
		p &^= forServers
	}
	return p&ownPurposes(cert) != 0
}

// narrow returns root without the purposes p, or nil if it has none left. crypto/x509
// holds a chain to its root's ExtKeyUsage, so that binds crypto/tls and clones of a pool too.
func (p purposes) narrow(root *x509.Certificate) *x509.Certificate {
	if p == 0 {
		return root
	}
	left := ownPurposes(root) &^ p
	if left == 0 {
		return nil
	}
	narrowed := *root
	narrowed.ExtKeyUsage, narrowed.UnknownExtKeyUsage = []x509.ExtKeyUsage{format.TLSUsages[left>>1]}, nil
	return &narrowed
}

// restrictions are the entries of some files that are not plainly trusted. Once a pool has them, they do not change.
type restrictions struct {
	withheld map[[2]string]purposes    // by name and key, which all the certificates of one CA share
	byName   map[string][]format.Entry // to explain a failure
}

// anyWithheld says whether this process has loaded a trust setting, of which any pool may be a clone.
var anyWithheld atomic.Bool

// AnyTrustSettings reports whether a pool may have trust settings, which crypto/tls does not apply to the chains of a session.
func AnyTrustSettings() bool { return anyWithheld.Load() }

func (r restrictions) withheldFrom(cert *x509.Certificate) purposes {
	return r.withheld[[2]string{string(cert.RawSubject), string(cert.RawSubjectPublicKeyInfo)}]
}

// constraint returns the callback for every root of the pool, or nil if it needs none.
func (r restrictions) constraint() func([]*x509.Certificate) error {
	if len(r.withheld) == 0 {
		return nil
	}
	return r.checkBelowRoot
}

// checkBelowRoot keeps another root from vouching for a restricted certificate,
// which can only be the end of a chain.
func (r restrictions) checkBelowRoot(below []*x509.Certificate) error {
	for _, cert := range below {
		if r.withheldFrom(cert) != 0 {
			return distrusted(cert)
		}
	}
	return nil
}

func distrusted(cert *x509.Certificate) error {
	return fmt.Errorf("the trust settings of %q rule it out for this purpose", format.SubjectOf(cert))
}

// explain returns what kept one of certs, or a CA that it names, out of the pool, or nil.
func (r restrictions) explain(certs []*x509.Certificate) error {
	for _, cert := range certs {
		if r.withheldFrom(cert) != 0 {
			return distrusted(cert)
		}
		for _, e := range r.byName[string(cert.RawIssuer)] {
			if format.MayBeSameKey(cert.AuthorityKeyId, e.Cert.SubjectKeyId) {
				return cmp.Or(e.Unusable, distrusted(e.Cert))
			}
		}
	}
	return nil
}

// checkTrustSettings returns an error if the TRUSTED CERTIFICATE blocks that went
// into pool rule out a chain for all of the usages.
func checkTrustSettings(pool *x509.CertPool, chain []*x509.Certificate, usages ...x509.ExtKeyUsage) error {
	if !anyWithheld.Load() {
		return nil
	}
	if len(usages) == 0 {
		usages = format.TLSUsages[:1]
	}
	r, root := ledgerOf(pool).restrictions, chain[len(chain)-1]
	err := r.checkBelowRoot(chain[:len(chain)-1])
	if withheld := r.withheldFrom(root); withheld != 0 && purposesOf(usages)&^withheld == 0 {
		err = distrusted(root)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", x509.UnknownAuthorityError{Cert: chain[0]}, err)
	}
	return nil
}
