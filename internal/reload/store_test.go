package reload

import (
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"fmt"
	"math/big"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"
	"weak"

	"github.com/hybridtls/hybridtls/internal/pki/certpath"
	"github.com/hybridtls/hybridtls/internal/pki/format"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/pkifixture"
	"github.com/hybridtls/hybridtls/internal/testing/testpki"
	"github.com/hybridtls/hybridtls/sig"
)

var set = certpath.Builtin()

type edit = func(*x509.RevocationList)

func listOf(ca *tls.Certificate, number int64, edits ...edit) []byte {
	return pkifixture.ListBy(ca, append([]edit{func(l *x509.RevocationList) { l.Number.SetInt64(number) }}, edits...)...).Raw
}

func naming(leaf tls.Certificate) edit { return pkifixture.Naming(leaf.Leaf) }

func stale(l *x509.RevocationList) { l.NextUpdate = time.Now().Add(-time.Minute) }

func extension(last int, value ...byte) edit {
	return func(l *x509.RevocationList) {
		l.ExtraExtensions = []pkix.Extension{{Id: asn1.ObjectIdentifier{2, 5, 29, last}, Critical: true, Value: value}}
	}
}

var (
	forLeaves = extension(28, 0x30, 3, 0x81, 1, 0xff)
	forCAs    = extension(28, 0x30, 3, 0x82, 1, 0xff)
	delta     = extension(27, 2, 1, 1)
)

func forged(der []byte) []byte {
	der[len(der)-9] ^= 1
	return der
}

// A site has one file with a root, its list, and the lists of the CA under test.
type site struct {
	*Store
	t        *testing.T
	file     string
	root, ca *tls.Certificate
	a, b     tls.Certificate
	others   []byte
}

// eachCA runs test for a CA that the store holds, and for one that only peers show.
func eachCA(t *testing.T, test func(*site)) {
	for _, name := range []string{"root", "intermediate"} {
		t.Run(name, func(t *testing.T) { test(newSite(t, name == "intermediate")) })
	}
}

func newSite(t *testing.T, intermediate bool) *site {
	s := &site{t: t, file: filepath.Join(t.TempDir(), "trust.pem"), root: testpki.CA("root", sig.Ed25519(), nil)}
	s.ca, s.others = s.root, format.EncodeCertificates(s.root.Leaf.Raw)
	if intermediate {
		s.ca, s.others = testpki.CA("ca", sig.Ed25519(), s.root), append(s.others, armor(listOf(s.root, 1))...)
	}
	s.a, s.b = testpki.Leaf("a", sig.Ed25519(), s.ca), testpki.Leaf("b", sig.Ed25519(), s.ca)
	return s
}

func armor(lists ...[]byte) (text []byte) {
	for _, der := range lists {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "X509 CRL", Bytes: der})...)
	}
	return text
}

// offer starts or reloads the store, and checks the fault.
func (s *site) offer(fault string, lists ...[]byte) {
	s.t.Helper()
	PutFile(s.file, slices.Concat(s.others, armor(lists...)))
	if s.Store == nil {
		s.Store = Must(Open(Sources{Set: set, Roots: []string{s.file}, Warn: func(error) {}}))
	}
	WantVerdict(s.t, s.Reload(), fault)
}

// expect checks the verdicts on the two leaves, under the rule that lets the most pass.
func (s *site) expect(onA, onB string) {
	s.t.Helper()
	roots, crls := s.Trust()
	for leaf, want := range map[*x509.Certificate]string{s.a.Leaf: onA, s.b.Leaf: onB} {
		_, err := set.Verify(leaf, certpath.VerifyOptions{Roots: roots, Intermediates: []*x509.Certificate{s.ca.Leaf}, CRLs: crls, PartialCRLs: true})
		WantVerdict(s.t, err, want)
	}
}

const revoked = "was revoked"

func TestOlderListIsRefusedButBelieved(t *testing.T) {
	eachCA(t, func(s *site) {
		s.offer("", listOf(s.ca, 5, naming(s.a)))
		s.offer("older", listOf(s.ca, 4))
		s.expect(revoked, "")
		s.offer("older", listOf(s.ca, 3, naming(s.b)))
		s.expect(revoked, revoked)
		s.offer("", listOf(s.ca, 4), listOf(s.ca, 6))
		s.expect(revoked, revoked)
	})
}

