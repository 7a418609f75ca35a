package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// The shim skips a case that ends up at an earlier version of TLS. These counts,
// from the runner that README.md names, keep that from hiding a fault.
const (
	wantPassed = 1178
	wantQUIC   = 241
)

// TestBoGo runs by hand, with $HYBRIDTLS_BOGO_RUNNER set to the suite's runner.
func TestBoGo(t *testing.T) {
	runner := os.Getenv("HYBRIDTLS_BOGO_RUNNER")
	if runner == "" {
		t.Skip("set HYBRIDTLS_BOGO_RUNNER to run BoGo")
	}
	dir := t.TempDir()
	shim, results := filepath.Join(dir, "shim"), filepath.Join(dir, "results.json")
	if out, err := exec.Command("go", "build", "-o", shim).CombinedOutput(); err != nil {
		t.Fatalf("building the shim: %v\n%s", err, out)
	}
	out, runErr := exec.CommandContext(t.Context(), runner, "-shim-path", shim, "-shim-config", "config.json",
		"-allow-unimplemented", "-pipe", "-json-output", results).CombinedOutput()
	if runErr != nil {
		t.Errorf("the runner ended with %v", runErr)
		for line := range strings.Lines(string(out)) {
			if !strings.HasPrefix(line, "PASSED") && !strings.HasPrefix(line, "UNIMPLEMENTED") {
				t.Output().Write([]byte(line))
			}
		}
	}

	var report struct {
		Tests map[string]struct{ Actual string }
	}
	data, err := os.ReadFile(results)
	if err == nil {
		err = json.Unmarshal(data, &report)
	}
	if err != nil {
		t.Fatal(err)
	}
	counts, quic := map[string]int{}, 0
	for name, result := range report.Tests {
		counts[result.Actual]++
		if result.Actual == "PASS" && strings.Contains(name, "QUIC") {
			quic++
		}
	}
	t.Logf("%d passed (%d on QUIC), %d failed, %d skipped by the shim", counts["PASS"], quic, counts["FAIL"], counts["SKIP"])
	if counts["PASS"] < wantPassed || quic < wantQUIC {
		t.Errorf("want at least %d to pass, and %d on QUIC", wantPassed, wantQUIC)
	}
}
