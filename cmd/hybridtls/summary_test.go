package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
)

func TestSummaryCommand(t *testing.T) {
	t.Chdir(t.TempDir())
	PutFile("rules.toml", "[[rule]]\nname = 'inside'\nrole = 'server'\naddresses = ['192.0.2.0/30']\npolicy = 'require-all'\n")
	command(t, "", "cert", "new", "--scheme", "mldsa44")
	const log = `{"time":"2020-01-02T00:00:00Z","role":"server","remote_addr":"192.0.2.1:9","local_addr":"192.0.2.9:443","post_quantum_key_exchange":true,` +
		`"why_classical_authentication":"peer_no_signature","offered_signatures":["ed25519"]}
{"time":"2020-01-04T00:00:00Z","role":"server","remote_addr":"192.0.2.5:9","local_addr":"192.0.2.9:443","post_quantum_key_exchange":true,` +
		`"post_quantum_authentication":true,"offered_signatures":["mldsa44"]}
`
	for _, test := range []struct {
		flags  string
		status int
		want   string
	}{
		{"", 0, "1 with 192.0.2.1\n"},
		{"--require kex", 0, "yes"},
		{"--require all", 1, "would be refused, peer_no_signature"},
		{"--require all --json", 1, `"answer":"no","refused":{"":{"peer_no_signature":{"192.0.2.1":1}}}`},
		{"--require all --since 2020-01-03", 0, "left out"},
		{"--require all --exclude 192.0.2.1", 0, "yes"},
		{"--require all --exclude 192.0.2.0/24", 1, "no handshake that succeeded"},
		{"--require cnsa2 --since 2020-01-03T00:00:00Z", 1, "cannot tell"},
		{"--config rules.toml", 1, `would be refused by the rule "inside"`},
		{"--chain server.pem", 1, "lacks_leaf_scheme"},
		{"--chain server.pem --since 2020-01-03", 0, "yes"},
		{"--since yesterday", 2, "such as 24h"},
		{"--exclude 10.0.0.0/33", 2, "neither an address"},
		{"--config absent.toml", 2, "absent.toml"},
		{os.DevNull, 1, "it has no report"},
	} {
		stdout, stderr, status := command(t, log, append([]string{"summary", "-"}, strings.Fields(test.flags)...)...)
		if status != test.status || !strings.Contains(stdout+stderr, test.want) {
			t.Errorf("%s: status %d, and\n%s%s", test.flags, status, stdout, stderr)
		}
	}
}

func TestInventoryCommand(t *testing.T) {
	dir := t.TempDir()
	_, _, status := command(t, "", "inventory", dir, "--require", "kex")
	WantEqual(t, "status with nothing found", status, 1)
	Succeed(os.Symlink(Must(os.Executable()), filepath.Join(dir, "a;=b")))
	stdout, _, status := command(t, "", "inventory", dir, "--csv", "-")
	WantEqual(t, "status", status, 0)
	WantEqual(t, "no formula", strings.Contains(stdout, "a;'=b,,go1."), true)
	stdout, _, status = command(t, "", "inventory", dir, "--json", "--require", "kex")
	WantEqual(t, "status for a program that is not rebuilt", status, 1)
	WantEqual(t, "verdict", strings.Contains(stdout, `"other_tls":[],"required":"require-kex","met":false`), true)
}
