package certpath

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"slices"
	"testing"
	"time"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/falcon"
	"github.com/hybridtls/hybridtls/sig/mldsa"
)

type certs = []*x509.Certificate

// wantOneVerdict requires it of Verify, Recheck and Reverify.
func wantOneVerdict(t *testing.T, leaf *x509.Certificate, opts VerifyOptions, want string) {
	t.Helper()
	wantVerdict(t, second(Verify(leaf, opts)), want)
	paths := Must(Verify(leaf, VerifyOptions{Roots: opts.Roots, Intermediates: opts.Intermediates, KeyUsages: opts.KeyUsages}))
	wantVerdict(t, second(set.Recheck(paths, opts)), want)
	wantVerdict(t, second(set.Reverify(paths, opts)), want)
}

func TestAnchorBesideItsRoot(t *testing.T) {
	for _, scheme := range []sig.Scheme{sig.Ed25519(), falcon.Falcon512(), mldsa.MLDSA44()} {
		root := newCA("root", scheme, nil)
		upper := newCA("upper", scheme, root)
		lower := newCA("lower", scheme, upper)
		leaf, all := newLeaf(scheme, lower), certs{root.Leaf, upper.Leaf, lower.Leaf}
		for name, c := range map[string]struct {
			roots certs
			crls  lists
			want  string
		}{
			"in order":        {all, lists{listBy(root), listBy(upper), listBy(lower)}, ""},
			"lower revoked":   {all, lists{listBy(root), listBy(upper, naming(lower.Leaf)), listBy(lower)}, `"CN=lower" with serial`},
			"upper revoked":   {all, lists{listBy(root, naming(upper.Leaf)), listBy(upper), listBy(lower)}, `"CN=upper" with serial`},
			"root's is gone":  {all, lists{listBy(upper), listBy(lower)}, `from "CN=root" is required`},
			"root's is stale": {all, lists{listBy(root, expired), listBy(upper), listBy(lower)}, "not current"},
			"alone":           {all[2:], lists{listBy(lower)}, ""},
			"alone and named": {all[2:], lists{listBy(upper, naming(lower.Leaf)), listBy(lower)}, "was revoked"},
			"pinned leaf":     {append(all[:3:3], leaf), lists{listBy(root, naming(upper.Leaf)), listBy(upper), listBy(lower)}, "was revoked"},
		} {
			t.Run(scheme.Name()+"/"+name, func(t *testing.T) {
				pools := []*x509.CertPool{poolOf(c.roots...), poolOf(c.roots...).Clone()}
				if !foreignKey(root.Leaf) {
					pools = append(pools, x509.NewCertPool())
					for _, root := range c.roots {
						pools[2].AddCert(root)
					}
				}
				for _, pool := range pools {
					for _, presented := range []certs{nil, all[2:], all} {
						wantOneVerdict(t, leaf, VerifyOptions{Roots: pool, Intermediates: presented, CRLs: c.crls}, c.want)
					}
				}
			})
		}
	}
}

func TestPinnedPeerNeedsNoList(t *testing.T) {
	root, self := newCA("root", sig.Ed25519(), nil), newCA("self", sig.Ed25519(), nil)
	opts := VerifyOptions{Roots: poolOf(root.Leaf, self.Leaf), CRLs: lists{listBy(root)}, RequireCRLs: true}
	wantOneVerdict(t, self.Leaf, opts, "")
	opts.CRLs = lists{listBy(self, naming(self.Leaf))}
	wantOneVerdict(t, self.Leaf, opts, "was revoked")
	opts.CRLs = nil
	wantOneVerdict(t, self.Leaf, opts, "none was given")
	opts.PartialCRLs = true
	wantOneVerdict(t, self.Leaf, opts, "both required and partial")
}

