package format_test

import (
	"bytes"
	"crypto/x509"
	"crypto/x509/pkix"
	stdasn1 "encoding/asn1"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"golang.org/x/crypto/cryptobyte/asn1"

	"github.com/hybridtls/hybridtls/internal/pemfile"
	"github.com/hybridtls/hybridtls/internal/pki/asn"
	"github.com/hybridtls/hybridtls/internal/pki/certpath"
	"github.com/hybridtls/hybridtls/internal/pki/format"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	. "github.com/hybridtls/hybridtls/internal/testing/pkifixture"
	"github.com/hybridtls/hybridtls/internal/testing/testenv"
)

func inUTF16(order binary.ByteOrder, text string) string {
	return string(Must(binary.Append(nil, order, utf16.Encode([]rune(text)))))
}

func TestFilesAsPeopleHaveThem(t *testing.T) {
	leaf, ca, key := string(Read("falcon512/server.pem")), string(Read("falcon512/intermediate.pem")), string(Read("falcon512/server.key"))
	want := [][]byte{DERIn("falcon512/server.pem"), DERIn("falcon512/intermediate.pem")}
	breaks := func(with string) func(string) string {
		return func(s string) string { return strings.ReplaceAll(s, "\n", with) }
	}
	for name, save := range map[string]func(string) string{
		"clean":           breaks("\n"),
		"CRLF":            breaks("\r\n"),
		"CR":              breaks("\r"),
		"one line":        breaks(" "),
		"JSON":            func(s string) string { return `{"pem": "` + breaks(`\n`)(s) + `"}` },
		"YAML":            func(s string) string { return "---\npem: |\n    " + breaks("\n    ")(s) + "\n---\n" },
		"no last break":   strings.TrimSpace,
		"BOM":             func(s string) string { return "\uFEFF" + s },
		"UTF-16LE":        func(s string) string { return inUTF16(binary.LittleEndian, "\uFEFF"+breaks("\r\n")(s)) },
		"UTF-16BE":        func(s string) string { return inUTF16(binary.BigEndian, "\uFEFFZürich\n"+s) },
		"UTF-16, no BOM":  func(s string) string { return inUTF16(binary.LittleEndian, s) },
		"no-break spaces": breaks("\n\u00a0\u00a0"),
		"blank lines":     breaks("\n\n"),
		"text around it": func(s string) string {
			return "0 s:CN=localhost\nBag Attributes\n-------\n" + s + "Verify return code: 0\n"
		},
	} {
		for layout, files := range map[string][2]string{
			"apart":        {save(leaf + ca), save(key)},
			"joined":       {save(leaf) + save(ca), save(key)},
			"joined mixed": {leaf + save(ca), key},
			"ASCII last":   {save(leaf) + "\n" + ca, key},
			"wrong order":  {save(ca + leaf + ca), save(key)},
			"in one file":  {save(ca + key + leaf), save(ca + key + leaf)},
		} {
			pair, err := Algorithms.KeyPair([]byte(files[0]), []byte(files[1]), nil)
			if err != nil || !slices.EqualFunc(pair.Certificate, want, bytes.Equal) || !bytes.Equal(pair.Leaf.Raw, want[0]) {
				t.Errorf("%s, %s: %d certificates, %v", name, layout, len(pair.Certificate), err)
			}
		}
	}
	pair, err := Algorithms.KeyPair(slices.Concat(want[1], want[0], []byte("\r\n")), Read("falcon512/server.key.der"), nil)
	if err != nil || !slices.EqualFunc(pair.Certificate, want, bytes.Equal) {
		t.Errorf("DER: %v", err)
	}
}

