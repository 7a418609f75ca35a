package certpath

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/cryptobyte/asn1"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/mldsa"
)

func fromOpenSSL(name string) []byte { return Must(os.ReadFile("testdata/openssl/" + name)) }

func asPEM(label string, der ...[]byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: label, Bytes: slices.Concat(der...)})
}

// asBER rewrites the outer levels of e with indefinite lengths, and their strings in two pieces.
func asBER(e element, levels int) []byte {
	tag, content := e[0], e.content()
	switch {
	case levels == 0:
		return e
	case e.tag() == asn1.OCTET_STRING:
		half := len(content) / 2
		content = slices.Concat(encode(asn1.OCTET_STRING, content[:half]), encode(asn1.OCTET_STRING, content[half:]))
	case tag&constructed != 0:
		content = nil
		for _, child := range children(e) {
			content = append(content, asBER(child, levels-1)...)
		}
	default:
		return e
	}
	return slices.Concat([]byte{tag | constructed, 0x80}, content, []byte{0, 0})
}

func pkcs7Of(certs, crls element) element {
	return typed(oidSignedData, encode(asn1.SEQUENCE, encode(asn1.INTEGER, element{1}), encode(asn1.SET),
		encode(asn1.SEQUENCE, encodeOID(oidData)), encode(field0, certs), encode(field1, crls), encode(asn1.SET)))
}

func TestPKCS7(t *testing.T) {
	Must(KeyPair(fromOpenSSL("ed448.p7b"), fromOpenSSL("ed448.plain.key")))
	der := pkcs7Of(slices.Concat(derIn("falcon512/intermediate.pem"), derIn("falcon512/server.pem")), derIn("falcon512/intermediate.crl"))
	for name, data := range map[string][]byte{
		"DER": der, "BER": asBER(der, 4), "PEM": asPEM(labelPKCS7, der), "CMS": asPEM("CMS", asBER(der, 4)), "mislabelled": asPEM(labelCertificate, der),
	} {
		file, err := set.ParseFile(name, data)
		if err != nil || len(Must(file.Certificates())) != 2 || len(Must(file.CRLs())) != 1 {
			t.Errorf("%s: %v", name, err)
		}
		for end := 2; end < len(bytes.TrimSpace(data)); end += 97 {
			if second(set.ParseFile(name, data[:end])) == nil {
				t.Errorf("%s loads when cut at %d", name, end)
			}
		}
	}
	wantError(t, second(set.ParseFile("f", asPEM(labelPKCS7, plainData(nil)))), "not a bundle of certificates")
	wantError(t, second(set.ParseFile("f", pkcs7Of(nil, nil))), "holds no certificate")
}

func TestContainerLimits(t *testing.T) {
	wantError(t, second(toDER(bytes.Repeat([]byte{0x30, 0x80}, 1000))), "32 levels")
	wantError(t, second(toDER(encode(asn1.SEQUENCE, bytes.Repeat(derNull, maxBERElements)))), "1048576 elements")

	f := fields(fromOpenSSL("ed448-aes.p12"))
	costly := encode(asn1.SEQUENCE, fields(f[2])[0], fields(f[2])[1], encode(asn1.INTEGER, element{0x7f, 0, 0, 0}))
	wantError(t, second(openPKCS12(encode(asn1.SEQUENCE, f[0], f[1], costly), password)), "2130706432 iterations")
	_, safe := typedValue(f[1])
	many := encode(asn1.SEQUENCE, bytes.Repeat(fields(safe.content())[0], maxEncryptedParts+1))
	wantError(t, second(openPKCS12(encode(asn1.SEQUENCE, f[0], plainData(many)), password)), "limit of 16 encrypted parts")
	wantError(t, second(KeyPair(bytes.Repeat(fromOpenSSL("ed448-empty.p12"), 2), nil)), "the limit is one")
}

