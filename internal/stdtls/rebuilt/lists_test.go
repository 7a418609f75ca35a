package rebuilt_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hybridtls/hybridtls/internal/pki/crl"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testpki"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/mldsa"
)

func block(label string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: label, Bytes: der}))
}

func TestListsAmongRootsBindTheirOwnChains(t *testing.T) {
	needAll(t)
	p256 := sig.ECDSAP256()
	listed, other := testpki.CA("root", p256, nil), testpki.CA("root", p256, nil)
	good, revoked := testpki.Leaf("good", p256, listed), testpki.Leaf("revoked", p256, listed)
	roots := block("CERTIFICATE", listed.Leaf.Raw) + block("CERTIFICATE", other.Leaf.Raw)
	list := block("X509 CRL", testpki.CRL(listed, time.Hour, revoked.Leaf).Raw)
	before, after := x509.NewCertPool(), x509.NewCertPool()
	before.AppendCertsFromPEM([]byte(roots))
	after.AppendCertsFromPEM([]byte(roots + list))
	after = after.Clone()

	for name, test := range map[string]struct {
		cert tls.Certificate
		want string
	}{
		"good": {good, ""}, "revoked": {revoked, "was revoked"}, "of a namesake": {testpki.Leaf("client", p256, other), ""},
		"of a CA without a list": {testpki.Leaf("client", p256, testpki.CA("lower", p256, listed)), "none given covers"},
	} {
		check := func(err error) {
			t.Helper()
			if test.want == "" {
				WantEqual(t, name, err, nil)
			} else {
				WantError(t, err, test.want)
				WantEqual(t, name+" is revoked", errors.As(err, new(crl.RevokedError)), name == "revoked")
			}
		}
		for _, version := range []uint16{tls.VersionTLS13, tls.VersionTLS12} {
			client, server := configs(ecdsaPKI())
			client.Certificates, client.MaxVersion, client.ClientSessionCache = []tls.Certificate{test.cert}, version, tls.NewLRUClientSessionCache(1)
			server.ClientCAs = before
			connect(t, tls.Client, client, tls.Server, server)
			server.ClientCAs = after
			for _, resumed := range []bool{true, false} {
				_, s := try(tls.Client, client, tls.Server, server)
				check(s.err)
				WantEqual(t, name+" resumes", s.DidResume, resumed && test.want == "")
				client.ClientSessionCache = nil
			}
		}
		if len(test.cert.Certificate) == 1 {
			_, err := test.cert.Leaf.Verify(x509.VerifyOptions{Roots: after})
			check(err)
		}
	}
	damaged := list[:len(list)/2] + list[len(list)/2+8:]
	WantEqual(t, "roots beside a damaged list are taken", x509.NewCertPool().AppendCertsFromPEM([]byte(roots+damaged)), false)
}

func TestPoolsDifferByTheirLists(t *testing.T) {
	needAll(t)
	ca := testpki.CA("root", mldsa.MLDSA44(), nil)
	leaf := testpki.Leaf("revoked", mldsa.MLDSA44(), ca).Leaf
	with := func(revoked ...*x509.Certificate) *x509.CertPool {
		pool := testpki.Pool(ca)
		pool.AppendCertsFromPEM([]byte(block("X509 CRL", testpki.CRL(ca, time.Hour, revoked...).Raw)))
		return pool
	}
	newer := with(leaf)
	WantEqual(t, "equal to its clone, to an older one and to one without a list",
		[3]bool{newer.Equal(newer.Clone()), newer.Equal(with()), newer.Equal(testpki.Pool(ca))}, [3]bool{true, false, false})
	_, err := pki.Verify(leaf, pki.VerifyOptions{Roots: newer})
	WantError(t, err, "was revoked")
}

func TestMetricsAreFinishedAtExit(t *testing.T) {
	dir := t.TempDir()
	PutFile(filepath.Join(dir, "rules.toml"), `metrics = "prom"`)
	if inProcessWith(t, "HYBRIDTLS_CONFIG="+filepath.Join(dir, "rules.toml")) {
		client, server := configs(ecdsaPKI())
		connect(t, tls.Client, client, tls.Server, server)
		return
	}
	if text := string(Must(os.ReadFile(filepath.Join(dir, "prom")))); !strings.Contains(text, `"} 2`) {
		t.Errorf("the metrics lack both sides of the handshake:\n%s", text)
	}
}

func TestClosedStderrEndsNothing(t *testing.T) {
	needAll(t)
	reader, writer, _ := os.Pipe()
	reader.Close()
	defer writer.Close()
	cmd := exec.Command(os.Args[0], "-test.run", "^TestFalconWithUnmodifiedLibraries$")
	cmd.Env, cmd.Stderr = append(os.Environ(), "HYBRIDTLS_REPORT=stderr"), writer
	WantEqual(t, "error", cmd.Run(), nil)
}

func TestBadRulesStopTheProgram(t *testing.T) {
	needAll(t)
	name := filepath.Join(t.TempDir(), "rules.toml")
	for _, test := range []struct{ text, variable, want string }{
		{"[[rule]]\nroots = ['absent.pem']", "", "rules.toml:2: "},
		{"report = 'absent/log'", "", "rules.toml:1: "},
		{"policy = 'require-kex'", "HYBRIDTLS=off", "cannot be enforced"},
		{"policy = 'prefer'", "HYBRIDTLS_POLICE=require-all", "rename it to HYBRIDTLS_POLICY"},
		{"policy = 'prefer'", "HYBRIDTLS_CONFIG=" + name + ".absent", "no such file"},
	} {
		PutFile(name, test.text)
		cmd := exec.Command(os.Args[0], "-test.run", "^$")
		cmd.Env = append(os.Environ(), "HYBRIDTLS_CONFIG="+name, test.variable)
		if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 2 || !strings.Contains(string(out), test.want) {
			t.Errorf("%s %s: %v, and %s", test.text, test.variable, cmd.ProcessState, out)
		}
	}
}