func TestListSignerAmongTheRoots(t *testing.T) {
	scheme := falcon.Falcon512()
	root := newCA("root", scheme, nil)
	signer := new(Must(set.Issue(&x509.Certificate{
		RawSubject: root.Leaf.RawSubject, KeyUsage: x509.KeyUsageCRLSign, SubjectKeyId: []byte{1}, AuthorityKeyId: root.Leaf.SubjectKeyId,
		NotBefore: root.Leaf.NotBefore, NotAfter: root.Leaf.NotAfter,
	}, scheme, root)))
	good, bad := newLeaf(scheme, root), newLeaf(scheme, root)
	opts := VerifyOptions{Roots: poolOf(root.Leaf, signer.Leaf), CRLs: lists{listBy(signer, naming(bad))}}
	wantOneVerdict(t, good, opts, "")
	wantOneVerdict(t, bad, opts, "was revoked")
	opts.CRLs = append(opts.CRLs, listBy(root, naming(signer.Leaf), limitedTo(element{0x82, 1, 0xff})))
	wantOneVerdict(t, good, opts, "is required")
}

func TestSince(t *testing.T) {
	// The connection was admitted at hour 0, and it is now hour 10.
	admitted := time.Now().Truncate(time.Second)
	hour := func(n int) time.Time { return admitted.Add(time.Duration(n) * time.Hour) }
	type span [2]int
	long := span{-5, 20}
	for _, scheme := range []sig.Scheme{sig.Ed25519(), falcon.Falcon512()} {
		for name, c := range map[string]struct {
			root, ca, leaf, list span
			want                 string
		}{
			"all have expired":        {span{-5, 1}, span{-5, 2}, span{-5, 3}, span{-5, 4}, ""},
			"root renewed after leaf": {span{5, 20}, long, span{-5, 1}, long, ""},
			"renewed root expired":    {span{5, 6}, long, span{-5, 1}, span{7, 8}, ""},
			"root was stale":          {span{-5, -1}, long, long, long, "expired"},
			"CA was stale":            {long, span{-5, -1}, long, long, "expired"},
			"leaf was stale":          {long, long, span{-5, -1}, long, "expired"},
			"list was stale":          {long, long, long, span{-5, -1}, "not current"},
			"root is early":           {span{11, 20}, long, long, long, "not yet valid"},
			"list is early":           {long, long, long, span{11, 20}, "not current"},
		} {
			t.Run(scheme.Name()+"/"+name, func(t *testing.T) {
				issue := func(name string, valid span, parent *tls.Certificate) *tls.Certificate {
					return new(Must(set.Issue(&x509.Certificate{
						Subject: pkix.Name{CommonName: name}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
						NotBefore: hour(valid[0]), NotAfter: hour(valid[1]),
					}, scheme, parent)))
				}
				dates := func(crl *x509.RevocationList) { crl.ThisUpdate, crl.NextUpdate = hour(c.list[0]), hour(c.list[1]) }
				root := issue("root", c.root, nil)
				ca := issue("ca", c.ca, root)
				path := certs{issue("leaf", c.leaf, ca).Leaf, ca.Leaf, root.Leaf}
				opts := VerifyOptions{Roots: poolOf(root.Leaf).Clone(), Intermediates: path[1:2], CurrentTime: hour(10), Since: admitted,
					CRLs: lists{listBy(root, dates), listBy(ca, dates)}}
				paths, err := Verify(path[0], opts)
				wantVerdict(t, err, c.want)
				wantVerdict(t, second(set.Reverify([]certs{path}, opts)), c.want)
				if c.want != "" {
					return
				}
				if len(paths) != 1 || !slices.Equal(paths[0][:2], path[:2]) {
					t.Errorf("got the paths%s", serials(paths))
				}
				opts.CRLs[0] = listBy(root, dates, naming(ca.Leaf))
				wantError(t, second(set.Reverify(paths, opts)), "was revoked")
				opts.Since, opts.CRLs = time.Time{}, nil
				wantError(t, second(set.Reverify(paths, opts)), "expired")
			})
		}
	}
}

func TestReverifyChecksThePurpose(t *testing.T) {
	h := hierarchy(sig.Ed25519())
	opts := h.options()
	paths := Must(Verify(h.Server.Leaf, opts))
	if n := testing.AllocsPerRun(10, func() { Must(set.Recheck(paths, opts)) }); n > 0 && !anyWithheld.Load() {
		t.Errorf("Recheck allocates %v times", n)
	}
	opts.KeyUsages = tlsUsages[1:]
	wantError(t, second(set.Reverify(paths, opts)), "incompatible key usage")
}
