package certpath

import (
	"bytes"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"math/big"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"weak"

	"golang.org/x/crypto/cryptobyte/asn1"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/falcon"
	"github.com/hybridtls/hybridtls/sig/mldsa"
)

type lists = []*x509.RevocationList

// listBy returns a current and empty list of ca's, after the changes.
func listBy(ca *tls.Certificate, changes ...func(*x509.RevocationList)) *x509.RevocationList {
	template := crlTemplate()
	for _, change := range changes {
		change(template)
	}
	return Must(set.CreateCRL(template, ca.Leaf, signerOf(ca)))
}

func expired(crl *x509.RevocationList) { crl.NextUpdate = time.Now().Add(-time.Minute) }

func earlier(crl *x509.RevocationList) { crl.ThisUpdate = crl.ThisUpdate.Add(-time.Hour) }

func naming(cert *x509.Certificate) func(*x509.RevocationList) {
	return func(crl *x509.RevocationList) {
		crl.RevokedCertificateEntries = crlTemplate(cert).RevokedCertificateEntries
	}
}

func held(crl *x509.RevocationList) { crl.RevokedCertificateEntries[0].ReasonCode = reasonHold }

func early(crl *x509.RevocationList) { crl.ThisUpdate = time.Now().Add(time.Minute) }

// dated sets the time of the first revocation, counted from now.
func dated(offset time.Duration) func(*x509.RevocationList) {
	return func(crl *x509.RevocationList) {
		crl.RevokedCertificateEntries[0].RevocationTime = time.Now().Add(offset)
	}
}

func limitedTo(fields ...element) func(*x509.RevocationList) {
	return func(crl *x509.RevocationList) {
		crl.ExtraExtensions = []pkix.Extension{{Id: oidIssuingDistributionPoint, Critical: true, Value: encode(asn1.SEQUENCE, fields...)}}
	}
}

// wantVerdict checks for an error with that text, or for none if it is empty.
func wantVerdict(t *testing.T, err error, want string) {
	t.Helper()
	if want != "" {
		wantError(t, err, want)
	} else if err != nil {
		t.Error(err)
	}
}

