package crl_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"math/big"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"
	"weak"

	"golang.org/x/crypto/cryptobyte/asn1"

	"github.com/hybridtls/hybridtls/internal/pki/asn"
	. "github.com/hybridtls/hybridtls/internal/pki/ca"
	"github.com/hybridtls/hybridtls/internal/pki/certpath"
	"github.com/hybridtls/hybridtls/internal/pki/crl"
	"github.com/hybridtls/hybridtls/internal/pki/format"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	. "github.com/hybridtls/hybridtls/internal/testing/pkifixture"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/falcon"
	"github.com/hybridtls/hybridtls/sig/mldsa"
)

func earlier(crl *x509.RevocationList) { crl.ThisUpdate = crl.ThisUpdate.Add(-time.Hour) }

func held(crl *x509.RevocationList) { crl.RevokedCertificateEntries[0].ReasonCode = 6 }

// dated sets the time of the first revocation, counted from now.
func dated(offset time.Duration) func(*x509.RevocationList) {
	return func(crl *x509.RevocationList) {
		crl.RevokedCertificateEntries[0].RevocationTime = time.Now().Add(offset)
	}
}

func TestCRLScope(t *testing.T) {
	root := NewCA("root", mldsa.MLDSA44(), nil)
	ca := NewCA("ca", mldsa.MLDSA44(), root)
	template := LeafTemplate(Must(ParseNames("localhost")), ca.Leaf, 0, x509.ExtKeyUsageServerAuth)
	template.CRLDistributionPoints = []string{"http://ca.example/1.crl"}
	leaf := Must(Algorithms.Issue(template, sig.Ed25519(), ca)).Leaf

	// The fields are spelled out here from RFC 5280, Section 5.2.5.
	point := func(name asn.Element) asn.Element { return asn.Encode(0xa0, asn.Encode(0xa0, name)) }
	var (
		ownShard, otherShard     = point(asn.Encode(0x86, asn.Element("http://ca.example/1.crl"))), point(asn.Encode(0x86, asn.Element("http://ca.example/2.crl")))
		issuerName               = point(asn.Encode(0xa4, leaf.RawIssuer))
		onlyLeaves, onlyCAs      = asn.Element{0x81, 1, 0xff}, asn.Element{0x82, 1, 0xff}
		compromise, otherReasons = asn.Element{0x83, 2, 5, 0x60}, asn.Element{0x83, 3, 7, 0x1f, 0x80}
		indirect, onlyAttributes = asn.Element{0x84, 1, 0xff}, asn.Element{0x85, 1, 0xff}
	)
	scoped := func(fields ...asn.Element) *x509.RevocationList { return ListBy(ca, LimitedTo(fields...)) }
	const uncovered = `none given covers "CN=localhost"`
	for name, c := range map[string]struct {
		crls            Lists
		partial, strict string
	}{
		"complete":                {Lists{ListBy(ca)}, "", ""},
		"none":                    {nil, "", uncovered},
		"for leaves":              {Lists{scoped(onlyLeaves)}, "", ""},
		"for CAs":                 {Lists{scoped(onlyCAs)}, "", uncovered},
		"for attributes":          {Lists{scoped(onlyAttributes)}, "", uncovered},
		"indirect":                {Lists{scoped(indirect)}, "", uncovered},
		"the leaf's point":        {Lists{scoped(ownShard)}, "", ""},
		"the issuer's name":       {Lists{scoped(issuerName)}, "", ""},
		"another point":           {Lists{scoped(otherShard)}, "", uncovered},
		"some reasons":            {Lists{scoped(compromise)}, "", "only some of the reasons"},
		"all reasons in two":      {Lists{scoped(compromise), scoped(otherReasons)}, "", ""},
		"malformed":               {Lists{scoped(asn.Encode(0xa0))}, "malformed issuing", "malformed issuing"},
		"named out of scope":      {Lists{ListBy(ca), ListBy(ca, LimitedTo(onlyCAs), Naming(leaf))}, "was revoked", "was revoked"},
		"stale behind CAs' list":  {Lists{scoped(onlyCAs), ListBy(ca, Expired, Naming(leaf), held)}, "not current", "not current"},
		"stale behind a shard":    {Lists{scoped(otherShard), ListBy(ca, Expired, LimitedTo(ownShard))}, "not current", "not current"},
		"stale for other reasons": {Lists{scoped(compromise), ListBy(ca, Expired, LimitedTo(otherReasons))}, "not current", "not current"},
		"stale and replaced":      {Lists{ListBy(ca, Expired, Naming(leaf), held), ListBy(ca)}, "", ""},
		"stale behind an older":   {Lists{ListBy(ca, earlier), ListBy(ca, Expired, Naming(leaf), held)}, "not current", "not current"},
		"stale, replaced in part": {Lists{ListBy(ca, earlier), ListBy(ca, Expired, Naming(leaf), held), scoped(compromise)}, "not current", "not current"},
		"stale, and for good":     {Lists{ListBy(ca, Expired, Naming(leaf)), ListBy(ca)}, "was revoked", "was revoked"},
		"stale and silent":        {Lists{ListBy(ca, earlier), ListBy(ca, Expired)}, "", ""},
		"revoked in the future":   {Lists{ListBy(ca), ListBy(ca, Early, Naming(leaf), dated(time.Minute))}, "", ""},
		"early, revoked already":  {Lists{ListBy(ca), ListBy(ca, Early, Naming(leaf), dated(-time.Minute))}, "was revoked", "was revoked"},
		"another shard is stale":  {Lists{scoped(ownShard), ListBy(ca, Expired, LimitedTo(otherShard))}, "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			opts := certpath.VerifyOptions{Roots: PoolOf(root.Leaf), Intermediates: []*x509.Certificate{ca.Leaf}, CRLs: append(c.crls, ListBy(root))}
			WantVerdict(t, ErrorOf(Algorithms.Verify(leaf, opts)), c.strict)
			opts.PartialCRLs = true
			WantVerdict(t, ErrorOf(Algorithms.Verify(leaf, opts)), c.partial)
		})
	}

	opts := certpath.VerifyOptions{Roots: PoolOf(root.Leaf), Intermediates: []*x509.Certificate{ca.Leaf}, CRLs: Lists{scoped(onlyCAs)}}
	WantError(t, ErrorOf(Algorithms.Verify(leaf, opts)), "is required", "--crl-partial", "tlsext.WithPartialCRLs", "VerifyOptions.PartialCRLs")
	opts.RequireCRLs = true
	for _, opts.CRLs = range []Lists{nil, {ListBy(ca)}, {ListBy(ca), ListBy(root, LimitedTo(onlyLeaves))}} {
		WantError(t, ErrorOf(Algorithms.Verify(leaf, opts)), "is required")
	}
}

