package certpath_test

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"slices"
	"testing"
	"time"

	"github.com/hybridtls/hybridtls/internal/pki/asn"
	. "github.com/hybridtls/hybridtls/internal/pki/ca"
	"github.com/hybridtls/hybridtls/internal/pki/certpath"
	"github.com/hybridtls/hybridtls/internal/pki/format"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	. "github.com/hybridtls/hybridtls/internal/testing/pkifixture"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/falcon"
	"github.com/hybridtls/hybridtls/sig/mldsa"
)

type certs = []*x509.Certificate

// wantOneVerdict requires it of Verify, Recheck and Reverify.
func wantOneVerdict(t *testing.T, leaf *x509.Certificate, opts certpath.VerifyOptions, want string) {
	t.Helper()
	WantVerdict(t, ErrorOf(Algorithms.Verify(leaf, opts)), want)
	paths := Must(Algorithms.Verify(leaf, certpath.VerifyOptions{Roots: opts.Roots, Intermediates: opts.Intermediates, KeyUsages: opts.KeyUsages}))
	WantVerdict(t, ErrorOf(Algorithms.Recheck(paths, opts)), want)
	WantVerdict(t, ErrorOf(Algorithms.Reverify(paths, opts)), want)
}

func TestAnchorBesideItsRoot(t *testing.T) {
	for _, scheme := range []sig.Scheme{sig.Ed25519(), falcon.Falcon512(), mldsa.MLDSA44()} {
		root := NewCA("root", scheme, nil)
		upper := NewCA("upper", scheme, root)
		lower := NewCA("lower", scheme, upper)
		leaf, all := NewLeaf(scheme, lower), certs{root.Leaf, upper.Leaf, lower.Leaf}
		for name, c := range map[string]struct {
			roots certs
			crls  Lists
			want  string
		}{
			"in order":        {all, Lists{ListBy(root), ListBy(upper), ListBy(lower)}, ""},
			"lower revoked":   {all, Lists{ListBy(root), ListBy(upper, Naming(lower.Leaf)), ListBy(lower)}, `"CN=lower" with serial`},
			"upper revoked":   {all, Lists{ListBy(root, Naming(upper.Leaf)), ListBy(upper), ListBy(lower)}, `"CN=upper" with serial`},
			"root's is gone":  {all, Lists{ListBy(upper), ListBy(lower)}, `from "CN=root" is required`},
			"root's is stale": {all, Lists{ListBy(root, Expired), ListBy(upper), ListBy(lower)}, "not current"},
			"alone":           {all[2:], Lists{ListBy(lower)}, ""},
			"alone and named": {all[2:], Lists{ListBy(upper, Naming(lower.Leaf)), ListBy(lower)}, "was revoked"},
			"pinned leaf":     {append(all[:3:3], leaf), Lists{ListBy(root, Naming(upper.Leaf)), ListBy(upper), ListBy(lower)}, "was revoked"},
		} {
			t.Run(scheme.Name()+"/"+name, func(t *testing.T) {
				pools := []*x509.CertPool{PoolOf(c.roots...), PoolOf(c.roots...).Clone()}
				if !format.ForeignKey(root.Leaf) {
					pools = append(pools, x509.NewCertPool())
					for _, root := range c.roots {
						pools[2].AddCert(root)
					}
				}
				for _, pool := range pools {
					for _, presented := range []certs{nil, all[2:], all} {
						wantOneVerdict(t, leaf, certpath.VerifyOptions{Roots: pool, Intermediates: presented, CRLs: c.crls}, c.want)
					}
				}
			})
		}
	}
}

func TestSearchAmongTheRootsIsBounded(t *testing.T) {
	var cas []*tls.Certificate
	for _, name := range []string{"a", "b", "c", "d", "e", "f"} {
		cas = append(cas, NewCA(name, sig.Ed25519(), nil))
	}
	mesh, links := x509.NewCertPool(), 0
	for _, ca := range cas {
		for _, issuer := range cas {
			if issuer != ca {
				cross := Must(Algorithms.CreateCertificate(ca.Leaf, issuer.Leaf, ca.Leaf.PublicKey, SignerOf(issuer)))
				mesh.AddCertWithConstraint(cross, func(certs) error { links++; return nil })
			}
		}
	}
	good, bad := NewLeaf(sig.Ed25519(), cas[0]), NewLeaf(sig.Ed25519(), cas[0])
	opts := certpath.VerifyOptions{Roots: mesh, CRLs: Lists{ListBy(cas[0], Naming(bad))}, PartialCRLs: true}
	Must(Algorithms.Verify(good, opts))
	links = 0
	WantError(t, ErrorOf(Algorithms.Verify(bad, opts)), "was revoked")
	if links > 250 {
		t.Errorf("a revoked peer has %d links checked", links)
	}
}