func TestCRLScope(t *testing.T) {
	root := newCA("root", mldsa.MLDSA44(), nil)
	ca := newCA("ca", mldsa.MLDSA44(), root)
	template := leafTemplate(Must(ParseNames("localhost")), ca.Leaf, 0, x509.ExtKeyUsageServerAuth)
	template.CRLDistributionPoints = []string{"http://ca.example/1.crl"}
	leaf := Must(set.Issue(template, sig.Ed25519(), ca)).Leaf

	// The fields are spelled out here from RFC 5280, Section 5.2.5.
	point := func(name element) element { return encode(0xa0, encode(0xa0, name)) }
	var (
		ownShard, otherShard     = point(encode(0x86, element("http://ca.example/1.crl"))), point(encode(0x86, element("http://ca.example/2.crl")))
		issuerName               = point(encode(0xa4, leaf.RawIssuer))
		onlyLeaves, onlyCAs      = element{0x81, 1, 0xff}, element{0x82, 1, 0xff}
		compromise, otherReasons = element{0x83, 2, 5, 0x60}, element{0x83, 3, 7, 0x1f, 0x80}
		indirect, onlyAttributes = element{0x84, 1, 0xff}, element{0x85, 1, 0xff}
	)
	scoped := func(fields ...element) *x509.RevocationList { return listBy(ca, limitedTo(fields...)) }
	const uncovered = `none given covers "CN=localhost"`
	for name, c := range map[string]struct {
		crls            lists
		partial, strict string
	}{
		"complete":                {lists{listBy(ca)}, "", ""},
		"none":                    {nil, "", uncovered},
		"for leaves":              {lists{scoped(onlyLeaves)}, "", ""},
		"for CAs":                 {lists{scoped(onlyCAs)}, "", uncovered},
		"for attributes":          {lists{scoped(onlyAttributes)}, "", uncovered},
		"indirect":                {lists{scoped(indirect)}, "", uncovered},
		"the leaf's point":        {lists{scoped(ownShard)}, "", ""},
		"the issuer's name":       {lists{scoped(issuerName)}, "", ""},
		"another point":           {lists{scoped(otherShard)}, "", uncovered},
		"some reasons":            {lists{scoped(compromise)}, "", "only some of the reasons"},
		"all reasons in two":      {lists{scoped(compromise), scoped(otherReasons)}, "", ""},
		"malformed":               {lists{scoped(encode(0xa0))}, "malformed issuing", "malformed issuing"},
		"named out of scope":      {lists{listBy(ca), listBy(ca, limitedTo(onlyCAs), naming(leaf))}, "was revoked", "was revoked"},
		"stale behind CAs' list":  {lists{scoped(onlyCAs), listBy(ca, expired, naming(leaf), held)}, "not current", "not current"},
		"stale behind a shard":    {lists{scoped(otherShard), listBy(ca, expired, limitedTo(ownShard))}, "not current", "not current"},
		"stale for other reasons": {lists{scoped(compromise), listBy(ca, expired, limitedTo(otherReasons))}, "not current", "not current"},
		"stale and replaced":      {lists{listBy(ca, expired, naming(leaf), held), listBy(ca)}, "", ""},
		"stale behind an older":   {lists{listBy(ca, earlier), listBy(ca, expired, naming(leaf), held)}, "not current", "not current"},
		"stale, replaced in part": {lists{listBy(ca, earlier), listBy(ca, expired, naming(leaf), held), scoped(compromise)}, "not current", "not current"},
		"stale, and for good":     {lists{listBy(ca, expired, naming(leaf)), listBy(ca)}, "was revoked", "was revoked"},
		"stale and silent":        {lists{listBy(ca, earlier), listBy(ca, expired)}, "", ""},
		"revoked in the future":   {lists{listBy(ca), listBy(ca, early, naming(leaf), dated(time.Minute))}, "", ""},
		"early, revoked already":  {lists{listBy(ca), listBy(ca, early, naming(leaf), dated(-time.Minute))}, "was revoked", "was revoked"},
		"another shard is stale":  {lists{scoped(ownShard), listBy(ca, expired, limitedTo(otherShard))}, "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			opts := VerifyOptions{Roots: poolOf(root.Leaf), Intermediates: []*x509.Certificate{ca.Leaf}, CRLs: append(c.crls, listBy(root))}
			wantVerdict(t, second(Verify(leaf, opts)), c.strict)
			opts.PartialCRLs = true
			wantVerdict(t, second(Verify(leaf, opts)), c.partial)
		})
	}

	opts := VerifyOptions{Roots: poolOf(root.Leaf), Intermediates: []*x509.Certificate{ca.Leaf}, CRLs: lists{scoped(onlyCAs)}}
	wantError(t, second(Verify(leaf, opts)), "is required", "--crl-partial", "tlsext.WithPartialCRLs", "VerifyOptions.PartialCRLs")
	opts.RequireCRLs = true
	for _, opts.CRLs = range []lists{nil, {listBy(ca)}, {listBy(ca), listBy(root, limitedTo(onlyLeaves))}} {
		wantError(t, second(Verify(leaf, opts)), "is required")
	}
}