func TestCRLsSignedWithOtherKeys(t *testing.T) {
	scheme := mldsa.MLDSA44()
	root, otherRoot := NewCA("root", scheme, nil), NewCA("other root", scheme, nil)
	ca := NewCA("ca", scheme, root)
	leaf := NewLeaf(scheme, ca)
	sibling, rolledOver, stranger := NewCA("ca", scheme, root), NewCA("ca", scheme, ca), NewCA("ca", scheme, otherRoot)
	template := *sibling.Leaf
	template.KeyUsage = x509.KeyUsageCertSign
	notForLists := Must(Algorithms.CreateCertificate(&template, root.Leaf, template.PublicKey, SignerOf(root)))

	const unknown, uncovered = "no valid certificate was given", "is required"
	for name, c := range map[string]struct {
		given           *x509.Certificate
		crls            Lists
		partial, strict string
	}{
		"covers":              {sibling.Leaf, Lists{ListBy(sibling)}, "", ""},
		"revokes":             {sibling.Leaf, Lists{ListBy(ca), ListBy(sibling, Naming(leaf))}, "was revoked", "was revoked"},
		"self-issued revokes": {rolledOver.Leaf, Lists{ListBy(ca), ListBy(rolledOver, Naming(leaf))}, "was revoked", "was revoked"},
		"vouches for itself":  {rolledOver.Leaf, Lists{ListBy(rolledOver)}, "", uncovered},
		"withheld":            {ca.Leaf, Lists{ListBy(sibling, Naming(leaf))}, unknown, unknown},
		"withheld, old list":  {ca.Leaf, Lists{ListBy(ca), ListBy(sibling, Naming(leaf))}, "was revoked", "was revoked"},
		"revoked key":         {sibling.Leaf, Lists{ListBy(sibling), ListBy(root, Naming(sibling.Leaf))}, "", uncovered},
		"under another root":  {stranger.Leaf, Lists{ListBy(stranger), ListBy(otherRoot)}, "", uncovered},
		"not for lists":       {notForLists, Lists{ListBy(sibling)}, "", uncovered},
	} {
		t.Run(name, func(t *testing.T) {
			opts := certpath.VerifyOptions{Roots: PoolOf(root.Leaf, otherRoot.Leaf), Intermediates: []*x509.Certificate{ca.Leaf, c.given}, CRLs: append(c.crls, ListBy(root))}
			WantVerdict(t, ErrorOf(Algorithms.Verify(leaf, opts)), c.strict)
			opts.PartialCRLs = true
			WantVerdict(t, ErrorOf(Algorithms.Verify(leaf, opts)), c.partial)
		})
	}
}

