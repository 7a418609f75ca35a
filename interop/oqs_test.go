package interop

import (
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"math/big"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/internal/pki/ca"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testenv"
	"github.com/hybridtls/hybridtls/kex"
	"github.com/hybridtls/hybridtls/kex/x448sike"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/tlsext"
)

// Each variable names a directory that holds oqsprovider.so.
const (
	oqsCurrent = "HYBRIDTLS_OQS"       // 0.12.0-dev with liboqs 0.16.0
	oqsKyber   = "HYBRIDTLS_OQS_KYBER" // 0.7.0 with liboqs 0.11.0
	oqsSIKE    = "HYBRIDTLS_OQS_SIKE"  // 0.3.0 with liboqs 0.7.1
)

// findOQS returns OpenSSL with one of the providers. No registry has them
// ready, so their tests are run by hand and are never required.
func findOQS(t *testing.T, variable string) openSSL {
	dir := os.Getenv(variable)
	if dir == "" {
		t.Skipf("set %s to the directory of oqsprovider.so", variable)
	}
	return openSSL{findOpenSSL(t), []string{"-provider-path", dir, "-provider", "default", "-provider", "oqsprovider"}}
}

// run runs a command in p's directory, and returns its output.
func (o openSSL) run(t *testing.T, p filePKI, line string) string {
	t.Helper()
	words := strings.Fields(line)
	cmd := exec.Command(o.path, slices.Concat(words[:1], o.args, words[1:])...)
	cmd.Dir = p.dir
	return output(t, cmd)
}

// newPKI has OpenSSL make the keys and the certificates.
func (o openSSL) newPKI(t *testing.T, algorithm string) filePKI {
	p := filePKI{new(pki.Hierarchy), t.TempDir()}
	os.WriteFile(p.file("empty.cnf"), nil, 0o600)
	issue := func(name, extra string) tls.Certificate {
		o.run(t, p, "req -config empty.cnf -x509 -noenc -newkey "+algorithm+" -subj /CN="+name+" -keyout "+name+".key -out "+name+".pem "+extra)
		pair := Must(pki.LoadKeyPair(p.file(name+".pem"), p.file(name+".key")))
		return pair
	}
	const leaf = "-CA root.pem -CAkey root.key -addext subjectAltName=DNS:localhost -addext extendedKeyUsage="
	p.Root = issue("root", "-addext basicConstraints=critical,CA:true -addext keyUsage=critical,keyCertSign,cRLSign")
	p.Server, p.Client = issue("server", leaf+"serverAuth"), issue("client", leaf+"clientAuth")
	p.Roots = Must(pki.LoadPool(p.file("root.pem")))
	return p
}

func groupNamed(name string) hybrid.Group {
	all := append(kex.All(), x448sike.All()...)
	return all[slices.IndexFunc(all, func(g hybrid.Group) bool { return g.Name == name })]
}

func schemeNamed(name string) sig.Scheme {
	all := pki.Builtin().Schemes()
	return all[slices.IndexFunc(all, func(s sig.Scheme) bool { return s.Name() == name })]
}

func TestOQSGroups(t *testing.T) {
	for _, c := range []struct{ provider, ours, theirs, codePoint string }{
		{oqsCurrent, "x25519_mlkem512", "x25519_mlkem512", ""},
		{oqsCurrent, "x448_mlkem768", "x448_mlkem768", ""},
		{oqsCurrent, "p256_mlkem512", "p256_mlkem512", ""},
		{oqsCurrent, "p384_mlkem768", "p384_mlkem768", ""},
		{oqsCurrent, "p521_mlkem1024", "p521_mlkem1024", ""},
		{oqsCurrent, "MLKEM512X25519", "x25519_mlkem512", "4586"},
		{oqsKyber, "X25519Kyber768Draft00", "x25519_kyber768", ""},
		{oqsKyber, "SecP256r1Kyber768Draft00", "p256_kyber768", ""},
		{oqsKyber, "x25519_kyber512", "x25519_kyber512", ""},
		{oqsKyber, "x448_kyber768", "x448_kyber768", ""},
		{oqsKyber, "X25519Kyber512Draft00", "x25519_kyber512", "65072"},
		{oqsSIKE, "x448_sikep610", "x448_sikep610", ""},
		{oqsSIKE, "x25519_sikep434", "x25519_sikep434", ""},
		{oqsSIKE, "x25519_sikep503", "x25519_sikep503", ""},
	} {
		t.Run(c.ours, func(t *testing.T) {
			o, options := findOQS(t, c.provider), []tlsext.Option{tlsext.WithGroups(groupNamed(c.ours))}
			if c.codePoint != "" {
				t.Setenv("OQS_CODEPOINT_"+strings.ToUpper(c.theirs), c.codePoint)
			}
			o.bothRoles(t, newPKI(t, sig.ECDSAP256()), options, []string{"-groups", c.theirs}, func(t *testing.T, conn *tlsext.Conn, _ *testenv.Process, _ io.Writer) {
				WantEqual(t, "group", conn.Report().Group, c.ours)
			})
		})
	}
}

