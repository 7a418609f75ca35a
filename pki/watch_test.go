package pki

import (
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/pkifixture"
	"github.com/hybridtls/hybridtls/sig"
)

func TestWatcher(t *testing.T) {
	dir := t.TempDir()
	in := func(name string) string { return filepath.Join(dir, name) }
	write := func(name string, content []byte) {
		PutFile(in(name), content)
	}
	chain := func(pair *tls.Certificate) []byte { return EncodeCertificates(pair.Certificate...) }
	key := func(pair *tls.Certificate) []byte {
		return Must(set.EncodePrivateKey(pair.PrivateKey.(crypto.Signer), nil))
	}
	synctest.Test(t, func(t *testing.T) {
		h, other := pkifixture.NewChains(sig.Ed25519()), pkifixture.NewChains(sig.Ed25519())
		write("cert", chain(&h.Server))
		write("key", key(&h.Server))
		write("roots", chain(&h.Root))
		write("crl", pkifixture.ListBy(&h.Root).Raw)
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
				WantError(t, <-warnings, "stay in use", warning)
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
		write("crl", pkifixture.ListBy(&h.Root, pkifixture.Naming(h.Intermediate.Leaf)).Raw)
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

		damaged := pkifixture.ListBy(&h.Root).Raw
		damaged[len(damaged)-9] ^= 1
		for warning, content := range map[string][]byte{"not current": pkifixture.ListBy(&h.Root, pkifixture.Expired).Raw, "verification failure": damaged, "none found": nil} {
			write("crl", content)
			if after(2, &other.Server, warning); w.CRLs()[0] != good {
				t.Errorf("the list was replaced despite %q", warning)
			}
		}
		write("crl", pkifixture.ListBy(&other.Root).Raw)
		write("roots", chain(&other.Root))
		if err := w.Reload(); err != nil || !w.Roots().Equal(other.Roots) {
			t.Errorf("Reload left the old roots: %v", err)
		}
		WantError(t, <-warnings, "taken away")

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
	h := pkifixture.NewChains(sig.Ed25519())
	trust := filepath.Join(t.TempDir(), "trust")
	PutFile(trust, slices.Concat(h.Root.Leaf.Raw, pkifixture.ListBy(&h.Root).Raw, pkifixture.ListBy(h.Intermediate, pkifixture.Naming(h.Client.Leaf)).Raw))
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
	WantError(t, ErrorOf(config.GetConfigForClient(&tls.ClientHelloInfo{ServerName: "refused"})), "not this name")
	chain := []*x509.Certificate{h.Client.Leaf, h.Intermediate.Leaf, h.Root.Leaf}
	for name, version := range map[string]uint16{"other": tls.VersionTLS13, "usual": 0} {
		chosen := Must(config.GetConfigForClient(&tls.ClientHelloInfo{ServerName: name}))
		if chosen.MinVersion != version || chosen.ClientAuth != tls.RequireAndVerifyClientCert || !chosen.ClientCAs.Equal(h.Roots) {
			t.Errorf("%s gets the wrong config", name)
		}
		WantError(t, chosen.VerifyConnection(tls.ConnectionState{PeerCertificates: chain, VerifiedChains: [][]*x509.Certificate{chain}}), "was revoked")
	}
}

var set = Builtin()