func TestCRLIssuerSpelledOtherwise(t *testing.T) {
	root := NewCA("root", sig.Ed25519(), nil)
	ca := NewCA("my ca", sig.Ed25519(), root)
	pair := Must(Algorithms.Issue(LeafTemplate(Must(ParseNames("localhost")), ca.Leaf, 0, x509.ExtKeyUsageServerAuth), sig.Ed25519(), ca))
	leaf := pair.Leaf
	commonName := asn.Element{0x06, 3, 0x55, 4, 3}
	for name, c := range map[string]struct {
		value asn.Element
		want  string
	}{
		"UTF8String":   {asn.Encode(asn1.UTF8String, asn.Element("my ca")), "was revoked"},
		"capitals":     {asn.Encode(asn1.PrintableString, asn.Element("My CA")), "was revoked"},
		"spaces":       {asn.Encode(asn1.PrintableString, asn.Element(" my  ca")), "was revoked"},
		"another name": {asn.Encode(asn1.PrintableString, asn.Element("myca")), ""},
	} {
		t.Run(name, func(t *testing.T) {
			respelled := *ca.Leaf
			respelled.RawSubject = asn.Encode(asn1.SEQUENCE, asn.Encode(asn1.SET, asn.Encode(asn1.SEQUENCE, commonName, c.value)))
			crl := Must(Algorithms.CreateCRL(CRLTemplate(leaf), &respelled, SignerOf(ca)))
			opts := certpath.VerifyOptions{Roots: PoolOf(root.Leaf), Intermediates: []*x509.Certificate{ca.Leaf}, CRLs: Lists{ListBy(root), ListBy(ca), crl}}
			WantVerdict(t, ErrorOf(Algorithms.Verify(leaf, opts)), c.want)

			chain := append(format.EncodeCertificates(pair.Certificate...), format.EncodeCRLs(crl)...)
			WantVerdict(t, ErrorOf(Algorithms.KeyPair(chain, Must(Algorithms.EncodePrivateKey(SignerOf(&pair), nil)), nil)), c.want)
		})
	}
}

func TestCRLIsVerifiedOnce(t *testing.T) {
	scheme := NewCountingScheme()
	root := NewCA("root", scheme, nil)
	leaf, opts := NewLeaf(sig.Ed25519(), root), certpath.VerifyOptions{Roots: PoolOf(root.Leaf), CRLs: Lists{ListBy(root)}}
	Must(With(scheme).Verify(leaf, opts))
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() { Must(With(scheme).Verify(leaf, opts)) })
	}
	group.Wait()
	if n := scheme.CRLs.Load(); n != 1 {
		t.Errorf("the list was verified %d times", n)
	}
}

func TestReusedCRL(t *testing.T) {
	root := NewCA("root", sig.Ed25519(), nil)
	leaf := NewLeaf(sig.Ed25519(), root)
	other := &x509.Certificate{SerialNumber: new(big.Int).Xor(leaf.SerialNumber, big.NewInt(1))}
	crl := ListBy(root, Naming(other))
	opts := certpath.VerifyOptions{Roots: PoolOf(root.Leaf), CRLs: Lists{crl}}
	Must(Algorithms.Verify(leaf, opts))

	// The struct, its buffer and its entries all stay where they are.
	next := ListBy(root, Naming(leaf))
	copy(crl.Raw, next.Raw)
	copy(crl.RevokedCertificateEntries, next.RevokedCertificateEntries)
	WantError(t, ErrorOf(Algorithms.Verify(leaf, opts)), "was revoked")

	*crl = *ListBy(root)
	Must(Algorithms.Verify(leaf, opts))

	crl.Raw[bytes.Index(crl.Raw, crl.AuthorityKeyId)-1] ^= 1
	crl.Raw = bytes.Clone(crl.Raw)
	WantError(t, ErrorOf(Algorithms.Verify(leaf, opts)), "revocation list", "Ed25519")
}

