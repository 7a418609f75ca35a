package examples_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/hybridtls/hybridtls/internal/testing/testenv"
)

func TestServerAndClient(t *testing.T) {
	if testing.Short() {
		t.Skip("builds programs")
	}
	for transport, test := range map[string]struct{ build, flags []string }{
		"TCP":  {build: []string{"build"}},
		"QUIC": {build: []string{"tool", "hybridgo", "build"}, flags: []string{"-quic"}},
	} {
		t.Run(transport, func(t *testing.T) {
			dir := t.TempDir()
			testenv.Go(t, ".", append(test.build, "-o", dir+string(filepath.Separator), "./server", "./client")...)
			start := func(name, addr string) *testenv.Process {
				cmd := exec.Command(filepath.Join(dir, name), append(test.flags, "-addr", addr)...)
				cmd.Env = append(os.Environ(), "HOME="+dir, "XDG_CACHE_HOME="+dir, "LocalAppData="+dir)
				return testenv.Start(t, cmd)
			}
			port := start("server", "localhost:0").Await(`listening on \S+:(\d+)\n`)
			client := start("client", "localhost:"+port)
			client.Await("hello over " + transport + "\nkey exchange: X25519MLKEM768, signature: falcon512\n")
			if status := client.Status(); status != 0 {
				t.Errorf("the client's status is %d", status)
			}
		})
	}
}
