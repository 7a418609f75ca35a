package pki

import (
	"crypto"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"math/big"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/sig"
)

func TestWatcher(t *testing.T) {
	dir := t.TempDir()
	in := func(name string) string { return filepath.Join(dir, name) }
	write := func(name string, content []byte) {
		if err := os.WriteFile(in(name), content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	chain := func(pair *tls.Certificate) []byte { return EncodeCertificates(pair.Certificate...) }
	key := func(pair *tls.Certificate) []byte {
		return Must(set.EncodePrivateKey(pair.PrivateKey.(crypto.Signer), nil))
	}
	synctest.Test(t, func(t *testing.T) {
		h, other := hierarchy(sig.Ed25519()), hierarchy(sig.Ed25519())
		write("cert", chain(&h.Server))
		write("key", key(&h.Server))
		write("roots", chain(&h.Root))
		write("crl", listBy(&h.Root).Raw)
		warnings := make(chan error, 100)
		w := Must(Watch(t.Context(), WatchOptions{Cert: in("cert"), Key: in("key"), Roots: []string{in("roots")}, CRLs: []string{in("crl")},
			Interval: time.Second, Warn: func(err error) { warnings <- err }}))
		wait := func(seconds time.Duration) {
			time.Sleep(seconds * time.Second)
			synctest.Wait()
		}
		after := func(seconds time.Duration, serves *tls.Certificate, warning string) {
			t.Helper()
			wait(seconds)
			if warning != "" && len(warnings) > 0 {
				wantError(t, <-warnings, "stay in use", warning)
				warning = ""
			}
			if got := w.Certificate(); !got.Leaf.Equal(serves.Leaf) || len(got.Certificate) != 2 || len(warnings) > 0 || warning != "" {
				t.Fatalf("serves %s, with %d more warnings and without %q", got.Leaf.Issuer, len(warnings), warning)
			}
		}
		write("cert", chain(&other.Server)[:700])
		after(200, &h.Server, "cut off")
		write("cert", chain(&other.Server))
		after(2, &h.Server, "does not match")

		// The lists do not wait for the pair.
		write("crl", listBy(&h.Root, naming(h.Intermediate.Leaf)).Raw)
		after(2, &h.Server, "")
		good := w.CRLs()[0]
		if len(good.RevokedCertificateEntries) != 1 {
			t.Error("the new list is not in use")
		}

		// A chain that is caught between its two blocks would load.
		write("key", key(&other.Server))
		write("cert", EncodeCertificates(other.Server.Leaf.Raw))
		after(1, &h.Server, "")
		write("cert", chain(&other.Server))
		after(2, &other.Server, "")

		damaged := listBy(&h.Root).Raw
		damaged[len(damaged)-9] ^= 1
		for warning, content := range map[string][]byte{"not current": listBy(&h.Root, expired).Raw, "verification failure": damaged, "none found": nil} {
			write("crl", content)
			if after(2, &other.Server, warning); w.CRLs()[0] != good {
				t.Errorf("the list was replaced despite %q", warning)
			}
		}
		write("crl", listBy(&other.Root).Raw)
		write("roots", chain(&other.Root))
		if err := w.Reload(); err != nil || !w.Roots().Equal(other.Roots) {
			t.Errorf("Reload left the old roots: %v", err)
		}
		wantError(t, <-warnings, "taken away")

		template := &x509.Certificate{DNSNames: []string{"a.test"}, NotAfter: time.Now().Add(time.Hour)}
		template.NotBefore = time.Now().Add(30 * time.Second)
		early := new(Must(set.Issue(template, sig.Ed25519(), h.Intermediate)))
		write("cert", chain(early))
		write("key", key(early))
		after(2, &other.Server, "not valid until")
		after(61, early, "")
	})
}

func TestWatcherKeepsTheTemplatesChoiceOfConfig(t *testing.T) {
	h := hierarchy(sig.Ed25519())
	trust := filepath.Join(t.TempDir(), "trust")
	if err := os.WriteFile(trust, slices.Concat(h.Root.Leaf.Raw, listBy(&h.Root).Raw, listBy(h.Intermediate, naming(h.Client.Leaf)).Raw), 0o600); err != nil {
		t.Fatal(err)
	}
	config := Must(Watch(t.Context(), WatchOptions{Roots: []string{trust}})).ServerConfig(&tls.Config{
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			switch hello.ServerName {
			case "refused":
				return nil, errors.New("not this name")
			case "other":
				return &tls.Config{MinVersion: tls.VersionTLS13}, nil
			}
			return nil, nil
		},
	})
	wantError(t, second(config.GetConfigForClient(&tls.ClientHelloInfo{ServerName: "refused"})), "not this name")
	chain := []*x509.Certificate{h.Client.Leaf, h.Intermediate.Leaf, h.Root.Leaf}
	for name, version := range map[string]uint16{"other": tls.VersionTLS13, "usual": 0} {
		chosen := Must(config.GetConfigForClient(&tls.ClientHelloInfo{ServerName: name}))
		if chosen.MinVersion != version || chosen.ClientAuth != tls.RequireAndVerifyClientCert || !chosen.ClientCAs.Equal(h.Roots) {
			t.Errorf("%s gets the wrong config", name)
		}
		wantError(t, chosen.VerifyConnection(tls.ConnectionState{PeerCertificates: chain, VerifiedChains: [][]*x509.Certificate{chain}}), "was revoked")
	}
}

var set = Builtin()

func second[T any](_ T, err error) error { return err }

func hierarchy(scheme sig.Scheme) *Hierarchy {
	return Must(NewHierarchy(HierarchyOptions{Scheme: scheme, Intermediate: true}))
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}

func listBy(ca *tls.Certificate, edits ...func(*x509.RevocationList)) *x509.RevocationList {
	list := &x509.RevocationList{Number: big.NewInt(1), ThisUpdate: time.Now().Add(-time.Hour), NextUpdate: time.Now().Add(time.Hour)}
	for _, edit := range edits {
		edit(list)
	}
	return Must(x509.ParseRevocationList(Must(x509.CreateRevocationList(rand.Reader, list, ca.Leaf, ca.PrivateKey.(crypto.Signer)))))
}

func naming(cert *x509.Certificate) func(*x509.RevocationList) {
	return func(list *x509.RevocationList) {
		list.RevokedCertificateEntries = append(list.RevokedCertificateEntries, x509.RevocationListEntry{SerialNumber: cert.SerialNumber, RevocationTime: time.Now()})
	}
}

func expired(list *x509.RevocationList) { list.NextUpdate = time.Now().Add(-time.Minute) }
