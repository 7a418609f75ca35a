package main

import (
	"crypto"
	"crypto/tls"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/sig/mldsa"
	"github.com/hybridtls/hybridtls/tlsext"
)

func TestBenchOwnChainAndServer(t *testing.T) {
	t.Parallel()
	h := Must(pki.NewHierarchy(pki.HierarchyOptions{Scheme: mldsa.MLDSA65(), Intermediate: true}))
	dir := t.TempDir()
	files := map[string][]byte{"chain.pem": pki.EncodeCertificates(h.Server.Certificate...), "root.pem": pki.EncodeCertificates(h.Root.Certificate...)}
	files["leaf.pem"], files["cas.pem"] = pki.EncodeCertificates(h.Server.Leaf.Raw), pki.EncodeCertificates(h.Root.Leaf.Raw, h.Intermediate.Leaf.Raw)
	for name, key := range map[string]any{"server.key": h.Server.PrivateKey, "other.key": h.Client.PrivateKey} {
		files[name] = Must(pki.Builtin().EncodePrivateKey(key.(crypto.Signer), nil))
	}
	for name, content := range files {
		PutFile(filepath.Join(dir, name), content)
	}
	listener := Must(tlsext.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: []tls.Certificate{h.Server}}))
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
		{own + "--key server.key --ca root.pem", 0, `chain.pem: --announce-ca brings the round trips from 3 to 2`},
		{own + "--key server.key --ca root.pem --max-round-trips 2 --announce-ca", 0, `chain.pem \+announced .* 2 `},
		{"--transport tcp --cert leaf.pem --key server.key --ca cas.pem --modes mutual --max-round-trips 2", 1,
			`(?s) 2\+1 .*the client's chain: hit TCP's first window.*--announce-ca brings the round trips from 3 to 2.*3 round trips, and`},
		{own + "--key server.key --cert leaf.pem --key server.key --ca cas.pem", 0, `(?s)chain.pem .* 3 .*leaf.pem .* 2 `},
		{own + "--key server.key --cert leaf.pem", 2, `one --key for each --cert`},
		{"--transport tcp --hello-size 4000", 2, `the plan has no QUIC`},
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

func TestFailedReportKeepsTheOldOne(t *testing.T) {
	limit, err := exec.LookPath("prlimit")
	if err != nil {
		t.Skip(err)
	}
	dir := t.TempDir()
	page := filepath.Join(dir, "report.html")
	os.WriteFile(page, []byte("old"), 0o640)
	bench := []string{"hybridtls", "bench", "--from", "../../bench/testdata/format1.json", "--html", page}
	out, err := exec.Command(limit, append([]string{"--fsize=1000"}, bench...)...).CombinedOutput()
	left, _ := os.ReadDir(dir)
	if text, _ := os.ReadFile(page); err == nil || string(text) != "old" || len(left) != 1 || !strings.Contains(string(out), "too large") {
		t.Errorf("%v; the report is %.20q, beside %v:\n%.200s", err, text, left, out)
	}
	out, _ = exec.Command(bench[0], bench[1:]...).CombinedOutput() // a stored row has failed, so the status is 1 anyway
	if info, _ := os.Stat(page); info.Size() < 1000 || info.Mode() != 0o640 {
		t.Errorf("the report has %d bytes and mode %v:\n%.200s", info.Size(), info.Mode(), out)
	}
}