func TestCRLsSignedWithOtherKeys(t *testing.T) {
	scheme := mldsa.MLDSA44()
	root, otherRoot := newCA("root", scheme, nil), newCA("other root", scheme, nil)
	ca := newCA("ca", scheme, root)
	leaf := newLeaf(scheme, ca)
	sibling, rolledOver, stranger := newCA("ca", scheme, root), newCA("ca", scheme, ca), newCA("ca", scheme, otherRoot)
	template := *sibling.Leaf
	template.KeyUsage = x509.KeyUsageCertSign
	notForLists := Must(set.CreateCertificate(&template, root.Leaf, template.PublicKey, signerOf(root)))

	const unknown, uncovered = "no valid certificate was given", "is required"
	for name, c := range map[string]struct {
		given           *x509.Certificate
		crls            lists
		partial, strict string
	}{
		"covers":              {sibling.Leaf, lists{listBy(sibling)}, "", ""},
		"revokes":             {sibling.Leaf, lists{listBy(ca), listBy(sibling, naming(leaf))}, "was revoked", "was revoked"},
		"self-issued revokes": {rolledOver.Leaf, lists{listBy(ca), listBy(rolledOver, naming(leaf))}, "was revoked", "was revoked"},
		"vouches for itself":  {rolledOver.Leaf, lists{listBy(rolledOver)}, "", uncovered},
		"withheld":            {ca.Leaf, lists{listBy(sibling, naming(leaf))}, unknown, unknown},
		"withheld, old list":  {ca.Leaf, lists{listBy(ca), listBy(sibling, naming(leaf))}, "was revoked", "was revoked"},
		"revoked key":         {sibling.Leaf, lists{listBy(sibling), listBy(root, naming(sibling.Leaf))}, "", uncovered},
		"under another root":  {stranger.Leaf, lists{listBy(stranger), listBy(otherRoot)}, "", uncovered},
		"not for lists":       {notForLists, lists{listBy(sibling)}, "", uncovered},
	} {
		t.Run(name, func(t *testing.T) {
			opts := VerifyOptions{Roots: poolOf(root.Leaf, otherRoot.Leaf), Intermediates: []*x509.Certificate{ca.Leaf, c.given}, CRLs: append(c.crls, listBy(root))}
			wantVerdict(t, second(Verify(leaf, opts)), c.strict)
			opts.PartialCRLs = true
			wantVerdict(t, second(Verify(leaf, opts)), c.partial)
		})
	}
}

func TestCRLIssuerSpelledOtherwise(t *testing.T) {
	root := newCA("root", sig.Ed25519(), nil)
	ca := newCA("my ca", sig.Ed25519(), root)
	pair := Must(set.Issue(leafTemplate(Must(ParseNames("localhost")), ca.Leaf, 0, x509.ExtKeyUsageServerAuth), sig.Ed25519(), ca))
	leaf := pair.Leaf
	commonName := element{0x06, 3, 0x55, 4, 3}
	for name, c := range map[string]struct {
		value element
		want  string
	}{
		"UTF8String":   {encode(asn1.UTF8String, element("my ca")), "was revoked"},
		"capitals":     {encode(asn1.PrintableString, element("My CA")), "was revoked"},
		"spaces":       {encode(asn1.PrintableString, element(" my  ca")), "was revoked"},
		"another name": {encode(asn1.PrintableString, element("myca")), ""},
	} {
		t.Run(name, func(t *testing.T) {
			respelled := *ca.Leaf
			respelled.RawSubject = encode(asn1.SEQUENCE, encode(asn1.SET, encode(asn1.SEQUENCE, commonName, c.value)))
			crl := Must(set.CreateCRL(crlTemplate(leaf), &respelled, signerOf(ca)))
			opts := VerifyOptions{Roots: poolOf(root.Leaf), Intermediates: []*x509.Certificate{ca.Leaf}, CRLs: lists{listBy(root), listBy(ca), crl}}
			wantVerdict(t, second(Verify(leaf, opts)), c.want)

			chain := append(EncodeCertificates(pair.Certificate...), pem.EncodeToMemory(&pem.Block{Type: labelCRL, Bytes: crl.Raw})...)
			wantVerdict(t, second(KeyPair(chain, Must(set.EncodePrivateKey(signerOf(&pair), nil)))), c.want)
		})
	}
}