// forFalconSchemes runs test with a hierarchy from each side, for every scheme that has Falcon in it.
func forFalconSchemes(t *testing.T, test func(*testing.T, openSSL, sig.Scheme, filePKI)) {
	o := findOQS(t, oqsCurrent)
	for _, scheme := range pki.Builtin().Schemes() {
		if name := scheme.Name(); strings.Contains(name, "falcon") {
			t.Run(name+"/made by us", func(t *testing.T) { test(t, o, scheme, newPKI(t, scheme)) })
			t.Run(name+"/made by OQS", func(t *testing.T) { test(t, o, scheme, o.newPKI(t, name)) })
		}
	}
}

func TestOQSCertificates(t *testing.T) {
	forFalconSchemes(t, func(t *testing.T, o openSSL, scheme sig.Scheme, p filePKI) {
		o.bothRoles(t, p, nil, nil, func(t *testing.T, conn *tlsext.Conn, _ *testenv.Process, _ io.Writer) {
			r := conn.Report()
			WantEqual(t, "server's scheme", r.Signature, scheme.Name())
			WantEqual(t, "client's scheme", r.ClientSignature, scheme.Name())
			WantEqual(t, "verified chains", len(conn.ConnectionState().VerifiedChains), 1)
		})
	})
}

func TestOQSRequestsAndCRLs(t *testing.T) {
	forFalconSchemes(t, func(t *testing.T, o openSSL, _ sig.Scheme, p filePKI) {
		set := pki.Builtin()
		write := func(name, label string, der []byte) {
			PutFile(p.file(name), pem.EncodeToMemory(&pem.Block{Type: label, Bytes: der}))
		}
		read := func(name string) *pki.File { return Must(set.ReadFile(p.file(name))) }

		// OpenSSL checks a request's signature before it grants it.
		write("ours.csr", "CERTIFICATE REQUEST", Must(set.CreateRequest(Must(ca.ParseNames("db.test")), p.Server.PrivateKey.(crypto.Signer))).Raw)
		o.run(t, p, "x509 -req -in ours.csr -CA root.pem -CAkey root.key -copy_extensions copy -out granted.pem")
		if _, err := set.Verify(Must(read("granted.pem").Certificates())[0], pki.VerifyOptions{Roots: p.Roots, DNSName: "db.test"}); err != nil {
			t.Errorf("their certificate for our request: %v", err)
		}
		PutFile(p.file("ca.cnf"), "[ca]\ndefault_ca=c\n[c]\ndatabase=index\ndefault_md=default\ndefault_crl_days=1\n")
		o.run(t, p, "req -config ca.cnf -new -key client.key -subj /CN=db -addext subjectAltName=DNS:db.test -out theirs.csr")
		write("signed.pem", "CERTIFICATE", Must(set.SignRequest(Must(read("theirs.csr").Request()), &p.Root, pki.SignOptions{}))[0].Raw)
		WantText(t, o.run(t, p, "verify -x509_strict -check_ss_sig -CAfile root.pem -purpose sslserver -verify_hostname db.test signed.pem"), "signed.pem: OK")

		// Each side revokes the server, and leaves the client.
		write("ours.crl", "X509 CRL", Must(set.CreateCRL(&x509.RevocationList{
			Number: big.NewInt(1), ThisUpdate: time.Now().Add(-time.Hour), NextUpdate: time.Now().Add(time.Hour),
			RevokedCertificateEntries: []x509.RevocationListEntry{{SerialNumber: p.Server.Leaf.SerialNumber, RevocationTime: time.Now()}},
		}, p.Root.Leaf, p.Root.PrivateKey.(crypto.Signer))).Raw)
		both := exec.Command(o.path, slices.Concat([]string{"verify"}, o.args, strings.Fields("-CAfile root.pem -crl_check -CRLfile ours.crl client.pem server.pem"))...)
		both.Dir = p.dir
		verdicts, _ := both.CombinedOutput() // fails for the server
		WantText(t, string(verdicts), "client.pem: OK", "certificate revoked", "server.pem: verification failed")

		os.WriteFile(p.file("index"), nil, 0o600)
		const ca = "ca -config ca.cnf -cert root.pem -keyfile root.key "
		o.run(t, p, ca+"-revoke server.pem -crl_reason keyCompromise")
		o.run(t, p, ca+"-gencrl -out theirs.crl")
		opts := pki.VerifyOptions{Roots: p.Roots, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny}, CRLs: Must(read("theirs.crl").CRLs())}
		if _, err := set.Verify(p.Client.Leaf, opts); err != nil {
			t.Errorf("the client under their list: %v", err)
		}
		if _, err := set.Verify(p.Server.Leaf, opts); !errors.As(err, new(pki.RevokedError)) {
			t.Errorf("the server under their list: %v", err)
		}
	})
}
