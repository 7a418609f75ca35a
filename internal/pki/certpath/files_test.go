package certpath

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

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testenv"
)

func inUTF16(order binary.ByteOrder, text string) string {
	return string(Must(binary.Append(nil, order, utf16.Encode([]rune(text)))))
}

func TestFilesAsPeopleHaveThem(t *testing.T) {
	leaf, ca, key := string(read("falcon512/server.pem")), string(read("falcon512/intermediate.pem")), string(read("falcon512/server.key"))
	want := [][]byte{derIn("falcon512/server.pem"), derIn("falcon512/intermediate.pem")}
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
			pair, err := KeyPair([]byte(files[0]), []byte(files[1]))
			if err != nil || !slices.EqualFunc(pair.Certificate, want, bytes.Equal) || !bytes.Equal(pair.Leaf.Raw, want[0]) {
				t.Errorf("%s, %s: %d certificates, %v", name, layout, len(pair.Certificate), err)
			}
		}
	}
	pair, err := KeyPair(slices.Concat(want[1], want[0], []byte("\r\n")), read("falcon512/server.key.der"))
	if err != nil || !slices.EqualFunc(pair.Certificate, want, bytes.Equal) {
		t.Errorf("DER: %v", err)
	}
}

func TestCutFileIsNeverAShorterChain(t *testing.T) {
	const folder = "ecdsa-root-falcon-leaf/"
	for _, parts := range [][2][]byte{
		{read(folder + "intermediate.pem"), read(folder + "root.pem")},
		{derIn(folder + "intermediate.pem"), derIn(folder + "root.pem")},
	} {
		whole := slices.Concat(parts[0], parts[1])
		for end := len(parts[0]) + 1; end < len(bytes.TrimSpace(whole)); end++ {
			pool := x509.NewCertPool()
			if err := AppendCertsFromPEM(pool, whole[:end]); err == nil || !pool.Equal(x509.NewCertPool()) {
				t.Fatalf("cut at %d of %d: %v", end, len(whole), err)
			}
		}
	}
	first, second := read(folder+"intermediate.pem"), read(folder+"root.pem")
	for _, damaged := range [][]byte{
		slices.Concat(first[:300], second),
		slices.Concat(first[300:], second),
		slices.Concat(first[:300], first[365:], second),
		slices.Concat(first[:300], []byte("!"), first[301:], second),
		bytes.Replace(first, []byte("\n"), []byte("\nstray: text\n"), 1),
		slices.Concat(first, []byte("-----BEG\n"), second),
		slices.Concat(first, derIn(folder+"root.pem")),
		slices.Concat(first, derIn(folder+"server.pem"), second),
	} {
		if err := AppendCertsFromPEM(x509.NewCertPool(), damaged); err == nil {
			t.Errorf("no error for\n%q", damaged)
		}
	}
}