// A countingScheme counts the signatures that it verifies, on certificates and on lists.
type countingScheme struct {
	sig.X509Scheme
	certs, crls *atomic.Int64
}

func newCountingScheme() countingScheme {
	return countingScheme{falcon.Falcon512(), new(atomic.Int64), new(atomic.Int64)}
}

func (s countingScheme) Verify(key crypto.PublicKey, message, signature []byte) error {
	if begins(fields(message), certVersionTag) {
		s.certs.Add(1)
	} else {
		s.crls.Add(1)
	}
	return s.X509Scheme.Verify(key, message, signature)
}

func TestCRLIsVerifiedOnce(t *testing.T) {
	scheme := newCountingScheme()
	root := newCA("root", scheme, nil)
	leaf, opts := newLeaf(sig.Ed25519(), root), VerifyOptions{Roots: poolOf(root.Leaf), CRLs: lists{listBy(root)}}
	Must(With(scheme).Verify(leaf, opts))
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() { Must(With(scheme).Verify(leaf, opts)) })
	}
	group.Wait()
	if n := scheme.crls.Load(); n != 1 {
		t.Errorf("the list was verified %d times", n)
	}
}

func TestSearchForOtherKeysIsBounded(t *testing.T) {
	scheme := newCountingScheme()
	root, impostor := newCA("root", sig.Ed25519(), nil), newCA("ca", scheme, nil)
	ca := newCA("ca", scheme, root)
	opts := VerifyOptions{Roots: poolOf(root.Leaf), Intermediates: []*x509.Certificate{ca.Leaf}, CRLs: lists{listBy(ca), listBy(impostor)}, PartialCRLs: true}
	parent := *impostor.Leaf
	parent.SubjectKeyId = ca.Leaf.SubjectKeyId
	for range 40 {
		opts.Intermediates = append(opts.Intermediates, Must(set.CreateCertificate(impostor.Leaf, &parent, parent.PublicKey, signerOf(impostor))))
	}
	leaf := newLeaf(sig.Ed25519(), ca)
	Must(With(scheme).Verify(leaf, VerifyOptions{Roots: opts.Roots, Intermediates: opts.Intermediates}))
	forPath := scheme.certs.Swap(0)
	Must(With(scheme).Verify(leaf, opts))
	if extra, crls := scheme.certs.Load()-forPath, scheme.crls.Load(); extra < 1 || extra > maxOtherKeys || crls != 2 {
		t.Errorf("the lists cost %d signatures on certificates and %d on lists", extra, crls)
	}
}

func TestReusedCRL(t *testing.T) {
	root := newCA("root", sig.Ed25519(), nil)
	leaf := newLeaf(sig.Ed25519(), root)
	other := &x509.Certificate{SerialNumber: new(big.Int).Xor(leaf.SerialNumber, big.NewInt(1))}
	crl := listBy(root, naming(other))
	opts := VerifyOptions{Roots: poolOf(root.Leaf), CRLs: lists{crl}}
	Must(Verify(leaf, opts))

	// The struct, its buffer and its entries all stay where they are.
	next := listBy(root, naming(leaf))
	copy(crl.Raw, next.Raw)
	copy(crl.RevokedCertificateEntries, next.RevokedCertificateEntries)
	wantError(t, second(Verify(leaf, opts)), "was revoked")

	*crl = *listBy(root)
	Must(Verify(leaf, opts))

	crl.Raw[bytes.Index(crl.Raw, crl.AuthorityKeyId)-1] ^= 1
	crl.Raw = bytes.Clone(crl.Raw)
	wantError(t, second(Verify(leaf, opts)), "revocation list", "Ed25519")
}

func TestIndexDiesWithItsCRL(t *testing.T) {
	index := weak.Make(indexOf(listBy(newCA("root", sig.Ed25519(), nil))))
	for deadline := time.Now().Add(time.Minute); index.Value() != nil; runtime.GC() {
		if time.Now().After(deadline) {
			t.Fatal("the index is still alive")
		}
	}
}

