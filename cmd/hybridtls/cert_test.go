package main

import (
	"bytes"
	"crypto/x509"
	"crypto/x509/pkix"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hybridtls/hybridtls/internal/pki/format"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testenv"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/sig"
)

// execute runs the command in this process, and returns its status and all its output.
func execute(t *testing.T, args ...string) (int, string) {
	var out bytes.Buffer
	status := run(t.Context(), args, strings.NewReader(""), &out, &out)
	return status, out.String()
}

func TestCertEscapesNames(t *testing.T) {
	const hostile = "a\x1b[2J\nforged\u009b"
	pair, err := pki.Builtin().Issue(&x509.Certificate{
		Subject:  pkix.Name{CommonName: hostile + "\u202e"},
		DNSNames: []string{"a\x1b[2J\nforged"},
		NotAfter: time.Now().Add(time.Hour),
	}, sig.Ed25519(), nil)
	Succeed(err)
	file := TempFile(t, "file", pair.Leaf.Raw)
	for _, args := range [][]string{
		{"cert", "show", file},
		{"cert", "verify", file, "--ca", file},
		{"cert", "verify", file, "--ca", file, "--host", "other"},
	} {
		_, out := execute(t, args...)
		if strings.ContainsAny(out, "\x1b\u009b\u202e") || !strings.Contains(out, `a\x1b[2J\nforged`) {
			t.Errorf("%v printed %q", args, out)
		}
	}
}

func TestCertVerifyTakesAKeyForListsAsNoLeaf(t *testing.T) {
	h := Must(pki.NewHierarchy(pki.HierarchyOptions{Scheme: sig.Ed25519(), Intermediate: true}))
	signer := Must(pki.Builtin().Issue(&x509.Certificate{
		RawSubject: h.Root.Leaf.RawSubject, KeyUsage: x509.KeyUsageCRLSign, NotAfter: h.Root.Leaf.NotAfter,
	}, sig.Ed25519(), &h.Root))
	chain := TempFile(t, "file", pki.EncodeCertificates(h.Server.Leaf.Raw, signer.Leaf.Raw))
	if status, out := execute(t, "cert", "verify", chain, "--ca", TempFile(t, "file", h.Intermediate.Leaf.Raw)); status != 0 {
		t.Error(out)
	}
}

func TestCertVerifyChecksRootSignature(t *testing.T) {
	for _, folder := range []string{"falcon512", "mldsa65", "ecdsa-root-falcon-leaf"} {
		dir := filepath.Join(testenv.Root(), "testdata", "pki", folder)
		roots := Must(readFile(filepath.Join(dir, "root.pem"), (*format.File).Certificates))
		der := roots[0].Raw
		der[len(der)-20] ^= 1
		status, out := execute(t, "cert", "verify", filepath.Join(dir, "server-chain.pem"), "--ca", TempFile(t, "file", der))
		if status != 1 || !strings.Contains(out, "bad signature on itself") {
			t.Errorf("%s: status %d, %s", folder, status, out)
		}
	}
}

// The verdicts are OpenSSL's, with its Falcon OID set to the certificate's.
func TestCertVerifyThirdParty(t *testing.T) {
	dir := testenv.Vectors(t, "pki", "third-party")
	index := Must(os.ReadFile(filepath.Join(dir, "index.tsv")))
	for _, row := range strings.Split(strings.TrimSpace(string(index)), "\n")[1:] {
		columns := strings.Split(row, "\t")
		name, at, valid := columns[0], columns[5], columns[7] == "OK"
		member := func(part string) string { return filepath.Join(dir, strings.Replace(name, "{root,ca,leaf}", part, 1)) }
		var chain []byte
		for _, part := range []string{"ca", "leaf"} {
			content := Must(os.ReadFile(member(part)))
			chain = append(chain, content...)
		}
		if status, out := execute(t, "cert", "verify", TempFile(t, "file", chain), "--ca", member("root"), "--at", at); (status == 0) != valid {
			t.Errorf("%s: status %d, %s", name, status, out)
		}
	}
}

func TestPasswordFile(t *testing.T) {
	for content, want := range map[string]string{
		"pä ss":                             "pä ss",
		"pass \r\nsecond line":              "pass ",
		"\uFEFFpass\n":                      "pass",
		"\xff\xfep\x00\xe4\x00\r\x00\n\x00": "pä",
		"\npass":                            "",
		strings.Repeat("a", 5000):           "",
	} {
		got, err := (&passwordFile{name: TempFile(t, "file", []byte(content))}).read()
		if string(got) != want || (err != nil) != (want == "") {
			t.Errorf("%.20q: got %q, %v; want %q", content, got, err, want)
		}
	}
}

func TestVerifyWantsATLSPurpose(t *testing.T) {
	ca := newTestCA(t)
	root := Must(pki.LoadKeyPair(ca.file("root.pem"), ca.file("root.key")))
	template := &x509.Certificate{NotAfter: root.Leaf.NotAfter, DNSNames: []string{"code"}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageCodeSigning}}
	PutFile(ca.file("code.pem"), pki.EncodeCertificates(Must(pki.Builtin().Issue(template, sig.Ed25519(), &root)).Certificate...))
	if out, err := ca.command("verify", "code.pem", "--ca", "root.pem").CombinedOutput(); err == nil || !strings.Contains(string(out), "key usage") {
		t.Errorf("by default: %v, %s", err, out)
	}
	if out, err := ca.command("verify", "code.pem", "--ca", "root.pem", "--purpose", "any").CombinedOutput(); err != nil {
		t.Errorf("for any purpose: %v, %s", err, out)
	}
}