func TestRevocationsOutliveTheirLists(t *testing.T) {
	eachCA(t, func(s *site) {
		s.offer("", listOf(s.ca, 1, naming(s.a)))
		for n := range int64(3 * maxUnproven) {
			s.offer("", listOf(s.ca, 1+n))
		}
		if held := len(s.ledger.held); held > 2+maxUnproven {
			s.t.Errorf("%d lists are held", held)
		}
		s.expect(revoked, "")
		s.offer("not current", listOf(s.ca, 30, stale, naming(s.b)))
		s.expect(revoked, revoked)
		s.offer("", listOf(s.ca, 20))
		s.expect(revoked, revoked)
	})
}

func TestListsWithoutNumbersGoByDate(t *testing.T) {
	now := time.Now()
	dated := func(ago time.Duration, number *big.Int, offered bool) *list {
		return &list{RevocationList: &x509.RevocationList{Number: number, ThisUpdate: now.Add(-ago)}, offered: offered, taken: !offered}
	}
	for _, c := range []struct {
		old, next *list
		fault     string
	}{
		{dated(2, nil, false), dated(1, nil, true), ""},
		{dated(1, nil, false), dated(2, nil, true), "older"},
		{dated(2, big.NewInt(0), false), dated(1, nil, true), "has no number"},
		{dated(1, big.NewInt(7), false), dated(2, big.NewInt(7), true), "older"},
		{dated(1, big.NewInt(7), false), dated(1, big.NewInt(7), true), ""},
	} {
		lists, fault := rank([]*list{c.old, c.next}, now)
		if WantVerdict(t, fault, c.fault); (lists[0] == c.next) != (c.fault == "") {
			t.Errorf("the wrong list is first, with the fault %q", c.fault)
		}
	}
}

func TestListThatIsTakenAway(t *testing.T) {
	eachCA(t, func(s *site) {
		s.offer("", listOf(s.ca, 5, naming(s.a)))
		s.offer("")
		s.expect(revoked, "taken away")
		s.offer("older", listOf(s.ca, 1))
		s.expect(revoked, "taken away")
		s.offer("", listOf(s.ca, 6))
		s.expect(revoked, "")
	})
}

func TestScopesHaveTheirOwnNumbers(t *testing.T) {
	eachCA(t, func(s *site) {
		s.offer("", listOf(s.ca, 9, forCAs), listOf(s.ca, 1, forLeaves))
		s.offer("", listOf(s.ca, 9, forCAs), listOf(s.ca, 2, forLeaves, naming(s.a)))
		s.expect(revoked, "")
		s.offer("", listOf(s.ca, 9, forCAs))
		s.expect(revoked, "taken away")
		s.offer("", listOf(s.ca, 1))
		s.expect(revoked, "")
	})
}

func TestBadListsPoisonNothing(t *testing.T) {
	eachCA(t, func(s *site) {
		s.offer("", listOf(s.ca, 1))
		s.expect("", "") // which shows an intermediate's key
		s.offer("bad signature", forged(listOf(s.ca, 99, naming(s.b))))
		s.expect("", "")
		s.offer("delta", listOf(s.ca, 98, delta, naming(s.b)))
		s.expect("", "")
		namesake := testpki.CA(s.ca.Leaf.Subject.CommonName, sig.Ed25519(), nil)
		s.offer("", listOf(s.ca, 1), listOf(namesake, 97))
		s.offer("", listOf(s.ca, 2, naming(s.a)))
		s.expect(revoked, "")
	})
}

// The peer withholds the certificate of the key with which its CA used to sign lists.
func TestRevocationByAnotherKeyOutlivesItsList(t *testing.T) {
	eachCA(t, func(s *site) {
		otherKey := testpki.CA(s.ca.Leaf.Subject.CommonName, sig.Ed25519(), s.root)
		s.offer("", listOf(s.ca, 1), listOf(otherKey, 1, naming(s.a)))
		s.expect(revoked, "")
		s.offer("", listOf(s.ca, 2))
		s.expect(revoked, "")
	})
}

func TestForgedListOfAnUnknownKeyLeavesNoTrace(t *testing.T) {
	s := newSite(t, true)
	s.offer("", listOf(s.ca, 1, naming(s.a)))
	s.offer("", forged(listOf(s.ca, 99, naming(s.b))))
	s.expect("revocation list", "revocation list")
	s.offer("", listOf(s.ca, 2))
	s.expect(revoked, "")
}

