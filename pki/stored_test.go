package pki

import (
	"crypto/x509"
	"testing"
	"time"
)

// An earlier version wrote these files, and they are never rewritten.
func TestStoredCA(t *testing.T) {
	if testing.Short() {
		t.Skip("derives three keys from a password")
	}
	const stored = "../testdata/stored/ca1-"
	must(LoadKeyPair(stored+"root.pem", stored+"root.key"))
	issuing := must(LoadKeyPair(stored+"issuing.pem", stored+"issuing.key"))
	client := must(set.LoadKeyPairWithPassword(stored+"client.p12", stored+"client.p12", password))
	opts := VerifyOptions{
		Roots: must(LoadPool(stored + "root.pem")), Intermediates: []*x509.Certificate{must(ParseCertificate(client.Certificate[1]))},
		CurrentTime: client.Leaf.NotBefore.Add(48 * time.Hour), KeyUsages: tlsUsages[1:],
	}
	must(Verify(client.Leaf, opts))
	opts.CRLs = must(must(set.ReadFile(stored + "issuing.crl")).CRLs())
	wantError(t, second(Verify(client.Leaf, opts)), "was revoked")
	next := must(set.UpdateCRL(opts.CRLs[0], &issuing, CRLUpdate{}))
	if entry := Revocation(next, client.Leaf.SerialNumber); next.Number.Int64() != 2 || entry == nil || Reason(entry.ReasonCode) != KeyCompromise {
		t.Errorf("list number %v has the entry %v", next.Number, entry)
	}
}