func TestReadsPKCS12(t *testing.T) {
	want := Must(KeyPair(fromOpenSSL("ed448.pem"), fromOpenSSL("ed448.plain.key"))).Leaf
	names := Must(filepath.Glob("testdata/openssl/ed448-*.p12"))
	if len(names) == 0 {
		t.Fatal("no files")
	}
	for _, name := range names {
		der := Must(os.ReadFile(name))
		for _, data := range [][]byte{der, asBER(der, 4), asPEM(labelPKCS12, der)} {
			if pair, err := set.KeyPairWithPassword(data, data, password); err != nil || !pair.Leaf.Equal(want) {
				t.Errorf("%s: %v", name, err)
			}
		}
		if trust, err := set.ReadTrust(TrustFiles{Roots: []string{name}, Password: password}); err != nil || !trust.Roots[0][0].Equal(want) {
			t.Errorf("%s as roots: %v", name, err)
		}
		_, withoutPassword := LoadKeyPair(name, name)
		_, withWrong := set.LoadKeyPairWithPassword(name, name, []byte("wrong"))
		if strings.Contains(name, "empty") {
			Must(LoadPool(name))
		} else if !errors.Is(withoutPassword, ErrPasswordNeeded) || !errors.Is(withWrong, ErrWrongPassword) {
			t.Errorf("%s: %v; %v", name, withoutPassword, withWrong)
		}
	}
	wantError(t, second(openPKCS12(fromOpenSSL("refused-rc2.p12"), password)), "1.2.840.113549.1.12.1.6", pkcs12Advice)
}

func TestDamagedPKCS12IsNotAWrongPassword(t *testing.T) {
	der := fromOpenSSL("ed448-aes.p12")
	if _, err := openPKCS12(der, []byte("wrong")); err == nil || strings.Contains(err.Error(), "damaged") {
		t.Errorf("a wrong password gives %v", err)
	}
	for i := 0; i < len(der); i += 7 {
		damaged := bytes.Clone(der)
		damaged[i] ^= 4
		// The MAC does not cover the parameters of its own hash, which mean nothing.
		blocks, err := openPKCS12(damaged, password)
		if err == nil && !reflect.DeepEqual(blocks, Must(openPKCS12(der, password))) || errors.Is(err, ErrWrongPassword) && !strings.Contains(err.Error(), "damaged") {
			t.Errorf("damage at %d gives %v", i, err)
		}
	}
}

func TestWritesPKCS12(t *testing.T) {
	if testing.Short() {
		t.Skip("derives six keys from a password")
	}
	h := hierarchy(mldsa.MLDSA44())
	der := Must(set.EncodePKCS12(h.Server, "名前", password))
	file := Must(Must(set.ParseFile("p12", der)).Unlock(password))
	if pair := Must(set.pair(file, file, nil)); !slices.EqualFunc(pair.Certificate, h.Server.Certificate, bytes.Equal) {
		t.Error("the chain differs")
	}
	if key := element(fields(file.blocks()[2].der)[2].content()); key.tag() != asn1.OCTET_STRING || len(key.content()) != 2560 {
		t.Error("the key is not in the expanded form")
	}
	wantError(t, second(set.EncodePKCS12(h.Server, "", nil)), "needs a password")
	h.Server.PrivateKey = h.Client.PrivateKey
	wantError(t, second(set.EncodePKCS12(h.Server, "", password)), "does not match")
}

func TestVersion1CRL(t *testing.T) {
	h := hierarchy(mldsa.MLDSA44())
	ca := h.Issuer()
	f := fields(listBy(ca, naming(h.Client.Leaf)).RawTBSRevocationList)
	d := draft{signer: signerOf(ca), scheme: mldsa.MLDSA44()}
	der := Must(d.seal(f[1:len(f)-1], &f[1]))
	opts := h.options()
	opts.CRLs = Must(Must(set.ParseFile("v1", der)).CRLs())
	opts.PartialCRLs = true
	Must(Verify(h.Server.Leaf, opts))
	opts.DNSName, opts.KeyUsages = "", anyUsage
	wantError(t, second(Verify(h.Client.Leaf, opts)), "was revoked")
	if next := Must(set.UpdateCRL(opts.CRLs[0], ca, CRLUpdate{})); Revocation(next, h.Client.Leaf.SerialNumber) == nil {
		t.Error("the next list lost the entry")
	}
	der[len(der)-100] ^= 1
	opts.CRLs = Must(Must(set.ParseFile("v1", der)).CRLs())
	wantError(t, second(Verify(h.Server.Leaf, opts)), "invalid mldsa44 signature")
}

