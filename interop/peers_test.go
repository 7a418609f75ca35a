package interop

import (
	"os"
	"os/exec"
	"testing"
)

// missingPeer skips the test, or fails it where every peer must be present.
func missingPeer(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("HYBRIDTLS_REQUIRE_PEERS") != "" {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}

// findPeer returns the program that variable names, or else the one on PATH.
func findPeer(t testing.TB, variable, program string) string {
	t.Helper()
	if named := os.Getenv(variable); named != "" {
		program = named
	}
	path, err := exec.LookPath(program)
	if err != nil {
		missingPeer(t, "%v; install it or set %s", err, variable)
	}
	return path
}