func TestIndexDiesWithItsCRL(t *testing.T) {
	index := weak.Make(crl.IndexOf(ListBy(NewCA("root", sig.Ed25519(), nil))))
	for deadline := time.Now().Add(time.Minute); index.Value() != nil; runtime.GC() {
		if time.Now().After(deadline) {
			t.Fatal("the index is still alive")
		}
	}
}

func TestCheckCRLs(t *testing.T) {
	a, b := NewCA("a", sig.Ed25519(), nil), NewCA("b", sig.Ed25519(), nil)
	WantVerdict(t, crl.Check(nil, time.Time{}), "")
	WantVerdict(t, crl.Check(Lists{ListBy(a, Expired), ListBy(a), nil}, time.Time{}), "")
	WantVerdict(t, crl.Check(Lists{ListBy(a), ListBy(b, Expired)}, time.Now()), `"CN=b" is not current`)
	WantVerdict(t, crl.Check(Lists{ListBy(a)}, time.Now().Add(-2*time.Hour)), `"CN=a" is not current`)
	for arc, want := range map[int]string{27: "delta list", 99: "critical extension"} {
		unusable := ListBy(a, func(crl *x509.RevocationList) {
			crl.ExtraExtensions = []pkix.Extension{{Id: []int{2, 5, 29, arc}, Critical: true, Value: []byte{2, 1, 1}}}
		})
		WantError(t, crl.Check(Lists{ListBy(a), unusable}, time.Time{}), `"CN=a"`, want)
	}
}

func TestCRLInsideOtherFiles(t *testing.T) {
	h := NewChains(sig.Ed25519())
	list := format.EncodeCRLs(ListBy(h.Intermediate, Naming(h.Server.Leaf)))
	bundle := slices.Concat(format.EncodeCertificates(h.Root.Leaf.Raw), list)
	name, pool := TempFile(t, "bundle.pem", bundle), x509.NewCertPool()
	WantError(t, ErrorOf(Algorithms.LoadPool(name)), "bundle.pem", "revocation list", "LoadTrust")
	WantError(t, Algorithms.AppendCertsFromPEM(pool, bundle), "revocation list")
	if !pool.Equal(x509.NewCertPool()) {
		t.Error("a refused file added to the pool")
	}
	opts := OptionsOf(h)
	trust := Must(Algorithms.ReadTrust(certpath.TrustFiles{Roots: []string{name}}))
	opts.Roots, opts.CRLs = trust.Pool, trust.CRLs
	WantError(t, ErrorOf(Algorithms.Verify(h.Server.Leaf, opts)), "was revoked")

	for _, pair := range []*tls.Certificate{&h.Server, &h.Client} {
		chain, key := format.EncodeCertificates(pair.Certificate...), Must(Algorithms.EncodePrivateKey(SignerOf(pair), nil))
		for _, err := range []error{ErrorOf(Algorithms.KeyPair(slices.Concat(chain, list), key, nil)), ErrorOf(Algorithms.KeyPair(chain, slices.Concat(key, list), nil))} {
			if _, revoked := errors.AsType[crl.RevokedError](err); revoked != (pair == &h.Server) || !revoked && err != nil {
				t.Errorf("%s: %v", pair.Leaf.Subject, err)
			}
		}
	}
}

