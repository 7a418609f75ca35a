package examples_test

import (
	"bytes"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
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

// TestREADME runs the commands that rebuild a program, in a folder of the checkout and on a free port.
func TestREADME(t *testing.T) {
	testenv.NeedAllBuilds(t)
	dir, bin, free := Must(os.MkdirTemp(testenv.Root(), "_readme")), t.TempDir(), Must(net.Listen("tcp", "127.0.0.1:0"))
	defer os.RemoveAll(dir)
	free.Close()
	blocks := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(Must(os.ReadFile("../README.md"))), -1)
	script := strings.NewReplacer("./cmd/", "../cmd/", "./examples/", "../examples/", "localhost:8443", free.Addr().String()).Replace(blocks[1][1])
	cmd := exec.Command("sh", "-ec", "trap 'kill $!' EXIT\n"+script)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOBIN="+bin, "PATH="+bin+":"+os.Getenv("PATH"))
	if out, err := cmd.CombinedOutput(); err != nil || !bytes.Contains(out, []byte(`"post_quantum_authentication":true`)) {
		t.Errorf("%v:\n%s", err, out)
	}
}