func FuzzContainers(f *testing.F) {
	for _, name := range []string{"ed448-aes.p12", "ed448-des3.p12", "ed448-pbmac1.p12", "ed448-nomac.p12", "ed448-plain.p12", "ed448.p7b", "brainpool.pem", "negative.pem"} {
		f.Add(fromOpenSSL(name))
	}
	root := derIn("ecdsa-root-falcon-leaf/root.pem")
	f.Add(asBER(pkcs7Of(root, derIn("falcon512/intermediate.crl")), 4))
	f.Add(slices.Concat(root, []byte(trustSettings(oidServerAuth, oidClientAuth))))
	f.Add(derIn("falcon512/server.csr"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if der, err := toDER(data); err == nil && !bytes.Equal(Must(toDER(der)), der) {
			t.Error("DER changes when converted")
		}
		FormatName(data)
		if request, err := x509.ParseCertificateRequest(data); err == nil {
			Requested(request)
		}
		file, err := set.ParseFile("fuzz", data)
		if err == nil {
			file, err = file.Unlock(password)
		}
		if err != nil {
			return
		}
		file.PrivateKey(nil)
		file.CRLs()
		entries, _ := file.Entries()
		for _, e := range entries {
			AlgorithmOIDs(e.Cert)
		}
		addRoots(x509.NewCertPool(), []*File{file}, x509.ExtKeyUsageAny, func(error) {})
	})
}

// Whatever entries a list is read to have, its successor has them too.
func FuzzSuccessorOfCRL(f *testing.F) {
	h := hierarchy(sig.Ed25519())
	list := fields(listBy(&h.Root, naming(h.Intermediate.Leaf)).Raw)
	tbs := fields(list[0])
	for _, content := range [][]element{tbs, tbs[1 : len(tbs)-1], slices.Concat(tbs, tbs[3:4]), slices.Concat(tbs, []element{{0}})} {
		f.Add([]byte(encode(asn1.SEQUENCE, encode(asn1.SEQUENCE, content...), list[1], list[2])))
	}
	f.Fuzz(func(t *testing.T, der []byte) {
		last, err := parseCRL(der)
		if err != nil {
			return
		}
		next := Must(parseCRL(Must(set.createCRL(crlTemplate(h.Client.Leaf), last, h.Root.Leaf, signerOf(&h.Root))).Raw))
		same := func(a, b x509.RevocationListEntry) bool { return bytes.Equal(a.Raw, b.Raw) }
		if got := next.RevokedCertificateEntries; !slices.EqualFunc(got[:len(got)-1], last.RevokedCertificateEntries, same) {
			t.Errorf("%d entries and a new one make %d", len(last.RevokedCertificateEntries), len(got))
		}
	})
}

// The MAC and the ciphers keep FuzzContainers away from the bags.
func FuzzPKCS12Bags(f *testing.F) {
	_, safe := typedValue(fields(fromOpenSSL("ed448-plain.p12"))[1])
	for _, part := range fields(safe.content()) {
		_, bags := typedValue(part)
		f.Add([]byte(bags.content()))
		f.Add(asBER(bags.content(), 6))
	}
	f.Fuzz(func(t *testing.T, bags []byte) {
		der := encode(asn1.SEQUENCE, encode(asn1.INTEGER, element{3}), plainData(encode(asn1.SEQUENCE, plainData(bags))))
		file, err := Must(set.ParseFile("fuzz", der)).Unlock(nil)
		if err != nil {
			return
		}
		if list := fields(Must(toDER(bags))); len(file.blocks()) > len(list) {
			t.Errorf("%d bags give %d objects", len(list), len(file.blocks()))
		}
		file.Entries()
		file.CRLs()
		file.PrivateKey(nil)
	})
}