func TestOnlyListStaysWhenItProvesDamaged(t *testing.T) {
	s := newSite(t, true)
	damaged := forged(listOf(s.ca, 1, naming(s.a)))
	s.offer("", damaged)
	s.others = append(s.others, format.EncodeCertificates(s.ca.Leaf.Raw)...)
	s.offer("bad signature", damaged)
	s.expect("revocation list", "revocation list")
	s.offer("", listOf(s.ca, 2, naming(s.a)))
	s.expect(revoked, "")
}

func TestFaultsInOneFileHoldNothingElseBack(t *testing.T) {
	for name, c := range map[string]struct {
		spoil func(*site) []byte
		fault string
	}{
		"signature": {func(s *site) []byte { return armor(forged(listOf(s.root, 2))) }, "bad signature"},
		"stale":     {func(s *site) []byte { return armor(listOf(s.root, 2, stale)) }, "not current"},
		"namesake":  {func(s *site) []byte { return armor(listOf(testpki.CA("root", sig.Ed25519(), nil), 2)) }, "another key"},
		"cut list":  {func(s *site) []byte { return append(armor(listOf(s.root, 2))[:99], '\n') }, "trust.pem"},
		"cut root":  {func(s *site) []byte { return append(s.others[:99:99], '\n') }, "trust.pem"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, true)
			s.offer("", listOf(s.ca, 1))
			s.others = append(format.EncodeCertificates(s.root.Leaf.Raw), c.spoil(s)...)
			s.offer(c.fault, listOf(s.ca, 2, naming(s.a)))
			s.expect(revoked, "")
		})
	}
}

func TestListIsSalvagedFromUTF16(t *testing.T) {
	s := newSite(t, true)
	s.offer("", listOf(s.ca, 1))
	wide := []byte{0xff, 0xfe}
	for _, b := range slices.Concat(s.others[:99], armor(listOf(s.ca, 2, naming(s.a)))) {
		wide = append(wide, b, 0)
	}
	PutFile(s.file, wide)
	WantVerdict(t, s.Reload(), "cut off")
	s.expect(revoked, "")
}

func TestCAWithoutItsIssuerGetsAWarning(t *testing.T) {
	s := newSite(t, true)
	lower := testpki.CA("lower", sig.Ed25519(), s.ca)
	var warnings []error
	warn := func(err error) { warnings = append(warnings, err) }
	PutFile(s.file, slices.Concat(s.others, format.EncodeCertificates(lower.Leaf.Raw, s.ca.Leaf.Raw)))
	s.Store = Must(Open(Sources{Set: set, Roots: []string{s.file}, Warn: warn}))
	s.others = append(s.others, format.EncodeCertificates(lower.Leaf.Raw)...)
	s.offer("", listOf(lower, 1))
	s.offer("", listOf(lower, 2))
	Must(set.ReadTrust(certpath.TrustFiles{Roots: []string{s.file}, Warn: warn}))
	if len(warnings) != 2 {
		t.Fatalf("got %q, want one warning from the store and one from ReadTrust", warnings)
	}
	for _, warning := range warnings {
		WantVerdict(t, warning, `"CN=lower" is trusted without its issuer "CN=ca"`)
	}
}

func TestLastRootCanBeDistrusted(t *testing.T) {
	s := newSite(t, false)
	s.offer("")
	trusted := s.others
	rejectAll := []byte{0x30, 8, 0xa0, 6, 6, 4, 0x55, 0x1d, 0x25, 0}
	s.others = pem.EncodeToMemory(&pem.Block{Type: "TRUSTED CERTIFICATE", Bytes: slices.Concat(s.root.Leaf.Raw, rejectAll)})
	s.offer("")
	s.expect("unknown authority", "unknown authority")
	s.others = trusted
	s.offer("")
	s.expect("", "")
}

func TestUnreadableFileKeepsItsLists(t *testing.T) {
	eachCA(t, func(s *site) {
		s.offer("", listOf(s.ca, 1, naming(s.a)))
		for _, spoil := range []func(){func() { PutFile(s.file, "-----BEGIN X509 CRL-----\n") }, func() { PutFile(s.file, "") }, func() { os.Remove(s.file) }} {
			spoil()
			WantVerdict(s.t, s.Reload(), "trust.pem")
			s.expect(revoked, "")
		}
	})
}

