package main

import (
	"crypto"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"math/big"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/hybridtls/hybridtls/internal/pki/crl"
	"github.com/hybridtls/hybridtls/internal/pki/format"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/pki"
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
		if err := running[i].Start(); err != nil {
			t.Fatal(err)
		}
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
	list := Must(readFile(ca.file("root.crl"), (*format.File).OnlyCRL))
	for _, serial := range confirmed {
		if crl.Find(list, big.NewInt(serial)) == nil {
			t.Errorf("serial %d was lost", serial)
		}
	}
	if entries := len(list.RevokedCertificateEntries); list.Number.Int64() != int64(entries) {
		t.Errorf("list number %v has %d entries", list.Number, entries)
	}
}

// BenchmarkRevoke runs the whole command on a list of 100,000 entries, each with a reason.
func BenchmarkRevoke(b *testing.B) {
	ca := newTestCA(b)
	root := Must(pki.LoadKeyPair(ca.file("root.pem"), ca.file("root.key")))
	list := &x509.RevocationList{Number: big.NewInt(1), ThisUpdate: time.Now(), NextUpdate: time.Now().Add(day)}
	for range 100_000 {
		list.RevokedCertificateEntries = append(list.RevokedCertificateEntries, x509.RevocationListEntry{
			SerialNumber: Must(rand.Int(rand.Reader, new(big.Int).Lsh(big.NewInt(1), 159))), RevocationTime: time.Now(), ReasonCode: 1,
		})
	}
	list = Must(pki.Builtin().CreateCRL(list, root.Leaf, root.PrivateKey.(crypto.Signer)))
	content := pem.EncodeToMemory(&pem.Block{Type: "X509 CRL", Bytes: list.Raw})
	var peak float64
	var cpu time.Duration
	for b.Loop() {
		b.StopTimer()
		writeFile(b, ca.file("root.crl"), content)
		b.StartTimer()
		cmd := ca.revoke("client.pem")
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
