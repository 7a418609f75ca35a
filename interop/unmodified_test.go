package interop

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testenv"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/report"
	"github.com/hybridtls/hybridtls/sig"
)

// The environments in which the programs run.
const (
	requireAll     = "HYBRIDTLS_POLICY=require-all"
	prefer         = "HYBRIDTLS_POLICY=prefer"
	classicalGroup = "HYBRIDTLS_GROUPS=x25519"
	stockTLS       = "HYBRIDTLS=off"
)

// newSites returns the files of a post-quantum site and of a classical one. Both trust
// both roots, in roots.pem, so nothing but a policy can keep them apart.
func newSites(t *testing.T, scheme sig.Scheme) (postQuantum, classical filePKI) {
	postQuantum, classical = newPKI(t, scheme), newPKI(t, sig.ECDSAP256())
	roots := pki.EncodeCertificates(postQuantum.Root.Leaf.Raw, classical.Root.Leaf.Raw)
	for _, p := range []filePKI{postQuantum, classical} {
		PutFile(p.file("roots.pem"), roots)
	}
	return postQuantum, classical
}

// issuePeer adds peer.pem and peer.key, which serve in both roles.
func (p filePKI) issuePeer() {
	server := p.Server.Leaf
	peer := Must(pki.Builtin().Issue(&x509.Certificate{
		IPAddresses: server.IPAddresses, NotBefore: server.NotBefore, NotAfter: server.NotAfter,
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}, p.scheme(), p.Issuer()))
	p.write("peer", peer)
}

// An unmodified is a running program of testdata/programs.
type unmodified struct {
	*testenv.Process
	log string // its HYBRIDTLS_REPORT
}

// startUnmodified runs a program in p's directory. The first call builds them all, with hybridgo -all.
func startUnmodified(t *testing.T, p filePKI, env, name string, args ...string) unmodified {
	path := filepath.Join(binaries, name)
	if _, err := os.Stat(path); err != nil {
		testenv.Go(t, testenv.Root(), "tool", "hybridgo", "build", "-C", "interop/testdata/programs", "-all", "-o", binaries, "./...", "tool")
	}
	cmd, log := exec.Command(path, args...), filepath.Join(t.TempDir(), "tls.jsonl")
	cmd.Dir, cmd.Env = p.dir, []string{env, "HYBRIDTLS_REPORT=" + log}
	return unmodified{testenv.Start(t, cmd), log}
}

// succeeds waits for the program to end well, with that output.
func (u unmodified) succeeds(t *testing.T, want string) {
	t.Helper()
	WantEqual(t, "status", u.Status(), 0)
	WantText(t, u.Output(), want)
}

// reports waits until the log has n reports or more of a role, and returns all of that role.
func (u unmodified) reports(t *testing.T, role string, n int) []report.Report {
	t.Helper()
	for start := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		var reports []report.Report
		text, _ := os.ReadFile(u.log) // which the program may not have made yet
		for line := range bytes.Lines(text[:bytes.LastIndexByte(text, '\n')+1]) {
			var r report.Report
			if err := json.Unmarshal(line, &r); err != nil {
				t.Fatalf("%v in %s", err, line)
			}
			if r.Role == role {
				reports = append(reports, r)
			}
		}
		if len(reports) >= n {
			return reports
		}
		if time.Since(start) > 20*time.Second {
			t.Fatalf("%s has not reported %d handshakes as %s:\n%s\n%s", u.Path, n, role, text, u.Output())
		}
	}
}

// wasPostQuantum requires n handshakes or more in a role, all of them mutual and post-quantum in both respects.
func (u unmodified) wasPostQuantum(t *testing.T, role string, n int, scheme sig.Scheme) {
	t.Helper()
	for _, r := range u.reports(t, role, n) {
		WantEqual(t, "error", r.Error, "")
		WantEqual(t, "engine", r.Engine, "hybridtls")
		WantEqual(t, "group", r.Group, tls.X25519MLKEM768.String())
		WantEqual(t, "server's signature", r.Signature, scheme.Name())
		WantEqual(t, "client's signature", r.ClientSignature, scheme.Name())
		WantEqual(t, "post-quantum key exchange", r.PostQuantumKeyExchange, true)
		WantEqual(t, "post-quantum authentication", r.PostQuantumAuthentication, true)
	}
}

// A server under require-all asks only for post-quantum certificates, so a classical client sends none.
var refusal = regexp.MustCompile(`policy requires post-quantum|client didn't provide a certificate`)

// judged checks the first handshake with a classical peer. It must fail under require-all.
// It must succeed under prefer, which shows that the policy was the only obstacle.
func (u unmodified) judged(t *testing.T, role, policy string) {
	t.Helper()
	r := u.reports(t, role, 1)[0]
	if policy == prefer {
		WantEqual(t, "error", r.Error, "")
	} else {
		refused(t, r)
	}
	if r.PostQuantumKeyExchange && r.PostQuantumAuthentication {
		t.Errorf("a classical peer was reported as post-quantum: %+v", r)
	}
}

// eachPolicy runs a subtest under each of the two policies that [unmodified.judged] knows.
func eachPolicy(t *testing.T, name string, test func(t *testing.T, policy string)) {
	t.Run(name+"/prefer", func(t *testing.T) { test(t, prefer) })
	t.Run(name+"/require-all", func(t *testing.T) { test(t, requireAll) })
}

// ends waits for a client that has met a classical peer, or is one.
func (u unmodified) ends(t *testing.T, policy, answer string) {
	t.Helper()
	if policy == prefer {
		u.succeeds(t, answer)
	} else {
		WantEqual(t, "status", u.Status(), 1)
	}
}

// A service is a server and its client, both of them unmodified.
type service struct {
	serve  func(t *testing.T, p filePKI, env string) (server unmodified, addr string)
	call   func(t *testing.T, p filePKI, env, addr string) unmodified
	answer string // what the client prints
}

// refusesClassicalPeers gives each side a peer that is classical in one respect.
func (s service) refusesClassicalPeers(t *testing.T, postQuantum, classical filePKI) {
	for _, peer := range []struct {
		lacks string
		files filePKI
		env   string
	}{
		{"group", postQuantum, classicalGroup},
		{"certificate", classical, prefer},
	} {
		eachPolicy(t, "client with a classical "+peer.lacks, func(t *testing.T, policy string) {
			server, addr := s.serve(t, postQuantum, policy)
			s.call(t, peer.files, peer.env, addr).ends(t, policy, s.answer)
			server.judged(t, "server", policy)
		})
	}
	eachPolicy(t, "server on crypto/tls", func(t *testing.T, policy string) {
		_, addr := s.serve(t, classical, stockTLS)
		client := s.call(t, classical, policy, addr)
		client.ends(t, policy, s.answer)
		client.judged(t, "client", policy)
	})
}