func TestCheckCRLs(t *testing.T) {
	a, b := newCA("a", sig.Ed25519(), nil), newCA("b", sig.Ed25519(), nil)
	wantVerdict(t, CheckCRLs(nil, time.Time{}), "")
	wantVerdict(t, CheckCRLs(lists{listBy(a, expired), listBy(a), nil}, time.Time{}), "")
	wantVerdict(t, CheckCRLs(lists{listBy(a), listBy(b, expired)}, time.Now()), `"CN=b" is not current`)
	wantVerdict(t, CheckCRLs(lists{listBy(a)}, time.Now().Add(-2*time.Hour)), `"CN=a" is not current`)
	for arc, want := range map[int]string{27: "delta list", 99: "critical extension"} {
		unusable := listBy(a, func(crl *x509.RevocationList) {
			crl.ExtraExtensions = []pkix.Extension{{Id: []int{2, 5, 29, arc}, Critical: true, Value: []byte{2, 1, 1}}}
		})
		wantError(t, CheckCRLs(lists{listBy(a), unusable}, time.Time{}), `"CN=a"`, want)
	}
}

func TestCRLInsideOtherFiles(t *testing.T) {
	h := hierarchy(sig.Ed25519())
	crl := pem.EncodeToMemory(&pem.Block{Type: labelCRL, Bytes: listBy(h.Intermediate, naming(h.Server.Leaf)).Raw})
	bundle := slices.Concat(EncodeCertificates(h.Root.Leaf.Raw), crl)
	name, pool := tempFile(t, "bundle.pem", bundle), x509.NewCertPool()
	wantError(t, second(LoadPool(name)), "bundle.pem", "revocation list", "LoadTrust")
	wantError(t, AppendCertsFromPEM(pool, bundle), "revocation list")
	if !pool.Equal(x509.NewCertPool()) {
		t.Error("a refused file added to the pool")
	}
	opts := h.options()
	var err error
	if opts.Roots, opts.CRLs, err = LoadTrust(name); err != nil {
		t.Fatal(err)
	}
	wantError(t, second(Verify(h.Server.Leaf, opts)), "was revoked")

	for _, pair := range []*tls.Certificate{&h.Server, &h.Client} {
		chain, key := EncodeCertificates(pair.Certificate...), Must(set.EncodePrivateKey(signerOf(pair), nil))
		for _, err := range []error{second(KeyPair(slices.Concat(chain, crl), key)), second(KeyPair(chain, slices.Concat(key, crl)))} {
			if _, revoked := errors.AsType[RevokedError](err); revoked != (pair == &h.Server) || !revoked && err != nil {
				t.Errorf("%s: %v", pair.Leaf.Subject, err)
			}
		}
	}
}

func BenchmarkRevocations(b *testing.B) {
	h := hierarchy(falcon.Falcon512())
	for _, c := range []struct{ lists, entries int }{{1, 1}, {1, 100_000}, {100, 100}, {1000, 100}} {
		b.Run(fmt.Sprintf("lists=%d/entries=%d", c.lists, c.entries), func(b *testing.B) {
			opts := h.options()
			opts.CRLs = lists{listBy(&h.Root)}
			for i := range c.lists {
				opts.CRLs = append(opts.CRLs, listBy(h.Intermediate, func(crl *x509.RevocationList) {
					for j := range c.entries {
						entry := x509.RevocationListEntry{SerialNumber: big.NewInt(int64(i*c.entries + j)), RevocationTime: crl.ThisUpdate}
						crl.RevokedCertificateEntries = append(crl.RevokedCertificateEntries, entry)
					}
				}))
			}
			Must(Verify(h.Server.Leaf, opts))
			for b.Loop() {
				Must(Verify(h.Server.Leaf, opts))
			}
		})
	}
}