func TestCutFileIsNeverAShorterChain(t *testing.T) {
	const folder = "ecdsa-root-falcon-leaf/"
	for _, parts := range [][2][]byte{
		{Read(folder + "intermediate.pem"), Read(folder + "root.pem")},
		{DERIn(folder + "intermediate.pem"), DERIn(folder + "root.pem")},
	} {
		whole := slices.Concat(parts[0], parts[1])
		for end := len(parts[0]) + 1; end < len(bytes.TrimSpace(whole)); end++ {
			pool := x509.NewCertPool()
			if err := Algorithms.AppendCertsFromPEM(pool, whole[:end]); err == nil || !pool.Equal(x509.NewCertPool()) {
				t.Fatalf("cut at %d of %d: %v", end, len(whole), err)
			}
		}
	}
	first, second := Read(folder+"intermediate.pem"), Read(folder+"root.pem")
	for _, damaged := range [][]byte{
		slices.Concat(first[:300], second),
		slices.Concat(first[300:], second),
		slices.Concat(first[:300], first[365:], second),
		slices.Concat(first[:300], []byte("!"), first[301:], second),
		bytes.Replace(first, []byte("\n"), []byte("\nstray: text\n"), 1),
		slices.Concat(first, []byte("-----BEG\n"), second),
		slices.Concat(first, DERIn(folder+"root.pem")),
		slices.Concat(first, DERIn(folder+"server.pem"), second),
	} {
		if err := Algorithms.AppendCertsFromPEM(x509.NewCertPool(), damaged); err == nil {
			t.Errorf("no error for\n%q", damaged)
		}
	}
}

func TestReadPassword(t *testing.T) {
	const want = " pässword 🔑"
	for _, text := range []string{want, want + "\nmore", "\uFEFF" + want + "\r\n",
		inUTF16(binary.LittleEndian, "\uFEFF"+want+"\r\n"), inUTF16(binary.BigEndian, "\uFEFF"+want)} {
		if got, err := format.ReadPassword(TempFile(t, "password", []byte(text))); string(got) != want {
			t.Errorf("%q gives %q, %v", text, got, err)
		}
	}
	if got := Must(format.ReadPassword(TempFile(t, "latin1", []byte("p\xe4ss\n")))); string(got) != "p\xe4ss" {
		t.Errorf("bytes that are not UTF-8 became %q", got)
	}
	for _, text := range []string{"", "\nsecret", strings.Repeat("x", 4096)} {
		WantError(t, ErrorOf(format.ReadPassword(TempFile(t, "password", []byte(text)))), "the first line must be a password")
	}
}

func TestWrongFiles(t *testing.T) {
	cert, key, encrypted := Fixture("falcon512/server-chain.pem"), Fixture("falcon512/server.key"), Fixture("falcon512/server.enc.key")
	oddCert := TempFile(t, "odd.pem", WithOID(Read("falcon512/server.der"), 99))
	huge := TempFile(t, "huge", "")
	Succeed(os.Truncate(huge, format.MaxFileSize+1))
	for _, c := range []struct{ cert, key, want string }{
		{cert, Fixture("falcon512/client.key"), "client.key does not match|server-chain.pem"},
		{cert, Fixture("mldsa65/server.key"), "the mldsa65 key|the falcon512 certificate"},
		{cert, Fixture("falcon512/intermediate.key"), "intermediate.key does not match|but its CA"},
		{key, cert, "server.key holds a private key|look swapped"},
		{cert, encrypted, "server.enc.key|no password"},
		{cert, Fixture("falcon512/server.pub"), "server.pub|it holds a public key"},
		{Fixture("falcon512/server.csr"), key, "server.csr|it holds a certificate request"},
		{TempFile(t, "empty", ""), key, "empty|neither PEM nor DER"},
		{oddCert, key, "odd.pem|OID 1.3.9999.3.99"},
		{cert, TempFile(t, "odd.key", WithOID(Read("falcon512/server.key.der"), 99)), "odd.key|OID 1.3.9999.3.99"},
		{cert, "testdata/openssl/refused-legacy.key", "refused-legacy.key|openssl pkcs8 -topk8"},
		{cert, "testdata/openssl/refused-des.key", "refused-des.key|1.2.840.113549.1.5.3|openssl pkcs8 -topk8"},
		{TempFile(t, "old.jks", []byte("\xfe\xed\xfe\xed")), key, "old.jks|keytool -importkeystore"},
		{huge, key, "huge|67108865|67108864"},
		{cert, "absent.key", "absent.key"},
	} {
		WantError(t, ErrorOf(Algorithms.LoadKeyPair(c.cert, c.key, nil)), strings.Split(c.want, "|")...)
	}
	WantError(t, ErrorOf(Algorithms.LoadPool(oddCert)), "odd.pem", "1.3.9999.3.99")
	if parsed, err := Algorithms.ParseCertificate(Must(os.ReadFile(oddCert))); err != nil || parsed.PublicKey != nil {
		t.Errorf("certificate with an unknown OID: %v", err)
	}
	if _, err := Algorithms.LoadKeyPair(cert, encrypted, []byte("wrong")); !errors.Is(err, format.ErrWrongPassword) {
		t.Error(err)
	}
	Must(Algorithms.LoadKeyPair(cert, encrypted, Password))
	for _, earlier := range []byte{6, 1} {
		Must(Algorithms.KeyPair(WithOID(Read("falcon512/server.der"), earlier), WithOID(Read("falcon512/server.key.der"), earlier), nil))
	}
}

