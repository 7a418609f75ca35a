package format_test

import (
	"bytes"
	"crypto/x509"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/cryptobyte/asn1"

	"github.com/hybridtls/hybridtls/internal/pki/asn"
	. "github.com/hybridtls/hybridtls/internal/pki/ca"
	"github.com/hybridtls/hybridtls/internal/pki/certpath"
	"github.com/hybridtls/hybridtls/internal/pki/crl"
	"github.com/hybridtls/hybridtls/internal/pki/format"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	. "github.com/hybridtls/hybridtls/internal/testing/pkifixture"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/mldsa"
)

// asBER rewrites the outer levels of e with indefinite lengths, and their strings in two pieces.
func asBER(e asn.Element, levels int) []byte {
	tag, content := e[0], e.Content()
	switch {
	case levels == 0:
		return e
	case e.Tag() == asn1.OCTET_STRING:
		half := len(content) / 2
		content = slices.Concat(asn.Encode(asn1.OCTET_STRING, content[:half]), asn.Encode(asn1.OCTET_STRING, content[half:]))
	case tag&0x20 != 0:
		content = nil
		for _, child := range asn.Children(e) {
			content = append(content, asBER(child, levels-1)...)
		}
	default:
		return e
	}
	return slices.Concat([]byte{tag | 0x20, 0x80}, content, []byte{0, 0})
}

func pkcs7Of(certs, crls asn.Element) asn.Element {
	return format.Typed(format.OIDSignedData, asn.Encode(asn1.SEQUENCE, asn.Encode(asn1.INTEGER, asn.Element{1}), asn.Encode(asn1.SET),
		asn.Encode(asn1.SEQUENCE, asn.EncodeOID(format.OIDData)), asn.Encode(asn.Field0, certs), asn.Encode(asn.Field1, crls), asn.Encode(asn1.SET)))
}

func TestPKCS7(t *testing.T) {
	Must(Algorithms.KeyPair(FromOpenSSL("ed448.p7b"), FromOpenSSL("ed448.plain.key"), nil))
	der := pkcs7Of(slices.Concat(DERIn("falcon512/intermediate.pem"), DERIn("falcon512/server.pem")), DERIn("falcon512/intermediate.crl"))
	for name, data := range map[string][]byte{
		"DER": der, "BER": asBER(der, 4), "PEM": AsPEM(format.LabelPKCS7, der), "CMS": AsPEM("CMS", asBER(der, 4)), "mislabelled": AsPEM("CERTIFICATE", der),
	} {
		file, err := Algorithms.ParseFile(name, data)
		if err != nil || len(Must(file.Certificates())) != 2 || len(Must(file.CRLs())) != 1 {
			t.Errorf("%s: %v", name, err)
		}
		for end := 2; end < len(bytes.TrimSpace(data)); end += 97 {
			if ErrorOf(Algorithms.ParseFile(name, data[:end])) == nil {
				t.Errorf("%s loads when cut at %d", name, end)
			}
		}
	}
	WantError(t, ErrorOf(Algorithms.ParseFile("f", AsPEM(format.LabelPKCS7, format.PlainData(nil)))), "not a bundle of certificates")
	WantError(t, ErrorOf(Algorithms.ParseFile("f", pkcs7Of(nil, nil))), "holds no certificate")
}

func TestContainerLimits(t *testing.T) {
	WantError(t, ErrorOf(asn.ToDER(bytes.Repeat([]byte{0x30, 0x80}, 1000))), "32 levels")
	WantError(t, ErrorOf(asn.ToDER(asn.Encode(asn1.SEQUENCE, bytes.Repeat(Null, 1<<20)))), "1048576 elements")

	f := asn.Fields(FromOpenSSL("ed448-aes.p12"))
	costly := asn.Encode(asn1.SEQUENCE, asn.Fields(f[2])[0], asn.Fields(f[2])[1], asn.Encode(asn1.INTEGER, asn.Element{0x7f, 0, 0, 0}))
	WantError(t, ErrorOf(format.OpenPKCS12(asn.Encode(asn1.SEQUENCE, f[0], f[1], costly), Password)), "2130706432 iterations")
	_, safe := format.TypedValue(f[1])
	many := asn.Encode(asn1.SEQUENCE, bytes.Repeat(asn.Fields(safe.Content())[0], format.MaxEncryptedParts+1))
	WantError(t, ErrorOf(format.OpenPKCS12(asn.Encode(asn1.SEQUENCE, f[0], format.PlainData(many)), Password)), "limit of 16 encrypted parts")
	WantError(t, ErrorOf(Algorithms.KeyPair(bytes.Repeat(FromOpenSSL("ed448-empty.p12"), 2), nil, nil)), "the limit is one")
}

