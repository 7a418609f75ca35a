package certpath

import (
	"bytes"
	"crypto/x509"
	"fmt"
	"slices"
	"sync/atomic"

	"golang.org/x/crypto/cryptobyte/asn1"

	"github.com/hybridtls/hybridtls/internal/sidecar"
)

const (
	oidAnyUsage   = "2.5.29.37.0"
	oidServerAuth = "1.3.6.1.5.5.7.3.1"
	oidClientAuth = "1.3.6.1.5.5.7.3.2"
)

var tlsUsages = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}

// parseTrustSettings reads what OpenSSL puts after a TRUSTED CERTIFICATE: the
// purposes that are trusted, those that are rejected, an alias, a key's ID and
// other data, all optional. A purpose is withheld if it is rejected, or if there
// is a list of trusted ones that lacks it.
func parseTrustSettings(der []byte) (withheld []x509.ExtKeyUsage, ok bool) {
	f := fields(der)
	if f == nil {
		return nil, false
	}
	next := func(tag asn1.Tag) (e element) {
		if begins(f, tag) {
			e, f = f[0], f[1:]
		}
		return e
	}
	trusted, rejected := next(asn1.SEQUENCE), next(field0)
	next(asn1.UTF8String)
	next(asn1.OCTET_STRING)
	next(field1)
	ok = len(f) == 0
	has := func(list element, oid string) (found bool) {
		entries := children(list)
		ok = ok && (entries != nil || len(list.content()) == 0)
		for _, e := range entries {
			ok = ok && e.tag() == asn1.OBJECT_IDENTIFIER
			found = found || oidString(e) == oid || oidString(e) == oidAnyUsage
		}
		return found
	}
	for i, oid := range []string{oidServerAuth, oidClientAuth} {
		if isTrusted := has(trusted, oid); has(rejected, oid) || trusted != nil && !isTrusted {
			withheld = append(withheld, tlsUsages[i])
		}
	}
	return withheld, ok
}

// restrictions are the entries of some files that are not plainly trusted.
type restrictions []Entry

// withheldFrom goes by name and key, which all the certificates of one CA share.
func (r restrictions) withheldFrom(cert *x509.Certificate) (withheld []x509.ExtKeyUsage) {
	for _, e := range r {
		if bytes.Equal(e.Cert.RawSubject, cert.RawSubject) && bytes.Equal(e.Cert.RawSubjectPublicKeyInfo, cert.RawSubjectPublicKeyInfo) {
			withheld = append(withheld, e.Withheld...)
		}
	}
	return withheld
}

// allowed returns those of the usages that are left to cert.
func (r restrictions) allowed(cert *x509.Certificate, usages []x509.ExtKeyUsage) []x509.ExtKeyUsage {
	withheld := r.withheldFrom(cert)
	if len(withheld) == 0 {
		return usages
	}
	if slices.Contains(usages, x509.ExtKeyUsageAny) {
		usages = tlsUsages
	}
	return slices.DeleteFunc(slices.Clone(usages), func(u x509.ExtKeyUsage) bool {
		return slices.Contains(withheld, u) || !slices.Contains(tlsUsages, u)
	})
}

// anchor returns root as a pool should hold it, or nil if it is trusted for
// nothing. crypto/x509 holds a chain to its root's ExtKeyUsage, so a narrower one
// binds crypto/tls and clones of the pool too.
func (r restrictions) anchor(root *x509.Certificate) *x509.Certificate {
	if len(r.withheldFrom(root)) == 0 {
		return root
	}
	narrowed := *root
	if len(root.ExtKeyUsage)+len(root.UnknownExtKeyUsage) == 0 {
		narrowed.ExtKeyUsage = tlsUsages
	}
	narrowed.ExtKeyUsage, narrowed.UnknownExtKeyUsage = r.allowed(root, narrowed.ExtKeyUsage), nil
	if len(narrowed.ExtKeyUsage) == 0 {
		return nil
	}
	return &narrowed
}

// checkBelowRoot keeps another root from vouching for a restricted certificate,
// which can only be the end of a chain.
func (r restrictions) checkBelowRoot(below []*x509.Certificate) error {
	for _, cert := range below {
		if len(r.withheldFrom(cert)) > 0 {
			return distrusted(cert)
		}
	}
	return nil
}

func distrusted(cert *x509.Certificate) error {
	return fmt.Errorf("the trust settings of %q rule it out for this purpose", subjectOf(cert))
}

// explain returns what kept a CA that one of certs names out of the pool, or nil.
func (r restrictions) explain(certs []*x509.Certificate) error {
	for _, e := range r {
		if !slices.ContainsFunc(certs, func(c *x509.Certificate) bool {
			return c.Equal(e.Cert) || namesIssuer(c.RawIssuer, c.AuthorityKeyId, e.Cert)
		}) {
			continue
		}
		if e.Unusable != nil {
			return e.Unusable
		}
		return distrusted(e.Cert)
	}
	return nil
}

var (
	poolRestrictions sidecar.Map[x509.CertPool, atomic.Pointer[restrictions]]
	anyRestrictions  atomic.Bool // spares most programs the look-up
)

func restrictionsOf(pool *x509.CertPool) restrictions {
	if pool != nil && anyRestrictions.Load() {
		if r := poolRestrictions.Of(pool).Load(); r != nil {
			return *r
		}
	}
	return nil
}

// CheckTrustSettings returns an error if the TRUSTED CERTIFICATE blocks that went
// into pool rule out a verified chain for all of the usages. [Set.Verify] makes this
// check, so it is for chains that were verified earlier, under other roots.
func CheckTrustSettings(pool *x509.CertPool, chain []*x509.Certificate, usages ...x509.ExtKeyUsage) error {
	r := restrictionsOf(pool)
	if len(r) == 0 || len(chain) == 0 {
		return nil
	}
	if len(usages) == 0 {
		usages = tlsUsages[:1]
	}
	root := chain[len(chain)-1]
	err := r.checkBelowRoot(chain[:len(chain)-1])
	if len(r.allowed(root, usages)) == 0 {
		err = distrusted(root)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", x509.UnknownAuthorityError{Cert: chain[0]}, err)
	}
	return nil
}