func TestWritesWhatOpenSSLWrote(t *testing.T) {
	for _, folder := range FixtureFolders() {
		for _, name := range []string{"/root", "/server", "/client"} {
			pair := PairIn(folder + name)
			if got := Must(Algorithms.MarshalPKIXPublicKey(SignerOf(pair).Public())); !bytes.Equal(got, pair.Leaf.RawSubjectPublicKeyInfo) {
				t.Errorf("%s%s: the public key differs", folder, name)
			}
			if folder == "mldsa65" {
				name = "/server.seed"
				pair = PairIn(folder + "/server")
			}
			if got := Must(Algorithms.EncodePrivateKey(SignerOf(pair), nil)); !bytes.Equal(got, Read(folder+name+".key")) {
				t.Errorf("%s%s: the private key differs", folder, name)
			}
		}
	}
}

func TestOpenSSLKeyForms(t *testing.T) {
	names := Must(filepath.Glob("testdata/openssl/*.*.key"))
	if len(names) == 0 {
		t.Fatal("no keys")
	}
	for _, name := range names {
		base, _, _ := strings.Cut(name, ".")
		want := Must(Must(Algorithms.ReadFile(base + ".pub")).PublicKey())
		key, err := Must(Algorithms.ReadFile(name)).PrivateKey(Password)
		if err == nil {
			key, err = Algorithms.ParsePKCS8PrivateKey(Must(Algorithms.MarshalPKCS8PrivateKey(key)))
		}
		if err != nil || !SamePublicKey(key.Public(), want) {
			t.Errorf("%s: %v", name, err)
		}
	}
	pair := Must(Algorithms.LoadKeyPair("testdata/openssl/ed448.pem", "testdata/openssl/ed448.plain.key", nil))
	if err := Algorithms.CheckSignature(pair.Leaf, pair.Leaf); err != nil {
		t.Error(err)
	}
}

func TestEncryptedKey(t *testing.T) {
	costly := bytes.Replace(DERIn("falcon512/server.enc.key"), []byte{2, 2, 8, 0}, []byte{2, 2, 0xff, 0}, 1)
	WantError(t, ErrorOf(format.DecryptKey(costly, Password)), "malformed")
	kdf := func(oid []int, params any) error {
		return ErrorOf(format.DeriveKey(pkix.AlgorithmIdentifier{Algorithm: oid, Parameters: stdasn1.RawValue{FullBytes: Must(stdasn1.Marshal(params))}}, Password, 32))
	}
	WantError(t, kdf(format.OIDPBKDF2, format.PBKDF2Params{Iterations: 1 << 30}), "limit")
	WantError(t, kdf(format.OIDScrypt, format.ScryptParams{N: 1 << 30, R: 1 << 30, P: 1 << 30}), "limit")
	WantError(t, kdf(format.OIDScrypt, format.ScryptParams{N: 2, R: 1 << 20, P: 1}), "limit")
	if testing.Short() {
		return
	}
	encrypted := Must(Algorithms.EncodePrivateKey(SignerOf(PairIn("falcon512/server")), Password))
	Must(Algorithms.KeyPair(Read("falcon512/server.pem"), encrypted, Password))
	if _, err := Algorithms.KeyPair(Read("falcon512/server.pem"), encrypted, nil); !errors.Is(err, format.ErrPasswordNeeded) {
		t.Error(err)
	}
}