func TestPinnedPeerNeedsNoList(t *testing.T) {
	root, self := NewCA("root", sig.Ed25519(), nil), NewCA("self", sig.Ed25519(), nil)
	opts := certpath.VerifyOptions{Roots: PoolOf(root.Leaf, self.Leaf), CRLs: Lists{ListBy(root)}, RequireCRLs: true}
	wantOneVerdict(t, self.Leaf, opts, "")
	opts.CRLs = Lists{ListBy(self, Naming(self.Leaf))}
	wantOneVerdict(t, self.Leaf, opts, "was revoked")
	opts.CRLs = nil
	wantOneVerdict(t, self.Leaf, opts, "none was given")
	opts.PartialCRLs = true
	wantOneVerdict(t, self.Leaf, opts, "both required and partial")
}

func TestListSignerAmongTheRoots(t *testing.T) {
	scheme := falcon.Falcon512()
	root := NewCA("root", scheme, nil)
	signer := new(Must(Algorithms.Issue(&x509.Certificate{
		RawSubject: root.Leaf.RawSubject, KeyUsage: x509.KeyUsageCRLSign, SubjectKeyId: []byte{1}, AuthorityKeyId: root.Leaf.SubjectKeyId,
		NotBefore: root.Leaf.NotBefore, NotAfter: root.Leaf.NotAfter,
	}, scheme, root)))
	good, bad := NewLeaf(scheme, root), NewLeaf(scheme, root)
	opts := certpath.VerifyOptions{Roots: PoolOf(root.Leaf, signer.Leaf), CRLs: Lists{ListBy(signer, Naming(bad))}}
	wantOneVerdict(t, good, opts, "")
	wantOneVerdict(t, bad, opts, "was revoked")
	opts.CRLs = append(opts.CRLs, ListBy(root, Naming(signer.Leaf), LimitedTo(asn.Element{0x82, 1, 0xff})))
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
					return new(Must(Algorithms.Issue(&x509.Certificate{
						Subject: pkix.Name{CommonName: name}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
						NotBefore: hour(valid[0]), NotAfter: hour(valid[1]),
					}, scheme, parent)))
				}
				dates := func(crl *x509.RevocationList) { crl.ThisUpdate, crl.NextUpdate = hour(c.list[0]), hour(c.list[1]) }
				root := issue("root", c.root, nil)
				ca := issue("ca", c.ca, root)
				path := certs{issue("leaf", c.leaf, ca).Leaf, ca.Leaf, root.Leaf}
				opts := certpath.VerifyOptions{Roots: PoolOf(root.Leaf).Clone(), Intermediates: path[1:2], CurrentTime: hour(10), Since: admitted,
					CRLs: Lists{ListBy(root, dates), ListBy(ca, dates)}}
				paths, err := Algorithms.Verify(path[0], opts)
				WantVerdict(t, err, c.want)
				WantVerdict(t, ErrorOf(Algorithms.Reverify([]certs{path}, opts)), c.want)
				if c.want != "" {
					return
				}
				if len(paths) != 1 || !slices.Equal(paths[0][:2], path[:2]) {
					t.Errorf("got the paths%s", serials(paths))
				}
				opts.CRLs[0] = ListBy(root, dates, Naming(ca.Leaf))
				WantError(t, ErrorOf(Algorithms.Reverify(paths, opts)), "was revoked")
				opts.Since, opts.CRLs = time.Time{}, nil
				WantError(t, ErrorOf(Algorithms.Reverify(paths, opts)), "expired")
			})
		}
	}
}

func TestReverifyChecksThePurpose(t *testing.T) {
	h := NewChains(sig.Ed25519())
	opts := OptionsOf(h)
	paths := Must(Algorithms.Verify(h.Server.Leaf, opts))
	if n := testing.AllocsPerRun(10, func() { Must(Algorithms.Recheck(paths, opts)) }); n > 0 {
		t.Errorf("Recheck allocates %v times", n)
	}
	opts.KeyUsages = format.TLSUsages[1:]
	WantError(t, ErrorOf(Algorithms.Reverify(paths, opts)), "incompatible key usage")
}

func TestSearchForOtherKeysIsBounded(t *testing.T) {
	scheme := NewCountingScheme()
	root, impostor := NewCA("root", sig.Ed25519(), nil), NewCA("ca", scheme, nil)
	ca := NewCA("ca", scheme, root)
	opts := certpath.VerifyOptions{Roots: PoolOf(root.Leaf), Intermediates: []*x509.Certificate{ca.Leaf}, CRLs: Lists{ListBy(ca), ListBy(impostor)}, PartialCRLs: true}
	parent := *impostor.Leaf
	parent.SubjectKeyId = ca.Leaf.SubjectKeyId
	for range 40 {
		opts.Intermediates = append(opts.Intermediates, Must(Algorithms.CreateCertificate(impostor.Leaf, &parent, parent.PublicKey, SignerOf(impostor))))
	}
	leaf := NewLeaf(sig.Ed25519(), ca)
	Must(With(scheme).Verify(leaf, certpath.VerifyOptions{Roots: opts.Roots, Intermediates: opts.Intermediates}))
	forPath := scheme.Certs.Swap(0)
	Must(With(scheme).Verify(leaf, opts))
	if extra, crls := scheme.Certs.Load()-forPath, scheme.CRLs.Load(); extra < 1 || extra > certpath.MaxOtherKeys || crls != 2 {
		t.Errorf("the lists cost %d signatures on certificates and %d on lists", extra, crls)
	}
}
