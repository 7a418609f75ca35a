package main

import (
	"crypto/x509"
	"encoding/json"
	"fmt"
	"math/big"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/hybridtls/hybridtls/internal/pki/crl"
	"github.com/hybridtls/hybridtls/internal/pki/format"
	"github.com/hybridtls/hybridtls/internal/pki/record"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/sig"
)

// A testCA is a folder from cert new, whose commands run as processes of their own.
type testCA string

func newTestCA(t testing.TB) testCA {
	ca := testCA(t.TempDir())
	if out, err := ca.command("new", "--scheme", "mldsa65").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return ca
}

func (ca testCA) file(name string) string { return filepath.Join(string(ca), name) }

func (ca testCA) command(args ...string) *exec.Cmd {
	cmd := exec.Command("hybridtls", append([]string{"cert"}, args...)...) // TestMain has put it on PATH
	cmd.Dir = string(ca)
	return cmd
}

func (ca testCA) revoke(args ...string) *exec.Cmd {
	return ca.command(append([]string{"revoke", "--ca", "root.pem", "--ca-key", "root.key", "--crl", "root.crl"}, args...)...)
}

// Every third command is killed, each at another moment. Whatever the others confirmed must be on the list.
func TestRevokeAtOnceAndKilled(t *testing.T) {
	const commands = 24
	ca := newTestCA(t)
	running := make([]*exec.Cmd, commands)
	for i := range running {
		running[i] = ca.revoke("--serial", fmt.Sprintf("%x", i+1))
		Succeed(running[i].Start())
		if i%3 == 0 {
			defer time.AfterFunc(time.Duration(i)*4*time.Millisecond, func() { running[i].Process.Kill() }).Stop()
		}
	}
	var confirmed []int64
	for i, cmd := range running {
		if err := cmd.Wait(); err == nil {
			confirmed = append(confirmed, int64(i+1))
		} else if i%3 != 0 {
			t.Errorf("command %d: %v", i, err)
		}
	}
	list := Must(readFile(ca.file("root.crl"), (*format.File).CRLs))[0]
	for _, serial := range confirmed {
		if crl.Find(list, big.NewInt(serial)) == nil {
			t.Errorf("serial %d was lost", serial)
		}
	}
	if entries := len(list.RevokedCertificateEntries); list.Number.Int64() > int64(entries) || list.Number.Int64() < int64(len(confirmed)) {
		t.Errorf("list number %v has %d entries", list.Number, entries)
	}
}

// withRecord gives the CA a record of 100,000 more entries, of which so many are revocations, and a list of those.
func (ca testCA) withRecord(b *testing.B, revoked int) {
	lines, now := Must(os.ReadFile(ca.file("root.key.record"))), time.Now().UTC().Truncate(time.Second)
	for i := range 100_000 {
		name := fmt.Sprintf("host-%d.example.com", i)
		entry := record.Entry{Event: "issued", Serial: fmt.Sprintf("7%039X", i), Subject: "CN=" + name, Names: []string{name},
			KeyID: fmt.Sprintf("%040x", i), Time: now, Until: now.Add(day), Lifetime: 86400}
		if i >= 100_000-revoked {
			entry = record.Entry{Event: "revoked", Serial: fmt.Sprintf("7%039X", 99_999-i), Time: now, Reason: pki.KeyCompromise}
		}
		lines = append(append(lines, Must(json.Marshal(entry))...), '\n')
	}
	PutFile(ca.file("root.key.record"), lines)
	Must(ca.revoke("--serial", "1").Output())
}

// measure runs the whole command, each time on the same record and list.
func (ca testCA) measure(b *testing.B, args ...string) {
	entries, list := Must(os.ReadFile(ca.file("root.key.record"))), Must(os.ReadFile(ca.file("root.crl")))
	var peak float64
	var cpu time.Duration
	for b.Loop() {
		b.StopTimer()
		PutFile(ca.file("root.key.record"), entries)
		PutFile(ca.file("root.crl"), list)
		b.StartTimer()
		cmd := ca.command(append(args, "--ca", "root.pem", "--ca-key", "root.key")...)
		cmd.Env = append(os.Environ(), peakVariable+"="+ca.file("peak"))
		if out, err := cmd.CombinedOutput(); err != nil {
			b.Fatalf("%v: %s", err, out)
		}
		peak = max(peak, readPeak(ca.file("peak")))
		cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	}
	b.ReportMetric(cpu.Seconds()/float64(b.N), "cpu-s/op")
	if peak > 0 {
		b.ReportMetric(peak, "peak-MB")
	}
}

// BenchmarkRecord signs and revokes with 100,000 entries in the record.
func BenchmarkRecord(b *testing.B) {
	for _, revoked := range []int{0, 50_000, 100_000} {
		ca := newTestCA(b)
		ca.withRecord(b, revoked)
		Must(ca.command("request", "db.test", "--key", "db.key", "--out", "db.csr").Output())
		b.Run(fmt.Sprintf("revoked=%d/sign", revoked), func(b *testing.B) { ca.measure(b, "sign", "db.csr") })
		b.Run(fmt.Sprintf("revoked=%d/revoke", revoked), func(b *testing.B) { ca.measure(b, "revoke", "client.pem", "--crl", "root.crl") })
	}
}

// BenchmarkRevokeMany revokes 2,000 files at once, for a CA whose list has 100,000 entries.
func BenchmarkRevokeMany(b *testing.B) {
	ca := newTestCA(b)
	ca.withRecord(b, 100_000)
	root := Must(pki.LoadKeyPair(ca.file("root.pem"), ca.file("root.key")))
	args := []string{"revoke", "--crl", "root.crl", "--reason", "keyCompromise"}
	for i := range 2000 {
		pair := Must(pki.Builtin().Issue(&x509.Certificate{NotAfter: root.Leaf.NotAfter, DNSNames: []string{"a.test"}}, sig.Ed25519(), &root))
		args = append(args, fmt.Sprint(i, ".pem"))
		PutFile(ca.file(args[len(args)-1]), pki.EncodeCertificates(pair.Certificate...))
	}
	ca.measure(b, args...)
}
