package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
)

func TestConfigFlag(t *testing.T) {
	dir, serve, connect := newPKI(t, "ecdsa_secp256r1_sha256")
	config := func(text string) string {
		file := Must(os.CreateTemp(dir, "*.toml"))
		file.Close()
		PutFile(file.Name(), strings.ReplaceAll(text, ";", "\n"))
		return "--config=" + file.Name()
	}
	server, addr := listen(t, append(serve, config(`[[rule]];name = "near";addresses = ["127.0.0.1"];policy = "require-kex"`))...)
	connect = append(connect, addr)

	r := connectJSON(t, connect, config(`policy = "require-all";[[rule]];name = "exception";hosts = ["127.0.0.1"];policy = "prefer"`))
	WantEqual(t, "the client's rule", r.Rule+" "+r.Policy, "exception prefer")
	server.Await(`policy=require-kex rule=near`)

	for _, test := range []struct {
		flag   string
		status int
		want   string
	}{
		{"--groups=x25519", 1, "insufficient security"},
		{config(`policy = "require-all"`), 1, "policy requires post-quantum"},
		{config(`;polcy = "prefer"`), 2, `.toml:2: unknown key "polcy"`},
		{"--config=" + filepath.Join(dir, "missing.toml"), 2, "missing.toml"},
	} {
		if _, stderr, status := command(t, "", append(connect, "--json", test.flag)...); status != test.status || !strings.Contains(stderr, test.want) {
			t.Errorf("%s: status %d, want %d and %q in:\n%s", test.flag, status, test.status, test.want, stderr)
		}
	}
}
