package ca_test

import (
	"crypto/x509"
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/hybridtls/hybridtls/internal/pki/ca"
	"github.com/hybridtls/hybridtls/internal/pki/certpath"
	"github.com/hybridtls/hybridtls/internal/pki/crl"
	"github.com/hybridtls/hybridtls/internal/pki/format"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	. "github.com/hybridtls/hybridtls/internal/testing/pkifixture"
	"github.com/hybridtls/hybridtls/sig"
)

// An earlier version wrote these files, and they are never rewritten.
func TestStoredCA(t *testing.T) {
	if testing.Short() {
		t.Skip("derives three keys from a password")
	}
	const stored = "../../../testdata/stored/ca1-"
	Must(Algorithms.LoadKeyPair(stored+"root.pem", stored+"root.key", nil))
	issuing := Must(Algorithms.LoadKeyPair(stored+"issuing.pem", stored+"issuing.key", nil))
	client := Must(Algorithms.LoadKeyPair(stored+"client.p12", stored+"client.p12", Password))
	opts := certpath.VerifyOptions{
		Roots: Must(Algorithms.LoadPool(stored + "root.pem")), Intermediates: []*x509.Certificate{Must(Algorithms.ParseCertificate(client.Certificate[1]))},
		CurrentTime: client.Leaf.NotBefore.Add(48 * time.Hour), KeyUsages: format.TLSUsages[1:],
	}
	Must(Algorithms.Verify(client.Leaf, opts))
	opts.PartialCRLs = true
	opts.CRLs = Must(Must(Algorithms.ReadFile(stored + "issuing.crl")).CRLs())
	WantError(t, ErrorOf(Algorithms.Verify(client.Leaf, opts)), "was revoked")
	next := Must(Algorithms.UpdateCRL(opts.CRLs[0], &issuing, CRLUpdate{}))
	if entry := crl.Find(next, client.Leaf.SerialNumber); next.Number.Int64() != 2 || entry == nil || crl.Reason(entry.ReasonCode) != crl.KeyCompromise {
		t.Errorf("list number %v has the entry %v", next.Number, entry)
	}
}

// Signing changes a state, so the test works on copies. Nobody may do that with a real key.
func TestStoredStatefulKeys(t *testing.T) {
	for name, left := range map[string]uint64{"xmss1-single": 1<<10 - 3, "xmss1-multi": 1<<20 - 3, "xmss1-last": 1} {
		base := filepath.Join(t.TempDir(), name)
		for _, suffix := range []string{".pem", ".key", ".key.state"} {
			PutFile(base+suffix, Must(os.ReadFile("../../../testdata/stored/"+name+suffix)))
		}
		ca := Must(Algorithms.LoadKeyPair(base+".pem", base+".key", nil))
		Succeed(Algorithms.CheckSignature(ca.Leaf, ca.Leaf))
		Must(Algorithms.UpdateCRL(nil, &ca, CRLUpdate{}))
		if got := Must(ca.PrivateKey.(sig.StatefulKey).SignaturesLeft()); got != left-1 {
			t.Errorf("%s has %d signatures left, want %d", name, got, left-1)
		}
	}
}
