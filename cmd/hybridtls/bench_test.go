package main

import (
	"crypto"
	"crypto/tls"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/sig/mldsa"
	"github.com/hybridtls/hybridtls/tlsext"
)

func TestBenchOwnChainAndServer(t *testing.T) {
	t.Parallel()
	h, err := pki.NewHierarchy(pki.HierarchyOptions{Scheme: mldsa.MLDSA65(), Intermediate: true})
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	files := map[string][]byte{"chain.pem": pki.EncodeCertificates(h.Server.Certificate...), "root.pem": pki.EncodeCertificates(h.Root.Certificate...)}
	for name, key := range map[string]any{"server.key": h.Server.PrivateKey, "other.key": h.Client.PrivateKey} {
		if files[name], err = pki.Builtin().EncodePrivateKey(key.(crypto.Signer), nil); err != nil {
			t.Fatal(err)
		}
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	listener, err := tlsext.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: []tls.Certificate{h.Server}})
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go http.Serve(listener, http.NotFoundHandler())

	const own = "--transport tcp --cert chain.pem "
	for _, c := range []struct {
		args   string
		status int
		want   string
	}{
		{own + "--key server.key --ca root.pem --max-round-trips 2", 1, `(?s)hit TCP's first window of 14200 bytes.*3 round trips, and --max-round-trips is 2`},
		{own + "--key server.key --ca root.pem --max-round-trips 2 --mtu 9000", 0, `chain.pem: \d+ bytes left before TCP's first window`},
		{own + "--key other.key --ca root.pem", 1, `^hybridtls: .*other.key`},
		{own + "--key server.key", 1, `^hybridtls: .*give its root with --ca`},
		{"--ca root.pem --connect " + listener.Addr().String(), 0, `X25519MLKEM768 +mldsa65 +\d+ +\d+ .* 0\n`},
	} {
		args := strings.Fields("bench -n 1 --no-baseline " + c.args)
		for i, arg := range args {
			if files[arg] != nil {
				args[i] = filepath.Join(dir, arg)
			}
		}
		var out strings.Builder
		if status := run(t.Context(), args, nil, &out, &out); status != c.status || !regexp.MustCompile(c.want).MatchString(out.String()) {
			t.Errorf("%s: status %d, want %d and %s:\n%s", c.args, status, c.status, c.want, &out)
		}
	}
}

func FuzzLinkValues(f *testing.F) {
	for _, seed := range []string{"1.5%", "100%", "0", "NaN%", "-1%", "1e2%", "10mbit", "1.5Gbit/s", "infkbps"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if loss, err := parseLoss(text); err == nil && !(loss >= 0 && loss <= 1) {
			t.Errorf("%q is a loss of %v", text, loss)
		}
		if rate, err := parseRate(text); err == nil && text != "0" && rate < 1000 {
			t.Errorf("%q is a rate of %v", text, rate)
		}
	})
}