func TestFalconKeysWithoutFirstByte(t *testing.T) {
	f := asn.Fields(Read("falcon512/server.key.der"))
	both := asn.Element(f[2].Content()).Content()
	private, public := both[1:1281], both[1282:]
	for _, content := range [][]byte{private, slices.Concat(private, public)} {
		der := asn.Encode(asn1.SEQUENCE, f[0], f[1], asn.Encode(asn1.OCTET_STRING, asn.Encode(asn1.OCTET_STRING, content)))
		WantError(t, ErrorOf(Algorithms.ParsePKCS8PrivateKey(der)), fmt.Sprint(len(content)), "1281", "2178")
	}
	WantError(t, ErrorOf(Algorithms.ParsePKIXPublicKey(asn.Encode(asn1.SEQUENCE, f[1], asn.BitString(public)))), "896", "897")
}

func TestThirdPartyKeys(t *testing.T) {
	dir := testenv.Vectors(t, "pki", "third-party")
	for _, name := range []string{"bc-r5-512", "bc-r5-1024", "kris-r3-512"} {
		if _, err := Algorithms.LoadKeyPair(filepath.Join(dir, name+".pem"), filepath.Join(dir, name+".key.der"), nil); err != nil {
			t.Error(err)
		}
	}
}

func FuzzFile(f *testing.F) {
	for _, name := range []string{"falcon512/server.csr", "falcon512/server.pub", "falcon512/intermediate.crl", "falcon512/server.enc.key",
		"falcon512/intermediate.pem", "p256_falcon512/server.key", "mldsa65/server.seed.key", "ecdsa-root-falcon-leaf/root.key"} {
		f.Add(Read(name))
		f.Add(DERIn(name))
	}
	root, intermediate := CertsIn("falcon512/root.pem")[0], CertsIn("falcon512/intermediate.pem")[0]
	roots, leaf := PoolOf(root), CertsIn("falcon512/server.pem")[0]
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := Algorithms.ParseFile("fuzz", data)
		if err != nil {
			return
		}
		file.Request()
		if key, err := file.PublicKey(); err == nil {
			Must(Algorithms.MarshalPKIXPublicKey(key))
		}
		if key, err := file.PrivateKey(Password); err == nil {
			if again := Must(Algorithms.ParsePKCS8PrivateKey(Must(Algorithms.MarshalAnyKey(key)))); !SamePublicKey(again.Public(), key.Public()) {
				t.Error("the private key changed when written")
			}
		}
		if crls, err := file.CRLs(); err == nil {
			Algorithms.Verify(leaf, certpath.VerifyOptions{Roots: roots, Intermediates: []*x509.Certificate{intermediate}, CRLs: crls})
		}
		if certs, err := file.Certificates(); err == nil {
			certs = format.SortChain(certs)
			Algorithms.SignedWith(certs[0])
			_, err := Algorithms.Verify(certs[0], certpath.VerifyOptions{Roots: roots, Intermediates: certs[1:], KeyUsages: EveryUsage})
			if err == nil && !certs[0].Equal(root) && !bytes.Equal(certs[0].RawTBSCertificate, intermediate.RawTBSCertificate) {
				t.Error("a certificate that the root never signed verifies")
			}
		}
	})
}

func TestLimitOnBlocks(t *testing.T) {
	for _, tiny := range []string{"\x30\x02\x05\x00", "-----BEGIN A-----\nAA==\n-----END A-----\n"} {
		if _, err := format.Builtin().ParseFile("many", []byte(strings.Repeat(tiny, 4<<20/len(tiny)+pemfile.MaxBlocks))); !errors.Is(err, pemfile.ErrTooMany) {
			t.Errorf("%q: %v", tiny, err)
		}
	}
}
