package main

import (
	"path/filepath"
	"strings"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/kex/mceliece"
	"github.com/hybridtls/hybridtls/quicext"
)

func TestConnectWithMcEliece(t *testing.T) {
	const stored = "../../testdata/stored/mceliece1"
	fresh := filepath.Join(t.TempDir(), "fresh")
	_, _, status := command(t, "", "mceliece", "new", "--set", "mceliece348864", "--key-out", fresh+".key", "--out", fresh+".pem")
	WantEqual(t, "status of mceliece new", status, 0)

	transports(t, func(t *testing.T, transport, _ string) {
		if transport == "--quic" && !quicext.Hooked() {
			t.Skip("needs the QUIC hook")
		}
		server, addr := listen(t, "serve", transport, "--mceliece-key", stored+".key")
		client := []string{"connect", addr, transport, "--insecure", "--require", "kex"}
		WantEqual(t, "group", connectJSON(t, client, "--mceliece-key", stored+".pem", "--reconnect").Group, mceliece.GroupName)

		_, stderr, status := command(t, "", append(client, "--mceliece-key", fresh+".pem")...)
		WantEqual(t, "status with the wrong key", status, 1)
		WantEqual(t, "cause in "+stderr, strings.Contains(stderr, "does not have the McEliece key"), true)
		server.Await(`(the client has the wrong key)`)
		_, _, status = command(t, "", append(client, "--mceliece-key", stored+".pem", "--mceliece-key", fresh+".pem")...)
		WantEqual(t, "status with two keys", status, 2)

		_, _, status = command(t, "", "bench", "--connect", addr, "--mceliece-key", stored+".pem", "--groups", "x25519")
		WantEqual(t, "status of a benchmark that leaves the group out", status, 2)

		name := map[string]string{"--quic=false": "tcp", "--quic": "quic"}[transport]
		table, _, status := command(t, "", "bench", "--connect", addr, "--mceliece-key", fresh+".pem", "--transport", name, "-n", "1", "--no-baseline")
		WantEqual(t, "status of a benchmark with the wrong key", status, 1)
		WantEqual(t, "cause in "+table, strings.Contains(table, "does not have the McEliece key"), true)

		_, addr = listen(t, "serve", transport, "--mceliece-key", stored+".key", "--mceliece-key", fresh+".key", "--groups", mceliece.GroupName+",x25519")
		client[1] = addr
		WantEqual(t, "group with an older key", connectJSON(t, client, "--mceliece-key", fresh+".pem").Group, mceliece.GroupName)
	})
}
