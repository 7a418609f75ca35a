package record_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"math/big"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/hybridtls/hybridtls/internal/pki/ca"
	"github.com/hybridtls/hybridtls/internal/pki/crl"
	"github.com/hybridtls/hybridtls/internal/pki/format"
	"github.com/hybridtls/hybridtls/internal/pki/record"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	. "github.com/hybridtls/hybridtls/internal/testing/pkifixture"
	"github.com/hybridtls/hybridtls/sig"
)

func list(path string, pair *tls.Certificate, update record.Update) (*x509.RevocationList, error) {
	c, err := record.Open(path, pair)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	out, err := c.List(update)
	if err != nil {
		return nil, err
	}
	return format.ParseCRL(out.List.Raw)
}

func revoking(serial int64) record.Update {
	return record.Update{CRLUpdate: ca.CRLUpdate{Serials: []*big.Int{big.NewInt(serial)}}, First: true}
}

// An earlier version wrote these files, and they are never rewritten.
func TestStoredRecord(t *testing.T) {
	base := filepath.Join(t.TempDir(), "ca")
	for _, suffix := range []string{".pem", ".key", ".key.state", ".key.record"} {
		PutFile(base+suffix, Must(os.ReadFile("../../../testdata/stored/record1"+suffix)))
	}
	pair := Must(Algorithms.LoadKeyPair(base+".pem", base+".key", nil))
	r := Must(record.Read(base+".key.record", pair.Leaf))
	if certs := r.Certificates(); !r.Whole() || len(certs) != 4 || certs[1].Names[0] != "localhost" || certs[1].Status != "valid" || certs[2].Reason != "keyCompromise" {
		t.Errorf("the record has %+v", certs)
	}
	WantError(t, ErrorOf(list(r.Path, &pair, record.Update{})), "it is a copy")
	Succeed(format.BindState(base+".key", true))
	if next := Must(list(r.Path, &pair, record.Update{})); next.Number.Int64() != 2 || len(next.RevokedCertificateEntries) != 2 {
		t.Errorf("list %v has %d entries", next.Number, len(next.RevokedCertificateEntries))
	}
}

func TestTornAndDamagedLines(t *testing.T) {
	root, path := &NewChains(sig.Ed25519()).Root, filepath.Join(t.TempDir(), "record")
	Must(list(path, root, revoking(1)))
	confirmed := len(Must(os.ReadFile(path)))
	Must(list(path, root, revoking(2)))
	whole := Must(os.ReadFile(path))
	second := confirmed + bytes.IndexByte(whole[confirmed:], '\n')
	for size, want := range map[int]int{5: 1, confirmed - 1: 2, confirmed + 1: 2, second - 1: 2, second: 3, len(whole) - 9: 3} {
		PutFile(path, whole[:size])
		Must(list(path, root, revoking(3)))
		next := Must(list(path, root, record.Update{}))
		if len(next.RevokedCertificateEntries) != want {
			t.Errorf("cut at %d, it has %d entries, want %d", size, len(next.RevokedCertificateEntries), want)
		}
		for _, entry := range next.RevokedCertificateEntries {
			if entry.RevocationTime.After(next.ThisUpdate) {
				t.Errorf("a list of %v has a revocation of %v", next.ThisUpdate, entry.RevocationTime)
			}
		}
	}
	for _, damaged := range [][]byte{bytes.Replace(whole, []byte(`"revoked"`), []byte(`"revoked`), 1), whole[confirmed:], []byte("a password")} {
		PutFile(path, damaged)
		WantError(t, ErrorOf(list(path, root, revoking(3))), "not the record of a CA")
	}
}

func TestRenewalsKeepTheLifetime(t *testing.T) {
	h := NewChains(sig.Ed25519())
	template := &x509.Certificate{DNSNames: []string{"a.test"}, NotBefore: time.Now(), NotAfter: time.Now().Add(61 * time.Minute)}
	cert := Must(Algorithms.Issue(template, sig.Ed25519(), &h.Root)).Leaf
	c := Must(record.Open(filepath.Join(t.TempDir(), "record"), &h.Root))
	defer c.Close()
	Must(c.List(record.Update{First: true}))
	for range 3 {
		if cert = Must(c.Renew(cert, nil, ca.RenewOptions{}))[0]; time.Until(cert.NotAfter).Round(time.Minute) != 61*time.Minute || len(cert.SubjectKeyId) == 0 {
			t.Fatalf("it ends at %v, and has the key identifier %x", cert.NotAfter, cert.SubjectKeyId)
		}
	}
}

func TestRefusedNames(t *testing.T) {
	h := NewChains(sig.Ed25519())
	c := Must(record.Open(filepath.Join(t.TempDir(), "record"), &h.Root))
	defer c.Close()
	for _, name := range []string{"192.0.2.7", "a.test:443", "a.test b.test", "a.test.", "*", "@"} {
		for _, template := range []*x509.CertificateRequest{{DNSNames: []string{name}}, {DNSNames: []string{"a.test"}, EmailAddresses: []string{name}}} {
			WantError(t, ErrorOf(c.Sign(Must(Algorithms.CreateRequest(template, SignerOf(&h.Client))), ca.SignOptions{})), "is not a valid")
		}
	}
}

func TestListKeepsEachSerialAndReason(t *testing.T) {
	root, path := &NewChains(sig.Ed25519()).Root, filepath.Join(t.TempDir(), "record")
	var last *x509.RevocationList
	serials := []int64{0, 0xf, 0x80, 0xabc, 1<<63 - 1, -1, -0x81}
	for i, serial := range serials {
		update := revoking(serial)
		update.Reason = crl.Reasons()[i%len(crl.Reasons())]
		last = Must(list(path, root, update))
	}
	for i, serial := range serials {
		if e := last.RevokedCertificateEntries[i]; e.SerialNumber.Int64() != serial || crl.Reason(e.ReasonCode) != crl.Reasons()[i%len(crl.Reasons())] {
			t.Errorf("serial %d is listed as %v, with the reason %d", serial, e.SerialNumber, e.ReasonCode)
		}
	}
}