func tempFile(t *testing.T, name string, content []byte) string {
	name = filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(name, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return name
}

func TestReadPassword(t *testing.T) {
	const want = " pässword 🔑"
	for _, text := range []string{want, want + "\nmore", "\uFEFF" + want + "\r\n",
		inUTF16(binary.LittleEndian, "\uFEFF"+want+"\r\n"), inUTF16(binary.BigEndian, "\uFEFF"+want)} {
		if got, err := ReadPassword(tempFile(t, "password", []byte(text))); string(got) != want {
			t.Errorf("%q gives %q, %v", text, got, err)
		}
	}
	if got := Must(ReadPassword(tempFile(t, "latin1", []byte("p\xe4ss\n")))); string(got) != "p\xe4ss" {
		t.Errorf("bytes that are not UTF-8 became %q", got)
	}
	for _, text := range []string{"", "\nsecret", strings.Repeat("x", 4096)} {
		wantError(t, second(ReadPassword(tempFile(t, "password", []byte(text)))), "the first line must be a password")
	}
}

// withOID changes falcon512's OID to another under 1.3.9999.3.
func withOID(der []byte, last byte) []byte {
	return bytes.ReplaceAll(der, []byte{6, 5, 0x2b, 0xce, 0x0f, 3, 11}, []byte{6, 5, 0x2b, 0xce, 0x0f, 3, last})
}

func TestWrongFiles(t *testing.T) {
	cert, key, encrypted := fixture("falcon512/server-chain.pem"), fixture("falcon512/server.key"), fixture("falcon512/server.enc.key")
	oddCert := tempFile(t, "odd.pem", withOID(read("falcon512/server.der"), 99))
	huge := tempFile(t, "huge", nil)
	if err := os.Truncate(huge, MaxFileSize+1); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ cert, key, want string }{
		{cert, fixture("falcon512/client.key"), "client.key does not match|server-chain.pem"},
		{cert, fixture("mldsa65/server.key"), "the mldsa65 key|the falcon512 certificate"},
		{cert, fixture("falcon512/intermediate.key"), "intermediate.key does not match|but its CA"},
		{key, cert, "server.key holds a private key|look swapped"},
		{cert, encrypted, "server.enc.key|no password"},
		{cert, fixture("falcon512/server.pub"), "server.pub|it holds a public key"},
		{fixture("falcon512/server.csr"), key, "server.csr|it holds a certificate request"},
		{tempFile(t, "empty", nil), key, "empty|neither PEM nor DER"},
		{oddCert, key, "odd.pem|OID 1.3.9999.3.99"},
		{cert, tempFile(t, "odd.key", withOID(read("falcon512/server.key.der"), 99)), "odd.key|OID 1.3.9999.3.99"},
		{cert, "testdata/openssl/refused-legacy.key", "refused-legacy.key|openssl pkcs8 -topk8"},
		{cert, "testdata/openssl/refused-des.key", "refused-des.key|1.2.840.113549.1.5.3|openssl pkcs8 -topk8"},
		{tempFile(t, "old.jks", []byte("\xfe\xed\xfe\xed")), key, "old.jks|keytool -importkeystore"},
		{huge, key, "huge|67108865|67108864"},
		{cert, "absent.key", "absent.key"},
	} {
		wantError(t, second(LoadKeyPair(c.cert, c.key)), strings.Split(c.want, "|")...)
	}
	wantError(t, second(LoadPool(oddCert)), "odd.pem", "1.3.9999.3.99")
	if parsed, err := ParseCertificate(Must(os.ReadFile(oddCert))); err != nil || parsed.PublicKey != nil {
		t.Errorf("certificate with an unknown OID: %v", err)
	}
	if _, err := set.LoadKeyPairWithPassword(cert, encrypted, []byte("wrong")); !errors.Is(err, ErrWrongPassword) {
		t.Error(err)
	}
	Must(set.LoadKeyPairWithPassword(cert, encrypted, password))
	for _, earlier := range []byte{6, 1} {
		Must(KeyPair(withOID(read("falcon512/server.der"), earlier), withOID(read("falcon512/server.key.der"), earlier)))
	}
}