func BenchmarkRevocations(b *testing.B) {
	h := NewChains(falcon.Falcon512())
	for _, c := range []struct{ lists, entries int }{{1, 1}, {1, 100_000}, {100, 100}, {1000, 100}} {
		b.Run(fmt.Sprintf("lists=%d/entries=%d", c.lists, c.entries), func(b *testing.B) {
			opts := OptionsOf(h)
			opts.CRLs = Lists{ListBy(&h.Root)}
			for i := range c.lists {
				opts.CRLs = append(opts.CRLs, ListBy(h.Intermediate, func(crl *x509.RevocationList) {
					for j := range c.entries {
						entry := x509.RevocationListEntry{SerialNumber: big.NewInt(int64(i*c.entries + j)), RevocationTime: crl.ThisUpdate}
						crl.RevokedCertificateEntries = append(crl.RevokedCertificateEntries, entry)
					}
				}))
			}
			Must(Algorithms.Verify(h.Server.Leaf, opts))
			for b.Loop() {
				Must(Algorithms.Verify(h.Server.Leaf, opts))
			}
		})
	}
}

func TestCRLs(t *testing.T) {
	h := NewChains(falcon.Falcon512())
	by := func(ca *tls.Certificate, template *x509.RevocationList) *x509.RevocationList {
		return Must(Algorithms.CreateCRL(template, ca.Leaf, SignerOf(ca)))
	}
	clean, stale, delta := by(h.Intermediate, CRLTemplate()), CRLTemplate(), CRLTemplate()
	stale.NextUpdate = time.Now().Add(-time.Minute)
	delta.ExtraExtensions = []pkix.Extension{{Id: []int{2, 5, 29, 27}, Critical: true, Value: []byte{2, 1, 1}}}
	forged := bytes.Clone(clean.Raw)
	forged[len(forged)-20] ^= 1
	other := Must(Open("falcon512/intermediate.crl").CRLs())[0]

	// The intermediate's name with another key, and its key with another identifier.
	renamed := *h.Intermediate
	renamed.Leaf = new(*renamed.Leaf)
	renamed.Leaf.SubjectKeyId = []byte{1}
	namesake := Must(Algorithms.Issue(CATemplate(renamed.Leaf.Subject.CommonName, time.Hour), sig.Ed25519(), nil))

	for _, c := range []struct {
		crls Lists
		want string
	}{
		{Lists{other, clean, by(h.Intermediate, stale)}, ""},
		{Lists{clean, by(&h.Root, CRLTemplate(h.Server.Leaf))}, ""}, // the same serial number, from another CA
		{Lists{clean, by(h.Intermediate, CRLTemplate(h.Server.Leaf))}, `"CN=localhost" with serial number`},
		{Lists{clean, by(&h.Root, CRLTemplate(h.Intermediate.Leaf))}, `intermediate" with serial number`},
		{Lists{clean, by(&namesake, CRLTemplate())}, ""},
		{Lists{clean, by(&namesake, CRLTemplate(h.Server.Leaf))}, "was revoked"},
		{Lists{clean, by(&renamed, CRLTemplate(h.Server.Leaf))}, "was revoked"},
		{Lists{by(h.Intermediate, stale)}, "not current"},
		{Lists{by(h.Intermediate, delta)}, "2.5.29.27"},
		{Lists{clean, by(&renamed, delta)}, "2.5.29.27"},
		{Lists{clean, Must(x509.ParseRevocationList(forged))}, "signature"},
		{Lists{other}, "is required"},
	} {
		opts := OptionsOf(h)
		opts.CRLs = append(c.crls, ListBy(&h.Root))
		if _, err := Algorithms.Verify(h.Server.Leaf, opts); c.want != "" {
			WantError(t, err, c.want)
		} else if err != nil {
			t.Error(err)
		}
	}
}

// The peer picks the intermediate, and may pick one that cannot have signed the list.
func TestOtherCertificateOfCADoesNotHideItsList(t *testing.T) {
	h := NewChains(falcon.Falcon512())
	template := *h.Intermediate.Leaf
	template.SubjectKeyId, template.KeyUsage = []byte{1}, x509.KeyUsageCertSign
	opts := OptionsOf(h)
	opts.Intermediates[0] = Must(Algorithms.CreateCertificate(&template, h.Root.Leaf, template.PublicKey, SignerOf(&h.Root)))
	opts.CRLs = []*x509.RevocationList{
		Must(Algorithms.CreateCRL(CRLTemplate(), h.Root.Leaf, SignerOf(&h.Root))),
		Must(Algorithms.CreateCRL(CRLTemplate(h.Server.Leaf), h.Intermediate.Leaf, SignerOf(h.Intermediate))),
	}
	WantError(t, ErrorOf(Algorithms.Verify(h.Server.Leaf, opts)), "revocation list", "key usage")
}
