package certpath_test

import (
	"crypto/x509"
	"errors"
	"reflect"
	"slices"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/pki/ca"
	"github.com/hybridtls/hybridtls/internal/pki/certpath"
	"github.com/hybridtls/hybridtls/internal/pki/format"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	. "github.com/hybridtls/hybridtls/internal/testing/pkifixture"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/falcon"
	"github.com/hybridtls/hybridtls/sig/mldsa"
)

func TestTwinPools(t *testing.T) {
	h := Must(NewHierarchy(HierarchyOptions{Scheme: mldsa.MLDSA44(), Intermediate: true}))
	root, leaf, other := h.Root.Leaf, h.Server.Leaf, NewChains(sig.ECDSAP256()).Root.Leaf
	if format.ForeignKey(root) {
		t.Skip("this release's crypto/x509 has no ML-DSA")
	}
	refuse := func([]*x509.Certificate) error { return errors.New("refused") }
	for name, c := range map[string]struct {
		fill func(*x509.CertPool)
		twin bool
	}{
		"ours": {func(p *x509.CertPool) {
			certpath.AddCert(p, other)
			certpath.AddCert(p, root)
			certpath.AddCert(p, root)
		}, true},
		"another root":      {func(p *x509.CertPool) { certpath.AddCert(p, other) }, true},
		"plain":             {func(p *x509.CertPool) { p.AddCert(root) }, false},
		"plain later":       {func(p *x509.CertPool) { certpath.AddCert(p, other); p.AddCert(root) }, false},
		"constrained first": {func(p *x509.CertPool) { p.AddCertWithConstraint(root, refuse); certpath.AddCert(p, root) }, false},
		"constrained later": {func(p *x509.CertPool) { certpath.AddCert(p, root); p.AddCertWithConstraint(root, refuse) }, true},
	} {
		pool, between := x509.NewCertPool(), []*x509.Certificate{h.Intermediate.Leaf}
		if c.fill(pool); (certpath.TwinFor(pool, leaf, between) != nil) != c.twin {
			t.Errorf("%s: want a twin: %v", name, c.twin)
		}
		forged := append([]byte(nil), leaf.Raw...)
		forged[len(forged)-500] ^= 1
		for _, cert := range []*x509.Certificate{leaf, Must(x509.ParseCertificate(forged))} {
			want, wantErr := cert.Verify(x509.VerifyOptions{Roots: pool, Intermediates: PoolOf(between...)})
			got, err := Algorithms.Verify(cert, certpath.VerifyOptions{Roots: pool, Intermediates: between})
			if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); !reflect.DeepEqual(got, want) || unknown != (wantErr != nil) {
				t.Errorf("%s: got%s, %v; want%s, %v", name, serials(got), err, serials(want), wantErr)
			}
		}
	}
}

// Anybody can sign with the token, so it must convince nobody, and never reach a caller.
func TestTokenStaysInside(t *testing.T) {
	for _, scheme := range []sig.Scheme{falcon.Falcon512(), mldsa.MLDSA44()} {
		options := HierarchyOptions{Scheme: scheme, Intermediate: true}
		h, stranger := Must(NewHierarchy(options)), Must(NewHierarchy(options))
		pool, between := PoolOf(h.Root.Leaf), []*x509.Certificate{h.Intermediate.Leaf}
		if certpath.TwinFor(pool, h.Server.Leaf, between) == nil {
			t.Fatalf("%s: the twin is not used", scheme.Name())
		}
		roots, _ := certpath.RootsOf(pool)
		paths := Must(Algorithms.Verify(h.Server.Leaf, certpath.VerifyOptions{Roots: pool, Intermediates: between}))
		if slices.ContainsFunc(slices.Concat(roots, paths[0]), func(c *x509.Certificate) bool { return certpath.TokenKey.Equal(c.PublicKey) }) {
			t.Errorf("%s: a caller can see the token", scheme.Name())
		}

		// Each forgery claims the name and the identifier of a trusted issuer.
		for _, issuer := range []*x509.Certificate{h.Root.Leaf, h.Intermediate.Leaf} {
			forged := certpath.WithTokenSignature(stranger.Server.Leaf)
			forged.RawIssuer, forged.AuthorityKeyId = issuer.RawSubject, issuer.SubjectKeyId
			_, err := forged.Verify(x509.VerifyOptions{Roots: pool, Intermediates: PoolOf(between...)})
			WantError(t, err, "unknown authority")
			_, err = Algorithms.Verify(forged, certpath.VerifyOptions{Roots: pool, Intermediates: between})
			WantError(t, err, "unknown authority")
			if issuer == h.Root.Leaf { // crypto/x509 has let it pass
				WantError(t, err, "was not signed by the trusted")
			}
		}
	}
}