func TestWritesWhatOpenSSLWrote(t *testing.T) {
	for _, folder := range fixtureFolders() {
		for _, name := range []string{"/root", "/server", "/client"} {
			pair := pairIn(folder + name)
			if got := Must(set.MarshalPKIXPublicKey(signerOf(pair).Public())); !bytes.Equal(got, pair.Leaf.RawSubjectPublicKeyInfo) {
				t.Errorf("%s%s: the public key differs", folder, name)
			}
			if folder == "mldsa65" {
				name = "/server.seed"
				pair = pairIn(folder + "/server")
			}
			if got := Must(set.EncodePrivateKey(signerOf(pair), nil)); !bytes.Equal(got, read(folder+name+".key")) {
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
		want := Must(Must(set.ReadFile(base + ".pub")).PublicKey())
		key, err := Must(set.ReadFile(name)).PrivateKey(password)
		if err == nil {
			key, err = set.ParsePKCS8PrivateKey(Must(set.MarshalPKCS8PrivateKey(key)))
		}
		if err != nil || !set.sameKey(key.Public(), want) {
			t.Errorf("%s: %v", name, err)
		}
	}
	pair := Must(LoadKeyPair("testdata/openssl/ed448.pem", "testdata/openssl/ed448.plain.key"))
	if err := set.CheckSignature(pair.Leaf, pair.Leaf); err != nil {
		t.Error(err)
	}
}

func TestEncryptedKey(t *testing.T) {
	costly := bytes.Replace(derIn("falcon512/server.enc.key"), []byte{2, 2, 8, 0}, []byte{2, 2, 0xff, 0}, 1)
	wantError(t, second(decryptKey(costly, password)), "malformed")
	kdf := func(oid []int, params any) error {
		return second(deriveKey(pkix.AlgorithmIdentifier{Algorithm: oid, Parameters: stdasn1.RawValue{FullBytes: Must(stdasn1.Marshal(params))}}, password, 32))
	}
	wantError(t, kdf(oidPBKDF2, pbkdf2Params{Iterations: 1 << 30}), "limit")
	wantError(t, kdf(oidScrypt, scryptParams{N: 1 << 30, R: 1 << 30, P: 1 << 30}), "limit")
	wantError(t, kdf(oidScrypt, scryptParams{N: 2, R: 1 << 20, P: 1}), "limit")
	if testing.Short() {
		return
	}
	encrypted := Must(set.EncodePrivateKey(signerOf(pairIn("falcon512/server")), password))
	Must(set.KeyPairWithPassword(read("falcon512/server.pem"), encrypted, password))
	if _, err := KeyPair(read("falcon512/server.pem"), encrypted); !errors.Is(err, ErrPasswordNeeded) {
		t.Error(err)
	}
}

func TestFalconKeysWithoutFirstByte(t *testing.T) {
	f := fields(read("falcon512/server.key.der"))
	both := element(f[2].content()).content()
	private, public := both[1:1281], both[1282:]
	for _, content := range [][]byte{private, slices.Concat(private, public)} {
		der := encode(asn1.SEQUENCE, f[0], f[1], encode(asn1.OCTET_STRING, encode(asn1.OCTET_STRING, content)))
		wantError(t, second(set.ParsePKCS8PrivateKey(der)), fmt.Sprint(len(content)), "1281", "2178")
	}
	wantError(t, second(set.ParsePKIXPublicKey(encode(asn1.SEQUENCE, f[1], bitString(public)))), "896", "897")
}

func TestThirdPartyKeys(t *testing.T) {
	dir := testenv.Vectors(t, "pki", "third-party")
	for _, name := range []string{"bc-r5-512", "bc-r5-1024", "kris-r3-512"} {
		if _, err := LoadKeyPair(filepath.Join(dir, name+".pem"), filepath.Join(dir, name+".key.der")); err != nil {
			t.Error(err)
		}
	}
}

func FuzzFile(f *testing.F) {
	for _, name := range []string{"falcon512/server.csr", "falcon512/server.pub", "falcon512/intermediate.crl", "falcon512/server.enc.key",
		"falcon512/intermediate.pem", "p256_falcon512/server.key", "mldsa65/server.seed.key", "ecdsa-root-falcon-leaf/root.key"} {
		f.Add(read(name))
		f.Add(derIn(name))
	}
	root, intermediate := certsIn("falcon512/root.pem")[0], certsIn("falcon512/intermediate.pem")[0]
	roots, leaf := poolOf(root), certsIn("falcon512/server.pem")[0]
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := set.ParseFile("fuzz", data)
		if err != nil {
			return
		}
		file.Request()
		if key, err := file.PublicKey(); err == nil {
			Must(set.MarshalPKIXPublicKey(key))
		}
		if key, err := file.PrivateKey(password); err == nil {
			if again := Must(set.ParsePKCS8PrivateKey(Must(set.marshalPKCS8(key)))); !set.sameKey(again.Public(), key.Public()) {
				t.Error("the private key changed when written")
			}
		}
		if crls, err := file.CRLs(); err == nil {
			Verify(leaf, VerifyOptions{Roots: roots, Intermediates: []*x509.Certificate{intermediate}, CRLs: crls})
		}
		if certs, err := file.Certificates(); err == nil {
			certs = SortChain(certs)
			set.SignedWith(certs[0])
			_, err := Verify(certs[0], VerifyOptions{Roots: roots, Intermediates: certs[1:], KeyUsages: anyUsage})
			if err == nil && !certs[0].Equal(root) && !bytes.Equal(certs[0].RawTBSCertificate, intermediate.RawTBSCertificate) {
				t.Error("a certificate that the root never signed verifies")
			}
		}
	})
}