func TestReplacedListsAreFreed(t *testing.T) {
	eachCA(t, func(s *site) {
		s.offer("", listOf(s.ca, 1, naming(s.a)))
		s.expect(revoked, "")
		_, crls := s.Trust()
		credentials, old := s.Current().Credentials, weak.Make(&crls[len(crls)-1].Raw[0])
		s.offer("", listOf(s.ca, 2))
		for i := 0; i < 1000 && old.Value() != nil; i++ {
			runtime.GC() // and the cleanup of the list's index
			time.Sleep(time.Millisecond)
		}
		if old.Value() != nil || s.Current().Credentials != credentials {
			s.t.Error("the old list is alive, or the roots have been replaced with it")
		}
		s.expect(revoked, "")
	})
}

func TestPipesAreReadOnlyOnce(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs /dev/fd")
	}
	r, w, err := os.Pipe()
	WantVerdict(t, err, "")
	defer r.Close()
	s := newSite(t, false)
	w.Write(s.others)
	w.Close()
	s.Store = Must(Open(Sources{Set: set, Roots: []string{fmt.Sprint("/dev/fd/", r.Fd())}}))
	WantVerdict(t, s.Reload(), "")
	s.expect("", "")
}

func TestPairsAndRootsReloadApart(t *testing.T) {
	s := newSite(t, false)
	sources := Sources{Set: set, Roots: []string{s.file, s.file + "2"}}
	put := func(name string, pair tls.Certificate) {
		PutFile(s.file+name, append(format.EncodeCertificates(pair.Certificate...), Must(set.EncodePrivateKey(pair.PrivateKey.(crypto.Signer), nil))...))
	}
	for _, name := range []string{"a", "b"} {
		put(name, s.a)
		file := s.file + name
		sources.Pairs = append(sources.Pairs, Pair{file, []string{file}, func() (tls.Certificate, error) { return set.LoadKeyPair(file, file, nil) }})
	}
	other := func(name string) []byte { return testpki.CA(name, sig.Ed25519(), nil).Leaf.Raw }
	PutFile(s.file, other("first"))
	PutFile(s.file+"2", s.others)
	s.Store = Must(Open(sources))
	s.expect("", "")

	put("a", testpki.Leaf("a", sig.Ed25519(), s.ca, testpki.Expired))
	put("b", s.b)
	PutFile(s.file, "damaged")
	PutFile(s.file+"2", other("second"))
	WantVerdict(t, s.Reload(), "expired on")
	s.expect("unknown authority", "unknown authority")
	if now := s.Current(); !now.Chains[0].Certs[0].Equal(s.a.Leaf) || !now.Chains[1].Certs[0].Equal(s.b.Leaf) || now.Roots[0][0].Subject.CommonName != "first" {
		t.Error("the wrong chains or roots are in force")
	}
}

// OpenSSL's lists have no key identifier unless it is asked for.
func TestListsWithoutAKeyIdentifier(t *testing.T) {
	eachCA(t, func(s *site) {
		plain := func(der []byte) []byte { // the signature is made anew
			var list pkix.CertificateList
			Must(asn1.Unmarshal(der, &list))
			list.TBSCertList.Raw = nil
			list.TBSCertList.Extensions = slices.DeleteFunc(list.TBSCertList.Extensions, func(e pkix.Extension) bool { return e.Id[3] == 35 })
			list.SignatureValue.Bytes = Must(s.ca.PrivateKey.(crypto.Signer).Sign(nil, Must(asn1.Marshal(list.TBSCertList)), crypto.Hash(0)))
			return Must(asn1.Marshal(list))
		}
		s.offer("", plain(listOf(s.ca, 1, naming(s.a))))
		for n := range int64(2 * maxUnproven) {
			s.offer("", plain(listOf(s.ca, 2+n)))
		}
		s.expect(revoked, "")
		s.offer("older", plain(listOf(s.ca, 2)))
		s.offer("bad signature", forged(plain(listOf(s.ca, 99))))
		s.expect(revoked, "")
		s.offer("", listOf(s.ca, 20))
		s.expect(revoked, "")
	})
}
