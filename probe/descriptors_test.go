//go:build unix

package probe_test

import (
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/probe"
)

// The probes run in a process of their own, so that the server keeps its descriptors.
func TestOurOwnFailuresAreNotTheServers(t *testing.T) {
	const variable = "HYBRIDTLS_TEST_SERVER"
	addr := os.Getenv(variable)
	if addr == "" {
		if testing.Short() {
			t.Skip("starts a process")
		}
		child := exec.Command(os.Args[0], "-test.run", "^"+t.Name()+"$")
		child.Env = append(os.Environ(), variable+"="+serve(t, std(nil)))
		if output, err := child.CombinedOutput(); err != nil {
			t.Errorf("%v: %s", err, output)
		}
		return
	}
	Succeed(syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 24, Max: 24}))
	probe.All(t.Context(), slices.Repeat([]string{addr}, 40), probe.Options{}, 40, func(_ int, r probe.Result) {
		if r.Verdict != probe.PostQuantum || len(r.Untested) > 0 {
			t.Errorf("with few descriptors: %+v", r)
		}
	})
	for conn, err := net.Dial("tcp", addr); err == nil; conn, err = net.Dial("tcp", addr) {
		defer conn.Close()
	}
	if r := probe.Probe(t.Context(), addr, probe.Options{Timeout: 200 * time.Millisecond}); r.Verdict != probe.Inconclusive || !strings.Contains(r.Summary, "our own side") {
		t.Errorf("with none: %+v", r)
	}
}