func TestReadsPKCS12(t *testing.T) {
	want := Must(Algorithms.KeyPair(FromOpenSSL("ed448.pem"), FromOpenSSL("ed448.plain.key"), nil)).Leaf
	names := Must(filepath.Glob("testdata/openssl/ed448-*.p12"))
	if len(names) == 0 {
		t.Fatal("no files")
	}
	for _, name := range names {
		der := Must(os.ReadFile(name))
		for _, data := range [][]byte{der, asBER(der, 4), AsPEM(format.LabelPKCS12, der)} {
			if pair, err := Algorithms.KeyPair(data, data, Password); err != nil || !pair.Leaf.Equal(want) {
				t.Errorf("%s: %v", name, err)
			}
		}
		if trust, err := Algorithms.ReadTrust(certpath.TrustFiles{Roots: []string{name}, Password: Password}); err != nil || !trust.Roots[0][0].Equal(want) {
			t.Errorf("%s as roots: %v", name, err)
		}
		_, withoutPassword := Algorithms.LoadKeyPair(name, name, nil)
		_, withWrong := Algorithms.LoadKeyPair(name, name, []byte("wrong"))
		if strings.Contains(name, "empty") {
			Must(Algorithms.LoadPool(name))
		} else if !errors.Is(withoutPassword, format.ErrPasswordNeeded) || !errors.Is(withWrong, format.ErrWrongPassword) {
			t.Errorf("%s: %v; %v", name, withoutPassword, withWrong)
		}
	}
	WantError(t, ErrorOf(format.OpenPKCS12(FromOpenSSL("refused-rc2.p12"), Password)), "1.2.840.113549.1.12.1.6", format.PKCS12Advice)
}

func TestDamagedPKCS12IsNotAWrongPassword(t *testing.T) {
	der := FromOpenSSL("ed448-aes.p12")
	if _, err := format.OpenPKCS12(der, []byte("wrong")); err == nil || strings.Contains(err.Error(), "damaged") {
		t.Errorf("a wrong password gives %v", err)
	}
	for i := 0; i < len(der); i += 7 {
		damaged := bytes.Clone(der)
		damaged[i] ^= 4
		// The MAC does not cover the parameters of its own hash, which mean nothing.
		blocks, err := format.OpenPKCS12(damaged, Password)
		if err == nil && !reflect.DeepEqual(blocks, Must(format.OpenPKCS12(der, Password))) || errors.Is(err, format.ErrWrongPassword) && !strings.Contains(err.Error(), "damaged") {
			t.Errorf("damage at %d gives %v", i, err)
		}
	}
}

func TestWritesPKCS12(t *testing.T) {
	if testing.Short() {
		t.Skip("derives six keys from a password")
	}
	h := NewChains(mldsa.MLDSA44())
	der := Must(Algorithms.EncodePKCS12(h.Server, "名前", Password))
	file := Must(Must(Algorithms.ParseFile("p12", der)).Unlock(Password))
	if pair := Must(Algorithms.KeyPair(der, der, Password)); !slices.EqualFunc(pair.Certificate, h.Server.Certificate, bytes.Equal) {
		t.Error("the chain differs")
	}
	if key := asn.Element(asn.Fields(file.Objects()[2])[2].Content()); key.Tag() != asn1.OCTET_STRING || len(key.Content()) != 2560 {
		t.Error("the key is not in the expanded form")
	}
	WantError(t, ErrorOf(Algorithms.EncodePKCS12(h.Server, "", nil)), "needs a password")
	h.Server.PrivateKey = h.Client.PrivateKey
	WantError(t, ErrorOf(Algorithms.EncodePKCS12(h.Server, "", Password)), "does not match")
}

func TestVersion1CRL(t *testing.T) {
	h := NewChains(mldsa.MLDSA44())
	ca := h.Issuer()
	f := asn.Fields(ListBy(ca, Naming(h.Client.Leaf)).RawTBSRevocationList)
	tbs := asn.Encode(asn1.SEQUENCE, f[1:len(f)-1]...)
	der := asn.Encode(asn1.SEQUENCE, tbs, f[1], asn.BitString(Must(mldsa.MLDSA44().Sign(SignerOf(ca), tbs))))
	opts := OptionsOf(h)
	opts.CRLs = Must(Must(Algorithms.ParseFile("v1", der)).CRLs())
	opts.PartialCRLs = true
	Must(Algorithms.Verify(h.Server.Leaf, opts))
	opts.DNSName, opts.KeyUsages = "", EveryUsage
	WantError(t, ErrorOf(Algorithms.Verify(h.Client.Leaf, opts)), "was revoked")
	if next := Must(Algorithms.UpdateCRL(opts.CRLs[0], ca, CRLUpdate{})); crl.Find(next, h.Client.Leaf.SerialNumber) == nil {
		t.Error("the next list lost the entry")
	}
	der[len(der)-100] ^= 1
	opts.CRLs = Must(Must(Algorithms.ParseFile("v1", der)).CRLs())
	WantError(t, ErrorOf(Algorithms.Verify(h.Server.Leaf, opts)), "invalid mldsa44 signature")
}

func FuzzContainers(f *testing.F) {
	format.LimitCost(f)
	for _, form := range []string{"aes", "des3", "pbmac1", "nomac"} {
		store := FromOpenSSL("quick-" + form + ".p12")
		Must(format.OpenPKCS12(store, Password))
		f.Add(store)
	}
	for _, name := range []string{"ed448.p7b", "brainpool.pem", "negative.pem"} {
		f.Add(FromOpenSSL(name))
	}
	root := DERIn("ecdsa-root-falcon-leaf/root.pem")
	f.Add(asBER(pkcs7Of(root, DERIn("falcon512/intermediate.crl")), 4))
	f.Add(slices.Concat(root, []byte(TrustSettings(format.OIDServerAuth, format.OIDClientAuth))))
	f.Add(DERIn("falcon512/server.csr"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if der, err := asn.ToDER(data); err == nil && !bytes.Equal(Must(asn.ToDER(der)), der) {
			t.Error("DER changes when converted")
		}
		format.Name(data)
		if request, err := x509.ParseCertificateRequest(data); err == nil {
			Requested(request)
		}
		file, err := Algorithms.ParseFile("fuzz", data)
		if err == nil {
			file, err = file.Unlock(Password)
		}
		if err != nil {
			return
		}
		file.PrivateKey(nil)
		file.CRLs()
		entries, _ := file.Entries()
		for _, e := range entries {
			format.AlgorithmOIDs(e.Cert)
		}
		certpath.PoolOf([]*format.File{file}, x509.ExtKeyUsageAny, func(error) {})
	})
}

// Whatever entries a list is read to have, its successor has them too.
func FuzzSuccessorOfCRL(f *testing.F) {
	h := NewChains(sig.Ed25519())
	list := asn.Fields(ListBy(&h.Root, Naming(h.Intermediate.Leaf)).Raw)
	tbs := asn.Fields(list[0])
	for _, content := range [][]asn.Element{tbs, tbs[1 : len(tbs)-1], slices.Concat(tbs, tbs[3:4]), slices.Concat(tbs, []asn.Element{{0}})} {
		f.Add([]byte(asn.Encode(asn1.SEQUENCE, asn.Encode(asn1.SEQUENCE, content...), list[1], list[2])))
	}
	f.Fuzz(func(t *testing.T, der []byte) {
		last, err := format.ParseCRL(der)
		if err != nil {
			return
		}
		next := Must(format.ParseCRL(Must(Algorithms.ContinueCRL(CRLTemplate(h.Client.Leaf), last, h.Root.Leaf, SignerOf(&h.Root))).Raw))
		same := func(a, b x509.RevocationListEntry) bool { return bytes.Equal(a.Raw, b.Raw) }
		if got := next.RevokedCertificateEntries; !slices.EqualFunc(got[:len(got)-1], last.RevokedCertificateEntries, same) {
			t.Errorf("%d entries and a new one make %d", len(last.RevokedCertificateEntries), len(got))
		}
	})
}

// The MAC and the ciphers keep FuzzContainers away from the bags.
func FuzzPKCS12Bags(f *testing.F) {
	_, safe := format.TypedValue(asn.Fields(FromOpenSSL("ed448-plain.p12"))[1])
	for _, part := range asn.Fields(safe.Content()) {
		_, bags := format.TypedValue(part)
		f.Add([]byte(bags.Content()))
		f.Add(asBER(bags.Content(), 6))
	}
	f.Fuzz(func(t *testing.T, bags []byte) {
		der := asn.Encode(asn1.SEQUENCE, asn.Encode(asn1.INTEGER, asn.Element{3}), format.PlainData(asn.Encode(asn1.SEQUENCE, format.PlainData(bags))))
		file, err := Must(Algorithms.ParseFile("fuzz", der)).Unlock(nil)
		if err != nil {
			return
		}
		if list := asn.Fields(Must(asn.ToDER(bags))); len(file.Objects()) > len(list) {
			t.Errorf("%d bags give %d objects", len(list), len(file.Objects()))
		}
		file.Entries()
		file.CRLs()
		file.PrivateKey(nil)
	})
}
